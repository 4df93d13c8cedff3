"""One rule says which splits are for training: for copies, transforms and vocabularies alike."""

import numpy as np
import pytest
import torch

import episodic
from episodic import Batches, Episodes, EpisodicError, Key, Loader, images
from episodic.sequences import Vocabulary
from tests.helpers import rows, stream, whole
from tests.image_files import noise, write_folders

TRAINING = ["train", "meta_train", "train-clean-100", "base", "trainval", "train_val", "background"]
HELD_OUT = ["val", "dev-clean", "meta_test", "novel", "evaluation", "base_test"]
FLIP = images.RandomFlip(1)


def pictures(split):
    samples = [{"image": noise(8, 8, 3, seed=n), "label": n % 2} for n in range(8)]
    return episodic.load({split: samples})


def first(source, transform, **options):
    batch = next(iter(Loader(source, transform=transform, **options)))
    return getattr(batch, "query", batch).pixel_values


def is_flipped(source, **options):
    plain, served = first(source, None), first(source, FLIP, **options)
    assert torch.equal(served, plain) != torch.equal(served, plain.flip(3))
    return not torch.equal(served, plain)


def sources(corpus, folder):
    episodes = Episodes(corpus, ways=2, shots=1, queries=1, count=1)
    episodic.freeze(episodes, folder / "frozen.jsonl")
    frozen = episodic.open_frozen(folder / "frozen.jsonl", corpus)
    mix = episodic.Mix([Episodes(corpus, ways=2, shots=1, queries=1)])
    return Batches(corpus, batch_size=4), episodes, frozen, mix


def with_copies(split):
    originals = [{**row, "group": number} for number, row in enumerate(rows([4, 4]))]
    copies = [{**row, "text": f"copy of {row['text']}", "augmented": True} for row in originals]
    return episodic.load({split: originals + copies}, augmented=True)


def serves_copies(corpus):
    episodes = stream(corpus, ways=2, shots=2, queries=1)
    return any("copy" in text for *_, support, _ in episodes for text, _ in support)


@pytest.mark.parametrize("split", ["all", *TRAINING, *HELD_OUT])
def test_only_training_splits_are_augmented(split, tmp_path):
    expected = split not in HELD_OUT
    assert [is_flipped(source) for source in sources(pictures(split), tmp_path)] == [expected] * 4
    assert serves_copies(with_copies(split)) == expected
    assert serves_copies(with_copies("all").rename_splits(all=split)) == expected


@pytest.mark.parametrize("split", TRAINING)
def test_a_vocabulary_is_learned_from_any_training_split(split):
    corpus = episodic.load({split: [{"text": "a"}], "novel": [{"text": "b"}]}, encoder=Vocabulary())
    assert episodic.sequences.tokenizer_of(corpus).get_vocab().keys() & {"a", "b"} == {"a"}


def test_a_split_of_another_name_needs_the_users_word(tmp_path):
    for source in sources(pictures("extra"), tmp_path):
        for transform in (FLIP, images.RandomCrop(4)):
            with pytest.raises(EpisodicError, match="augment=True"):
                first(source, transform)
        assert [is_flipped(source, augment=word) for word in (True, False)] == [True, False]
        assert torch.equal(first(source, images.Standardize(0, 0.5)), first(source, None) * 2)


@pytest.mark.parametrize("name", ["test", "Val", "images_evaluation", "val2017", "train", "photos"])
def test_a_folder_named_for_evaluation_is_held_out_with_the_same_episodes(tmp_path, name):
    for folder in (name, "any"):
        write_folders(tmp_path / folder, "ab", 4)
    corpus, alike = episodic.load(tmp_path / name), episodic.load(tmp_path / "any")
    assert (corpus.splits, corpus.fingerprint) == (["all"], alike.fingerprint)
    corpus.save(tmp_path / "store")
    for own in (corpus, episodic.open_store(tmp_path / "store")):
        flipped = [is_flipped(source) for source in sources(own, tmp_path)]
        assert flipped == [name in ("train", "photos")] * 4
    assert is_flipped(Batches(corpus.rename_splits(all="train"), batch_size=4))


def test_the_parts_of_a_finetune_split_keep_their_purpose_when_saved(tmp_path):
    for number, part in enumerate(
        episodic.finetune_split(pictures("train"), None, None, shots=1, seed=0)
    ):
        part.save(tmp_path / str(number))
        saved = episodic.open_store(tmp_path / str(number))
        assert is_flipped(Batches(saved, batch_size=2)) == (number == 0)


def dim(batch, key):
    factors = torch.tensor(key.uniform("factor", 0.5, 0.9)).float().view(-1, 1, 1, 1)
    return batch.with_inputs(pixel_values=batch.pixel_values * factors)


@pytest.mark.parametrize(
    "random",
    [FLIP, images.RandAugment(), images.Cutout(2), images.Mixup(), images.RandomCrop(padding=1)],
)
def test_inside_a_function_our_random_transforms_skip_only_themselves(random):
    batches, double = Batches(pictures("test"), batch_size=4), images.Standardize(0, 0.5)
    for both in (
        lambda batch, key: random(double(batch, key), key),
        lambda batch, key: double(random(batch, key), key),
    ):
        assert torch.equal(first(batches, both), batches[0].pixel_values * 2)


def test_a_function_that_draws_is_skipped_unless_that_would_skip_one_of_ours():
    batches, double = Batches(pictures("test"), batch_size=4), images.Standardize(0, 0.5)
    plain = batches[0].pixel_values
    assert torch.equal(first(batches, lambda batch, key: dim(FLIP(batch, key), key)), plain)
    assert torch.equal(first(batches, lambda batch, key: FLIP(dim(batch, key), key)), plain)
    for both in (
        lambda batch, key: dim(double(batch, key), key),
        lambda batch, key: double(dim(batch, key), key),
    ):
        with pytest.raises(EpisodicError, match=r"would skip Standardize.*apart"):
            first(batches, both)
    assert torch.equal(first(batches, [double, dim]), plain * 2)


def test_transforms_do_not_inherit_autocast():
    def blur(batch, key):
        return batch.with_inputs(pixel_values=batch.pixel_values @ torch.full((6, 6), 1 / 6))

    batches, crop = Batches(pictures("train"), batch_size=8), images.RandomResizedCrop(6)

    def served():
        direct = crop(whole(pictures("train")), Key.of(0, 8)).pixel_values
        return first(batches, [crop, images.RandAugment(), blur]), direct

    with torch.autocast("cpu", torch.bfloat16):
        inside = served()
    assert all(map(np.array_equal, inside, served()))
