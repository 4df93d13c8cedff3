"""The same samples are the same corpus, whichever container holds them."""

import io
import random
import shutil
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import datasets
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile

import episodic
from episodic import DataError
from tests.container_files import (
    LABELS,
    PIXELS,
    SPLITS,
    dataset,
    png,
    shard,
    tree,
    write_files,
    write_tar,
)
from tests.damage import ROUNDS, mutated
from tests.helpers import tokenizer


def parquet(folder):
    for split in SPLITS:
        for number in range(2):
            path = folder / "data" / f"{split}-0000{number}-of-00002.parquet"
            path.parent.mkdir(exist_ok=True)
            dataset(split).shard(2, number).to_parquet(path)
    return write_files(folder, {"README.md": b"Hello", "dataset_infos.json": b"{}"})


def saved(folder):
    datasets.DatasetDict({split: dataset(split) for split in SPLITS}).save_to_disk(folder)
    return folder


def arrays(images, labels, change=lambda pixels: pixels, y=LABELS):
    def write(folder):
        named = {images.format(split): change(PIXELS[split]) for split in SPLITS}
        np.savez_compressed(folder / "a.npz", **named, **{labels.format(s): y for s in SPLITS})
        return folder / "a.npz"

    return write


def arrays_by_split(folder):
    for split in SPLITS:
        np.savez(folder / f"{split}.npz", images=PIXELS[split], labels=LABELS)
    return folder


def shards(folder, ending="tar", label_in="cls"):
    for split in SPLITS:
        write_tar(folder / f"set-{split}-0000.{ending}", shard(split, label_in))
    return write_files(folder, {"_info.json": b'{"splits": {}}'})


def tar_by_split(folder):
    for split in SPLITS:
        files = {name.partition("/")[2]: own for name, own in tree().items() if split in name}
        write_tar(folder / f"{split}.tar.gz", files)
    return folder


def wrapped(prefix):
    return {prefix + name: content for name, content in tree().items()}


CONTAINERS = {
    "parquet": parquet,
    "saved": saved,
    "mnist": arrays("x_{}", "y_{}"),
    "medmnist": arrays("{}_images", "{}_labels", y=np.array(LABELS)[:, None]),
    "one-hot": arrays("X{}", "Y_{}", np.asfortranarray, np.eye(3)[LABELS]),
    "channels first": arrays("{}_x", "{}_y", lambda pixels: pixels.transpose(0, 3, 1, 2)),
    "npz by split": arrays_by_split,
    "zip": lambda f: shutil.make_archive(f / "a", "zip", write_files(f / "a", tree())),
    "tar": lambda folder: write_tar(folder / "a.tar", wrapped("./")),
    "tar.gz": lambda folder: write_tar(folder / "a.tar.gz", wrapped("pictures/")),
    "folder of a tgz": lambda folder: write_tar(folder / "a.tgz", tree()).parent,
    "shards": shards,
    "list of shards": lambda folder: sorted(shards(folder).glob("*.tar")),
    "list of Parquet files": lambda folder: sorted(parquet(folder).glob("data/*")),
    "list of saved splits": lambda folder: [saved(folder) / split for split in SPLITS],
    "list of npz files": lambda folder: sorted(arrays_by_split(folder).iterdir()),
    "shards beside a table": lambda f: write_files(shards(f), {"urls.csv": b"text\nhello\n"}),
    "a tar for each split": tar_by_split,
    "gzipped shards": lambda folder: shards(folder, "tar.gz", "json"),
}


@pytest.fixture(scope="module")
def loose(tmp_path_factory):
    return episodic.load(write_files(tmp_path_factory.mktemp("loose"), tree()))


@pytest.mark.parametrize("name", CONTAINERS)
def test_every_container_gives_the_corpus_of_loose_files(tmp_path, loose, name):
    corpus = episodic.load(CONTAINERS[name](tmp_path))
    assert corpus.fingerprint == loose.fingerprint
    ours, theirs = (
        episodic.Episodes(one, "train", ways=3, shots=1, queries=1)[0] for one in (corpus, loose)
    )
    assert ours.support.pixel_values.equal(theirs.support.pixel_values)


def test_other_processes_read_containers(tmp_path, loose):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for name in ("saved", "mnist", "tar.gz", "shards"):
            (folder := tmp_path / name).mkdir()
            corpus = episodic.load(CONTAINERS[name](folder), executor=pool)
            assert corpus.fingerprint == loose.fingerprint


@pytest.mark.parametrize("name", ["parquet", "saved", "mnist", "tar", "tar.gz", "shards"])
def test_a_changed_container_is_read_again(tmp_path, monkeypatch, name):
    before = episodic.load(data := CONTAINERS[name](tmp_path))
    assert episodic.load(data).path == before.path
    monkeypatch.setitem(PIXELS, "train", 255 - PIXELS["train"])
    assert episodic.load(CONTAINERS[name](tmp_path)).fingerprint != before.fingerprint


def test_sound_is_the_same_in_every_container(tmp_path):
    clips = []
    for wave in np.random.default_rng(0).uniform(-1, 1, (4, 1600)):
        soundfile.write(content := io.BytesIO(), wave, 16000, format="WAV")
        clips.append(content.getvalue())
    labels = ["no", "yes"] * 2
    files = {f"{labels[n]}/{n}.wav": clip for n, clip in enumerate(clips)}
    table = pa.table({"speech": [{"bytes": c, "path": "a.wav"} for c in clips], "label": labels})
    features = datasets.Features(speech=datasets.Audio(), label=datasets.Value("string"))
    table = table.replace_schema_metadata(features.arrow_schema.metadata)
    pq.write_table(table, tmp_path / "a.parquet")
    with pa.ipc.new_stream(tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table)
    paired = {}
    for n, clip in enumerate(clips):
        paired |= {f"{n}.cls": labels[n].encode(), f"{n}.wav": clip}
    write_tar(tmp_path / "a.tgz", files)
    write_tar(tmp_path / "a.tar", paired)
    expected = episodic.load(write_files(tmp_path / "loose", files)).fingerprint
    for name in ("a.parquet", "a.arrow", "a.tgz", "a.tar"):
        assert episodic.load(tmp_path / name).fingerprint == expected


def test_with_a_tokenizer_the_texts_are_the_samples(tmp_path):
    texts = [f"picture {number}" for number in range(6)]
    dataset("train").add_column("text", texts).to_parquet(tmp_path / "a.parquet")
    captions = {f"{number}.txt": text.encode() for number, text in enumerate(texts)}
    write_tar(tmp_path / "a.tar", dict(sorted((shard("train") | captions).items())))
    rows = [{"text": text, "label": label} for text, label in zip(texts, LABELS, strict=True)]
    for name in ("a.parquet", "a.tar"):
        with pytest.raises(DataError, match=r"columns={'image': None}"):
            episodic.load(tmp_path / name, tokenizer())
        corpus = episodic.load(tmp_path / name, tokenizer(), columns={"image": None})
        assert corpus.fingerprint == episodic.load(rows, tokenizer()).fingerprint
        assert corpus.reading.unused_columns == ["image"]


def test_saved_texts_keep_class_names_and_splits_of_any_name(tmp_path):
    features = datasets.Features(
        text=datasets.Value("string"), label=datasets.ClassLabel(names=["neg", "pos"])
    )
    whole = datasets.DatasetDict(
        {
            split: datasets.Dataset.from_dict(
                {"text": [f"{split} a", f"{split} b"], "label": [0, 1]}, features
            )
            for split in ("train", "validation_matched", "unsupervised")
        }
    )
    whole.save_to_disk(tmp_path, num_shards=dict.fromkeys(whole, 2))
    datasets.load_from_disk(tmp_path).map(lambda row: {"text": "cached"})
    assert episodic.load(tmp_path).fingerprint == episodic.load(whole).fingerprint
    alone = episodic.load(tmp_path / "train")
    assert len(alone) == 2
    assert alone.classes(alone.splits[0]) == ["neg", "pos"]
    (tmp_path / "train" / "data-00001-of-00002.arrow").unlink()
    with pytest.raises(DataError, match="lacks 'data-00001"):
        episodic.load(tmp_path)


def test_files_that_parquet_only_names_are_read_and_watched(tmp_path):
    write_files(tmp_path, {"a.png": png(PIXELS["train"][0])})
    table = pa.table({"image": [{"bytes": None, "path": "a.png"}], "label": ["a"]})
    pq.write_table(table, tmp_path / "a.parquet")
    before = episodic.load(tmp_path / "a.parquet")
    write_files(tmp_path, {"a.png": png(PIXELS["train"][1])})
    assert episodic.load(tmp_path / "a.parquet").fingerprint != before.fingerprint


def test_arrays_and_archives_beside_a_table_are_only_listed(tmp_path):
    np.savez(tmp_path / "vectors.npz", x=np.zeros((1, 4)))
    files = {"train.json": b'[{"text": "a", "label": "b"}]'}
    write_tar(tmp_path / "download-2024.tar.gz", files)
    corpus = episodic.load(write_files(tmp_path, files))
    assert corpus.reading.unused_files == ["download-2024.tar.gz", "vectors.npz"]


X = PIXELS["train"]


def test_unused_arrays_are_listed_and_never_unpickled(tmp_path):
    np.savez(tmp_path / "a.npz", x=X, y=LABELS, year=[2020] * 6, about=np.array({"a": 1}))
    assert episodic.load(tmp_path / "a.npz").reading.unused_columns == ["year", "about"]
    assert episodic.load(tmp_path / "a.npz", keep="year").values("year", [0]) == [2020]


@pytest.mark.parametrize(
    ("named", "message", "columns"),
    [
        ({"a": X, "b": 255 - X, "y": LABELS}, "columns={'image': 'a'}", {"image": "a"}),
        ({"x": X, "y": LABELS, "labels": [7] * 6}, "columns={'label': 'y'}", {"label": "y"}),
        ({"arr_0": X, "arr_1": LABELS}, "no label among .*arr_1", {"label": "arr_1"}),
    ],
)
def test_the_advice_on_unclear_arrays_works(tmp_path, named, message, columns):
    np.savez(tmp_path / "a.npz", **named)
    np.savez(tmp_path / "plain.npz", x=X, y=LABELS)
    with pytest.raises(DataError, match=message):
        episodic.load(tmp_path / "a.npz")
    corpus = episodic.load(tmp_path / "a.npz", columns=columns)
    assert corpus.fingerprint == episodic.load(tmp_path / "plain.npz").fingerprint


@pytest.mark.parametrize(
    ("images", "labels", "message"),
    [
        (np.ones((6, 16), np.float32), LABELS, "embeddings are not read"),
        (X.reshape(6, -1), LABELS, "save images as uint8"),
        (X, LABELS[:5], "there are 6 images"),
        (X, np.array(LABELS, object), "never unpickled"),
        (np.broadcast_to(np.uint8(0), (6, 4000, 4000)), LABELS, "expands more than"),
    ],
)
def test_arrays_that_are_refused(tmp_path, images, labels, message):
    np.savez_compressed(tmp_path / "a.npz", x=images, y=labels)
    with pytest.raises(DataError, match=message):
        episodic.load(tmp_path / "a.npz")


def test_the_rows_of_one_colour_image_are_not_taken_for_images(tmp_path):
    np.savez(tmp_path / "a.npz", image=X[0])
    with pytest.raises(DataError, match="which is one image"):
        episodic.load(tmp_path / "a.npz")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["parquet", "saved", "npz by split", "tar", "tar.gz", "shards"])
def test_damaged_containers_raise_only_data_errors(tmp_path, name):
    data = CONTAINERS[name](tmp_path)
    paths = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    dice, loaded, rounds = random.Random(name), 0, ROUNDS // 6
    for _ in range(rounds):
        whole = (path := dice.choice(paths)).read_bytes()
        path.write_bytes(mutated(whole, dice))
        with suppress(DataError):
            loaded += bool(episodic.load(data))
        path.write_bytes(whole)
    assert loaded < rounds
