"""Guarantee 2 for what ties samples together: groups, augmented copies and translations."""

import inspect
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episodic
from episodic import DataError, Episodes, EpisodicError, Loader, SamplingError, protocols
from tests.helpers import rows, stream, write_json
from tests.image_files import noise, write_image
from tests.sound_files import clip, write_commands, write_librispeech, write_sound

PROTOCOLS = [
    protocols.Fixed(ways=3, shots=2, queries=2),
    protocols.Ranges(ways=(2, 5), shots=(1, 3), queries="all"),
    protocols.ShotBudget(queries=1),
    protocols.MetaDataset(),
    protocols.Flex(),
    protocols.Leopard(shots=2),
    protocols.Imbalanced(ways=3, shots=2, total_queries=6),
    protocols.OpenSet(ways=3, shots=2, queries=2),
    protocols.CrossLingual(ways=3, shots=2, queries=2),
]
ENDINGS = {"text": "json", "images": "png", "audio": "wav"}


class Sample(NamedTuple):
    """`item` is what its translations and copies have in common."""

    split: str
    language: str
    label: int
    item: int
    group: int | None
    copy: int

    @property
    def path(self):
        name = f"{self.group}-{self.item}" if self.group is not None else str(self.item)
        name = f"aug/{name}_{self.copy}" if self.copy else f"{name}_"
        return f"{self.split}/{self.language}/{self.label}/{name}"


def write_corpus(root, kind, samples, form):
    """Return the corpus of `samples`, and them by sample id.

    In a tree, only its file's name ties a copy to its original, unless the path has the id.
    """
    paths = [root / f"{sample.path}.{ENDINGS[kind]}" for sample in samples]
    for seed, path in enumerate(paths):
        if kind == "text":
            write_json(path, {"text": f"text {seed}"})
        elif kind == "images":
            write_image(path, noise(3, 3, seed=seed))
        else:
            write_sound(path, clip(16, seed))
    if form == "table":
        column = {"text": "text", "images": "image", "audio": "audio"}[kind]
        table = [
            {column: str(path), "id": sample.item, "augmented": sample.copy > 0}
            | {name: getattr(sample, name) for name in ("split", "language", "label", "group")}
            for sample, path in zip(samples, paths, strict=True)
        ]
        return episodic.load(table, augmented=True), samples
    name = "{id}_*" if form == "tree with ids" else "*"
    name = name if samples[0].group is None else "{group}-" + name
    corpus = episodic.load(root, layout="{split}/{language}/{label}/" + name, augmented=True)
    order = sorted(range(len(paths)), key=lambda n: (paths[n].parent.parts, paths[n].name))
    assert len(corpus) == len(samples)
    return corpus, [samples[number] for number in order]


def drawn_samples(random, groups, translated, most_copies):
    """Groups are numbered like the labels, and items so that one name begins another."""
    samples = []
    for item in range(5 * 15):
        split, group = "train" if item < 5 * 12 else "test", groups and random.randrange(groups)
        for language in ("de", "en") if translated else ("de",):
            copies = random.randint(0, most_copies) * (split == "train")
            samples += [
                Sample(split, language, item % 5, item, group, n) for n in range(copies + 1)
            ]
    return samples


def test_every_protocol_is_tried():
    published = {own for _, own in inspect.getmembers(protocols, inspect.isclass)}
    concrete = {c for c in published if issubclass(c, protocols.Protocol)} - {protocols.Protocol}
    assert {type(protocol) for protocol in PROTOCOLS} == concrete


@pytest.mark.parametrize("kind", ENDINGS)
@pytest.mark.parametrize("form", ["tree", "tree with ids", "table"])
@settings(max_examples=5)
@given(
    random=st.randoms(use_true_random=True),
    groups=st.sampled_from([None, 8, 30]),
    translated=st.sampled_from([True, False]),
    most_copies=st.sampled_from([2, 0]),
    pools=st.sampled_from([None, 0.5]),
)
def test_nothing_linked_is_on_both_sides(
    kind, form, random, groups, translated, most_copies, pools
):
    if form == "tree" and groups is None:
        translated = False  # Nothing would say which samples are translations.
    with tempfile.TemporaryDirectory() as folder:
        written = drawn_samples(random, groups, translated, most_copies)
        corpus, samples = write_corpus(Path(folder), kind, written, form)

    def ties(sample_ids):
        own = [samples[number] for number in sample_ids.tolist()]
        return {("item", s.item) for s in own} | {("group", s.group) for s in own if groups}

    for protocol in PROTOCOLS if translated else PROTOCOLS[:-1]:
        options = {"pools": None if protocol.pairing() else pools, "small": "skip", "count": 20}
        try:
            episodes = Episodes(corpus, "train", protocol=protocol, **options)
        except SamplingError:
            assert groups  # Only groups can leave a side too little.
            continue
        for episode in episodes:
            assert not ties(episode.support.sample_ids) & ties(episode.query.sample_ids)
            assert not any(samples[number].copy for number in episode.query.sample_ids.tolist())
    if groups != 8:
        divided = corpus.split("sample", train=0.5, test=0.5, merge=True)
        assert not ties(divided.sample_ids("train")) & ties(divided.sample_ids("test"))


@pytest.mark.parametrize("kind", ["images", "audio"])
@pytest.mark.parametrize("column", ["group", "speaker"])
def test_a_group_spelt_like_its_label_is_still_a_group(tmp_path, kind, column):
    patients = [1 + number // 10 for number in range(60)]
    lines = [f"file_name,label,{column}"]
    for number, patient in enumerate(patients):
        path = tmp_path / f"{number:02}.{ENDINGS[kind]}"
        if kind == "images":
            write_image(path, noise(3, 3, seed=number))
        else:
            write_sound(path, clip(16, number))
        lines.append(f"{path.name},{number % 5},{patient}")
    (tmp_path / "metadata.csv").write_text("\n".join(lines))
    corpus = episodic.load(tmp_path)

    def patients_of(sample_ids):
        return {patients[number] for number in sample_ids.tolist()}

    for episode in Episodes(corpus, ways=5, shots=2, queries=2, count=200):
        assert not patients_of(episode.support.sample_ids) & patients_of(episode.query.sample_ids)
    divided = corpus.split("sample", train=0.5, test=0.5)
    assert not patients_of(divided.sample_ids("train")) & patients_of(divided.sample_ids("test"))


def test_speakers_that_are_the_classes_are_on_both_sides(tmp_path):
    for speaker in (1, 2):
        write_librispeech(tmp_path / "books", "train-clean-5", ["A", "B"], speaker)
    write_commands(tmp_path / "words", ["yes", "no"], samples=16)
    table = [
        {"audio": {"array": clip(16, n), "sampling_rate": 8000}, "speaker": n % 2, "label": n % 2}
        for n in range(4)
    ]
    for corpus, split in (
        (episodic.load(tmp_path / "books", layout="{label}/*/*.flac"), None),
        (episodic.load(tmp_path / "words", layout="{label}_nohash_*.wav"), "train"),
        (episodic.load(table), None),
        (episodic.load(table, columns={"label": "speaker", "group": "speaker"}), None),
    ):
        assert sorted(Episodes(corpus, split, ways=2, shots=1, queries=1)[0].query.labels) == [0, 1]


def write_copies(root, originals, copies):
    for name in originals:
        write_json(root / f"x/{name}.json", {"text": f"original {name}"})
    for name in copies:
        write_json(root / f"x/aug/{name}.json", {"text": f"copy {name}"})
    return root


def meetings(corpus):
    """Each support text with the queries that it ever meets."""
    met = {}
    for *_, [(text, _)], query in stream(corpus, ways=1, shots=1, queries="all", count=100):
        met.setdefault(text, set()).update(other for other, _ in query)
    return met


def test_a_copy_is_of_the_longest_stem_that_begins_its_name(tmp_path):
    corpus = episodic.load(write_copies(tmp_path, [1, 10, 2], ["10_a", "1_a"]), augmented=True)
    met = meetings(corpus)
    assert met["copy 10_a"] == {"original 1", "original 2"}
    assert met["copy 1_a"] == {"original 10", "original 2"}


@pytest.mark.parametrize("name", ["tree", "table.jsonl", "store"])
def test_copies_stay_with_their_originals_when_written_out(tmp_path, name):
    data = write_copies(tmp_path / "data", range(12), [f"{number}_a" for number in range(12)])
    corpus = episodic.load(data, augmented=True)
    if name == "store":
        corpus.save(tmp_path / name)
        again = episodic.open_store(tmp_path / name)
    else:
        episodic.export(corpus, tmp_path / name)
        again = episodic.load(tmp_path / name, augmented=True)
    assert meetings(again) == meetings(corpus)
    assert "original 3" not in meetings(again)["copy 3_a"]


def test_a_copy_of_nothing_is_refused_also_after_its_original_is_deleted(tmp_path):
    write_copies(tmp_path, "ab", ["a1", "b1"])
    episodic.load(tmp_path, augmented=True)
    (tmp_path / "x/b.json").unlink()
    with pytest.raises(DataError, match=r"b1\.json: it is an augmented copy of no sample"):
        episodic.load(tmp_path, augmented=True)
    with pytest.warns(UserWarning, match="1 bad sample"):
        assert len(episodic.load(tmp_path, augmented=True, on_error="skip")) == 2


@pytest.mark.parametrize("tie", ["id", "group"])
def test_in_a_table_a_copy_needs_its_originals_id_or_group(tie):
    originals = [{"text": f"original {n}", "label": "x"} for n in range(3)]
    copy = {"text": "copy", "label": "x", "augmented": True}
    with pytest.raises(DataError, match="copy of no sample"):
        episodic.load([*originals, copy], augmented=True)
    tied = [{**originals[0], tie: 7}, *originals[1:], {**copy, tie: 7}]
    assert meetings(episodic.load(tied, augmented=True))["copy"] == {"original 1", "original 2"}


def parallel(**fields):
    return [
        {**row, "id": number, **{name: make(number) for name, make in fields.items()}}
        for language in ("de", "en")
        for number, row in enumerate(rows([12, 12], language=language))
    ]


def test_ids_change_only_the_episodes_that_leaked():
    with_ids, without = (episodic.load(parallel(), columns=c) for c in ({}, {"id": None}))
    shape = {"ways": 2, "shots": 2, "queries": 2}
    assert stream(with_ids, **shape) == stream(without, **shape)

    across = protocols.CrossLingual(**shape)
    state = Loader(Episodes(without, protocol=across)).state_dict()
    released = {name: state[name] for name in ("source", "epoch", "consumed", "end")}
    with pytest.raises(EpisodicError, match="other settings"):
        Loader(Episodes(with_ids, protocol=across)).load_state_dict({**released, "format": 1})


def test_a_sentence_that_stands_twice_is_kept_from_both_its_translations():
    samples = parallel()
    samples[1]["text"] = samples[0]["text"]
    barred = {samples[24]["text"], samples[25]["text"]}
    across = protocols.CrossLingual(ways=2, shots=1, queries="all", support_language="de")
    forwards, backwards = (
        stream(episodic.load(own), protocol=across, count=100) for own in (samples, samples[::-1])
    )
    assert forwards == backwards
    met = [query for *_, support, query in forwards if samples[0]["text"] in dict(support)]
    assert met
    assert not any(barred & dict(query).keys() for query in met)


def test_splitting_by_group_keeps_translations_together():
    samples = parallel()
    samples = [{**row, "group": f"{row['language']} {row['id'] // 2}"} for row in samples]
    divided = episodic.load(samples).split("group", train=0.5, test=0.5)
    train, test = (np.unique(divided.sample_ids(split) % 24) for split in divided.splits)
    assert (len(train), len(test)) == (12, 12)


def test_translations_need_to_know_which_column_is_the_id():
    samples = parallel(idx=lambda number: -number)
    with pytest.raises(DataError, match=r"columns=\{'id': 'id'\}"):
        episodic.load(samples)
    assert len(episodic.load(samples, columns={"id": "id"})) == 48


def test_an_id_is_the_same_as_a_whole_number_and_as_a_float(tmp_path):
    for language, kind in (("de", float), ("en", int)):
        lines = [f"{language} {n},{n % 2},{kind(n)}" for n in range(24)]
        (tmp_path / f"{language}.csv").write_text("\n".join(["text,label,id", *lines]))
    in_memory = [{**r, "id": float(r["id"])} if r["language"] == "de" else r for r in parallel()]
    for data in (tmp_path, in_memory):
        divided = episodic.load(data).split("sample", train=0.5, test=0.5)
        assert len(np.unique(divided.sample_ids("test") % 24)) == 12
