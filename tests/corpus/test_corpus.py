"""Views, splits and saved stores."""

import pickle
import shutil
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import episodic
from episodic import Episodes, EpisodicError
from tests.helpers import load, rows, stream, write_tree

SAMPLES = [
    {**row, "group": n % 50}
    for language in ("de", "en", "fr")
    for n, row in enumerate(rows([10] * 10, teacher="t", language=language))
]
UNGROUPED = [{**row, "group": None} for row in SAMPLES]


def members(corpus, samples, field):
    return [[samples[n][field] for n in corpus.sample_ids(split)] for split in corpus.splits]


def test_select_keeps_ids_and_shares_the_store():
    corpus = load(SAMPLES)
    view = corpus.select(language=["de", "fr"], label="c3").select(group=[30, 31])
    assert view.sample_ids().tolist() == [30, 31, 230, 231]
    assert (len(view), view.tasks(), view.path) == (4, ["t/de", "t/fr"], corpus.path)
    assert view.class_sizes(task="t/fr") == {"c3": 2}
    assert pickle.loads(pickle.dumps(view)).fingerprint == view.fingerprint != corpus.fingerprint


@given(
    st.integers(), st.sampled_from([("class", "label", [6, 2, 2]), ("task", "language", [1] * 3)])
)
def test_a_name_goes_to_one_part(seed, case):
    by, field, sizes = case
    corpus = load(UNGROUPED).split(by=by, train=0.6, val=0.2, test=0.2, seed=seed)
    assert [len(set(part)) for part in members(corpus, SAMPLES, field)] == sizes
    assert len(corpus) == 300


def test_lists_come_first_and_fractions_share_the_rest():
    corpus = load(UNGROUPED).split(by="class", train=0.75, val=0.25, test=["c1", "c7"])
    assert [len(corpus.classes(split, "t/de")) for split in corpus.splits] == [6, 2, 2]
    assert corpus.classes("test", "t/de") == ["c1", "c7"]
    named = load(UNGROUPED).split(by="language", train="de", test=["fr"])
    assert (named.splits, named.tasks()) == (["train", "test"], ["t/de", "t/fr"])


def test_splitting_by_sample_divides_each_class_in_proportion():
    corpus = load(UNGROUPED).split(by="sample", train=0.7, val=0.1, test=0.2)
    for split, size in zip(corpus.splits, (7, 1, 2), strict=True):
        assert Counter(corpus.class_sizes(split, "t/en").values()) == {size: 10}


@given(st.integers(), st.sampled_from(["sample", "group"]), st.randoms(use_true_random=True))
def test_groups_and_equal_texts_stay_together_in_any_row_order(seed, by, random):
    twins = [{**SAMPLES[n], "group": 60 + n} for n in range(9)] if by == "sample" else []
    results = []
    for samples in (SAMPLES + twins, random.sample(SAMPLES + twins, 300 + len(twins))):
        corpus = load(samples).split(by=by, train=0.8, test=0.2, seed=seed)
        for field in ("group", "text"):
            train, test = map(set, members(corpus, samples, field))
            assert not train & test
        results.append(test)
    assert results[0] == results[1]


def test_other_ways_say_how_many_groups_they_divide():
    with pytest.warns(UserWarning, match="divides 50 groups"):
        load(SAMPLES).split(by="language", train=["de", "en"], test=["fr"])


def test_existing_splits_are_merged_only_on_request():
    corpus = load({"train": UNGROUPED[:100], "test": UNGROUPED[100:]})
    with pytest.raises(EpisodicError, match="merge=True"):
        corpus.split(by="class", train=0.5, val=0.5)
    assert len(corpus.split(by="class", train=0.5, val=0.5, merge=True)) == 300
    assert len(corpus.select(split="train").split(by="class", train=0.5, val=0.5)) == 100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.select(language="dee"), "Did you mean 'de'"),
        (lambda c: c.select(colour="red"), "no field 'colour'"),
        (lambda c: c.split(by="class", train=0.8, val=0.1), "sum to 0.9"),
        (lambda c: c.split(by="class", train=["c1"], val=["c1"]), "two parts"),
        (lambda c: c.split(by="group", train=0.5, val=0.5), "missing from 300 samples"),
        (lambda c: c.select(language="de").split(by="task", train=0.5, val=0.5), "empty"),
        (lambda c: c.classes(), "Name one"),
        (lambda c: c.texts([-1]), "run from 0 to 299"),
    ],
)
def test_mistakes_get_their_own_message(call, message):
    with pytest.raises(EpisodicError, match=message):
        call(load(UNGROUPED))


def test_a_saved_store_opens_without_its_files(tmp_path):
    root = write_tree(tmp_path / "data", SAMPLES)
    corpus = load(root, cache_dir=tmp_path / "cache")
    view = corpus.select(language=["de", "fr"]).split(by="group", train=0.7, test=0.3)
    for each, name in ((view, "whole"), (corpus, "whole"), (view, "view")):
        each.save(tmp_path / name)
    for folder in ("data", "cache"):
        shutil.rmtree(tmp_path / folder)

    whole, part = (episodic.open_store(tmp_path / name) for name in ("whole", "view"))
    shape = {"ways": 3, "shots": 1, "queries": 1, "count": 20, "small": "skip"}
    assert list(Episodes(whole, **shape)) == list(Episodes(corpus, **shape))
    assert stream(part, "train", **shape) == stream(view, "train", **shape)
    assert (len(part), part.fingerprint) == (200, view.fingerprint)


def test_saving_never_replaces_other_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(EpisodicError, match="something other than a store"):
        load(SAMPLES).save(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_augmented_copies_follow_their_originals_into_train_only():
    originals = [{**row, "group": n} for n, row in enumerate(rows([10, 10]))]
    copies = [{**row, "text": f"copy of {row['text']}", "augmented": True} for row in originals]
    corpus = load(originals + copies, augmented=True).split(by="sample", train=0.7, test=0.3)
    train, test = members(corpus, originals + copies, "group")
    assert (len(train), len(set(train)), len(test), len({*train, *test})) == (28, 14, 6, 20)
    with pytest.raises(EpisodicError, match="its original in test"):
        load(originals + copies, augmented=True).split(
            by="sample", train=0.7, test=0.3, keep_groups=False
        )
