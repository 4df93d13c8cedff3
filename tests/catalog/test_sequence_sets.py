"""Vocabularies, pixel orders, and the recipes for published sequence data."""

import csv
import re
import zipfile
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image
from tokenizers import pre_tokenizers
from transformers import AutoTokenizer

import episodic
from episodic import catalog
from episodic.sequences import Vocabulary, Windows, pixel_order, tokenizer_of
from tests.helpers import ROOT, run, whole
from tests.image_files import noise, write_cifar10, write_image, write_mnist


def one_batch(data, split, **options):
    return data.batches(split, batch_size=10**5, shuffle=False, **options)[0]


def widths(data):
    return data.d_input, data.d_output, data.l_output


def by_number(tokenizer):
    return tokenizer.convert_ids_to_tokens(list(range(len(tokenizer))))


def test_the_orders_worked_values():
    assert pixel_order("bit-reversal", 2, 3).tolist() == [0, 4, 2, 1, 5, 3]
    assert pixel_order("bit-reversal", 28, 28)[:6].tolist() == [0, 512, 256, 768, 128, 640]
    assert pixel_order("hilbert", 4, 4).tolist() == [
        0,
        4,
        5,
        1,
        2,
        3,
        7,
        6,
        10,
        11,
        15,
        14,
        13,
        9,
        8,
        12,
    ]
    rows, columns = np.divmod(curve := pixel_order("hilbert", 32, 32), 32)
    assert (abs(np.diff(rows)) + abs(np.diff(columns)) == 1).all()
    assert (curve[0], curve[-1], len(set(curve))) == (0, 31 * 32, 1024)
    assert sorted(pixel_order("hilbert", 28, 28)) == list(range(784))


@pytest.mark.parametrize(
    ("vocabulary", "tokens", "ids"),
    [
        (Vocabulary(), ["<eos>", "b", " ", "a", "c", "é"], [5, 4, 1, 7, 2]),
        (Vocabulary(min_count=2, bos=True, eos=False), ["<bos>", "b", " ", "a"], [2, 5, 4, 1, 1]),
        (Vocabulary(max_length=3), ["<eos>", "b", " ", "a"], [5, 4, 2]),
        (Vocabulary("words"), ["<eos>", "b", "abé", "ba", "c"], [1, 1, 2]),
        (
            Vocabulary("bytes", min_count=0),
            ["<eos>", *"bĠac©Ã"],
            [5, 4, 1, 8, 7, 2],
        ),
    ],
)
def test_vocabularies_count_only_what_training_keeps(vocabulary, tokens, ids, tmp_path):
    data = {
        "train": [{"text": "ba b c"}, {"text": "b abé"}],
        "val": [{"text": "a zé"}, {"text": "z" * 99}],
    }
    corpus = episodic.load(data, encoder=vocabulary)
    tokenizer_of(corpus).save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    assert by_number(tokenizer) == ["<pad>", "<unk>", *tokens]
    assert episodic.Batches(corpus, "val", batch_size=1)[0].input_ids.tolist() == [ids]
    assert (
        tokenizer("a zé", truncation=True, max_length=vocabulary.max_length or 99).input_ids == ids
    )
    assert {path.suffix for path in corpus.path.iterdir()} == {".json", ".npy"}


def test_a_vocabulary_needs_a_training_split_and_follows_it(tmp_path):
    (tmp_path / "test.csv").write_text("text\nab<eos>\n")
    with pytest.raises(episodic.DataError, match="split 'train'"):
        episodic.load(tmp_path, encoder=Vocabulary())
    for text, ids in (("a", [3, 1, *[1] * 5, 2]), ("bbe", [1, 3, 1, 4, 1, 1, 1, 2])):
        (tmp_path / "train.csv").write_text(f"text\n{text}\n")
        assert whole(episodic.load(tmp_path, encoder=Vocabulary()), "test").input_ids.tolist() == [
            ids
        ]


def test_mnist(tmp_path):
    (pixels, labels), (held, _) = write_mnist(tmp_path, train=45)
    data = catalog.get("mnist", tmp_path)
    train, val = one_batch(data, "train"), one_batch(data, "val")
    assert (widths(data), len(train), len(val)) == ((1, 10, 0), 40, 5)
    assert sorted([*train.sample_ids, *val.sample_ids]) == list(range(45))
    assert val.labels.tolist() == labels[val.sample_ids].tolist()
    order = [p for p in (int(f"{n:010b}"[::-1], 2) for n in range(1024)) if p < 784]
    assert np.allclose(val.input_values, pixels[val.sample_ids].reshape(5, 784, 1)[:, order] / 255)
    rows = one_batch(catalog.get("mnist", tmp_path, order="rows"), "test")
    assert np.allclose(rows.input_values, held.reshape(20, 784, 1) / 255)
    other = one_batch(catalog.get("mnist", tmp_path, split_seed=0), "val")
    assert other.sample_ids.tolist() != val.sample_ids.tolist()
    assert [w.input_values.shape[1] for w in Windows(data.batches("val", batch_size=5), 392)] == [
        392,
        392,
    ]


def test_notmnist_as_published(real_data):
    data = catalog.get("mnist", real_data / "notmnist", order="rows")
    plain = whole(episodic.load(real_data / "notmnist"))
    assert torch.equal(
        one_batch(data, "test").input_values, plain.pixel_values.view(10_000, 784, 1)
    )
    with pytest.raises(episodic.DataError, match="train-images-idx3-ubyte"):
        data.batches("train", batch_size=1)


@pytest.fixture(scope="module")
def cifar(tmp_path_factory):
    pixels, labels = write_cifar10(root := tmp_path_factory.mktemp("cifar"))
    return root, pixels[50:], labels[50:], pixels


@pytest.mark.parametrize("order", ["rows", "bit-reversal", "snake", "hilbert", "transpose"])
def test_cifar_in_every_order(cifar, order):
    root, pixels, *_ = cifar
    data = catalog.get("cifar10", root, order=order)
    values = (pixels / 255 - [0.4914, 0.4822, 0.4465]) / [0.247, 0.243, 0.261]
    expected = values.reshape(10, 1024, 3)[:, pixel_order(order, 32, 32)]
    if order == "transpose":
        expected = np.concatenate([values, values.swapaxes(1, 2)], 3).reshape(10, 1024, 6)
    assert np.allclose(one_batch(data, "test").input_values, expected, atol=1e-5)
    assert widths(data) == (expected.shape[2], 10, 0)


def test_grey_cifar(cifar):
    root, pixels, *_ = cifar
    grey = np.stack([Image.fromarray(image).convert("L") for image in pixels]).reshape(10, 1024)
    values = one_batch(catalog.get("cifar10", root, grey=True), "test").input_values
    assert np.allclose(values[..., 0], (grey - 122.6) / 61, atol=1e-5)
    data = catalog.get("cifar10", root, grey=True, tokens=True)
    assert (one_batch(data, "test").input_ids.tolist(), data.d_input) == (grey.tolist(), 256)
    with pytest.raises(episodic.EpisodicError, match="Only grey"):
        catalog.get("cifar10", root, tokens=True)


@pytest.mark.parametrize("option", ["augment", "cutout"])
def test_only_cifars_training_split_is_augmented(cifar, option):
    plain, changed = (catalog.get("cifar10", cifar[0], **{option: on}) for on in (False, True))
    same = [one_batch(plain, split) == one_batch(changed, split) for split in plain.splits]
    assert same == [False, True, True]
    windows = (Windows(data.batches("train", batch_size=9), 512) for data in (plain, changed))
    first, second = (list(episodic.Loader(own, augment=False)) for own in windows)
    assert first == second


def test_generation(cifar, tmp_path):
    root, pixels, labels, _ = cifar
    write_cifar10(tmp_path)
    with next(tmp_path.rglob("test_batch.bin")).open("r+b") as file:
        for plane, values in enumerate([(10, 40), (20, 50), (30, 60)]):
            file.seek(1 + 1024 * plane)
            file.write(bytes(values))
    data = catalog.get("cifar10-generation", tmp_path)
    batch = one_batch(data, "test")
    assert batch.input_ids[0, :6].tolist() == [0, 11, 277, 543, 41, 307]
    assert batch.labels[0, :6].tolist() == [10, 20, 30, 40, 50, 60]
    assert (widths(data), len(one_batch(data, "val"))) == ((769, 256, 3072), 1)

    data = catalog.get("cifar10-generation", root, tokens=False, planes=True, mixtures=5)
    batch, planes = one_batch(data, "test"), pixels.transpose(0, 3, 1, 2).reshape(10, 3072)
    assert (batch.labels.tolist(), batch.class_labels.tolist()) == (
        planes.tolist(),
        labels.tolist(),
    )
    assert np.allclose(
        batch.input_values[..., 0], np.c_[np.zeros(10), planes[:, :-1] / 127.5 - 1], atol=1e-6
    )
    assert widths(data) == (1, 15, 3072)

    data = catalog.get("cifar10-factored", root)
    batch, steps = one_batch(data, "test"), pixels.reshape(10, 1024, 3)
    assert (batch.labels.tolist(), batch.input_values[:, 0].abs().sum()) == (steps.tolist(), 0)
    assert np.allclose(batch.input_values[:, 1:], steps[:, :-1] / 127.5 - 1, atol=1e-6)
    assert (widths(data), catalog.get("cifar10-factored", root, mixtures=2).d_output) == (
        (3, 768, 1024),
        20,
    )
    assert (data.batches("test", batch_size=12, pad_last=True)[0].labels[10:] == -100).all()
    joined = [w.labels for w in Windows(data.batches("test", batch_size=10), 256)]
    assert torch.equal(torch.cat(joined, 1), batch.labels)


def test_imdb(tmp_path):
    for folder, text in [
        ("train/neg", "bad, bad"),
        ("train/pos", "good"),
        ("train/unsup", "xyz"),
        ("test/neg", "ox"),
        ("test/pos", "good!"),
    ]:
        (tmp_path / "aclImdb" / folder).mkdir(parents=True)
        (tmp_path / "aclImdb" / folder / "0_1.txt").write_text(text)
    (tmp_path / "aclImdb/train/urls_pos.txt").write_text("not a review")
    data = catalog.get("imdb", tmp_path, min_count=2)
    assert (data.splits, widths(data)) == (["train", "test"], (7, 2, 0))
    assert by_number(tokenizer_of(data.corpus))[3:] == ["d", "a", "b", "o"]
    batch = one_batch(data, "test")
    assert batch.input_ids.tolist() == [[6, 1, 2, 0, 0, 0], [1, 6, 6, 3, 1, 2]]
    assert (batch.labels.tolist(), batch.lengths.tolist()) == ([0, 1], [3, 6])
    assert one_batch(data, "test", resolution=2).input_ids.tolist() == [[6, 2, 0], [1, 6, 1]]
    words = catalog.get(
        "imdb", tmp_path, unit="words", min_count=1, pre_tokenizer=pre_tokenizers.Whitespace()
    )
    assert by_number(tokenizer_of(words.corpus))[3:] == ["bad", ",", "good"]
    assert catalog.get("imdb", tmp_path).d_input == 3


def listops_tokens(source):
    return re.sub("[()]", "", source.replace("]", "X")).split()


def test_listops_as_published(real_data):
    with (real_data / "listops/test_d20s.tsv").open() as file:
        labels, sources = zip(*csv.reader(file, delimiter="\t"), strict=True)
    data = catalog.get("listops", real_data / "listops", max_length=512)
    names = ["<pad>", "<unk>", "<eos>", *"0123456789X", "[MAX", "[MED", "[MIN", "[SM"]
    padding = total = 0
    for batch in data.batches("test", batch_size=32, by_length=True):
        for row, ids, label in zip(
            batch.sample_ids, batch.input_ids.tolist(), batch.labels, strict=True
        ):
            assert [names[i] for i in ids if i] == [*listops_tokens(sources[row])[:511], "<eos>"]
            assert label == int(labels[row])
        padding, total = padding + (batch.input_ids == 0).sum(), total + batch.input_ids.numel()
    assert (widths(data), padding / total < 0.1) == ((18, 10, 0), True)


def test_listops_of_the_long_range_arena(tmp_path):
    sources = {"train": "( ( [MAX 2 ) 9 ) 9 ]", "val": "( [MIN 2 ) ]", "test": "9"}
    for split, source in sources.items():
        (tmp_path / f"basic_{split}.tsv").write_text(f"Source\tTarget\n{source}\t9\n")
    data = catalog.get("listops", tmp_path)
    counts = Counter(listops_tokens(sources["train"]))
    assert by_number(tokenizer_of(data.corpus))[3:] == sorted(counts, key=lambda t: (-counts[t], t))
    batch = one_batch(data, "val")
    assert (batch.input_ids.tolist(), batch.labels.tolist()) == ([[1, 4, 5, 2]], [9])


def test_aan_pairs_are_padded_alike(tmp_path):
    for name in ("train", "eval", "test"):
        (tmp_path / f"new_aan_pairs.{name}.tsv").write_text(
            "1.0\tP1\tP2\taab\ta\n0.0\tP3\tP4\tb\taaaab\n"
        )
    data = catalog.get("aan", tmp_path, max_length=5)
    batch = one_batch(data, "val")
    assert batch.input_ids.tolist() == [
        [[3, 3, 4, 2, 0], [3, 2, 0, 0, 0]],
        [[4, 2, 0, 0, 0], [3, 3, 3, 3, 2]],
    ]
    assert (batch.labels.tolist(), batch.lengths.tolist(), widths(data)) == (
        [1, 0],
        [[4, 2], [2, 5]],
        (5, 2, 0),
    )
    assert torch.equal(one_batch(data, "val", resolution=2).input_ids, batch.input_ids[..., ::2])
    windows = Windows(data.batches("val", batch_size=2), 2)
    assert torch.equal(torch.cat([window.input_ids for window in windows], 2), batch.input_ids)


def test_pathfinder(tmp_path):
    folder, pixels = tmp_path / "pathfinder32/curv_baseline", noise(25, 32, 32)
    (folder / "metadata").mkdir(parents=True)
    for name, numbers in (("0", range(10)), ("2", range(10, 20)), ("10", range(20, 25))):
        lines = [f"imgs/{name} sample_{n}.png {n} {n % 2} 1.0 6\n" for n in numbers]
        lines += ["imgs/0 sample_172.png 172 1 1.0 6\n"] * (name == "0")
        (folder / f"metadata/{name}.npy").write_text("".join(lines))
        for number in numbers:
            write_image(folder / f"imgs/{name}/sample_{number}.png", pixels[number])
    (folder / "imgs/0/sample_172.png").touch()

    def get(**options):
        return catalog.get("pathfinder", tmp_path, difficulty="curv_baseline", **options)

    assert [len(one_batch(get(), split)) for split in ("train", "val", "test")] == [21, 2, 2]
    batch = one_batch(get(), "train")
    own = pixels[batch.sample_ids]
    assert np.allclose(batch.input_values, own.reshape(21, 1024, 1) / 127.5 - 1, atol=1e-6)
    assert torch.equal(batch.labels, batch.sample_ids % 2)
    pooled = one_batch(get(pool=2, tokens=True, flatten=False), "train").input_ids
    assert pooled.tolist() == (own.reshape(21, 16, 2, 16, 2).sum((2, 4)) // 4).tolist()
    (folder / "imgs/2/sample_11.png").unlink()
    with pytest.raises(episodic.DataError, match=r"sample_11.png: it.* does not exist"):
        get()


def test_bidmc(tmp_path):
    (folder := tmp_path / "HR/original").mkdir(parents=True)
    signals = np.random.default_rng(0).normal(size=(3, 4, 6, 2))
    for name, own in zip(("train", "valid", "test"), signals, strict=True):
        np.save(folder / f"{name}x.npy", own)
        np.save(folder / f"{name}y.npy", own[:, :1, 0])
    data, ahead = (
        catalog.get("bidmc", tmp_path, target="HR", division="original", prediction=on)
        for on in (False, True)
    )
    assert (widths(data), widths(ahead)) == ((2, 1, 0), (2, 2, 6))
    assert np.allclose(one_batch(data, "val").input_values, signals[1])
    assert np.allclose(one_batch(data, "val").labels, signals[1, :, :1, 0])
    assert np.allclose(
        one_batch(ahead, "val").labels, np.pad(signals[1, :, 1:], [(0, 0), (0, 1), (0, 0)])
    )
    np.save(folder / "testy.npy", np.array([{}] * 4))
    with pytest.raises(episodic.DataError, match=r"testy.npy' is not an array of numbers"):
        catalog.get("bidmc", tmp_path, target="HR", division="original")


def test_enwik8(tmp_path):
    content = bytes(noise(100) % 7 * 30) + b"\xff"
    (tmp_path / "enwik8").write_bytes(content)
    (tmp_path / "other").mkdir()
    with zipfile.ZipFile(tmp_path / "other/enwik8.zip", "w") as archive:
        archive.writestr("enwik8", content[::-1])
    for root, text in ((tmp_path, content), (tmp_path / "other", content[::-1])):
        ranks = [sorted(set(text)).index(byte) for byte in text]
        data = catalog.get("enwik8", root, length=8, held_out=20)
        assert widths(data) == (8, 8, None)
        for split, own in (("train", ranks[:61]), ("val", ranks[61:81]), ("test", ranks[81:])):
            batch = one_batch(data, split)
            assert batch.input_ids[batch.attention_mask.bool()].tolist() == own[:-1]
            assert batch.labels[batch.labels >= 0].tolist() == own[1:]
    assert batch.lengths.tolist() == [8, 8, 3]
    part = catalog.get("enwik8", root, length=8, held_out=20, byte_range=(2, 9))
    assert one_batch(part, "train").input_ids.tolist() == [ranks[2:8]]
    streams = data.batches("train", batch_size=2, streams=True)
    assert [batch.sample_ids.tolist() for batch in streams] == [[0, 4], [1, 5], [2, 6], [3, 7]]


def test_options_that_would_do_nothing_are_refused(tmp_path):
    with pytest.raises(episodic.EpisodicError, match="reads no files"):
        catalog.get("adding", tmp_path)
    with pytest.raises(episodic.EpisodicError, match="Did you mean 'length'"):
        catalog.get("adding", lenght=5)
    with pytest.raises(episodic.EpisodicError, match="cutout must be True or False"):
        catalog.get("cifar10", tmp_path, cutout=16)
    with pytest.raises(episodic.EpisodicError, match="max_length goes with tokenizer"):
        episodic.load(tmp_path, encoder=Vocabulary(), max_length=4)
    with pytest.raises(episodic.SamplingError, match="no split 'test'"):
        catalog.get("adding").batches("test", batch_size=1)


def test_the_example_learns_12ax_through_windows():
    output = run(ROOT / "examples/recurrent.py", "12ax", "--window", 50, "--steps", 250)
    error, trivial = map(float, re.search(r"error (\S+), .* (\S+)$", output).groups())
    assert error < trivial / 3


def test_a_word_gets_no_role_for_being_spelt_like_a_special_token():
    tokenizer = Vocabulary("words").learn(["<bos> <bos> a"])
    assert (tokenizer.bos_token, tokenizer.eos_token) == (None, "<eos>")
