"""Guarantee 8: nothing reads or changes what belongs to the caller."""

import copy
import os
import pickle
import random

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

import episodic
from tests.helpers import SMALL_TOKENIZER, rows, run, write_tree


def surroundings(tokenizer):
    return (
        random.getstate(),
        pickle.dumps(np.random.get_state()),  # noqa: NPY002
        torch.get_rng_state().tolist(),
        (torch.get_num_threads(), np.geterr(), dict(os.environ)),
        (tokenizer.backend_tokenizer.to_str(), tokenizer.padding_side, tokenizer.pad_token),
    )


@given(st.integers(0, 2**32 - 1), st.integers(4, 20))
def test_a_whole_run_leaves_everything_as_it_was(seed, max_length):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_TOKENIZER)
    tokenizer(["a", "b c"], padding="max_length", truncation=True, max_length=30)
    arguments = rows([9] * 4, language="en"), {"text": "text"}, {"en": 1}
    untouched, results = copy.deepcopy(arguments), []
    for global_seed in (seed, 1):
        random.seed(global_seed)
        np.random.seed(global_seed)  # noqa: NPY002
        torch.manual_seed(global_seed)
        before = surroundings(tokenizer)
        corpus = episodic.load(
            arguments[0], tokenizer, columns=arguments[1], max_length=max_length, rebuild=True
        ).split("sample", train=0.7, test=0.3)
        episodes = episodic.Episodes(
            corpus, "train", ways=(2, 3), shots=1, queries=2, task_weights=arguments[2]
        )
        results.append(list(episodic.Loader(episodes, 2, steps=3)))
        assert surroundings(tokenizer) == before
    assert results[0] == results[1]
    assert arguments == untouched


def test_a_script_without_a_main_guard_runs_once_and_imports_little(tmp_path):
    root = write_tree(tmp_path / "data", rows([800] * 3))
    script = tmp_path / "script.py"
    script.write_text(f"""
import multiprocessing, sys, threading
import episodic
print(len(episodic.load({str(root)!r}, progress=True)))
print("torch" in sys.modules, "transformers" in sys.modules, threading.active_count())
multiprocessing.set_start_method("spawn")
""")
    assert run(script).split() == ["2400", "False", "False", "1"]
