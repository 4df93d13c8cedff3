"""Guarantee 7: never stale, never half-built."""

import gc
import json
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

import episodic
from episodic import DataError, Episodes, EpisodicError
from tests.helpers import SMALL_TOKENIZER, load, rows, run, stream, write_json, write_tree

SHAPE = {"ways": 2, "shots": 1, "queries": 1}


def built_at(corpus):
    return corpus.path, (corpus.path / "index.json").stat().st_mtime_ns


@given(st.lists(st.tuples(st.sampled_from(["edit", "add", "remove", "move"]), st.integers(0, 99))))
def test_every_change_to_the_files_is_noticed(changes):
    with tempfile.TemporaryDirectory() as folder:
        root = write_tree(Path(folder), rows([6, 6], teacher="t", language="en"))
        load(root)
        for step, (change, pick) in enumerate(changes[:6]):
            files = sorted(root.rglob("*.json"))
            file = files[pick % len(files)]
            if change == "edit":  # Same size and modification time, as some copying tools leave.
                before = file.stat()
                file.write_text(
                    file.read_text().swapcase().replace("TARGET_SENTENCE", "target_sentence")
                )
                os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
            elif change == "add":
                write_json(file.with_name(f"new{step}.json"), {"target_sentence": f"new {step}"})
            elif change == "remove":
                file.unlink()
            else:
                file.rename(
                    root / "t/en" / ("c1" if file.parent.name == "c0" else "c0") / file.name
                )

            corpus, files = load(root), sorted(root.rglob("*.json"))
            texts = [json.loads(file.read_text())["target_sentence"] for file in files]
            assert corpus.texts(range(len(corpus))) == texts
            labels = [file.parent.name for file in files]
            assert corpus.class_sizes() == {label: labels.count(label) for label in labels}


def test_an_unchanged_corpus_is_not_built_again(tmp_path):
    own = AutoTokenizer.from_pretrained(SMALL_TOKENIZER)
    for data in (write_tree(tmp_path, rows([3, 3])), rows([3, 3])):
        first = episodic.load(data, own)
        own(["a", "b c"], padding=True, truncation=True, max_length=3)  # This marks its backend.
        assert built_at(episodic.load(data, own)) == built_at(first)
        assert built_at(episodic.load(data, SMALL_TOKENIZER)) == built_at(first)
        assert built_at(first) != built_at(episodic.load(data, own, rebuild=True))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.add_tokens(["c0"]),
        lambda t: setattr(t, "padding_side", "left"),
        lambda t: setattr(t, "truncation_side", "left"),
        lambda t: setattr(t, "pad_token", "[MASK]"),
        lambda t: setattr(t.backend_tokenizer, "normalizer", None),
        lambda t: setattr(t, "split_special_tokens", True),
    ],
)
def test_a_changed_tokenizer_is_noticed(change):
    samples = [
        {"text": text, "label": "x"} for text in ("c0", "Hello [SEP] there, how are you today")
    ]
    own = AutoTokenizer.from_pretrained(SMALL_TOKENIZER)

    def served():
        corpus = episodic.load(samples, own, max_length=8)
        query = Episodes(corpus, ways=1, shots=0, queries=2)[0].query
        expected = own(corpus.texts(query.sample_ids), padding=True, truncation=True, max_length=8)
        assert query.input_ids.tolist() == expected["input_ids"]
        return query.input_ids.tolist()

    before = served()
    change(own)
    assert served() != before


def test_eight_processes_build_once(tmp_path):
    root = write_tree(tmp_path / "data", rows([40] * 5))
    script = tmp_path / "race.py"
    script.write_text(f"""
import multiprocessing, episodic

class Noting:
    fingerprint, columns = "noting", ()
    def encode(self, records):
        with open({str(tmp_path / "builds")!r}, "a") as log:
            log.write("built\\n")
        return {{}}

def work():
    together.wait()
    assert len(episodic.load({str(root)!r}, encoder=Noting())) == 200

context = multiprocessing.get_context("fork")
together = context.Barrier(8)
processes = [context.Process(target=work) for _ in range(8)]
[process.start() for process in processes]
[process.join() for process in processes]
print([process.exitcode for process in processes])
""")
    assert run(script).strip() == str([0] * 8)
    assert (tmp_path / "builds").read_text() == "built\n"


def test_an_open_corpus_survives_a_rebuild_and_old_builds_then_go(tmp_path):
    root = write_tree(tmp_path, rows([4, 4]))
    old = load(root)
    expected, entry = stream(old, **SHAPE), old.path.parent
    shutil.rmtree(root / "%")
    write_tree(root, rows([5, 5, 5]))
    assert len(load(root)) == 15
    assert stream(old, **SHAPE) == stream(pickle.loads(pickle.dumps(old)), **SHAPE) == expected

    del old
    gc.collect()
    write_tree(root, rows([9]))
    newest = load(root)
    assert [path for path in entry.iterdir() if path.is_dir()] == [newest.path]


@pytest.mark.parametrize("name", ["input_ids.npy", "index.json", "order.npy"])
def test_a_truncated_store_is_rebuilt_or_refused(tmp_path, name):
    root = write_tree(tmp_path / "data", rows([4, 4]))
    corpus = load(root)
    expected = stream(corpus, **SHAPE)
    corpus.save(tmp_path / "saved")
    for store in (corpus.path, tmp_path / "saved"):
        os.truncate(store / name, (store / name).stat().st_size - 2)
    assert stream(load(root), **SHAPE) == expected
    with pytest.raises(DataError, match="is damaged"):
        episodic.open_store(tmp_path / "saved")


def test_a_store_of_a_later_format_is_refused(tmp_path):
    load(rows([2])).save(tmp_path)
    index = json.loads((tmp_path / "index.json").read_text())
    write_json(tmp_path / "index.json", {**index, "format": 99})
    with pytest.raises(DataError, match=r"format 99.*Upgrade"):
        episodic.open_store(tmp_path)


def test_the_data_folder_is_never_written_to(tmp_path):
    root = write_tree(tmp_path, rows([2, 2]))
    before = {path: path.stat().st_mtime_ns for path in root.rglob("*")}
    load(root)
    with pytest.raises(EpisodicError, match="inside the data folder"):
        load(root, cache_dir=root / "cache")
    assert {path: path.stat().st_mtime_ns for path in root.rglob("*")} == before
