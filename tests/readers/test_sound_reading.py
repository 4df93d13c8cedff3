"""Sound loads as published, or with an error that names the file."""

import gzip
import random
import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context

import numpy as np
import psutil
import pytest
import soundfile
import torch

import episodic
from episodic import audio, catalog
from episodic.sequences import Vocabulary
from tests.damage import mutated
from tests.helpers import whole
from tests.sound_files import (
    clip,
    groups,
    tone,
    write_commands,
    write_librispeech,
    write_manifest,
    write_sound,
)

FORMATS = {
    "wav": {},
    "WAV": {},
    "flac": {},
    "ogg": {},
    "sph": {"format": "NIST"},
    "aiff": {},
    "mp3": {},
}


def waves(batch):
    return [row[:n].numpy() for row, n in zip(batch.input_values, batch.lengths, strict=True)]


def assert_are(batch, paths):
    assert batch.input_values.dtype == torch.float32
    for wave, path in zip(waves(batch), paths, strict=True):
        assert np.allclose(wave, soundfile.read(path, dtype="float32")[0], rtol=0, atol=1e-6)


def test_fsdd_as_published(real_data):
    corpus = episodic.load(real_data / "fsdd", layout="{label}_{group}_{take}.wav")
    assert (corpus.class_sizes(), corpus.notes["sample_rate"]) == (
        dict.fromkeys("0123456789", 60),
        8000,
    )
    assert_are(whole(corpus), sorted(real_data.glob("fsdd/recordings/*.wav")))
    assert catalog.get("fsdd", real_data / "fsdd").fingerprint == corpus.fingerprint
    for episode in episodic.Episodes(corpus, ways=5, shots=2, queries=3, count=50):
        assert not groups(corpus, episode.support) & groups(corpus, episode.query)
    speakers = catalog.get("fsdd", real_data / "fsdd", label="speaker")
    assert "theo" in episodic.Episodes(speakers, ways=6, shots=1, queries=1)[0].classes


def test_speech_commands_as_published(real_data):
    corpus = episodic.load(root := real_data / "speech_commands")
    assert [len(corpus.sample_ids(split)) for split in ("train", "val", "test")] == [58, 19, 23]
    assert set(audio.tags(corpus, corpus.sample_ids("test"))) < set(
        (root / "testing_list.txt").read_text().split()
    )
    merged = corpus.rename_splits(val="train", test="train")
    assert_are(whole(merged), sorted(root.glob("*/*.wav")))
    assert len(groups(corpus, whole(merged))) == 22

    data = catalog.get("speech-commands", root)
    sizes = [len(data.corpus.sample_ids(split)) for split in data.splits]
    assert (sum(sizes), sizes[0], data.d_input, data.d_output) == (96, 67, 1, 10)
    for word, size in data.corpus.class_sizes().items():
        assert abs(data.corpus.class_sizes("train")[word] - 0.7 * size) < 1
    batches = data.batches("train", batch_size=99)
    assert " ".join(batches.classes) == "yes no up down left right on off stop go"
    values = batches[0].input_values
    assert values.shape == (67, 16_000, 1)
    assert (values.mean().item(), values.std().item()) == pytest.approx((0, 1), abs=1e-3)
    dropped = catalog.get("speech-commands", root, mfcc=True, drop=30)
    batch = dropped.batches("val", batch_size=5)[0].input_features
    assert (batch.shape, dropped.d_input) == ((5, 161, 21), 21)
    assert batch[..., 20].sum(1).tolist() == [161 - 48] * 5


def test_librispeech_as_published(real_data):
    corpus = episodic.load(root := real_data / "librispeech")
    paths = sorted(root.rglob("*.flac"))
    lines = dict(
        line.split(" ", 1)
        for path in root.rglob("*.trans.txt")
        for line in path.read_text().splitlines()
    )
    assert corpus.splits == ["train-clean-5"]
    assert_are(batch := whole(corpus, "train"), paths)
    assert corpus.texts(batch.sample_ids) == [lines[path.stem] for path in paths]
    assert audio.tags(corpus, batch.sample_ids) == [f"train-clean-5-{path.stem}" for path in paths]
    assert len(groups(corpus, batch)) == 8
    speakers = episodic.load(root, layout="{label}/*/*.flac")
    assert len(episodic.Episodes(speakers, ways=8, shots=2, queries=3)[0].query) == 24


def test_librispeech_zipped_by_prefix_and_with_a_changed_transcript(tmp_path):
    write_librispeech(tmp_path / "plain/LibriSpeech", "train-clean-100", ["AB", "B'É"])
    write_librispeech(tmp_path / "plain/LibriSpeech", "train-other-500", ["C"], 20, "flac.ogg")
    write_librispeech(tmp_path / "unpacked/LibriSpeech", "dev-clean", ["A C"], 21)
    shutil.make_archive(tmp_path / "plain/dev-clean", "zip", tmp_path / "unpacked")
    data = catalog.get("librispeech", tmp_path / "plain")
    assert (data.splits, data.d_input, data.d_output) == (["train", "val"], 40, 30)
    assert data.batches("val", batch_size=1)[0].labels.tolist() == [[3, 1, 5]]
    assert audio.tags(data.corpus, data.corpus.sample_ids("val")) == ["dev-clean-21-198-0000"]
    with pytest.raises(episodic.DataError, match=r"a set named 'test'.*openslr"):
        data.batches("test", batch_size=1)

    def labels():
        clean = catalog.get("librispeech", tmp_path / "plain", train="train-clean")
        return clean.batches("train", batch_size=2)[0].labels.tolist()

    assert labels() == [[4, 2, 29], [3, 4, -100]]
    transcripts = next(tmp_path.glob("plain/*/train-clean-100/*/*/*.txt"))
    transcripts.write_text(transcripts.read_text().replace("AB", "BA"))
    assert labels() == [[4, 2, 29], [4, 3, -100]]
    transcripts.write_text("19-198-0000 AB\n")
    with pytest.raises(episodic.DataError, match=r"0001.flac: no .trans.txt"):
        labels()


@pytest.mark.parametrize("ending", FORMATS)
def test_class_folders_in_each_format(tmp_path, ending):
    paths = [
        write_sound(tmp_path / f"{name}/0.{ending}", clip(4000 + n), **FORMATS[ending])
        for n, name in enumerate("ab")
    ]
    batch = whole(episodic.load(tmp_path))
    assert_are(batch, paths)
    assert batch.labels.tolist() == [0, 1]


def test_rates_and_channels_are_converted_and_never_mixed_silently(tmp_path):
    write_sound(tmp_path / "a/0.wav", tone(440, rate=8000) / 2, 8000)
    stereo = np.c_[tone(440, rate=44_100), np.zeros(44_100)]
    write_sound(tmp_path / "b/0.wav", stereo, 44_100)
    for _ in "built", "reopened":
        with pytest.warns(UserWarning, match="several sample rates, and are converted to 16000"):
            corpus = episodic.load(tmp_path)
    for wave in waves(whole(corpus)):
        assert abs(wave - tone(440) / 2)[100:-100].max() < 0.002
    chosen = episodic.load(tmp_path, encoder=audio.Waveform(sample_rate=8000))
    assert (whole(chosen).lengths.tolist(), "warning" in chosen.notes) == ([8000, 8000], False)


@pytest.mark.parametrize("ending", FORMATS)
def test_a_truncated_file_is_named(tmp_path, ending):
    path = write_sound(tmp_path / f"a/0.{ending}", clip(40_000), **FORMATS[ending])
    path.write_bytes(path.read_bytes()[: 2 * path.stat().st_size // 3])
    with pytest.raises(episodic.DataError, match=f"0.{ending}: .*cut short"):
        episodic.load(tmp_path, encoder=audio.LogMel())


@pytest.mark.filterwarnings("ignore:Left out")
def test_empty_and_broken_clips_are_named(tmp_path):
    write_sound(tmp_path / "a/empty.wav", clip(0))
    write_sound(tmp_path / "a/nan.wav", np.full(9, np.nan), subtype="FLOAT")
    (tmp_path / "a/nothing.flac").touch()
    (tmp_path / "a/phone.m4a").touch()
    piped = write_sound(tmp_path / "a/piped.wav", clip())
    piped.write_bytes(piped.read_bytes()[:40] + b"\xff" * 4 + piped.read_bytes()[44:])
    corpus = episodic.load(tmp_path, on_error="skip")
    assert [item.file.split("/")[-1] for item in corpus.rejected] == [
        "empty.wav",
        "nan.wav",
        "nothing.flac",
        "phone.m4a",
    ]
    assert np.array_equal(waves(whole(corpus))[0], clip())


def test_damage_gives_samples_or_a_data_error(tmp_path):
    dice, refusals = random.Random(0), 0
    paths = [
        write_sound(tmp_path / f"{e}/a.{e}", clip(50), **FORMATS[e])
        for e in ("wav", "flac", "ogg", "sph")
    ]
    write_manifest(tmp_path / "npy", "a", {"x": {"length": 3}})
    for path in [*paths, tmp_path / "npy/a/x.npy", tmp_path / "npy/a.csv"]:
        content = path.read_bytes()
        for _ in range(10):
            path.write_bytes(mutated(content, dice))
            refusals += 1
            with suppress(episodic.DataError):
                refusals -= len(episodic.load(path.parent)) > 0
        path.write_bytes(content)
    assert refusals > 15


def test_without_soundfile_the_extra_is_named(tmp_path, monkeypatch):
    write_sound(tmp_path / "a/0.wav", clip())
    monkeypatch.setitem(sys.modules, "soundfile", None)
    with pytest.raises(episodic.EpisodicError, match=r'pip install "\.\[audio\]"'):
        episodic.load(tmp_path)


def test_35_words_are_padded_and_follow_the_lists(tmp_path):
    words = catalog.spoken_words.WORDS[35].split()
    write_commands(tmp_path, words, each=3, samples=900)
    data = catalog.get("speech-commands", tmp_path, words=35)
    batch = data.batches("test", batch_size=35)[0]
    assert batch.input_values.shape == (35, 16_000, 1)
    names = [tag.split("/") for tag in audio.tags(data.corpus, batch.sample_ids)]
    assert [[words[label], "s0_nohash_0.wav"] for label in batch.labels] == names
    assert (words[:3], words[16:18], words[-1], len(set(words))) == (
        ["bed", "cat", "down"],
        ["yes", "backward"],
        "zero",
        35,
    )
    assert len(episodic.load(tmp_path)) == 105  # Without the background noise.


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_timit(tmp_path, case):
    for seed, name in enumerate(
        ["train/dr1/fcjf0/si1", "train/dr1/fcjf0/sa1", "test/dr1/mdab0/sx2"]
    ):
        path = write_sound(tmp_path / case(f"{name}.wav"), clip(seed=seed), format="NIST")
        phones = "".join(
            f"{9 * n} {9 * n + 9} {p}\n" for n, p in enumerate(["h#", "sh", "ix", "q", "kcl"])
        )
        path.with_suffix(case(".phn")).write_text(phones)
        path.with_suffix(case(".txt")).write_text("0 45 She.")
    everything = episodic.load(tmp_path)
    assert (everything.splits, len(everything)) == (["train", "test"], 3)
    assert len(catalog.get("timit", tmp_path).corpus) == 2
    (tmp_path / case("train") / "filelist.phn").write_text("dr1/fcjf0/si1.phn\n")
    data = catalog.get("timit", tmp_path, phones=39)
    assert data.batches("train", batch_size=9)[0].labels.tolist() == [[0, 30, 17, 0]]
    assert (data.d_output, data.splits) == (39, ["train", "test"])
    (tmp_path / case("train") / "filelist.phn").write_text("dr1/gone/si1.phn\n")
    with pytest.raises(episodic.DataError, match="'dr1/gone/si1', which is missing"):
        catalog.get("timit", tmp_path)


BLISS = """<?xml version="1.0" encoding="utf-8"?>
<corpus name="c"><subcorpus name="s"><recording name="r" audio="sound/r.wav">
  <segment name="1" start="0.1" end="0.25"><speaker name="anon"/><orth> b  <noise>a</noise>
  b </orth></segment>
  <segment name="2" start="0.5" end="inf"><orth>a</orth></segment>
</recording></subcorpus></corpus>"""


def test_bliss_segments_have_their_sound(tmp_path):
    write_sound(tmp_path / "sound/r.wav", wave := clip(16_000))
    (tmp_path / "train.xml.gz").write_bytes(gzip.compress(BLISS.encode()))
    corpus = episodic.load(tmp_path / "train.xml.gz")
    assert [own.tolist() for own in waves(whole(corpus))] == [
        wave[1600:4000].tolist(),
        wave[8000:].tolist(),
    ]
    assert (corpus.texts([0, 1]), audio.tags(corpus, [0, 1])) == (
        ["b a b", "a"],
        ["c/s/r/1", "c/s/r/2"],
    )
    assert groups(corpus, whole(corpus)) == {"anon", "c/s/r"}
    batch = catalog.get("bliss", tmp_path).batches("train", batch_size=2)[0]
    assert batch.labels.tolist() == [[3, -100, -100, -100, -100], [4, 2, 3, 2, 4]]
    for old, new, message in [
        ('"inf"', '"9"', "no sound from 0.5 to 9"),
        ("</corpus>", "", "line 6"),
        ("audio=", "x=", "lacks 'audio'"),
    ]:
        (tmp_path / "bad.xml").write_text(BLISS.replace(old, new))
        with pytest.raises(episodic.DataError, match=message):
            episodic.load(tmp_path / "bad.xml")


def test_a_table_of_clips_as_people_save_it(tmp_path):
    paths = [write_sound(tmp_path / f"clips/{n}.wav", clip(seed=n)) for n in range(2)]
    table = "Our recordings\n\nFile Name;Label;Speaker;Transcript\r\n"
    table += "clips\\1.wav;yes;s1;Yes.\r\n;;;\r\nclips/0.wav;no;s2;No.\r\n"
    (tmp_path / "metadata.csv").write_text(table, "utf-8-sig")
    for data in (tmp_path, tmp_path / "metadata.csv"):
        assert_are(batch := whole(corpus := episodic.load(data)), paths[::-1])
        assert (batch.labels.tolist(), corpus.texts([0]), groups(corpus, batch)) == (
            [1, 0],
            ["Yes."],
            {"s1", "s2"},
        )
    paths[0].unlink()
    with pytest.raises(episodic.DataError, match=r"0.wav: it.* does not exist"):
        episodic.load(tmp_path)


def test_no_table_of_labels_goes_unread(tmp_path):
    for split in ("train", "test"):
        write_sound(tmp_path / split / "a.wav", wave := clip(16_000, len(split)))
        (tmp_path / split / "metadata.csv").write_text("path,mood,start,end\na.wav,calm,0.5,0.75\n")
    with pytest.raises(episodic.DataError, match="no label among the columns"):
        episodic.load(tmp_path, encoder=audio.Waveform())
    corpus = episodic.load(tmp_path, columns={"label": "Mood"})
    assert (corpus.splits, corpus.classes()) == (["train", "test"], ["calm"])
    assert np.array_equal(waves(whole(corpus, "test"))[0], wave[8000:12_000])
    for table in tmp_path.glob("*/*.csv"):
        table.write_text("clip,mood\na.wav,calm\n")
    with pytest.raises(episodic.DataError, match=r"metadata.csv' lists files, but is not read"):
        episodic.load(tmp_path, encoder=audio.Waveform())


@pytest.mark.filterwarnings("ignore:Left out")
def test_refused_files_leave_no_descriptor_open(tmp_path):
    write_sound(tmp_path / "a/good.wav", clip())
    for number in range(100):
        (tmp_path / f"a/{number}.wav").write_bytes(b"not sound")
    before = psutil.Process().num_fds()
    assert len(episodic.load(tmp_path, on_error="skip").rejected) == 100
    assert psutil.Process().num_fds() < before + 50


def test_processes_build_the_same_store(tmp_path):
    write_librispeech(tmp_path, "train-clean-100", ["AB", "BA"])
    encoder = audio.Mfcc(targets=Vocabulary())
    alone = episodic.load(tmp_path, encoder=encoder).view.store.checksum
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        shared = episodic.load(tmp_path, encoder=encoder, executor=pool, rebuild=True)
    assert shared.view.store.checksum == alone


@pytest.mark.parametrize("name", ["speaker", "Speaker_ID"])
def test_a_speaker_in_a_layout_is_the_group(tmp_path, name):
    for seed, stem in enumerate(["0_s1", "0_s2", "1_s1"]):
        write_sound(tmp_path / f"{stem}.wav", clip(seed=seed))
    corpus = episodic.load(tmp_path, layout=f"{{label}}_{{{name}}}.wav")
    assert corpus.select(group="s1").sample_ids().tolist() == [0, 2]
