"""A `Mix` serves its sources' own episodes, stacked as a plain slow version would stack them."""

import copy
import json
import pickle

import numpy as np
import pytest
import torch
from torch.nn.functional import pad
from torch.utils._pytree import tree_map

import episodic
from episodic import DataError, Episodes, EpisodicError, Loader, Mix, audio, freeze, open_frozen
from episodic.continual import permuted_pixels
from episodic.protocols import OpenSet
from tests.helpers import content, load, rows, tokenizer
from tests.image_files import write_folders
from tests.sound_files import clip, write_sound

RAGGED = {"ways": (2, 3), "shots": (0, 2), "queries": (1, 2)}
FLOOR = -10_000


def texts(side, pair=False):
    own = copy.deepcopy(tokenizer())
    own.padding_side, own.model_input_names = (
        side,
        ["input_ids", "token_type_ids", "attention_mask"],
    )
    taught = [
        {**row, "teacher_encoding": {"c0": number, "c1": -1, "c2": 2}}
        for number, row in enumerate(rows([5, 6, 7], language="de"))
    ]
    long = rows([6] * 5)
    for row in long[::7]:
        row["text"] += " so" * 90
    if pair:
        long = [{**row, "text_pair": "so so"} for row in long]
    unordered = [{**row, "teacher_encoding": [1, 2, 3, 4]} for row in rows([4] * 3, teacher="u")]
    corpora = [episodic.load(data, own, max_length=512) for data in (taught, long, unordered)]
    return [
        Episodes(corpora[0], **RAGGED, pad_to=8),
        Episodes(corpora[1], protocol=OpenSet(ways=4, shots=1, queries=1, open_ways=1)),
        Episodes(corpora[2], ways=2, shots=1, queries=1, pad_to=3),
    ]


def images(folder):
    corpora = []
    for seed in (0, 1):
        for split in ("train", "test"):
            write_folders(folder / f"{seed}/{split}", "abc", 4, (4, 4, 3), seed=[seed, len(split)])
        corpora.append(episodic.load(folder / str(seed)))
    corpora.append(permuted_pixels(corpora[0], 2)[1].train)
    return [Episodes(corpus, "train", **RAGGED) for corpus in corpora]


def sound(folder):
    sources = []
    for seed in (1, 2):
        for number in range(12):
            wave = clip(20 * seed + 3 * number, [seed, number]) / seed
            write_sound(folder / f"{seed}/c{number % 3}/{number}.wav", wave)
        corpus = audio.normalize(episodic.load(folder / str(seed)), "all")
        sources.append(Episodes(corpus, **RAGGED, pad_to=seed))
    return sources


def embedded(model):
    corpora = [load(rows([4] * 3, language=language)) for language in ("de", "en")]
    return [Episodes(episodic.embed(corpus, model), **RAGGED) for corpus in corpora]


CASES = {
    "texts": lambda folder, model: texts("right"),
    "pairs, padded on the left": lambda folder, model: texts("left", pair=True),
    "images": lambda folder, model: images(folder),
    "sound": lambda folder, model: sound(folder),
    "embeddings": lambda folder, model: embedded(model),
}


@pytest.fixture(params=[0, 2**30], ids=["read from the stores", "copied together"])
def _way_of_reading(request, monkeypatch):
    monkeypatch.setattr("episodic.tensors.mixed_columns.SMALL_SEGMENT_BYTES", request.param)


@pytest.fixture(params=CASES)
def mix(request, tmp_path, tiny_model, _way_of_reading):
    return Mix(CASES[request.param](tmp_path, tiny_model), count=100)


def stacked(tensors, fill, is_left=False):
    shape = np.max([tensor.shape for tensor in tensors], 0)

    def padded(tensor):
        room = [[0, int(missing)] for missing in shape - tensor.shape]
        if is_left:
            room[1].reverse()
        return pad(tensor, [side for sides in room[::-1] for side in sides], value=fill)

    return torch.stack([*map(padded, tensors)])


def assert_is_stack(got, sides):
    assert torch.equal(got.sample_ids, stacked([side.sample_ids for side in sides], -1))
    assert torch.equal(got.labels, stacked([side.labels for side in sides], -100))
    is_left = any(axis.pad_left for _, axis in got.metadata.axes)
    assert (list(got.inputs), list(got.extras)) == (list(sides[0].inputs), list(sides[0].extras))
    for name, values in got.inputs.items():
        fill = tokenizer().pad_token_id if name == "input_ids" else 0
        expected = stacked([side.inputs[name] for side in sides], fill, is_left)
        expected[~got.valid] = expected[got.valid][:1].sum(0)
        assert torch.equal(values, expected), name
    for name, values in got.extras.items():
        fill = FLOOR if name == "teacher_logits" else 0
        assert torch.equal(values, stacked([side.extras[name] for side in sides], fill)), name
    assert got.ways == max(side.ways for side in sides)
    assert got.metadata.open_set == any(side.metadata.open_set for side in sides)
    assert bool(got.metadata.no_logits) == any(side.metadata.no_logits for side in sides)


@pytest.mark.parametrize("batch_size", [1, 3, 16])
def test_a_batch_is_the_stack_of_the_sources_own_episodes(mix, batch_size):
    for batch in Loader(mix, batch_size):
        episodes = [mix[episode.index] for episode in batch]
        assert list(batch) == episodes
        assert_is_stack(batch.support, [episode.support for episode in episodes])
        assert_is_stack(batch.query, [episode.query for episode in episodes])


def test_an_episode_is_its_sources_with_labels_as_logits_if_need_be():
    mix = Mix(texts("right")[:2], count=30)
    for episode in mix:
        own = mix.source_of(episode.index)[episode.index]
        if own.query.teacher_logits is None:
            for side, own_side in ((episode.support, own.support), (episode.query, own.query)):
                assert torch.equal(
                    side.extras.pop("teacher_logits"), FLOOR * (1 - own_side.targets())
                )
        assert episode == own


def test_changing_a_batch_changes_no_replay(mix):
    def batch():
        return mix.fetch(range(4, 8), 0, range(4, 8), True)

    before = copy.deepcopy(batch())
    tree_map(torch.Tensor.zero_, batch())
    assert batch() == before


def test_a_rank_past_the_end_gets_a_batch_without_episodes(mix):
    last = list(Loader(mix, 64, rank=2, world_size=3))[-1]
    assert (len(last), len(last.query.labels), last.global_size) == (0, 0, 100)


def test_a_transform_finds_each_rows_own_store(tmp_path):
    mix, drop = Mix(sound(tmp_path), count=16), audio.DropSteps(50)
    (batch,) = Loader(mix, 16, transform=drop)
    for episode in batch:
        own = drop(mix.source_of(episode.index)[episode.index].query).input_values
        assert torch.equal(episode.query.input_values[:, : own.shape[1]], own)


def test_a_mix_of_sound_can_be_perturbed(tmp_path):
    mix = Mix(sound(tmp_path), count=8)
    halve = audio.Perturb(gain=(0.5, 0.5), probability=0)
    (plain,), (halved,) = Loader(mix, 8), Loader(mix, 8, transform=halve, augment=True)
    values = halved.query.input_values
    torch.testing.assert_close(values, plain.query.input_values[..., : values.shape[2]] / 2)


def guess(episode):
    return torch.randn(
        len(episode.query),
        episode.query.ways,
        generator=torch.Generator().manual_seed(episode.index),
    )


@pytest.mark.parametrize("weights", [[1, 1, 1], [1, 0, 1], [0, 1, 0]], ids=str)
def test_a_frozen_mix_has_equal_episodes_batches_and_reports(tmp_path, weights):
    mix = Mix(texts("right"), weights, count=40)
    freeze(mix, tmp_path / "mix.jsonl", texts=True)
    corpora = [source.corpus for source in mix.sources]
    frozen = open_frozen(tmp_path / "mix.jsonl", corpora, pad_to=[8, None, 3])
    assert list(pickle.loads(pickle.dumps(frozen))) == list(mix)
    assert list(Loader(frozen, 6)) == list(Loader(mix, 6))
    assert episodic.evaluate(guess, frozen) == episodic.evaluate(guess, mix)


@pytest.fixture
def saved(tmp_path):
    data = [rows([3, 3], language=language) for language in ("de", "en")]
    mix = Mix([Episodes(load(own), ways=2, shots=1, queries=2) for own in data], count=9)
    freeze(mix, tmp_path / "mix.jsonl", texts=True)
    return tmp_path / "mix.jsonl", mix, data


def test_a_frozen_mix_opens_against_other_copies(saved):
    path, mix, data = saved
    frozen = open_frozen(path, [episodic.load(own[::-1]) for own in data])
    assert [content(frozen.corpus_of(e.index), e) for e in frozen] == [
        content(mix.source_of(e.index).corpus, e) for e in mix
    ]
    assert json.loads(path.read_text().splitlines()[0])["format"] == 2


def test_the_missing_samples_of_every_corpus_are_named(saved):
    path, _, data = saved
    with pytest.raises(DataError, match="2 differences") as raised:
        open_frozen(path, [load(own[1:]) for own in data])
    for number, problem in enumerate(raised.value.problems):
        assert problem.startswith("missing")
        assert repr(data[number][0]["text"]) in problem
        assert problem.endswith(f"(corpus {number})")


def test_a_frozen_mix_needs_one_alike_corpus_for_each_source(saved):
    path, _, data = saved
    with pytest.raises(EpisodicError, match=r"2 sources, not 1. Pass a list"):
        open_frozen(path, load(data[0]))
    with pytest.raises(DataError, match="in the order"):
        open_frozen(path, [load(own) for own in data[::-1]])
    with pytest.raises(EpisodicError, match="different tokenizers"):
        open_frozen(path, [load(data[0]), episodic.load(data[1])])
