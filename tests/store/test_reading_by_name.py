"""The store's named methods give what the samples had, and views leave the store as it is."""

import pickle

import numpy as np

import episodic
from episodic.columns import Axis, Column, Ragged
from episodic.corpus.corpus import Corpus
from episodic.corpus.labels import Labels
from episodic.store.in_memory import MemoryColumns

SAMPLES = [
    {"text": "one", "label": "b", "language": "en", "split": "train", "group": "g"},
    {"text": "three", "label": "a", "language": "en", "split": "test", "group": "g"},
    {"text": "eins", "label": "a", "language": "de", "split": "train"},
    {"text": "one", "language": "de", "split": "test"},
]


def test_each_sample_has_the_fields_that_it_was_given():
    store = episodic.load(SAMPLES).view.store
    rows = np.array([3, 0, 2, 1])
    given = [SAMPLES[row] for row in rows]
    names = [*store.class_names, None]
    assert [names[n] for n in store.classes_of(rows)] == [s.get("label") for s in given]
    assert [store.tasks[n].language for n in store.tasks_of(rows)] == [s["language"] for s in given]
    assert [store.splits[n] for n in store.splits_of(rows)] == [s["split"] for s in given]
    assert store.lengths("text", rows).tolist() == [len(s["text"]) for s in given]
    assert store.read("text", rows).values.tobytes().decode() == "".join(s["text"] for s in given)
    assert store.identities(0) == store.identities(3) != store.identities(1)
    assert store.groups(0) == store.groups(1) != store.groups(2) == 0


def test_counting_rows_agrees_with_the_counts_in_the_index():
    view = episodic.load(SAMPLES).view
    for split in (None, *view.splits):
        assert np.array_equal(view.tally(split), view.store.tally(view.rows(split)))
        assert view.tally(split).counts.sum() == (2 if split else 4)


def test_columns_in_memory_are_read_like_those_of_a_store():
    column = Column(name="text", dtype="uint8", axis=Axis(name="text"))
    texts = [sample["text"].encode() for sample in SAMPLES]
    in_memory = MemoryColumns({column: Ragged.of_bytes(texts)})
    for columns in (in_memory, episodic.load(SAMPLES).view.store):
        values, offsets = columns.values("text"), columns.offsets("text")
        assert [values[offsets[n] : offsets[n + 1]].tobytes() for n in range(4)] == texts
        assert columns.max_length("text") == 5


def test_how_a_view_is_served_outlasts_selecting_and_pickling():
    plain = episodic.load(SAMPLES[:2])
    shifted = Corpus(plain.view.served(first_label=10))
    assert shifted.view.store is plain.view.store
    assert shifted.fingerprint != plain.fingerprint
    chosen = shifted.select(split="train")
    again = pickle.loads(pickle.dumps(chosen))
    assert again.fingerprint == chosen.fingerprint != plain.select(split="train").fingerprint
    assert Labels(again.view, None).of(again.sample_ids()).tolist() == [11]
