"""Features against librosa and the models' own extractors; perturbing and quantising."""

import math
import pickle
import re

import librosa
import numpy as np
import pytest
import soundfile
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, stats
from transformers import AutoFeatureExtractor, AutoTokenizer

import episodic
from episodic import Key, audio, catalog
from episodic.sequences import Windows
from tests.helpers import ROOT, listed, run, whole
from tests.sound_files import clip, tone, write_commands, write_librispeech, write_sound

pytestmark = pytest.mark.filterwarnings("ignore:Empty filters")


def librosas(kind, wave, rate):
    size, step, wave = int(0.025 * rate), rate // 100, wave / abs(wave).max()
    framing = {"y": wave, "hop_length": step, "pad_mode": "reflect"}
    if kind == "Mfcc":
        features = librosa.feature.mfcc(sr=rate, n_mfcc=40, n_fft=size, **framing)
        features[0] = librosa.feature.rms(frame_length=size, **framing)
    else:
        mel = librosa.feature.melspectrogram(sr=rate, n_mels=40, n_fft=size, **framing)
        features = np.log(np.maximum(mel, 1e-3))
    return np.vstack([features, *(librosa.feature.delta(features, order=n) for n in (1, 2))]).T


@pytest.mark.parametrize(("kind", "tolerance"), [("LogMel", 1e-3), ("Mfcc", 1e-2)])
@pytest.mark.parametrize(("folder", "ending"), [("librispeech", "flac"), ("fsdd", "wav")])
def test_features_are_librosas_on_real_clips(real_data, kind, tolerance, folder, ending):
    paths = sorted((real_data / folder).rglob(f"*.{ending}"))[::10]
    batch = whole(episodic.load(paths, encoder=getattr(audio, kind)(deltas=2)))
    assert batch.input_features.dtype == torch.float32
    for ours, length, path in zip(batch.input_features, batch.lengths, paths, strict=True):
        expected = librosas(kind, *soundfile.read(path, dtype="float32"))
        assert length == len(expected)
        assert abs(ours[:length].numpy() - expected).max() < tolerance
        assert not ours[length:].any()


def test_an_odd_window_log_log_mel_and_htk():
    wave = clip(9000)
    assert np.allclose(
        audio.LogMel(deltas=2)(wave, 22_050), librosas("LogMel", wave, 22_050), atol=1e-3
    )
    expected = librosa.amplitude_to_db(abs(librosas("LogMel", wave, 16_000)[:, :40]))
    # Near a log-mel of 0, decibels magnify any rounding.
    assert np.allclose(
        10 ** (audio.LogLogMel()(wave, 16_000) / 20), 10 ** (expected / 20), atol=1e-3
    )
    options = {"n_fft": 200, "hop_length": 100, "n_mels": 64, "htk": True, "norm": None}
    mel = librosa.feature.melspectrogram(
        y=np.pad(wave, (0, 7000)), sr=16_000, pad_mode="reflect", **options
    )
    ours = audio.HtkMfcc(length=16_000)(wave, 16_000)
    assert ours.shape == (161, 20)
    assert np.allclose(ours, fft.dct(np.log(mel + 1e-6).T, norm="ortho")[:, :20], atol=1e-2)


def test_the_sines_worked_values():
    log_mel, mfcc = (kind()(tone(440), 16_000) for kind in (audio.LogMel, audio.Mfcc))
    assert (log_mel.shape, mfcc.shape, log_mel[50].argmax()) == ((101, 40), (101, 40), 5)
    assert log_mel[50, 5] == pytest.approx(5.1018, abs=1e-3)
    assert mfcc[50, :3] == pytest.approx([0.7071, 41.7876, 28.5845], abs=1e-3)


@pytest.mark.parametrize("kind", [audio.LogMel, audio.LogLogMel, audio.Mfcc, audio.HtkMfcc])
def test_silence_and_tiny_clips_are_finite_and_the_callers_sound_is_untouched(kind):
    for wave in (np.zeros(3000, np.float32), clip(1), clip(300), clip()):
        wave.flags.writeable = False
        assert np.isfinite(kind(deltas=2)(wave, 16_000)).all()


def test_given_statistics(tmp_path):
    np.savetxt(tmp_path / "mean.txt", np.arange(40))
    encoder = audio.LogMel(mean=tmp_path / "mean.txt", deviation=np.full(40, 2))
    assert np.allclose(
        encoder(clip(), 16_000), (audio.LogMel()(clip(), 16_000) - np.arange(40)) / 2
    )
    np.savetxt(tmp_path / "mean.txt", np.zeros(40))
    assert audio.LogMel(mean=tmp_path / "mean.txt", deviation=2).fingerprint != encoder.fingerprint


@pytest.fixture(scope="module")
def words(tmp_path_factory):
    root = tmp_path_factory.mktemp("words")
    for number in range(18):
        split = "train" if number < 12 else "test"
        write_sound(
            root / split / "abc"[number % 3] / f"{number:02}.wav", clip(3000 + 200 * number, number)
        )
    write_sound(root / "test/a/silent.wav", np.zeros(2000))
    return root


def test_normalising_uses_the_training_frames_alone(words):
    corpus = episodic.load(words, encoder=audio.LogMel())
    train, test = whole(corpus, "train"), whole(corpus, "test")
    real = train.input_features[train.attention_mask.bool()]
    expected = (test.input_features - real.mean(0)) / (real.std(0, correction=0) + 1e-5)
    normalised = pickle.loads(pickle.dumps(audio.normalize(corpus)))
    assert torch.allclose(
        whole(normalised, "test").input_features,
        expected * test.attention_mask[..., None],
        atol=1e-4,
    )
    episodes = episodic.Episodes(normalised, "train", ways=2, shots=1, queries=2)
    assert list(next(iter(episodic.Loader(episodes, 3)))) == [episodes[n] for n in range(3)]


def test_lengths_do_not_come_from_zeros(words):
    assert whole(episodic.load(words), "test").lengths.tolist() == [
        5400,
        6000,
        2000,
        5600,
        6200,
        5800,
        6400,
    ]


@pytest.mark.parametrize("name", ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
def test_a_models_own_extractor_and_tokenizer(tmp_path, name):
    write_librispeech(tmp_path, "dev-clean", texts := ["A CAT", "DOGS' TOYS"])
    extractor, tokenizer = (
        AutoFeatureExtractor.from_pretrained(name),
        AutoTokenizer.from_pretrained(name),
    )
    batch = whole(episodic.load(tmp_path, encoder=audio.Pretrained(name, targets=name)))
    assert list(batch.inputs) == extractor.model_input_names[:1]
    for row, path in enumerate(sorted(tmp_path.rglob("*.flac"))):
        ((key, (expected,)),) = extractor(soundfile.read(path)[0], sampling_rate=16_000).items()
        assert np.allclose(batch.inputs[key][row][: len(expected)], expected, atol=1e-6)
        assert [n for n in batch.labels[row].tolist() if n != -100] == tokenizer(
            texts[row]
        ).input_ids
    assert torch.equal(
        whole(episodic.load(tmp_path, encoder=extractor)).inputs[key], batch.inputs[key]
    )


def test_whispers_clips_keep_their_lengths(tmp_path):
    waves = [clip(samples, samples) for samples in (1599, 1600, 1761)]
    for wave in waves:
        write_sound(tmp_path / f"a/{len(wave)}.wav", wave)
    extractor = AutoFeatureExtractor.from_pretrained("openai/whisper-tiny")
    expected = extractor(waves, sampling_rate=16_000, return_attention_mask=True).attention_mask
    batch = whole(episodic.load(tmp_path, encoder=extractor))
    assert np.array_equal(batch.attention_mask, expected)
    assert batch.lengths.tolist() == [10, 10, 12]


def test_episodes_of_an_extractor_without_a_mask(words):
    corpus = episodic.load(words, encoder=audio.Pretrained("facebook/wav2vec2-base-960h"))
    episodes = episodic.Episodes(corpus, "train", ways=2, shots=1, queries=2)
    assert list(next(iter(episodic.Loader(episodes, 3)))) == [episodes[n] for n in range(3)]
    assert episodes[0].query.lengths.max() == episodes[0].query.input_values.shape[1]


def test_a_clip_too_long_for_whisper_is_named(tmp_path):
    write_sound(tmp_path / "a/long.flac", np.zeros(31 * 16_000))
    with pytest.raises(episodic.DataError, match=r"long.flac: it is longer than the 30 s"):
        episodic.load(tmp_path, encoder=audio.Pretrained("openai/whisper-tiny"))


def pitch(wave):
    return abs(np.fft.rfft(wave * np.hanning(len(wave)), 160_000)).argmax() / 10


@pytest.mark.parametrize(
    ("options", "seconds", "hertz"),
    [
        ({}, 1, 440),
        ({"length": 1.1}, 1.1, 400),
        ({"tempo": 1.2}, 1 / 1.2, 440),
        ({"semitones": 1}, 1, 466.16),
    ],
)
def test_each_perturbation(tmp_path, options, seconds, hertz):
    write_sound(tmp_path / "a/0.wav", tone(440) / 2)
    fixed = {"gain": 0.8, "length": 1, "tempo": 1, "semitones": 0, **options}
    perturb = audio.Perturb(
        probability=1, **{name: (value, value) for name, value in fixed.items()}
    )
    (wave,) = perturb(whole(episodic.load(tmp_path)), Key.of(0, 1)).input_values.numpy()
    assert (len(wave), pitch(wave)) == pytest.approx((16_000 * seconds, hertz), abs=1)
    assert np.sqrt(2 * np.mean(wave[1000:-1000] ** 2)) == pytest.approx(0.4, rel=0.15)


def test_perturbing_is_seeded_and_for_training_only(words):
    def loader(split, **options):
        batches = episodic.Batches(episodic.load(words), split, batch_size=5)
        return episodic.Loader(batches, transform=audio.Perturb(audio.LogMel()), **options)

    train = loader("train")
    first = list(train)
    assert first == list(loader("train")) != list(train)
    shares = [list(loader("train", rank=rank, world_size=2)) for rank in (0, 1)]
    assert listed(shares[0][0], shares[1][0], shares[0][1]) == listed(*first)
    assert shares[1][1].input_features.shape[::2] == (0, 40)
    stored = episodic.Batches(episodic.load(words, encoder=audio.LogMel()), "test", batch_size=5)
    assert listed(*loader("test")) == listed(*stored)


def test_perturbations_have_their_chances(words):
    batch = episodic.Batches(episodic.load(words), "train", batch_size=1).gather([7] * 300)
    changed = audio.Perturb()(batch, Key.of(0, 300))
    assert (changed.lengths != batch.lengths).float().mean() == pytest.approx(1 - 0.8**2, abs=0.08)
    gains = (changed.input_values[:, 1:3] / batch.input_values[:, 1:3]).numpy()
    only_gain = gains[np.isclose(*gains.T, atol=1e-6), 0]
    assert len(only_gain) / 300 == pytest.approx(0.8**3, abs=0.08)
    assert stats.kstest(only_gain, "uniform", (0.8, 0.2)).pvalue > 0.001


def test_quantisings_worked_values():
    sound = np.array([-1, -0.5, 0, 0.01, 0.5, 1, 7])
    assert audio.Quantized()(sound, 8000).tolist() == [0, 64, 128, 129, 191, 255, 255]
    assert audio.Quantized(law="mu-law")(sound, 8000).tolist() == [0, 15, 128, 157, 240, 255, 255]
    assert [audio.Quantized(bits=bits)(np.zeros(1), 8000)[0] for bits in range(1, 17)] == [
        2**n for n in range(16)
    ]
    levels = np.array([0, 64, 128, 192])
    assert audio.Quantized().decode(levels).tolist() == [-1, -0.5, 0, 0.5]
    assert audio.Quantized(law="mu-law").decode(levels) == pytest.approx(
        [-1, -15 / 255, 0, 15 / 255]
    )


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    root = tmp_path_factory.mktemp("recordings")
    sounds = [clip(23, number) * (number != 1) for number in range(50)]
    for number, wave in enumerate(sounds):
        write_sound(root / f"take{number}.wav", wave)
    return root, sounds


def s4_levels(piece, law="linear"):
    piece = piece.tolist()
    low, high = min(piece), max(piece)
    if low == high:
        return [128] * len(piece)
    values = [2 * (x - low) / (high - low + 1e-6) - 1 for x in piece]
    if law == "mu-law":
        values = [math.copysign(math.log(1 + 255 * abs(x), 256), x) for x in values]
    return [math.floor(255.99 * (x + 1) / 2 + 0.005) for x in values]


@given(st.integers(4, 30), st.integers(0, 3), st.integers(0, 5), st.booleans())
def test_autoregressive_pieces(recordings, length, context, silence, remainder):
    root, sounds = recordings
    options = {"context_len": context, "pad_len": silence, "remainder": remainder or length > 23}
    data = catalog.get("quantized-audio", root, sample_len=length, **options)
    assert [len(data.corpus.sample_ids(split)) for split in data.splits] == [44, 3, 3]
    pieces = [
        s4_levels(own[at : at + length]) for own in sounds[:44] for at in range(0, 23, length)
    ]
    pieces = iter([piece for piece in pieces if options["remainder"] or len(piece) == length])
    for batch in data.batches("train", batch_size=5, shuffle=False):
        own = [next(pieces) for _ in range(len(batch))]
        needed = max(*map(len, own), context + 1) + silence
        width = min(2 ** math.ceil(math.log2(needed)), length + silence)
        delayed = [([128] * (silence + 1) + piece[:-1] + [128] * width)[:width] for piece in own]
        assert batch.input_ids.tolist() == delayed
        assert batch.labels.tolist() == [
            (p + [-100] * width)[context : width - silence] for p in own
        ]
        assert batch.lengths.tolist() == [len(piece) + silence for piece in own]
    assert next(pieces, None) is None


def test_windows_of_pieces_begin_with_silence(recordings):
    batches = catalog.get("quantized-audio", recordings[0]).batches("val", batch_size=3)
    windows = list(pickle.loads(pickle.dumps(Windows(batches, 8, overlap=3))))
    levels = [s4_levels(wave) for wave in recordings[1][44:47]]
    assert windows[0].input_ids[0, :4].tolist() == [128, 128, 128, levels[0][0]]
    assert torch.cat([w.labels for w in windows], 1)[:, :23].tolist() == levels


def test_sc09(tmp_path):
    digits = "zero one two three four five six seven eight nine"
    write_commands(tmp_path, [*digits.split(), "yes"], each=3, samples=9000)
    data = catalog.get("sc09", tmp_path, decode=True)
    batch = data.batches("test", batch_size=99)[0]
    assert (batch.input_values.shape, data.d_input, data.d_output) == ((10, 16_000, 1), 1, 256)
    assert batch.class_labels.tolist() == [
        digits.split().index(word) for word in sorted(digits.split())
    ]
    eight = clip(9000, [8, 0])
    assert batch.labels[0, :9000].tolist() == s4_levels(eight, "mu-law")
    assert np.allclose(batch.input_values[0, 1:9000, 0], eight[:-1] / eight.max(), atol=0.05)


def test_pieces_keep_their_loudness_if_asked(recordings):
    root, sounds = recordings
    batch = catalog.get("quantized-audio", root, scale=False).batches("val", batch_size=1)[0]
    expected = [math.floor(255.99 * (x + 1) / 2 + 0.005) for x in sounds[44].tolist()]
    assert batch.labels[0, :23].tolist() == expected


def test_a_state_from_unscaled_pieces_is_not_resumed_on_scaled_ones(recordings):
    unscaled, scaled = (
        episodic.Loader(
            catalog.get("quantized-audio", recordings[0], scale=scale).batches("val", batch_size=1)
        )
        for scale in (False, True)
    )
    with pytest.raises(episodic.EpisodicError, match="saved for another corpus"):
        scaled.load_state_dict(unscaled.state_dict())


def test_filler_rows_stay_out_of_the_masked_loss(words):
    batches = episodic.Batches(
        episodic.load(words, encoder=audio.LogMel()), "test", batch_size=9, pad_last=True
    )
    (batch,) = episodic.Loader(batches, transform=audio.MaskedFrames())
    assert batch.loss_mask.any(1).tolist() == [True] * 7 + [False] * 2
    windows = episodic.Loader(Windows(batches, 4, overlap=3), transform=audio.MaskedFrames())
    assert torch.equal(torch.cat([window.loss_mask for window in windows], 1), batch.loss_mask)


def test_pieces_know_their_clip_and_their_levels(words):
    corpus = episodic.load(words, encoder=audio.Quantized())
    batches = episodic.Batches(
        audio.Pieces(corpus, "test", length=4000), batch_size=14, pad_last=True
    )
    assert audio.tags(corpus, batches[0].sample_ids[:5]) == ["12", "12", "15", "15", "silent"]
    assert batches[0].lengths[:5].tolist() == [4000, 1400, 4000, 2000, 2000]
    assert Windows(batches, 5, overlap=3)[0].input_ids[0, :2].tolist() == [128, 128]
    with pytest.raises(episodic.EpisodicError, match="bits and law"):
        audio.NextLevel(audio.Quantized(law="mu-law"))(batches[0], None)


def test_unlike_sound_is_not_mixed(words):
    def episodes(encoder):
        return episodic.Episodes(
            episodic.load(words, encoder=encoder), "train", ways=2, shots=1, queries=1
        )

    for pair in ((None, audio.Waveform(sample_rate=8000)), (audio.LogMel(), audio.Mfcc())):
        with pytest.raises(episodic.EpisodicError, match="Load them alike"):
            episodic.Mix([*map(episodes, pair)])


def test_calling_an_encoder():
    assert audio.LogMel(sample_rate=16_000)(torch.rand(8000).double(), 8000).shape == (101, 40)
    for wave in (np.zeros((1, 800)), np.zeros(800, np.int16)):
        with pytest.raises(episodic.EpisodicError, match="one channel of real numbers"):
            audio.Quantized()(wave, 8000)


def test_the_examples(real_data):
    output = run(
        ROOT / "examples/spoken_digits.py",
        real_data / "fsdd",
        "--steps",
        40,
        "--score-episodes",
        30,
    )
    assert float(re.findall(r"(\S+) ±", output)[-2]) > 35
    output = run(ROOT / "examples/masked_pretraining.py", real_data / "librispeech", "--epochs", 3)
    losses = [float(line.split()[-1]) for line in output.splitlines()]
    assert losses[-1] < losses[0]


def test_wav2vec2_recognises_our_batches(real_data):
    output = run(ROOT / "examples/recognise.py", real_data / "librispeech", "--subset", 4)
    assert float(re.search(r"rate: (\S+) %", output)[1]) < 10
