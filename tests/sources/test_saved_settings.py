"""Guarantee 6: whichever setting changes, a saved state is refused or continues the same stream.

Sources and their settings are found by inspection, so a new one is tried without being listed.
"""

import inspect
import pickle
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice

import numpy as np
import pytest

import episodic
from episodic import Batches, Episodes, EpisodicError, Loader, Mix, audio, protocols
from episodic.sequences import Arrays, Truncate, Windows
from episodic.sources.frozen import Frozen, FrozenMix
from episodic.sources.transformed import Transformed, TransformedBatches
from tests.helpers import listed, load, rows
from tests.sound_files import clip, write_manifest, write_sound

SHAPE = {"ways": 2, "shots": 1, "queries": 2}
BY_LENGTH = {"batch_size": 4, "by_length": True, "shuffle": True}


def texts(size=7):
    samples = [
        {**row, "teacher_encoding": {"c0": number, "c1": -1, "c2": 2}}
        for split in ("train", "val")
        for language, sizes in (("de", [size, 6, 9]), ("en", [6, 7, 6]))
        for number, row in enumerate(rows(sizes, split=split, language=language))
    ]
    return load(samples)


def keeping(remainder):
    return lambda sample_ids, epoch: sample_ids % 3 != remainder


def arrays(label):
    return Arrays(
        [{"input_ids": range(1, n), "labels": [label] * (n - 1)} for n in range(2, 20)], "train"
    )


@pytest.fixture(scope="module")
def makers(tmp_path_factory):
    """For each source: what makes it, some ways to call that, and objects of the types it takes."""
    corpus, folder = texts(), tmp_path_factory.mktemp("frozen")
    of_train = {"corpus": corpus, "split": "train"}
    for seed in (0, 1):
        episodic.freeze(Episodes(**of_train, **SHAPE, seed=seed, count=9), folder / str(seed))
        mix = Mix([Episodes(**of_train, **SHAPE, seed=n) for n in (seed, 2)], count=9)
        episodic.freeze(mix, folder / f"mix{seed}")
    for number in range(4):
        write_sound(folder / f"clips/x/{number}.wav", clip(20 + number, number))
    sound = episodic.load(folder / "clips")
    episodes = [Episodes(**of_train, **SHAPE, pad_to=pad_to) for pad_to in (1, 16)]
    batches = [Batches(**of_train, max_tokens=48, pad_to=pad_to) for pad_to in (1, 8)]

    def pieces(corpus: episodic.Corpus, length: int, remainder: bool = True):
        return Batches(audio.Pieces(corpus, length=length, remainder=remainder), batch_size=2)

    pieces.__signature__ = inspect.signature(audio.Pieces).replace(
        parameters=[
            p for p in inspect.signature(audio.Pieces).parameters.values() if p.name != "split"
        ]
    )
    return {
        Episodes: (
            Episodes,
            [
                {**of_train, **SHAPE, "gold_tasks": ["de"]},
                {**of_train, "protocol": protocols.Fixed(**SHAPE), "count": 9},
            ],
            [texts(8), protocols.Fixed(ways=3, shots=1, queries=2)],
        ),
        Frozen: (
            episodic.open_frozen,
            [{"path": folder / "0", "corpus": corpus}],
            [folder / "1", texts(8)],
        ),
        FrozenMix: (
            episodic.open_frozen,
            [{"path": folder / "mix0", "corpus": [corpus] * 2}],
            [folder / "mix1", texts(8)],
        ),
        Mix: (Mix, [{"sources": [episodes[0]] * 2}], [episodes]),
        Batches: (
            Batches,
            [
                {**of_train, "batch_size": 4},
                {**of_train, **BY_LENGTH, "subset": 9, "only": keeping(0)},
                {**of_train, "max_tokens": 48},
                {"corpus": arrays(0), **BY_LENGTH},
            ],
            [texts(8), arrays(1), keeping(1), corpus.sample_ids("train")[::-1]],
        ),
        audio.Pieces: (pieces, [{"corpus": sound, "length": 6}], [sound.take([0, 1, 2])]),
        Windows: (Windows, [{"source": batches[0], "length": 8, "overlap": 2}], batches),
        Transformed: (
            Transformed,
            [{"source": episodes[0], "transform": Truncate(7)}],
            [*episodes, Truncate(6)],
        ),
        TransformedBatches: (
            TransformedBatches,
            [{"source": batches[0], "transform": Truncate(7)}],
            [*batches, Truncate(6)],
        ),
    }


def values_of(hint, objects):
    """Return values to try for a setting of this type."""
    origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
    if origin in (typing.Union, types.UnionType):
        return [value for part in parts for value in values_of(part, objects)]
    if origin is typing.Literal:
        return list(parts)
    if origin in (Iterable, Sequence):
        items = values_of(parts[0], objects)
        return [[item] * 2 for item in items] + [own for own in objects if isinstance(own, list)]
    if origin is typing.Any:
        return list(objects)
    plain = {bool: [True, False], int: [1, 2, 3, 8, 40], float: [0.5], str: ["val", "de"]}
    plain |= {type(None): [None], tuple: [(1, 2)], Mapping: [{"de": 1, "en": 3}]}
    if origin is Callable:
        return [own for own in objects if callable(own)]
    return plain.get(origin) or [own for own in objects if isinstance(own, origin)]


def concrete_sources(kind):
    for own in kind.__subclasses__():
        yield from concrete_sources(own)
        if not inspect.isabstract(own) and own.__module__.startswith("episodic."):
            yield own


def test_every_source_is_tried(makers):
    from episodic.sources.source import Source

    assert {*concrete_sources(Source)} <= makers.keys()


@pytest.mark.parametrize(
    "kind",
    [
        Episodes,
        Frozen,
        FrozenMix,
        Mix,
        Batches,
        audio.Pieces,
        Windows,
        Transformed,
        TransformedBatches,
    ],
)
def test_a_state_is_refused_or_continues_the_very_same_stream(makers, kind):
    make, calls, objects = makers[kind]
    parameters = inspect.signature(make).parameters
    tried = dict.fromkeys(parameters, 0)
    for arguments in calls:
        loader = Loader(make(**arguments), steps=40)
        next(running := iter(loader))
        state, rest = loader.state_dict(), listed(*running)
        unchanged = Loader(
            pickle.loads(pickle.dumps(loader.source))
            if "only" not in arguments
            else make(**arguments)
        )
        unchanged.load_state_dict(state)
        assert listed(*unchanged) == rest != []
        for name, parameter in parameters.items():
            for value in values_of(parameter.annotation, objects):
                if value is arguments.get(name, parameter.default):
                    continue
                try:
                    changed = Loader(make(**{**arguments, name: value}), steps=40)
                except (ValueError, AttributeError):
                    continue  # No such source can be made.
                tried[name] += 1
                try:
                    changed.load_state_dict(state)
                except EpisodicError:
                    continue
                assert listed(*islice(changed, 40)) == rest, f"{name}={value!r}"
    assert [name for name, count in tried.items() if not count] == []


def test_a_new_setting_is_covered_without_being_listed():
    class Shifted(Batches):
        def __init__(self, corpus, shift=0):
            super().__init__(corpus, "train", batch_size=4)

    state = Loader(Shifted(texts(), 1)).state_dict()
    Loader(Shifted(texts(), shift=1)).load_state_dict(state)
    with pytest.raises(EpisodicError, match="other settings"):
        Loader(Shifted(texts(), 2)).load_state_dict(state)


@pytest.mark.parametrize(("column", "values"), [("score", [0.5, 2]), ("label", ["1_2", "1_3"])])
def test_a_state_is_refused_once_a_manifests_targets_change(tmp_path, column, values):
    def loader(value):
        files = {name: {"length": 5, column: value if name == "c" else values[0]} for name in "abc"}
        write_manifest(tmp_path / "data", "train", files)
        return Loader(Batches(episodic.load(tmp_path / "data"), batch_size=1))

    before = loader(values[0])
    next(iter(before))
    before.source.items.corpus.save(tmp_path / "store")
    saved = Loader(Batches(episodic.open_store(tmp_path / "store"), batch_size=1))
    for same in (saved, loader(values[0])):
        same.load_state_dict(before.state_dict())
        assert np.concatenate([batch.sample_ids for batch in same]).tolist() == [1, 2]
    with pytest.raises(EpisodicError, match="other settings"):
        loader(values[1]).load_state_dict(before.state_dict())
