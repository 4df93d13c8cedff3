"""An export of any kind of sample loads again to the same episodes."""

import json
import shutil

import numpy as np
import pytest

import episodic
from episodic import Episodes, EpisodicError, audio, images
from tests.helpers import load, tokenizer, whole, write_json
from tests.image_files import write_folders, write_mnist
from tests.sample_tables import KINDS, data_of, field_rows
from tests.sound_files import tone, write_librispeech

TABLE = field_rows()
CHANGING = {"images": images.Pixels(4, channels=1), "audio": audio.Waveform(sample_rate=4000)}


def served(corpus, split="train"):
    """The first episodes, without the sample ids."""
    return [
        [episode.task, episode.classes]
        + [
            [tensor.tolist() for tensor in (*side.inputs.values(), side.labels, side.targets())]
            for side in (episode.support, episode.query)
        ]
        for episode in Episodes(corpus, split, ways=2, shots=1, queries=1, count=12)
    ]


def fields(corpus):
    names = "id", "language", "split", "task", "label", "group", "site"
    return sorted(zip(*(corpus.values(name, corpus.sample_ids()) for name in names), strict=True))


@pytest.mark.parametrize("out", ["out", "out.jsonl"])
@pytest.mark.parametrize("form", ["csv", "dicts"])
@pytest.mark.parametrize("kind", KINDS)
def test_an_export_gives_the_same_episodes(kind, form, out, tmp_path):
    options = {
        "tokenizer": tokenizer() if kind == "text" else None,
        "augmented": True,
        "keep": "site",
    }
    corpus = episodic.load(data_of(kind, form, TABLE, tmp_path / "data"), **options)
    corpus = corpus.select(site=["site 0", "site 1", "site 2"])
    shutil.rmtree(tmp_path / "data", ignore_errors=True)
    episodic.export(corpus, tmp_path / out)
    again = episodic.load(tmp_path / out, **options)
    assert (again.fingerprint, fields(again)) == (corpus.fingerprint, fields(corpus))
    assert served(again) == served(corpus)


@pytest.mark.parametrize("form", ["csv", "paths", "dicts"])
@pytest.mark.parametrize("kind", CHANGING)
def test_samples_that_the_encoder_changed_are_read_again(kind, form, tmp_path):
    data = data_of(kind, form, TABLE, tmp_path / "data")
    corpus = episodic.load(data, encoder=CHANGING[kind])
    if form == "dicts":
        with pytest.raises(EpisodicError, match=r"changed 144 samples.*source=data"):
            episodic.export(corpus, tmp_path / "out")
        assert not (tmp_path / "out").exists()
    episodic.export(corpus, tmp_path / "out", source=data if form == "dicts" else None)
    assert served(episodic.load(tmp_path / "out", encoder=CHANGING[kind])) == served(corpus)


def test_a_published_layout_becomes_a_manifest(tmp_path):
    write_mnist(tmp_path / "mnist", train=60)
    corpus = episodic.load(tmp_path / "mnist", encoder=images.Pixels(8))
    episodic.export(corpus, tmp_path / "out")
    again = episodic.load(tmp_path / "out", encoder=images.Pixels(8))
    assert (again.splits, again.fingerprint) == (["train", "test"], corpus.fingerprint)


def test_transcripts_speakers_and_tags_are_kept(tmp_path):
    write_librispeech(tmp_path / "books", "dev-clean", ["A B", "B", "BA"])
    encoder = audio.LogMel(targets=audio.Characters(["A", "B", " "]))
    corpus = episodic.load(tmp_path / "books", encoder=encoder)
    episodic.export(corpus, tmp_path / "out")
    again = episodic.load(tmp_path / "out", encoder=encoder)
    assert (again.texts(range(3)), again.values("group", [0])) == (["A B", "B", "BA"], ["19"])
    assert audio.tags(again, range(3)) == audio.tags(corpus, range(3))
    assert np.array_equal(whole(again).input_features, whole(corpus).input_features)
    assert np.array_equal(whole(again).labels, whole(corpus).labels)


def test_sound_that_16_bits_cannot_hold_is_written_exactly(tmp_path):
    waves = [tone(440, 0.01), 3 * tone(100, 0.01)]
    corpus = episodic.load([{"audio": {"array": w, "sampling_rate": 16_000}} for w in waves])
    episodic.export(corpus, tmp_path / "out")
    assert np.array_equal(whole(episodic.load(tmp_path / "out")).input_values, waves)


@pytest.mark.parametrize(
    ("column", "cells", "labels"),
    [("score", [0.1, -3], [[0.1], [-3]]), ("label", ["4_0_2", "7"], [[4, 0, 2], [7, -100, -100]])],
)
def test_features_keep_their_targets(column, cells, labels, tmp_path):
    frames, lines = np.arange(24, dtype=np.float32).reshape(2, 3, 4), [f"file_path,length,{column}"]
    for number, cell in enumerate(cells):
        np.save(tmp_path / f"{number}.npy", frames[number])
        lines.append(f"{number}.npy,3,{cell}")
    (tmp_path / "list.csv").write_text("\n".join(lines))
    episodic.export(episodic.load(tmp_path / "list.csv"), tmp_path / "out")
    batch = whole(episodic.load(tmp_path / "out"))
    assert np.array_equal(batch.input_features, frames)
    assert np.allclose(batch.labels, labels)


def test_a_copy_gets_the_id_of_its_original(tmp_path):
    write_json(tmp_path / "data/x/one.json", {"text": "first", "id": "a-1"})
    write_json(tmp_path / "data/x/two.json", {"text": "second"})
    for name in ("one", "two"):
        write_json(tmp_path / f"data/x/aug/{name}_1.json", {"text": f"like {name}"})
    episodic.export(load(tmp_path / "data", augmented=True), tmp_path / "out.jsonl")
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    ids = {line["text"]: line["id"] for line in lines}
    assert ids["first"] == ids["like one"] == "a-1" != ids["second"] == ids["like two"]


def test_an_export_is_not_read_by_the_layout_of_its_source(tmp_path):
    write_folders(tmp_path / "pictures", "ab", 1)
    episodic.export(episodic.load(tmp_path / "pictures", layout="{label}/*.png"), tmp_path / "out")
    with pytest.raises(EpisodicError, match="without layout="):
        episodic.load(tmp_path / "out", layout="{label}/*.png")
    assert episodic.load(tmp_path / "out").values("label", [0, 1]) == ["a", "b"]


def test_copies_are_not_exported_without_their_originals(tmp_path):
    samples = [{"text": text, "label": "x", "id": 1, "augmented": text == "b"} for text in "ab"]
    with pytest.raises(EpisodicError, match="lacks the originals of 1 augmented sample"):
        episodic.export(load(samples, augmented=True).take([1]), tmp_path / "out.jsonl")
