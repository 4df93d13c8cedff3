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
from tests.sample_tables import data_of, field_rows
from tests.sound_files import clip, write_librispeech

FIRST, SECOND = ROOT / "tests/formats/1", ROOT / "tests/formats/2"
each_format = pytest.mark.parametrize("folder", [FIRST, SECOND], ids=["1", "2"])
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


@each_format
def test_a_store_of_texts(folder):
    corpus = episodic.open_store(folder / "texts")
    batch, texts = whole(corpus), [sample["text"] for sample in SAMPLES]
    assert (corpus.splits, corpus.tasks(), corpus.texts(range(12))) == (["train"], ["t/de"], texts)
    assert batch.input_ids.tolist() == tokenizer()(texts, padding=True).input_ids
    assert batch.teacher_logits.tolist() == [[n / 2, -1, 2] for n in range(12)]
    assert (batch.labels.tolist(), len(corpus.select(group=3))) == ([n // 4 for n in range(12)], 2)
    assert "damaged-store" not in [finding.check for finding in episodic.check(corpus).findings]


@each_format
def test_stores_of_images_and_sound(folder, tmp_path):
    photos, sound = (episodic.open_store(folder / name) for name in ("images", "sound"))
    assert np.array_equal(whole(photos).pixel_values, served(pictures(tmp_path)[0]))
    assert np.array_equal(whole(sound).input_values[0], clip(1600, [19, 0])[:8])
    assert (whole(sound).labels.tolist(), sound.notes["sample_rate"]) == ([[1, 0]], 16_000)


def test_a_store_of_format_1_is_saved_and_exported_whole(tmp_path):
    corpus = episodic.open_store(FIRST / "texts")
    corpus.save(tmp_path / "saved")
    episodic.export(corpus, tmp_path / "out.jsonl")
    assert corpus.values("group", range(12)) == [str(number // 2) for number in range(12)]
    assert "from before" in repr(corpus.reading)
    for again in (episodic.open_store(tmp_path / "saved"), load(tmp_path / "out.jsonl")):
        assert again.fingerprint == corpus.fingerprint


def test_a_store_with_every_field():
    corpus, table = episodic.open_store(SECOND / "fields"), field_rows()[:6]
    for name in ("id", "label", "group", "language", "site"):
        assert corpus.values(name, range(6)) == [row[name] for row in table]
    assert (corpus.tasks()[0], corpus.reading.unused_columns) == ("mood/small/de", ["note"])


def test_frozen_episodes():
    corpus = load(SAMPLES[::-1])
    frozen = episodic.open_frozen(FIRST / "frozen.jsonl", corpus)
    assert [content(corpus, one) for one in frozen] == [
        content(corpus, one) for one in episodes(corpus)
    ]


def mixed(corpus):
    return episodic.Mix(
        [episodic.Episodes(corpus, ways=n, shots=1, queries=1) for n in (2, 3)], count=6
    )


def test_a_frozen_mix():
    corpus = load(SAMPLES[::-1])
    frozen = episodic.open_frozen(SECOND / "frozen.jsonl", [corpus, corpus])
    assert [content(corpus, one) for one in frozen] == [
        content(corpus, one) for one in mixed(corpus)
    ]


@each_format
@pytest.mark.parametrize("rebuilt", [False, True])
def test_loader_states(rebuilt, folder, tmp_path):
    """With the stores that they were saved with, and with stores built today from the same data."""
    stored = (episodic.open_store(folder / name) for name in ("texts", "images"))
    corpora = (load(SAMPLES), pictures(tmp_path)[1]) if rebuilt else stored
    saved = json.loads((folder / "loaders.json").read_text())
    for name, loader in loaders(*corpora).items():
        loader.load_state_dict(saved[name]["state"])
        assert what_is_left(loader) == saved[name]["left"] != []


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        fields = data_of("text", "dicts", field_rows()[:6], None)
        texts, (_, photos) = load(SAMPLES), pictures(Path(scratch, "images"))
        for name, corpus in {
            "texts": texts,
            "images": photos,
            "sound": speech(Path(scratch, "sound")),
            "fields": load(fields, augmented=True, keep=["site"]),
        }.items():
            assert not (SECOND / name).exists()
            corpus.save(SECOND / name)
        episodic.freeze(mixed(texts), SECOND / "frozen.jsonl")
        states = {}
        for name, loader in loaders(texts, photos).items():
            list(islice(running := iter(loader), 1))
            states[name] = {"state": loader.state_dict(), "left": what_is_left(running)}
        (SECOND / "loaders.json").write_text(json.dumps(states) + "\n")
