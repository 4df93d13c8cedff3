"""Splits and sets that the data names are kept apart."""

import json
import re

import numpy as np
import pytest

import episodic
from episodic import DataError
from tests.image_files import noise, write_folders
from tests.sound_files import write_librispeech


def write_tables(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        row = {"text": name, "label": "a"}
        (root / name).write_text(
            json.dumps([row]) if name.endswith("json") else f"text,label\n{name},a\n"
        )
    return root


def splits_of(corpus):
    return sorted(corpus.values("split", range(len(corpus))))


def advised(data, field):
    with pytest.raises(DataError) as error:
        episodic.load(data)
    return re.search(rf'layout="([^"]*{{{field}}}[^"]*)"', str(error.value))[1]


@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize(
    ("names", "splits"),
    [
        ("train dev_matched dev_mismatched", "train dev_matched dev_mismatched"),
        ("train test test_hard test_ood", "train test test_hard test_ood"),
        ("m_1.0_train m_1.0_dev_x1 m_1.0_dev_x2", "train dev_x1 dev_x2"),
        (
            "test-00000-of-00001 test_hard-00000-of-00002 test_hard-00001-of-00002",
            "test test_hard test_hard",
        ),
        ("intents_train intents_test", "train test"),
        ("de_train fr_train zh_CN_train de_test", "train train train test"),
        ("train_1 train_2 train_part3 test", "train train train test"),
        ("train_0_0 train_0_1 train_1_0 test", "train train train test"),
        (
            "air_eval air_train_0_4 air_train_1_4 air_train_0_8",
            "eval train_0_4 train_1_4 train_0_8",
        ),
    ],
)
def test_splits_that_files_name_are_not_merged(tmp_path, names, splits, as_list):
    root = write_tables(tmp_path / "data", [f"{name}.csv" for name in names.split()])
    corpus = episodic.load(sorted(root.iterdir()) if as_list else root)
    assert splits_of(corpus) == sorted(splits.split())


def test_the_advised_layout_keeps_tasks_and_their_draws_apart(tmp_path):
    splits = ["eval", "train_0_4", "train_0_8", "train_1_4"]
    root = write_tables(
        tmp_path / "data", [f"{t}/{t}_{s}.json" for t in ("airline", "disaster") for s in splits]
    )
    for layout in (advised(root, "task"), advised(root, "language"), "{language}_*"):
        corpus = episodic.load(root, layout=layout)
        assert splits_of(corpus) == sorted(splits * 2)
        assert set(corpus.values("task", range(8))) == {"airline", "disaster"}


def test_arrays_of_several_sets_are_asked_about(tmp_path):
    (root := tmp_path / "data").mkdir()
    for seed, name in enumerate(["pathmnist", "bloodmnist"]):
        np.savez(root / name, train_images=noise(2, 8, 8, seed=seed), train_labels=[0, 1])
    for layout in (advised(root, "task"), "{task}.npz"):
        corpus = episodic.load(root, layout=layout)
        assert set(corpus.values("task", range(4))) == {"pathmnist", "bloodmnist"}


def test_labels_in_a_file_of_their_own_get_advice_that_works(tmp_path):
    for name in ("data", "joined"):
        (tmp_path / name).mkdir()
    np.savez(tmp_path / "data/k-train-imgs.npz", noise(2, 8, 8))
    np.savez(tmp_path / "data/k-train-labels.npz", [0, 1])
    with pytest.raises(DataError, match=r"k-train-labels.npz.*joined/train.npz"):
        episodic.load(tmp_path / "data")
    np.savez(tmp_path / "joined/train.npz", images=noise(2, 8, 8), labels=[0, 1])
    assert episodic.load(tmp_path / "joined").classes("train") == ["0", "1"]


@pytest.mark.parametrize("layout", [None, "{label}/*"])
@pytest.mark.parametrize("splits", [("base", "novel"), ("images_background", "images_evaluation")])
def test_folders_of_base_and_novel_classes_are_splits(tmp_path, splits, layout):
    write_folders(tmp_path / "data" / splits[0], ["a", "b"], 1)
    write_folders(tmp_path / "data" / splits[1], ["c"], 1, seed=1)
    corpus = episodic.load(tmp_path / "data", layout=layout)
    assert [corpus.classes(split) for split in splits] == [["a", "b"], ["c"]]


@pytest.mark.parametrize(("first", "prefix"), [("images", ""), ("Greek", "Greek/")])
def test_a_first_folder_named_for_its_files_is_no_part_of_the_class(tmp_path, first, prefix):
    write_folders(tmp_path / "data" / first, ["pie", "soup"], 1)
    assert episodic.load(tmp_path / "data").classes("all") == [f"{prefix}pie", f"{prefix}soup"]


def test_a_layout_keeps_librispeechs_subsets_apart(tmp_path):
    subsets = ["train-clean-100", "train-other-500"]
    for speaker, subset in enumerate(subsets):
        write_librispeech(tmp_path, subset, ["A"], speaker)
    assert episodic.load(tmp_path, layout="{label}/*/*.flac").splits == subsets
