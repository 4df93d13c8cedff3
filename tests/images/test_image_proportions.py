"""Transforms that promise true proportions keep them, or refuse."""

import numpy as np
import pytest

import episodic
from episodic import catalog, images
from episodic.columns import Column
from tests.image_files import write_image

IMAGENET = images.preprocessing("imagenet", resize=32, crop=28)


def write_photos(root, *shapes):
    """Each has a white square in its middle."""
    for number, (height, width) in enumerate(shapes):
        pixels, half = np.full((height, width, 3), number, np.uint8), min(height, width) // 4
        pixels[height // 2 - half : height // 2 + half, width // 2 - half : width // 2 + half] = 255
        write_image(root / f"a/{number}.png", pixels)


def first_batch(corpus, transform=IMAGENET, batch_size=9):
    batches = episodic.Batches(corpus, batch_size=batch_size)
    return next(iter(episodic.Loader(batches, transform=transform, augment=False)))


def white_boxes(batch):
    white = batch.pixel_values[:, 0] > 0.5
    return {(int(own.any(1).sum()), int(own.any(0).sum())) for own in white}


@pytest.mark.parametrize("transform", [IMAGENET, images.Resize(32, shorter=True)])
def test_stretched_photos_are_refused_from_the_first_batch(tmp_path, transform):
    write_photos(tmp_path, (64, 64), (64, 128), (96, 64))
    stretched = episodic.load(tmp_path, encoder=images.Pixels(32))
    with pytest.raises(episodic.EpisodicError, match=r'1.png was stretched.*32, aspect="crop"'):
        first_batch(stretched, transform, batch_size=1)
    cropped = episodic.load(tmp_path, encoder=images.Pixels(32, aspect="crop"))
    assert white_boxes(first_batch(cropped, transform)) == {(16, 16)}
    resized = first_batch(stretched, images.preprocessing("resized", resize=32, crop=28))
    assert (16, 8) in white_boxes(resized)


@pytest.mark.parametrize(
    ("size", "shapes"),
    [(32, [(64, 64), (128, 128), (128, 129)]), ((32, 64), [(64, 128)]), (None, [(64, 128)])],
)
def test_photos_that_kept_their_proportions_are_served(tmp_path, size, shapes):
    write_photos(tmp_path, *shapes)
    corpus = episodic.load(tmp_path, encoder=images.Pixels(size))
    assert white_boxes(first_batch(corpus)) == {(16, 16)}


def test_stretching_is_remembered_by_stores_made_from_a_store(tmp_path):
    write_photos(tmp_path / "photos", (64, 128))
    episodic.load(tmp_path / "photos", encoder=images.Pixels(32)).save(tmp_path / "saved")
    write_image(tmp_path / "photos/a/added.png", np.zeros((64, 64, 3), np.uint8))
    grown = episodic.load(tmp_path / "photos", encoder=images.Pixels(32))
    for corpus in (grown, episodic.open_store(tmp_path / "saved"), images.with_rotations(grown)):
        with pytest.raises(episodic.EpisodicError, match="was stretched"):
            first_batch(corpus)


def test_a_store_that_did_not_record_stretching_is_served_with_a_warning(tmp_path):
    class FirstRelease:
        reads, fingerprint = (
            "images",
            "69813c06377d9bd2bc84c2468bd2c2aa",
        )  # Pixels(32)'s, fitted to colour images.
        columns = (
            Column(name="pixel_values", dtype="uint8", shape=(3, 32, 32), served_as="float32"),
        )

        def encode(self, records):
            return {"pixel_values": np.zeros((len(records), 3, 32, 32), np.uint8)}

    write_photos(tmp_path, (64, 128))
    today = episodic.load(tmp_path, encoder=images.Pixels(32))
    with pytest.warns(UserWarning, match="too old to record"):
        batch = first_batch(corpus := episodic.load(tmp_path, encoder=FirstRelease()))
    assert (batch.pixel_values.shape, corpus.fingerprint) == ((1, 3, 28, 28), today.fingerprint)


def test_the_catalogue_stores_photos_in_proportion_for_imagenet(tmp_path):
    for split in ("train", "test"):
        write_photos(tmp_path / "photos" / split, (64, 128), (96, 64))
    benchmark = catalog.get(
        "5-datasets", tmp_path, sets=["photos"], mode="imagenet", resize=32, crop=28
    )
    assert white_boxes(first_batch(benchmark[0].test, benchmark.transform)) == {(16, 16)}


def test_a_mix_is_refused_if_it_holds_stretched_photos(tmp_path):
    write_photos(tmp_path, (64, 128), (96, 64))
    corpus = episodic.load(tmp_path, encoder=images.Pixels(32))
    mix = episodic.Mix([episodic.Episodes(corpus, ways=1, shots=1, queries=1)])
    with pytest.raises(episodic.EpisodicError, match="was stretched"):
        next(iter(episodic.Loader(mix, 2, transform=IMAGENET)))


def test_the_shorter_side_is_one_number():
    with pytest.raises(episodic.EpisodicError, match="size is one side"):
        images.Resize((32, 64), shorter=True)
