"""Stores, frozen episodes and loader states that were written in earlier formats still open."""

import json
import tempfile
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import episodic
from episodic import audio, catalog, images
from episodic.sequences import Windows
from tests.helpers import ROOT, content, load, rows, tokenizer, whole
from tests.image_files import served, write_folders
from tests.sound_files import clip, write_librispeech

FOLDER = ROOT / "tests/formats/1"
SAMPLES = [
    {**row, "group": number // 2, "teacher_encoding": {"c0": number / 2, "c1": -1.0, "c2": 2.0}}
    for number, row in enumerate(rows([4, 4, 4], split="train", teacher="t", language="de"))
]


def pictures(root):
    return write_folders(root, "ab", 3, (2, 2, 3)), episodic.load(root)


def speech(root):
    write_librispeech(root, "dev-clean", ["AB"])
    return episodic.load(
        root, encoder=audio.Waveform(length=8, targets=audio.Characters(["B", "A"]))
    )


def episodes(corpus):
    return episodic.Episodes(corpus, ways=2, shots=1, queries=1, seed=3, count=6)


def loaders(texts, photos):
    batches = episodic.Batches(texts, batch_size=3, shuffle=True, by_length=True)
    generated = catalog.get("12ax", size=9).batches("train", batch_size=4)
    return {
        "episodes": episodic.Loader(episodes(texts), 2),
        "batches": episodic.Loader(batches),
        "augmented": episodic.Loader(
            episodic.Batches(photos, batch_size=2), transform=images.RandomFlip()
        ),
        "windows": episodic.Loader(Windows(generated, 40)),
    }


def what_is_left(loader):
    sides = (getattr(batch, "query", batch) for batch in loader)
    return [
        [s.sample_ids.tolist(), round(float(next(iter(s.inputs.values())).cumsum(-1).sum()), 2)]
        for s in sides
    ]


def test_a_store_of_texts():
    corpus = episodic.open_store(FOLDER / "texts")
    batch, texts = whole(corpus), [sample["text"] for sample in SAMPLES]
    assert (corpus.splits, corpus.tasks(), corpus.texts(range(12))) == (["train"], ["t/de"], texts)
    assert batch.input_ids.tolist() == tokenizer()(texts, padding=True).input_ids
    assert batch.teacher_logits.tolist() == [[n / 2, -1, 2] for n in range(12)]
    assert (batch.labels.tolist(), len(corpus.select(group=3))) == ([n // 4 for n in range(12)], 2)
    assert "damaged-store" not in [finding.check for finding in episodic.check(corpus).findings]


def test_stores_of_images_and_sound(tmp_path):
    photos, sound = (episodic.open_store(FOLDER / name) for name in ("images", "sound"))
    assert np.array_equal(whole(photos).pixel_values, served(pictures(tmp_path)[0]))
    assert np.array_equal(whole(sound).input_values[0], clip(1600, [19, 0])[:8])
    assert (whole(sound).labels.tolist(), sound.notes["sample_rate"]) == ([[1, 0]], 16_000)


def test_frozen_episodes():
    corpus = load(SAMPLES[::-1])
    frozen = episodic.open_frozen(FOLDER / "frozen.jsonl", corpus)
    assert [content(corpus, one) for one in frozen] == [
        content(corpus, one) for one in episodes(corpus)
    ]


@pytest.mark.parametrize("rebuilt", [False, True])
def test_loader_states(rebuilt, tmp_path):
    """With the stores that they were saved with, and with stores built today from the same data."""
    stored = (episodic.open_store(FOLDER / name) for name in ("texts", "images"))
    corpora = (load(SAMPLES), pictures(tmp_path)[1]) if rebuilt else stored
    saved = json.loads((FOLDER / "loaders.json").read_text())
    for name, loader in loaders(*corpora).items():
        loader.load_state_dict(saved[name]["state"])
        assert what_is_left(loader) == saved[name]["left"] != []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        texts, (_, photos) = load(SAMPLES), pictures(Path(scratch, "images"))
        for name, corpus in {
            "texts": texts,
            "images": photos,
            "sound": speech(Path(scratch, "sound")),
        }.items():
            assert not (FOLDER / name).exists()
            corpus.save(FOLDER / name)
        episodic.freeze(episodes(texts), FOLDER / "frozen.jsonl")
        states = {}
        for name, loader in loaders(texts, photos).items():
            list(islice(running := iter(loader), 1))
            states[name] = {"state": loader.state_dict(), "left": what_is_left(running)}
        (FOLDER / "loaders.json").write_text(json.dumps(states) + "\n")
