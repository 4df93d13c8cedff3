"""Made-up corpora of any size: random whole words, 10 to 60 tokens a sample."""

import copy
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from transformers import AutoTokenizer


@cache
def bert() -> Any:
    return AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")


@cache
def bert_without_types() -> Any:
    """Gives ids and masks alone, which is what the peers serve."""
    tokenizer = copy.deepcopy(bert())
    tokenizer.model_input_names = ["input_ids", "attention_mask"]
    return tokenizer


def samples(count: int, classes: int, *, tasks: int = 1, teacher: bool = False) -> Iterator[dict]:
    words = np.array(sorted(w for w in bert().get_vocab() if w.isascii() and w.isalpha()), object)
    random = np.random.default_rng(0)
    for number in range(count):
        text = " ".join(words[random.integers(len(words), size=random.integers(8, 59))])
        sample = {"text": text, "label": number % classes}
        if tasks > 1:
            sample["language"] = f"l{number // classes % tasks}"
        if teacher:
            sample["teacher_encoding"] = random.normal(size=classes).round(4).tolist()
        yield sample


def write_tree(root: Path, count: int) -> None:
    """Write the native layout: 10 languages of 10 classes, with a teacher's logits."""
    for number, sample in enumerate(samples(count, 10, tasks=10, teacher=True)):
        folder = root / "teacher" / sample["language"] / str(sample["label"])
        folder.mkdir(parents=True, exist_ok=True)
        content = {
            "source_sentence": "dummy",
            "target_sentence": sample["text"],
            "source": "synthetic",
            "teacher_name": "teacher",
            "teacher_encoding": sample["teacher_encoding"],
            "target_language": sample["language"],
        }
        (folder / f"{number}.json").write_bytes(orjson.dumps(content))
