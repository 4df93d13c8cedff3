"""Tables that name the samples are used, or refused with advice that gives the right corpus."""

import shutil

import numpy as np
import pytest
from PIL import Image

import episodic
from episodic import DataError


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def images(root, names):
    for shade, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (4, 4), shade).save(root / name)


def values(corpus, field):
    return list(corpus.values(field, range(len(corpus))))


@pytest.mark.parametrize("form", ["zip", "tar"])
@pytest.mark.parametrize("layout", [None, "*.png", "{label}/*.png"])
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_a_manifest_in_an_archive_must_be_unpacked(tmp_path, form, layout, ending):
    images(tmp_path / "set/images", [f"{n}.png" for n in range(4)])
    lines = ["filename,label", *(f"{n}.png,c{n % 2}" for n in range(4))]
    if ending == "jsonl":
        lines = [f'{{"filename": "{n}.png", "label": "c{n % 2}"}}' for n in range(4)]
    write(tmp_path / f"set/train.{ending}", "\n".join(lines))
    archive = shutil.make_archive(tmp_path / "packed", form, tmp_path, "set")
    with pytest.raises(DataError, match="Unpack"):
        episodic.load(archive, layout=layout)
    shutil.unpack_archive(
        archive, tmp_path / "out", **({"filter": "data"} if form == "tar" else {})
    )
    assert sorted(values(episodic.load(tmp_path / "out/set"), "label")) == ["c0", "c0", "c1", "c1"]


@pytest.mark.parametrize("passed", ["", "metadata/sounds.csv"])
def test_clips_cut_from_recordings_keep_their_classes_and_lengths(tmp_path, passed):
    soundfile = pytest.importorskip("soundfile")
    lines = ["slice_file_name,start,end,fold,class"]
    for n in range(6):
        (folder := tmp_path / f"audio/fold{n % 3}").mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / f"s{n}.wav", np.full(8000, n / 10), 8000)
        lines.append(f"s{n}.wav,{n // 4 * 2},{n // 4 * 2 + 1},{n % 3},{'ab'[n % 2]}")
    write(tmp_path / "metadata/sounds.csv", "\n".join(lines))
    with pytest.raises(DataError, match=r"columns=\{'file': 'slice_file_name'\}\)\.$"):
        episodic.load(tmp_path / passed)
    columns = {"file": "slice_file_name"}
    with pytest.raises(DataError, match="'start': None, 'end': None"):
        episodic.load(tmp_path / passed, columns=columns, on_error="skip")
    corpus = episodic.load(tmp_path / passed, columns={**columns, "start": None, "end": None})
    assert sorted(values(corpus, "label")) == list("aaabbb")


def test_captions_do_not_hide_class_folders(tmp_path):
    names = [f"c{n % 2}/{n}.png" for n in range(4)]
    images(tmp_path / "train", names)
    write(
        tmp_path / "train/metadata.csv", "file_name,text\n" + "".join(f"{n},a {n}\n" for n in names)
    )
    with pytest.raises(
        DataError, match=r"""layout="\{label\}/\*", columns=\{'file': 'file_name'"""
    ):
        episodic.load(tmp_path)
    corpus = episodic.load(tmp_path, layout="{label}/*", columns={"file": "file_name"})
    assert sorted(values(corpus, "label")) == ["c0", "c0", "c1", "c1"]
    assert set(values(corpus, "split")) == {"train"}
    assert sorted(corpus.texts(range(4))) == sorted(f"a {name}" for name in names)
    assert set(values(episodic.load(tmp_path, columns={"label": None}), "label")) == {None}


def test_a_list_of_splits_is_joined_to_the_files_by_id(tmp_path):
    names = [f"c{n % 2}/bird_{n}.png" for n in range(40)]
    images(tmp_path / "images", names)
    write(tmp_path / "images.txt", "".join(f"{n + 1} {name}\n" for n, name in enumerate(names)))
    write(tmp_path / "train_test_split.txt", "".join(f"{n + 1} {int(n < 30)}\n" for n in range(40)))
    corpus = episodic.load(tmp_path)
    pairs = zip(values(corpus, "file"), values(corpus, "split"), strict=True)
    found = {str(file).rpartition("_")[2]: split for file, split in pairs}
    assert found == {f"{n}.png": "train" if n < 30 else "test" for n in range(40)}
