"""Building log-mel features, bucketed batches of them, and masked batches."""

import os
import random
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import librosa
import numpy as np
import scipy.fft
import soundfile
import torch
from threadpoolctl import threadpool_limits
from torch.nn.utils.rnn import pad_sequence

import episodic
from benchmarks.timing import at_least, print_table, rates, real_data, seconds, taking
from episodic import audio
from episodic.audio.spectra import frames_of

COPIES = 15
MELS, BATCH = 80, 16


def write_clips(source: Path, folder: Path) -> list[Path]:
    """Write each real clip several times, each time with less of its start."""
    folder.mkdir()
    for path in source.rglob("*.flac"):
        wave, rate = soundfile.read(path, dtype="int16")
        for copy in range(COPIES):
            soundfile.write(
                folder / f"{path.stem}-{copy}.flac", wave[copy * len(wave) // 40 :], rate
            )
    return sorted(folder.iterdir())


def with_librosa(path: Path) -> None:
    wave, rate = soundfile.read(path, dtype="float32")
    mel = librosa.feature.melspectrogram(
        y=wave / abs(wave).max(),
        sr=rate,
        n_fft=400,
        hop_length=160,
        n_mels=MELS,
        pad_mode="reflect",
    )
    np.save(path.parent.parent / "librosa" / path.stem, np.log(np.maximum(mel, 1e-3)).T)


def decode_and_transform(path: Path) -> None:
    frames = frames_of(soundfile.read(path, dtype="float32")[0], 400, 160)
    for start in range(0, len(frames), 256):
        scipy.fft.rfft(frames[start : start + 256])


def one_thread() -> None:
    threadpool_limits(1)


def building(folder: Path, paths: list[Path]) -> list[list[str]]:
    (folder.parent / "librosa").mkdir()
    cores = os.cpu_count()
    with (
        ThreadPoolExecutor(cores) as threads,
        ProcessPoolExecutor(cores, get_context("spawn"), one_thread) as processes,
        threadpool_limits(1),
    ):
        rivals = {
            "ours": lambda: episodic.load(
                folder, encoder=audio.LogMel(features=MELS), rebuild=True
            ),
            "librosa, a thread a core": lambda: list(threads.map(with_librosa, paths)),
            "librosa, a process a core": lambda: list(
                processes.map(with_librosa, paths, chunksize=8)
            ),
            "decoding and the FFT alone": lambda: list(threads.map(decode_and_transform, paths)),
        }
        seconds(rivals, rounds=1)
        ours, *_ = (times := seconds(rivals, rounds=5)).values()
    return [
        [
            "Building, clips a second",
            f"{len(paths) / ours:,.0f}",
            name,
            f"{len(paths) / taken:,.0f}",
        ]
        + ([at_least(taken / ours, 2), "2x"] if "librosa" in name else [f"{taken / ours:.1f}x", ""])
        for name, taken in list(times.items())[1:]
    ]


def lhotse_loader(paths: list[Path], features: list[np.ndarray], folder: Path):
    import lhotse
    from lhotse import dataset

    cuts = []
    with lhotse.NumpyFilesWriter(folder) as storage:  # Uncompressed, so the quickest to read.
        for path, own in zip(paths, features, strict=True):
            place = storage.name, str(storage.storage_path), storage.write(path.stem, own)
            duration = len(own) / 100
            stored = lhotse.Features("fbank", *own.shape, 0.01, 16_000, 0, duration, *place)
            cuts.append(lhotse.MonoCut(path.stem, 0, duration, 0, features=stored))
    sampler = dataset.BucketingSampler(
        lhotse.CutSet.from_cuts(cuts), max_cuts=BATCH, num_buckets=10, shuffle=True
    )
    strategy = dataset.PrecomputedFeatures()
    return lambda: map(strategy, sampler)  # Without a DataLoader, which would only add its cost.


def bucketed(
    batches: episodic.Batches, paths: list[Path], features: list[np.ndarray]
) -> list[list[str]]:
    rivals = {"ours": taking(episodic.Loader(batches).__iter__)}
    rivals["lhotse"] = taking(lhotse_loader(paths, features, paths[0].parent.parent / "lhotse"))
    ours, *_ = (measured := rates(rivals, turn=0.5)).values()
    masks = [batch.attention_mask for batch in batches]
    padding = 1 - sum(mask.sum() for mask in masks) / sum(mask.numel() for mask in masks)
    return [
        [
            "Bucketed batches a second",
            f"{ours:,.0f}",
            name,
            f"{rate:,.0f}",
            at_least(ours / rate, 5),
            "5x",
        ]
        for name, rate in list(measured.items())[1:]
    ] + [["Their padding", f"{padding:.1%}", "", "", "", "under 10 %"]]


def masked(batches: episodic.Batches, features: list[np.ndarray]) -> list[list[str]]:
    groups, dice = [batch.sample_ids.tolist() for batch in batches], random.Random(0)
    angles = np.arange(2000)[:, None] / 10_000 ** (np.arange(768) // 2 * 2 / 768)
    positions = torch.tensor(np.where(np.arange(768) % 2, np.cos(angles), np.sin(angles))).float()

    def one(frames: np.ndarray) -> tuple[torch.Tensor, ...]:
        steps = len(frames) // 3
        clean = torch.from_numpy(frames[: 3 * steps].reshape(steps, -1))
        hidden, chosen = clean.clone(), dice.sample(range(steps), max(int(0.15 * steps), 1))
        if (chance := dice.random()) < 0.8:
            hidden[chosen] = 0
        elif chance < 0.9:
            hidden[chosen] = clean[dice.choices(range(steps), k=len(chosen))]
        loss_mask = torch.zeros(steps, dtype=torch.bool)
        loss_mask[chosen] = True
        return hidden, clean, loss_mask, torch.ones(steps, dtype=torch.int64), positions[:steps]

    def plain():
        for rows in groups:
            yield [
                pad_sequence(own, True)
                for own in zip(*(one(features[r]) for r in rows), strict=True)
            ]

    loader = episodic.Loader(batches, transform=audio.MaskedFrames())
    copies = taking(
        lambda: ([b.input_features.clone() for _ in "ab"] for b in episodic.Loader(batches))
    )
    rivals = {"ours": taking(loader.__iter__), "plain": taking(plain), "floor": copies}
    ours, theirs, floor = rates(rivals, turn=0.5).values()
    start = "Masked batches a second", f"{ours:,.0f}"
    return [
        [
            *start,
            "plain, utterance by utterance",
            f"{theirs:,.0f}",
            at_least(ours / theirs, 5),
            "5x",
        ],
        [*start, "gathering and two copies alone", f"{floor:,.0f}", f"{ours / floor:.1f}x", ""],
    ]


def run(scratch: Path) -> None:
    if not (source := real_data("librispeech")):
        return
    paths = write_clips(source, folder := scratch / "clips")
    rows, cores = building(folder, paths), torch.get_num_threads()
    torch.set_num_threads(1)
    corpus = episodic.load(folder, encoder=audio.LogMel(features=MELS))
    features = [batch.input_features[0].numpy() for batch in episodic.Batches(corpus, batch_size=1)]
    batches = episodic.Batches(corpus, batch_size=BATCH, by_length=True, shuffle=True)
    rows += [*bucketed(batches, paths, features), *masked(batches, features)]
    torch.set_num_threads(cores)
    print_table("Speech", ["", "Ours", "Beside", "Its figure", "Ratio", "Target"], rows)
