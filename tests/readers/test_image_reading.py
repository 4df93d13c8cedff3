"""Images load with the pixels that Pillow or the file's layout gives."""

import gzip
import io
import pickle
import random
import shutil
import struct
import sys
import zipfile
import zlib
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import episodic
from episodic.images import Pixels, with_rotations
from tests.damage import mutated
from tests.helpers import rows, tokenizer, whole, write_jsonl
from tests.image_files import (
    idx_bytes,
    noise,
    served,
    write_cifar,
    write_cifar10,
    write_folders,
    write_idx,
    write_image,
    write_svhn,
)


def assert_holds(corpus, split, pixels, labels=None):
    batch = whole(corpus, split)
    assert batch.pixel_values.dtype == torch.float32
    assert np.array_equal(batch.pixel_values, served(pixels))
    assert labels is None or batch.labels.tolist() == list(labels)


def test_omniglot_as_published(real_data):
    path = real_data / "omniglot/images_background_small1.zip"
    with zipfile.ZipFile(path) as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".png"))
        pixels = np.stack([Image.open(archive.open(name)).convert("L") for name in names])
    corpus = episodic.load(path)
    assert (len(corpus), len(corpus.classes())) == (2720, 136)
    assert_holds(corpus, None, pixels[..., None])
    labels = [corpus.classes()[label] for label in whole(corpus).labels[::20]]
    assert labels == ["/".join(name.split("/")[1:3]) for name in names[::20]]

    both = episodic.load(real_data / "omniglot", encoder=Pixels(28))
    assert len(both) == 2720 + 3120
    assert "Japanese_(katakana)/character01" in both.classes()
    # Greek and Latin are in both files, and their copies count once.
    episode = episodic.Episodes(both, ways="all", shots=1, queries="all")[0]
    assert len(episode.query) == 19 * len(both.classes())


def test_notmnist_as_published(real_data):
    pixels, labels = (
        np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=offset)
        for path, offset in zip(sorted(real_data.glob("notmnist/*.gz")), (16, 8), strict=True)
    )
    corpus = episodic.load(real_data / "notmnist")
    assert corpus.splits == ["test"]
    assert_holds(corpus, "test", pixels.reshape(-1, 28, 28, 1), labels)
    episode = episodic.Episodes(corpus, ways=10, shots=1, queries="all")[0]
    assert len(episode.support) + len(episode.query) == 9804


@pytest.mark.parametrize("ending", ["png", "PNG", "bmp", "tiff", "ppm"])
def test_class_folders(tmp_path, ending):
    train = write_folders(tmp_path / "Train", ["c10", "c2"], 3, ending=ending)
    test = write_folders(tmp_path / "valid", ["c10", "c2"], 2, seed=1, ending=ending)
    (tmp_path / "words.txt").write_text("a list beside the folders")
    corpus = episodic.load(tmp_path)
    assert_holds(corpus, "train", train, [1, 1, 1, 0, 0, 0])
    assert_holds(corpus, "val", test, [1, 1, 0, 0])


@pytest.mark.parametrize(
    ("folders", "expected"),
    [
        (["a/x", "b/x"], {"all": ["a/x", "b/x"]}),
        (["bus", "train"], {"all": ["bus", "train"]}),
        (["wrapper/train/a", "wrapper/test/a"], {"train": ["a"], "test": ["a"]}),
        (["seg_train/a", "test2017/a"], {"train": ["a"], "test": ["a"]}),
        (["train/train/a", "test/test/a"], {"train": ["a"], "test": ["a"]}),
        (["test tube", "toy train"], {"all": ["test tube", "toy train"]}),
        (["a/train", "b/train", "a/test"], {"train": ["a", "b"], "test": ["a"]}),
    ],
)
def test_what_folders_mean(tmp_path, folders, expected):
    write_folders(tmp_path, folders, 1)
    corpus = episodic.load(tmp_path)
    assert {split: corpus.classes(split) for split in corpus.splits} == expected


def test_folders_that_may_or_may_not_be_splits(tmp_path):
    write_folders(tmp_path, ["train/a", "extra/a"], 1)
    with pytest.raises(episodic.DataError, match="named like a split"):
        episodic.load(tmp_path)
    assert episodic.load(tmp_path, layout="{split}/{label}/*").splits == ["train", "extra"]


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_zip_is_its_folders(tmp_path, wrapped):
    write_folders(tmp_path / "data", ["a/x", "b/x"], 3)
    write_image(tmp_path / "data/__MACOSX/a/x/._0.png", noise(2, 2))
    where = (tmp_path, "data") if wrapped else (tmp_path / "data",)
    packed = shutil.make_archive(tmp_path / "download (1)", "zip", *where)
    assert episodic.load(packed).fingerprint == episodic.load(tmp_path / "data").fingerprint
    write_image(tmp_path / "data/a/x/new.png", noise(8, 8, 3, seed=9))
    assert len(episodic.load(shutil.make_archive(tmp_path / "download (1)", "zip", *where))) == 7


def test_zips_as_people_make_them(tmp_path):
    write_folders(tmp_path / "data", "ab", 2)
    expected = episodic.load(tmp_path / "data").fingerprint
    with zipfile.ZipFile(tmp_path / "windows.zip", "w") as archive:
        for path in tmp_path.glob("data/*/*"):
            archive.write(path, f"{path.parent.name}\\{path.name}")
    for name in "ab":
        shutil.make_archive(tmp_path / "each" / name, "zip", tmp_path / "data" / name)
    for data in (tmp_path / "windows.zip", tmp_path / "each", sorted(tmp_path.glob("data/*"))):
        assert episodic.load(data).fingerprint == expected

    shutil.copy(tmp_path / "each/b.zip", tmp_path / "data")
    assert episodic.load(tmp_path / "data").fingerprint == expected
    for path in tmp_path.glob("data/b/*"):
        path.rename(path.with_name(f"other{path.name}"))
    with pytest.raises(episodic.DataError, match=r"b.zip' holds samples"):
        episodic.load(tmp_path / "data")


def test_modes_as_people_save_them(tmp_path):
    colour = noise(6, 4, 3)
    picture, exif = Image.fromarray(colour), Image.Exif()
    exif[0x0112] = 6  # To be turned clockwise.
    ink = np.zeros((6, 4, 4), np.uint8)
    ink[:3, :, 3] = 255
    grey = colour[..., :1].repeat(3, 2)
    cases = [
        (picture.convert("P"), {}, "png", picture.convert("P").convert("RGB")),
        (picture.convert("CMYK"), {}, "tif", colour),
        (picture.convert("RGBA"), {}, "png", colour),
        (ink, {}, "png", 255 - ink[..., 3:].repeat(3, 2)),
        (colour[..., 0].astype(np.uint16) * 257, {}, "png", grey),
        (np.rot90(colour).copy(), {"exif": exif}, "png", colour),
        (picture, {"format": "png"}, "jpg", colour),
    ]
    for number, (image, options, ending, _) in enumerate(cases):
        write_image(tmp_path / f"a/{number}.{ending}", image, **options)
    assert_holds(episodic.load(tmp_path), None, np.stack([case[3] for case in cases]))


def test_one_colour_image_after_many_grey_ones(tmp_path):
    grey = write_folders(tmp_path, ["a"], 150, (4, 4))[..., None]
    assert_holds(episodic.load(tmp_path), None, grey)
    write_image(tmp_path / "b/0.png", colour := noise(4, 4, 3))
    assert_holds(episodic.load(tmp_path), None, np.r_[grey.repeat(3, 3), colour[None]])


def test_sizes(tmp_path, command):
    files = [write_image(tmp_path / f"a/{n}.jpg", noise(9 + n, 20, 3)) for n in (0, 5)]
    with pytest.raises(episodic.DataError, match=r"5.jpg is 20x14 .*0.jpg is 20x9.*Pixels\(size"):
        episodic.load(tmp_path, on_error="skip")
    assert "--image-size 84" in command("info", tmp_path, status=1)
    assert "2 samples" in command("info", tmp_path, "--image-size", 4)
    opened = list(map(Image.open, files))
    stretched = np.stack([i.convert("L").resize((6, 4), Image.BILINEAR) for i in opened])
    assert_holds(episodic.load(tmp_path, encoder=Pixels((4, 6), 1)), None, stretched[..., None])
    cropped = np.stack([ImageOps.fit(i, (5, 5), Image.BILINEAR) for i in opened])
    assert_holds(episodic.load(tmp_path, encoder=Pixels(5, aspect="crop")), None, cropped)


def test_idx_plain_gzipped_and_both(tmp_path):
    train, test = write_idx(tmp_path, "train", 30), write_idx(tmp_path, "t10k", 20, 1, ".gz")
    write_idx(tmp_path, "train", 30, ending=".gz")
    corpus = episodic.load(tmp_path)
    assert_holds(corpus, "train", *train)
    assert_holds(corpus, "test", *test)
    (tmp_path / "train-labels-idx1-ubyte").write_bytes(idx_bytes(train[1][::-1]))
    assert_holds(episodic.load(tmp_path), "train", train[0], train[1][::-1])


def test_cifar_and_svhn(tmp_path):
    pixels, labels = write_cifar10(tmp_path / "10")
    assert_holds(episodic.load(tmp_path / "10"), "train", pixels[:50], labels[:50])
    assert_holds(episodic.load(tmp_path / "10"), "test", pixels[50:], labels[50:])
    written = write_cifar(tmp_path / "100/train.bin", 100, 100)
    assert_holds(episodic.load(tmp_path / "100"), "train", *written)
    written = write_svhn(tmp_path / "svhn/test_32x32.mat", 12)
    assert_holds(episodic.load(tmp_path / "svhn"), "test", *written)


def test_episodes_do_not_depend_on_the_container(tmp_path):
    pixels, labels = write_idx(tmp_path / "idx", "train", 50)
    for number, (image, label) in enumerate(zip(pixels[::-1], labels[::-1], strict=True)):
        write_image(tmp_path / f"png/train/{label}/{number}.png", image[..., 0])
    one, other = (
        episodic.Episodes(episodic.load(tmp_path / name), ways=3, shots=2, queries=2)[7]
        for name in ("idx", "png")
    )
    assert torch.equal(one.query.pixel_values, other.query.pixel_values)
    assert one.classes == other.classes


def test_processes_build_the_same_store(tmp_path):
    write_folders(tmp_path / "data", "ab", 100, (4, 4))
    write_image(tmp_path / "data/c/0.png", noise(4, 4, 3))
    packed = shutil.make_archive(tmp_path / "data", "zip", tmp_path / "data")
    alone = episodic.load(packed).view.store.checksum
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        assert episodic.load(packed, executor=pool, rebuild=True).view.store.checksum == alone


def png_claiming(width, height):
    Image.new("L", (1, 1)).save(file := io.BytesIO(), "png")
    content = bytearray(file.getvalue())
    content[16:24] = struct.pack(">II", width, height)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return content


@pytest.mark.filterwarnings("ignore:Image size", "ignore:Left out")
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: b"", "empty"),
        (lambda content: b"<html>Not found</html>", "not an image"),
        *((lambda _, n=n: png_claiming(n, n), "64 million") for n in (8001, 10**4, 10**5)),
    ],
)
@pytest.mark.parametrize("ending", ["png", "jpg"])
def test_a_bad_image_is_named(tmp_path, spoil, cause, ending):
    write_folders(tmp_path, "ab", 2, (64, 64, 3), ending=ending)
    bad = tmp_path / f"a/000.{ending}"
    bad.write_bytes(spoil(bad.read_bytes()))
    with pytest.raises(episodic.DataError, match=f"a/000.{ending}: .*{cause}"):
        episodic.load(tmp_path)
    corpus = episodic.load(tmp_path, on_error="skip")
    assert (len(corpus), [item.file for item in corpus.rejected]) == (3, [str(bad)])


def test_a_zip_bomb_is_refused_unread(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/0.png", bytes(65 * 2**20))
    with pytest.raises(episodic.DataError, match=r"0.png: it expands more than 200 times"):
        episodic.load(tmp_path / "a.zip")


def write_each_kind(root):
    write_idx(root / "idx", "train", 3, side=4)
    write_idx(root / "gz", "train", 3, ending=".gz", side=4)
    write_cifar(root / "cifar/test_batch.bin", 2, 10)
    write_svhn(root / "svhn/train_32x32.mat", 2)
    for ending in ("png", "jpg", "gif", "bmp", "webp"):
        write_image(root / f"{ending}/a.{ending}", noise(8, 8, 3))
    (root / "zip").mkdir()
    shutil.make_archive(root / "zip/a", "zip", root / "png")
    return sorted(path for path in root.glob("*/*"))


def test_any_file_cut_short_is_named(tmp_path):
    for path in write_each_kind(tmp_path):
        content = path.read_bytes()
        path.write_bytes(content[: 2 * len(content) // 3])
        with pytest.raises(episodic.DataError, match=path.name):
            episodic.load(path.parent)
        path.write_bytes(content)


@pytest.mark.filterwarnings("ignore")
def test_damage_gives_samples_or_a_data_error(tmp_path):
    dice, refusals = random.Random(0), 0
    for path in write_each_kind(tmp_path):
        content = path.read_bytes()
        for _ in range(6):
            path.write_bytes(mutated(content, dice))
            refusals += 1
            with suppress(episodic.DataError):
                refusals -= len(episodic.load(path.parent)) > 0
        path.write_bytes(content)
    assert refusals > 20


def test_texts_and_images_in_one_folder(tmp_path):
    write_jsonl(tmp_path / "data.jsonl", rows([2, 2]))
    write_image(tmp_path / "plot.png", noise(4, 4))
    assert len(episodic.load(tmp_path)) == 4
    write_folders(tmp_path, ["figures"], 3)
    with pytest.raises(episodic.DataError, match=r"both images .* and text .*layout="):
        episodic.load(tmp_path)
    assert len(episodic.load(tmp_path, tokenizer())) == 4
    with pytest.raises(episodic.EpisodicError, match="holds images, and tokenizers read only text"):
        episodic.load(tmp_path / "figures", tokenizer())


def test_without_pillow_the_extra_is_named(tmp_path, monkeypatch):
    write_folders(tmp_path, "a", 1)
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    with pytest.raises(episodic.EpisodicError, match=r'pip install "\.\[images\]"'):
        episodic.load(tmp_path, on_error="skip")


def test_rotations_are_classes_in_their_own_split(tmp_path):
    pixels = write_folders(tmp_path, "ab", 3)
    corpus = episodic.load(tmp_path).split("class", train=["a"], test=["b"])
    turned = pickle.loads(pickle.dumps(with_rotations(corpus)))
    assert turned.classes("test") == ["b", "b/90", "b/180", "b/270"]
    anticlockwise = [Image.fromarray(image).rotate(90) for image in pixels[3:]]
    assert_holds(turned.select(label="b/90"), None, np.stack(anticlockwise))
    assert len(episodic.Episodes(turned, "train", ways=4, shots=1, queries=2)[0].query) == 8
    with pytest.raises(episodic.EpisodicError, match="Split before with_rotations"):
        turned.select(split="train").split("class", train=0.5, test=0.5)


def test_the_command_line_shows_files(tmp_path, command):
    write_folders(tmp_path / "data", "ab", 3)
    assert "a/00" in command("show", tmp_path / "data")
    assert "0 errors" in command("check", tmp_path / "data", "--html", tmp_path / "report.html")
    command("index", tmp_path / "data", "--out", tmp_path / "store")
    assert whole(episodic.open_store(tmp_path / "store")) == whole(episodic.load(tmp_path / "data"))
