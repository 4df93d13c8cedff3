"""A tar file is read in place and in order, and reaches nothing outside itself."""

import gzip
import io
import random
import tarfile

import numpy as np
import pytest
import soundfile

import episodic
from episodic import DataError
from tests.container_files import PIXELS, png, shard, tree, write_files, write_tar

LAYOUTS = pytest.mark.parametrize(
    ("files", "odd"),
    [(tree(), "train/0/odd.png"), (shard("train"), "odd.png")],
    ids=["tree", "shard"],
)


@LAYOUTS
@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        (tarfile.SYMTYPE, "a link"),
        (tarfile.LNKTYPE, "a link"),
        (tarfile.CHRTYPE, "a device"),
        (tarfile.FIFOTYPE, "a device"),
        (tarfile.GNUTYPE_SPARSE, "sparse"),
    ],
)
def test_only_plain_files_are_read(tmp_path, files, odd, kind, reason):
    write_files(tmp_path, {"outside.png": png(PIXELS["test"][0])})
    member = tarfile.TarInfo(odd)
    member.type, member.linkname = kind, str(tmp_path / "outside.png")
    path = write_tar(tmp_path / "a.tar", files, [member])
    with pytest.warns(UserWarning, match=f"Left out 1 bad sample.*{reason}"):
        corpus = episodic.load(path, on_error="skip")
    assert len(corpus) == sum(name.endswith(".png") for name in files)


@LAYOUTS
def test_a_name_that_leads_outside_is_refused(tmp_path, files, odd):
    path = write_tar(tmp_path / "in" / "a.tar", {**files, f"../{odd}": b"a"})
    with pytest.raises(DataError, match="lies outside it"):
        episodic.load(path)
    assert sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_an_absolute_name_is_only_a_name(tmp_path):
    name = write_files(tmp_path, {"cat/1.png": b"not this"}) / "cat/1.png"
    path = write_tar(tmp_path / "a.tar", {str(name): png(PIXELS["test"][0])})
    assert episodic.load(path, layout="{label}/*.png").classes("all") == ["cat"]
    assert name.read_bytes() == b"not this"


@LAYOUTS
def test_the_limit_on_expansion_holds(tmp_path, files, odd):
    path = write_tar(tmp_path / "a.tgz", {**files, odd: bytes(2**26)})
    with pytest.raises(DataError, match="expands more than 200 times"):
        episodic.load(path)


@LAYOUTS
@pytest.mark.parametrize("end", [4096, 4096 + 100, 4096 + 600])
def test_a_file_that_is_cut_short_is_refused(tmp_path, files, odd, end):
    path = write_tar(tmp_path / "a.tar", files)
    path.write_bytes(path.read_bytes()[:end])
    with pytest.raises(DataError, match="not a whole tar file"):
        episodic.load(path)


def test_a_shuffled_gzipped_tree_is_unpacked_only_a_few_times(tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(0, 256, (600, 16, 16, 3), np.uint8)
    files = [(f"{number % 5}/{number}.png", png(image)) for number, image in enumerate(images)]
    random.Random(0).shuffle(files)
    path = write_tar(tmp_path / "a.tgz", dict(files))
    rewinds, rewind = [], gzip._GzipReader._rewind
    monkeypatch.setattr(gzip._GzipReader, "_rewind", lambda own: rewinds.append(rewind(own)))
    assert len(episodic.load(path, workers=4)) == 600
    assert 1 <= len(rewinds) <= 3


def test_flat_tar_files_are_a_class_each(tmp_path):
    for name, image in zip(("cat", "n01440764"), PIXELS["train"], strict=False):
        write_tar(tmp_path / f"{name}.tar.gz", {"1.png": png(image)})
    assert episodic.load(tmp_path).classes("all") == ["cat", "n01440764"]


def test_a_tar_file_beside_folders_must_be_their_download(tmp_path):
    write_tar(write_files(tmp_path, tree()) / "a.tgz", tree())
    assert len(episodic.load(tmp_path)) == 12
    write_tar(tmp_path / "b.tgz", {"val/0/other.png": png(PIXELS["test"][0])})
    with pytest.raises(DataError, match="holds samples, such as 'other"):
        episodic.load(tmp_path)


def test_the_advice_on_a_shard_with_two_images_a_sample_works(tmp_path):
    masks = {f"{number}.seg.png": png(image) for number, image in enumerate(PIXELS["test"])}
    path = write_tar(tmp_path / "a.tar", dict(sorted((shard("train") | masks).items())))
    with pytest.raises(DataError, match=r"columns={'image': 'png'}"):
        episodic.load(path)
    corpus = episodic.load(path, columns={"image": "png"})
    plain = episodic.load(write_tar(tmp_path / "b.tar", shard("train")))
    assert corpus.fingerprint == plain.fingerprint
    assert corpus.reading.unused_columns == ["seg.png"]


def test_a_shard_whose_labels_lie_apart_from_their_images_is_refused(tmp_path):
    files = dict(sorted(shard("train").items(), key=lambda item: item[0][::-1]))
    with pytest.raises(DataError, match="must follow each other"):
        episodic.load(write_tar(tmp_path / "a.tar", files))


def test_a_tree_among_shards_is_refused(tmp_path):
    write_tar(tmp_path / "set-0000.tar", shard("train"))
    write_tar(tmp_path / "more.tar", tree())
    with pytest.raises(DataError, match="holds folders"):
        episodic.load(tmp_path)


def test_transcripts_in_a_tar_file_are_read_as_in_its_folder(tmp_path):
    files = {}
    for speaker, wave in enumerate(np.random.default_rng(0).uniform(-1, 1, (2, 1600))):
        soundfile.write(clip := io.BytesIO(), wave, 16000, format="FLAC")
        stem = f"LibriSpeech/dev-clean/{speaker}/7/{speaker}-7"
        files[f"{stem}-0000.flac"] = clip.getvalue()
        files[f"{stem}.trans.txt"] = f"{speaker}-7-0000 HELLO THERE\n".encode()
    packed = episodic.load(write_tar(tmp_path / "dev-clean.tar.gz", files))
    loose = episodic.load(write_files(tmp_path, files) / "LibriSpeech")
    assert packed.fingerprint == loose.fingerprint
    assert "LibriSpeech" in packed.reading.fields["text"][0]
