"""Write sound and features in each published layout."""

import numpy as np
import soundfile


def clip(samples=1600, seed=0):
    """Noise that 16 bits hold exactly."""
    return (np.random.default_rng(seed).integers(-9000, 9000, samples) / 2**15).astype(np.float32)


def tone(hertz, seconds=1.0, rate=16_000):
    return np.sin(2 * np.pi * hertz * np.arange(round(seconds * rate)) / rate).astype(np.float32)


def write_sound(path, wave, rate=16_000, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, wave, rate, **options)
    return path


def write_librispeech(root, subset, texts, speaker=19, ending="flac"):
    folder = root / subset / str(speaker) / "198"
    names = [f"{speaker}-198-{number:04}" for number in range(len(texts))]
    for number, name in enumerate(names):
        write_sound(folder / f"{name}.{ending}", clip(1600 + 160 * number, [speaker, number]))
    # In another order than the files, and with a line that has no file.
    lines = [f"{name} {text}\n" for name, text in zip(names, texts, strict=True)][::-1]
    (folder / f"{speaker}-198.trans.txt").write_text(
        "".join([f"{speaker}-198-9999 GONE\n", *lines])
    )


def write_commands(root, words, each=4, samples=16_000):
    for seed, word in enumerate(words):
        for number in range(each):
            write_sound(root / word / f"s{number}_nohash_0.wav", clip(samples, [seed, number]))
    for name, number in (("testing", 0), ("validation", 1)):
        (root / f"{name}_list.txt").write_text(
            "".join(f"{w}/s{number}_nohash_0.wav\n" for w in words)
        )
    write_sound(root / "_background_noise_/pink.wav", clip())


def frames(length, width=2, seed=0):
    return np.random.default_rng([seed, length]).normal(size=(length, width)).astype(np.float32)


def write_manifest(root, name, rows, width=2):
    """`rows` maps file names to their length and any further cells."""
    (root / name).mkdir(parents=True, exist_ok=True)
    lines = [",".join(["", "file_path", *next(iter(rows.values()))])]
    for number, (file, cells) in enumerate(rows.items()):
        np.save(
            root / name / f"{file}.npy",
            frames(cells["length"], width, list(file.encode())[-1] + 256 * number),
        )
        lines.append(",".join(map(str, [number, f"{name}/{file}.npy", *cells.values()])))
    (root / f"{name}.csv").write_text("\n".join(lines) + "\n")


def groups(corpus, samples):
    return set(corpus.view.store.strings("group_name", samples.sample_ids.numpy()))
