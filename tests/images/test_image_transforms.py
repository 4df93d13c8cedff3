"""Each transform against Pillow, NumPy or its formula; and replay, ranks and resume with all on."""

import colorsys
import math
from itertools import product

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps
from scipy import stats

import episodic
from episodic import Key, images
from episodic.images import colour, rand_augment
from tests.helpers import listed, whole
from tests.image_files import noise, served, write_folders

EVERYTHING = images.preprocessing(
    resize=12, crop=8, standardize="cifar10", rand_augment=True, jitter=True, erase=True
)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    root = tmp_path_factory.mktemp("images")
    write_folders(root / "train", "abcd", 9)
    write_folders(root / "test", "abcd", 5, seed=1)
    return episodic.load(root)


def batch_of(pixels, corpus, labels=None):
    batch = episodic.Batches(corpus, "train", batch_size=1).gather([0] * len(pixels))
    batch.labels[:] = torch.arange(len(pixels)) % 4 if labels is None else labels
    return batch.with_inputs(pixel_values=torch.as_tensor(pixels))


def applied(transform, pixels, augment=True):
    pixels = torch.as_tensor(pixels)
    before = pixels.clone()
    result = transform.apply(pixels, Key.of(0, len(pixels), augment))
    assert torch.equal(pixels, before)
    return result.numpy()


@pytest.mark.parametrize(("fill", "mode"), [("zeros", "constant"), ("symmetric", "symmetric")])
def test_crops_are_windows_of_the_padded_image_and_uniform(fill, mode):
    image = served(noise(1, 6, 5, 3))
    padded = np.pad(image[0], [(0, 0), (2, 2), (2, 2)], mode)
    windows = {padded[:, y : y + 6, x : x + 5].tobytes(): 0 for y, x in product(range(5), range(5))}
    for crop in applied(images.RandomCrop(padding=2, fill=fill), image.repeat(2500, 0)):
        windows[crop.tobytes()] += 1
    assert stats.chisquare(list(windows.values())).pvalue > 0.001


def test_flips():
    pixels = served(noise(2000, 2, 3, 1))
    result = applied(images.RandomFlip(), pixels)
    same, mirrored = ((result == other).all((1, 2, 3)) for other in (pixels, pixels[..., ::-1]))
    assert (same | mirrored).all()
    assert mirrored.mean() == pytest.approx(0.5, abs=0.04)


@pytest.mark.parametrize("size", [(7, 9), (40, 33)])
def test_resizing_is_pillows(size):
    pixels = noise(2, 20, 24, 3)
    expected = [Image.fromarray(image).resize(size[::-1], Image.BILINEAR) for image in pixels]
    result = applied(images.Resize(size), served(pixels))
    assert abs(result - served(np.stack(expected))).max() < 1.5 / 255
    assert applied(images.Resize(10, shorter=True), served(pixels)).shape[2:] == (10, 12)


def test_resized_crops_have_their_area_and_aspect():
    # Each pixel holds its own position, so a crop shows where it was taken.
    places = np.stack(np.meshgrid(*[(np.arange(200) + 0.5) / 200] * 2)).astype(np.float32)
    crops = applied(images.RandomResizedCrop(4), places[None].repeat(500, 0))
    widths, heights = (4 * np.diff(crops[:, 0, 0])[:, 1], 4 * np.diff(crops[:, 1, :, 0])[:, 1])
    assert stats.kstest(widths * heights, "uniform", (0.05, 0.95)).pvalue > 0.001
    assert 0.749 < (widths / heights).min() < 0.77 < 1.3 < (widths / heights).max() < 1.334
    lefts = crops[:, 0, 0, 1] - 3 / 8 * widths
    assert lefts.min() > -1e-4
    assert (lefts + widths).max() < 1 + 1e-4
    assert lefts.max() > 0.5


def test_evaluation_gets_the_middle(corpus):
    pixels = whole(corpus, "test").pixel_values
    steps = images.preprocessing(resize=12, crop=8, standardize="imagenet", jitter=True, mix=True)
    batch = next(
        iter(episodic.Loader(episodic.Batches(corpus, "test", batch_size=99), transform=steps))
    )
    middle = F.interpolate(pixels, 12, mode="bilinear")[:, :, 2:10, 2:10]
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    assert torch.allclose(batch.pixel_values, (middle - mean) / deviation, atol=1e-6)
    assert batch.labels.dtype == torch.int64


def test_grey_becomes_three_channels(corpus):
    batch = batch_of(served(noise(2, 32, 32, 1)), corpus)
    result = batch
    for step in images.preprocessing("native"):
        if not isinstance(step, images.RandomFlip):
            result = step(result, Key.of(0, 2, augment=False))
    assert torch.equal(result.pixel_values, batch.pixel_values.repeat(1, 3, 1, 1))


def moved(image, *matrix):
    return image.transform(image.size, Image.AFFINE, matrix, Image.BILINEAR)


PILLOW = {
    "identity": lambda image: image,
    "shear_x": lambda image: moved(image, 1, 0.15, -0.15 * 10, 0, 1, 0),
    "shear_y": lambda image: moved(image, 1, 0, 0, 0.15, 1, -0.15 * 12),
    "shift_x": lambda image: moved(image, 1, 0, 24 * 75 / 331, 0, 1, 0),
    "shift_y": lambda image: moved(image, 1, 0, 0, 0, 1, 20 * 75 / 331),
    "rotate": lambda image: image.rotate(15, Image.BILINEAR),
    "brightness": lambda image: ImageEnhance.Brightness(image).enhance(1.45),
    "saturation": lambda image: ImageEnhance.Color(image).enhance(1.45),
    "contrast": lambda image: ImageEnhance.Contrast(image).enhance(1.45),
    "sharpness": lambda image: ImageEnhance.Sharpness(image).enhance(1.45),
    "posterize": lambda image: ImageOps.posterize(image, 6),
    "solarize": lambda image: ImageOps.solarize(image, 128),
    "autocontrast": ImageOps.autocontrast,
    "equalize": ImageOps.equalize,
}


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", rand_augment.OPERATIONS)
def test_rand_augments_operations_are_pillows(name, channels):
    pixels = noise(2, 20, 24, channels) // np.uint8([2, 1])[:, None, None, None]
    expected = np.stack([np.atleast_3d(PILLOW[name](Image.fromarray(i.squeeze()))) for i in pixels])
    result = rand_augment.OPERATIONS[name](torch.tensor(served(pixels)), np.full(2, 0.5)).numpy()
    assert abs(result - served(expected))[..., 3:-6, 3:-7].max() < 2.1 / 255


def test_hue_is_the_standard_librarys():
    pixels = served(noise(1, 20, 1, 3))
    colours = (colorsys.rgb_to_hsv(*pixel) for pixel in pixels[0, :, :, 0].T)
    expected = [colorsys.hsv_to_rgb((hue + 0.2) % 1, *rest) for hue, *rest in colours]
    result = colour.hue(torch.tensor(pixels), np.array([0.2]))
    assert np.allclose(result[0, :, :, 0].T, expected, atol=1e-5)


def test_jitter_and_greying_have_their_chances_and_strength():
    flat = np.full((4000, 3, 1, 1), 0.5, np.float32)
    factors = applied(images.ColorJitter(), flat)[:, 0, 0, 0] / 0.5
    assert (factors != 1).mean() == pytest.approx(0.8, abs=0.03)
    assert stats.kstest(factors[factors != 1], "uniform", (0.6, 0.8)).pvalue > 0.001
    greyed = applied(images.RandomGrey(), flat * np.float32([2, 0, 0])[:, None, None])
    assert np.isclose(greyed, 0.299).all(1).mean() == pytest.approx(0.2, abs=0.03)


def test_rand_augment_draws_both_signs():
    values = applied(images.RandAugment(1), np.full((3000, 1, 5, 5), 0.5, np.float32))[:, 0, 2, 2]
    for factor in (0.73, 1.27):  # Only brightness does this.
        assert np.isclose(values, 0.5 * factor).mean() == pytest.approx(1 / 28, abs=0.012)


def test_erasing():
    result = applied(images.RandomErasing(0.5), np.full((600, 2, 60, 60), 9, np.float32))
    erased = result[:, 0] != 9
    assert erased.any((1, 2)).mean() == pytest.approx(0.5, abs=0.07)
    heights, widths = (erased.any(axis).sum(1)[erased.any((1, 2))] for axis in (2, 1))
    assert (heights * widths).sum() == erased.sum()
    assert stats.kstest(heights * widths / 3600, "uniform", (0.02, 1 / 3 - 0.02)).pvalue > 0.001
    assert stats.kstest(np.log(widths / heights), "uniform", (-1.204, 2.408)).pvalue > 0.001
    assert stats.kstest(result[result != 9], "norm").pvalue > 0.001


def test_cutout():
    holes = applied(images.Cutout(4), np.ones((500, 1, 8, 8), np.float32))[:, 0] == 0
    heights, widths = holes.any(2).sum(1), holes.any(1).sum(1)
    assert (heights * widths == holes.sum((1, 2))).all()
    assert set(heights) == set(widths) == {2, 3, 4}


def test_permuting_is_one_order_for_every_channel_and_split():
    places = np.tile(np.arange(12, dtype=np.float32).reshape(3, 4), (2, 3, 1, 1))
    result = applied(images.PermutePixels(1), places)
    assert (result == result[0, 0]).all()
    assert sorted(result[0, 0].flat) == list(range(12)) != list(result[0, 0].flat)
    assert np.array_equal(result, applied(images.PermutePixels(1), places, augment=False))


def mixed(transform, corpus, monkeypatch, uniform):
    """Mix four flat images of the values 0 to 3, whose labels are the same."""
    monkeypatch.setattr(Key, "uniform", lambda key, name: np.full(4, uniform))
    pixels = torch.arange(4.0).view(4, 1, 1, 1).repeat(1, 1, 32, 32)
    return transform(batch_of(pixels, corpus), Key.of(1, 4))


def test_mixups_worked_value(corpus, monkeypatch):
    batch = mixed(images.Mixup(cutmix=0), corpus, monkeypatch, 0.5)
    assert {round(w, 6) for w in batch.labels.diag().tolist()} - {1} == {0.789776}
    assert torch.allclose(batch.labels.sum(0), torch.ones(4))  # Partners are a permutation.
    assert torch.allclose(batch.pixel_values[:, 0, 0, 0], batch.targets() @ torch.arange(4.0))


def test_cutmixs_worked_value(corpus, monkeypatch):
    batch = mixed(images.Mixup(mixup=0), corpus, monkeypatch, 0.4)  # So that w is 0.2.
    for row, image in enumerate(batch.pixel_values[:, 0]):
        own = image == row
        assert (own.any(0).sum(), own.any(1).sum(), own.sum()) == (14, 14, 196)
        assert (image[~own] == 3 - row).all()
        assert batch.labels[row, [row, 3 - row]].tolist() == [0.19140625, 1 - 0.19140625]


def test_smoothing_methods_and_beta(corpus):
    batch = batch_of(torch.arange(4.0).view(4, 1, 1, 1).repeat(1, 1, 8, 8), corpus)
    smooth = images.Mixup(0, 0, smoothing=0.1)(batch, Key.of(0, 4))
    assert torch.allclose(smooth.labels, 0.9 * torch.eye(4) + 0.025)
    assert torch.equal(smooth.pixel_values, batch.pixel_values)
    results = [images.Mixup()(batch, Key.of(seed, 4)).pixel_values for seed in range(400)]
    assert np.mean([bool(r.std((1, 2, 3)).max() > 0.01) for r in results]) == pytest.approx(
        0.5, abs=0.08
    )
    weights = images.Mixup(beta=True).weights(Key.of(0, 2000).uniform("u"), 0.8)
    assert stats.kstest(weights, "beta", (0.8, 0.8)).pvalue > 0.001


def test_filler_is_never_mixed_in(corpus):
    with pytest.raises(episodic.EpisodicError, match="drop_last"):
        episodic.Loader(
            episodic.Batches(corpus, "train", batch_size=5, pad_last=True), transform=images.Mixup()
        )


def loader(corpus, split="train", seed=0, **options):
    batches = episodic.Batches(corpus, split, batch_size=5, shuffle=True, seed=seed)
    return episodic.Loader(batches, transform=[EVERYTHING, images.Mixup()], **options)


def test_augmentation_replays_and_ignores_global_seeds(corpus):
    with torch.random.fork_rng():
        torch.manual_seed(1)
        first = list(loader(corpus))
        state = torch.get_rng_state()
        assert first == list(loader(corpus))
        assert torch.equal(state, torch.get_rng_state())
    unshuffled = episodic.Loader(
        episodic.Batches(corpus, "train", batch_size=36), transform=EVERYTHING
    )
    assert list(unshuffled) != list(unshuffled)  # Each epoch has its own.


@given(st.integers(1, 5))
def test_ranks_share_out_the_same_augmented_batches(corpus, world):
    shares = [list(loader(corpus, rank=rank, world_size=world)) for rank in range(world)]
    assert len(set(map(len, shares))) == 1
    together = [batch for step in zip(*shares, strict=True) for batch in step if len(batch)]
    assert listed(*together) == listed(*loader(corpus))


@given(st.integers(1, 8))
def test_resuming_with_augmentation(corpus, stop):
    running = loader(corpus)
    list(running)
    for number, _ in enumerate(expected := iter(running), 1):
        if number == stop:
            break
    resumed = loader(corpus)
    resumed.load_state_dict(running.state_dict())
    assert list(resumed) == (list(expected) or list(running))
    with pytest.raises(episodic.EpisodicError, match="transforms"):
        loader(corpus, augment=False).load_state_dict(running.state_dict())


@given(st.integers(1, 4), st.integers(1, 3))
def test_an_episode_is_augmented_alike_in_any_batch_on_any_rank(corpus, size, world):
    episodes = episodic.Episodes(corpus, "train", ways=(2, 3), shots=2, queries=(1, 3), count=7)
    steps = [images.RandomCrop(padding=2), images.RandomFlip(), images.RandomErasing(1)]
    alone = list(episodic.Loader(episodes, transform=steps))
    assert alone[0] != episodes[0]
    shares = (
        episodic.Loader(episodes, size, transform=steps, rank=r, world_size=world)
        for r in range(world)
    )
    got = [episode for share in shares for batch in share for episode in batch]
    assert sorted(got, key=lambda episode: episode.index) == alone


def test_evaluation_is_never_augmented(corpus):
    def noisy(batch, key):
        return batch.with_inputs(pixel_values=batch.pixel_values + key.uniform("shift")[0])

    steps = [noisy, images.RandomCrop(padding=2), images.RandomFlip(), images.Mixup()]
    held_out = corpus.select(split="train").split("sample", train=0.5, val=0.5)
    for source, split in ((corpus, "test"), (held_out, "val")):
        batches = episodic.Batches(source, split, batch_size=7)
        assert list(episodic.Loader(batches, transform=steps)) == list(batches)
    episodes, seen = episodic.Episodes(corpus, "train", ways=2, shots=1, queries=1, count=3), []
    episodic.evaluate(lambda e: seen.append(e) or torch.eye(2), episodes, transform=steps)
    assert seen == list(episodes)


def test_fine_tuning_augments_its_first_part_alone(corpus):
    for split in ("train", "test"):
        parts = episodic.finetune_split(corpus, split, None, shots=2, seed=0)
        batches = [episodic.Batches(part.select(label="a"), batch_size=9) for part in parts]
        same = [
            list(episodic.Loader(b, transform=images.RandomFlip(1))) == list(b) for b in batches
        ]
        assert same == [False, True]


def test_a_large_batch_is_never_overwritten_while_any_part_of_it_is_held(tmp_path):
    pixels = served(write_folders(tmp_path, "abcdefgh", 1, (512, 512, 3), ending="bmp"))
    batches = episodic.Batches(episodic.load(tmp_path), batch_size=3)
    held = [batches.gather([row] * 3).pixel_values[1, 2:].detach().numpy()[0] for row in range(6)]
    places = {batches.gather([7] * 3).pixel_values.data_ptr() for _ in range(5)}
    assert all(np.array_equal(own, pixels[row, 2]) for row, own in enumerate(held))
    assert len(places) == 1


def test_transforms_run_on_the_loaders_device(corpus):
    seen = []
    steps = [lambda batch, key: seen.append(batch.pixel_values.device.type) or batch]
    steps += [images.preprocessing(resize=12, crop=8, standardize="cifar10", erase=True, mix=True)]
    batches = episodic.Batches(corpus, "train", batch_size=18)
    shapes = [
        b.pixel_values.shape for b in episodic.Loader(batches, transform=steps, device="meta")
    ]
    assert (seen, shapes) == (["meta"] * 2, [(18, 3, 8, 8)] * 2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: images.CenterCrop(9), "does not fit"),
        (lambda: images.Standardize([0, 0], 1), "3 channels"),
        (lambda: images.RandomFlip(50), "from 0 to 1"),
        (lambda: images.RandAugment(magnitude=math.nan), "from 0 to 1"),
        (lambda: "flip", "called with a batch and a key"),
        (lambda: lambda batch, key: batch.pixel_values, "returns the batch"),
        (lambda: torch.nn.Identity(), "called with a batch and a key"),
        (lambda: images.RandomFlip, "is a class"),
        (lambda: [images.Standardize(0, 2), images.ColorJitter()], "before Standardize"),
        (lambda: images.preprocessing(resize=32), "Set both"),
        (images.Mixup, "for Batches"),
    ],
)
def test_mistakes(corpus, make, message):
    episodes = episodic.Episodes(corpus, "train", ways=2, shots=1, queries=1)
    with pytest.raises(episodic.EpisodicError, match=message):
        next(iter(episodic.Loader(episodes, transform=make())))
