"""Manifests of features that were computed before, and the recipes over them."""

import numpy as np
import pytest

import episodic
from episodic import audio, catalog
from tests.helpers import whole
from tests.sound_files import (
    frames,
    groups,
    write_manifest,
)


def test_stored_features_with_transcripts(tmp_path):
    rows = {
        "a": {"length": 5, "label": "3_1"},
        "b": {"length": 4, "label": "7"},
        "c": {"length": 3, "label": "1_2_3"},
    }
    for name in ("train-clean-100", "dev-clean", "test-clean"):
        write_manifest(tmp_path, name, rows)
    batch = whole(episodic.load(tmp_path), "dev-clean")
    assert batch.labels.tolist() == [[3, 1, -100], [7, -100, -100], [1, 2, 3]]
    assert np.array_equal(
        batch.input_features[1], np.r_[np.load(tmp_path / "dev-clean/b.npy"), [[0, 0]]]
    )
    for text_only in (False, True):
        data = catalog.get(
            "stored-features", tmp_path, max_frames=5, max_labels=3, text_only=text_only
        )
        assert [len(data.batches(split, batch_size=9)[0]) for split in data.splits] == [1, 1, 3]
        assert data.d_output == 8
    assert data.batches("val", batch_size=1)[0].input_ids.tolist() == [[7]]
    np.save(tmp_path / "dev-clean/a.npy", frames(2, 5))
    with pytest.raises(
        episodic.DataError, match=r"a.npy: it is \[2, 5\], and its manifest gives 5"
    ):
        episodic.load(tmp_path)
    np.save(tmp_path / "dev-clean/a.npy", np.array([{}]))
    with pytest.raises(episodic.DataError, match=r"a.npy: it is not a whole array"):
        episodic.load(tmp_path)


def test_the_published_bucketing(tmp_path):
    lengths = [500, 450, 420, 410, 400, 300, 200, 100, 50]
    write_manifest(
        tmp_path, "test", {f"u{n}": {"length": n, "label": "None"} for n in sorted(lengths)}
    )
    batches = catalog.get("stored-features", tmp_path).batches("test", batch_size=4)
    assert [b.lengths.tolist() for b in batches] == [
        [500, 450],
        [420, 410],
        [400, 300, 200, 100],
        [50],
    ]


def test_spectrograms_are_joined_by_name(tmp_path):
    rows = {name: {"length": 3 + n} for n, name in enumerate("abc")}
    write_manifest(tmp_path / "mel", "train", rows)
    write_manifest(
        tmp_path / "linear", "train", {"z": {"length": 9}, **dict(reversed(rows.items()))}, width=5
    )
    data = catalog.get("stored-features", tmp_path / "mel", spectrograms="../linear")
    batch = data.batches("train", batch_size=3)[0]
    for labels, name in zip(batch.labels, audio.tags(data.corpus, batch.sample_ids), strict=True):
        expected = np.load(tmp_path / f"linear/train/{name}.npy")
        assert np.array_equal(labels[: len(expected)], expected)
        assert (labels[len(expected) :] == -100).all()
    masked = audio.MaskedFrames(stack=2)(batch, episodic.Key.of(0, 3))
    assert (data.d_output, masked.labels[0].tolist()) == (
        5,
        batch.labels[0, :4].reshape(2, 10).tolist(),
    )
    np.save(tmp_path / "linear/train/a.npy", frames(4, 5))
    with pytest.raises(episodic.DataError, match=r"a.npy is \[4, 5\], and must be \[3, 5\]"):
        catalog.get("stored-features", tmp_path / "mel", spectrograms="../linear")


def test_frame_labels(tmp_path):
    write_manifest(tmp_path, "test", {name: {"length": 4} for name in "abcd"})
    (tmp_path / "aligned").mkdir()
    for name, labels in (("a", [1, 2, 3, 4, 5]), ("b", [0, 6]), ("c", [2])):
        np.save(tmp_path / f"aligned/{name}.npy", labels)
    with pytest.raises(episodic.DataError, match=r"aligned/d.npy, which has the labels"):
        catalog.get("stored-features", tmp_path, frame_labels="aligned")
    data = catalog.get("stored-features", tmp_path, frame_labels="aligned", unaligned=["d"])
    first, last = data.batches("test", batch_size=2)  # The last row is unaligned, and c stays.
    assert (first.labels.tolist(), last.labels.tolist()) == (
        [[1, 2, 3, 4], [0, 6, -100, -100]],
        [[2]],
    )
    assert (first.lengths.tolist(), first.input_features.shape) == ([4, 2], (2, 4, 2))


def test_speakers(tmp_path):
    counts = {"9": 10, "103": 10, "7": 9, "8": 10}
    rows = {
        f"{s}-1-{n}": {"length": 9 if (s, n) == ("8", 0) else 3}
        for s, c in counts.items()
        for n in range(c)
    }
    write_manifest(tmp_path, "train-clean-100", rows)
    data = catalog.get("speakers", tmp_path, min_count=10, max_frames=9)
    assert data.batches("test", batch_size=2).classes == ["103", "9"]
    assert [data.corpus.class_sizes(split) for split in data.splits] == [
        {"103": 9, "9": 9},
        {"103": 1, "9": 1},
    ]


def test_sentiment(tmp_path):
    scores = [-2.6, -0.6, 2.8, 0, 0.5, -2.5, 0.4, 0.6]
    rows = {f"video{n // 2}_{n}": {"length": 20 - n, "score": s} for n, s in enumerate(scores)}
    write_manifest(tmp_path, "train", rows)

    def batch(split="train", **options):
        return catalog.get("sentiment", tmp_path, **options).batches(
            split, batch_size=9, shuffle=False
        )[0]

    assert batch().labels.tolist() == [0, 2, 6, 3, 4, 0, 3, 4]
    assert batch(mode="binary").labels.tolist() == [0, 0, 1, 0, 1, 0, 1, 1]
    assert batch(mode="binary", drop_zeros=True).labels.tolist() == [0, 0, 1, 1, 0, 1, 1]
    assert batch(mode="regression").labels[:, 0].tolist() == pytest.approx(scores)
    assert batch(min_score=0.6, min_frames=14, max_frames=20).labels.tolist() == [2, 6, 0]
    assert batch(stride=2, truncate=8).lengths.tolist() == [8] * 6 + [7] * 2
    assert [len(batch(split, division="rows", ratio=0.75)) for split in ("train", "test")] == [6, 2]
    data = catalog.get("sentiment", tmp_path, division="groups", ratio=0.7, mode="binary")
    train, test = (whole(data.corpus, split) for split in data.splits)
    assert (
        len(groups(data.corpus, train)),
        groups(data.corpus, train) & groups(data.corpus, test),
    ) == (2, set())
    assert (
        data.majority_baseline("test")
        == (test.labels == train.labels.bincount().argmax()).float().mean()
    )
