"""Images and sound, with their transforms, and continual scenarios."""

import episodic
from episodic import (
    Loader,
    audio,
    catalog,
    continual,
    images,
    sequences,
)
from tests.helpers import load, tokenizer
from tests.image_files import (
    write_folders,
    write_mnist,
    write_svhn,
)
from tests.sound_files import clip, write_commands, write_sound
from tests.stored_sources.common import batches, episodes, multilingual, two_at_a_time, write_books

LETTERS = ["<blank>", " ", *"ABCDGOT"]


def pictures(root, classes="abcd", seed=0):
    for number, split in enumerate(("train", "test")):
        write_folders(root / split, classes, 4, seed=seed + number)
    return episodic.load(root)


def image_transforms(root):
    corpus = pictures(root / "photos")
    transforms = [
        images.Resize(6),
        images.Resize(6, shorter=True),
        images.CenterCrop(4),
        images.RandomCrop(padding=2),
        images.RandomCrop(6, padding=1, fill="symmetric"),
        images.RandomResizedCrop(6),
        images.RandomFlip(),
        images.ToRgb(),
        images.RandAugment(),
        images.ColorJitter(),
        images.RandomGrey(0.5),
        images.Standardize.like("cifar10"),
        images.RandomErasing(0.9),
        images.Cutout(4),
        images.PermutePixels(3),
        images.Mixup(),
        images.Mixup(smoothing=0.1, beta=True),
    ]
    for number, transform in enumerate(transforms):
        name = f"{number} {type(transform).__name__}"
        yield name, Loader(batches(corpus, "train", batch_size=4), transform=transform)
    for mode in ("native", "resized", "imagenet"):
        steps = images.preprocessing(mode, resize=12, crop=8, standardize="imagenet", erase=True)
        yield f"{mode} training", two_at_a_time(episodes(corpus, "train"), transform=steps)
        yield f"{mode} evaluation", Loader(batches(corpus, "test"), transform=steps)
    yield "rotations", two_at_a_time(episodes(images.with_rotations(corpus), "train"))
    grey = episodic.load(root / "photos", encoder=images.Pixels((4, 6), channels=1, aspect="crop"))
    yield "stored smaller", Loader(batches(grey, "train"))
    table = ["file_name,label,group"] + [
        f"train/{c}/00{n}.png,{c},g{n}" for c in "ab" for n in range(4)
    ]
    (root / "photos/listed.csv").write_text("\n".join(table))
    yield "manifest", two_at_a_time(episodes(episodic.load(root / "photos/listed.csv")))
    write_mnist(root / "mnist")
    yield "idx", two_at_a_time(episodes(episodic.load(root / "mnist"), "train"))
    write_svhn(root / "svhn/train_32x32.mat", 20)
    yield "svhn", two_at_a_time(episodes(episodic.load(root / "svhn"), "train"))


def scenarios(root):
    corpus = pictures(root / "first")
    classes = continual.class_incremental(corpus, 2, seed=1)
    every_scenario = {
        "class-incremental": classes,
        "reversed": classes.reversed(),
        "subsampled": classes.subsample(0.75, seed=1),
        "in sequence": continual.in_sequence(
            {"a": corpus, "b": pictures(root / "second", "xy", 7)}
        ),
        "domain-incremental": continual.domain_incremental(load(multilingual()), "language"),
        "permuted": continual.permuted_pixels(corpus, 2, seed=1),
        "gaussian": continual.gaussian(corpus, batch_size=2, stages=4, batches=3, width=2),
    }
    for name, scenario in every_scenario.items():
        stage = list(scenario)[1]
        yield f"{name} training", Loader(batches(stage.train))
        yield f"{name} test", Loader(batches(stage.test, shuffle=False))
    yield "permuted episodes", two_at_a_time(episodes(list(every_scenario["permuted"])[1].train))


def sound(root):
    books = write_books(root / "LibriSpeech")
    letters = audio.Characters(LETTERS)
    encoders = {
        "waveform": audio.Waveform(targets=letters),
        "cut waveform": audio.Waveform(length=800, sample_rate=8000),
        "log-mel": audio.LogMel(features=8, targets=tokenizer()),
        "log-log-mel": audio.LogLogMel(features=8, targets=audio.Words(["UNK", "A", "CAT"])),
        "mfcc": audio.Mfcc(features=8, deltas=2, targets=sequences.Vocabulary()),
        "htk": audio.HtkMfcc(),
        "quantized": audio.Quantized(law="mu-law"),
    }
    corpora = {name: episodic.load(books, encoder=own) for name, own in encoders.items()}
    for name, corpus in corpora.items():
        yield name, Loader(batches(corpus, "train"))
    mels, waves = corpora["log-mel"], corpora["waveform"]
    transforms = {
        "perturbed": (waves, audio.Perturb()),
        "perturbed features": (waves, audio.Perturb(audio.LogMel(features=8))),
        "masked frames": (mels, audio.MaskedFrames(stack=2, share=0.5, positions=8)),
        "dropped steps": (corpora["htk"], audio.DropSteps(30)),
        "next level": (corpora["quantized"], audio.NextLevel(encoders["quantized"], context=4)),
        "resolution": (mels, sequences.Resolution(2)),
        "truncated": (mels, sequences.Truncate(5)),
        "frame window": (mels, sequences.FrameWindow(3)),
    }
    for name, (corpus, transform) in transforms.items():
        yield name, Loader(batches(corpus, "train"), transform=transform)
    yield "normalized", Loader(batches(audio.normalize(mels), "val"))
    yield "within", Loader(batches(audio.within(mels, frames=14), "train"))
    yield "pieces", Loader(batches(audio.Pieces(waves, "train", length=700)))
    short_first = audio.EpochFilter(mels, {(1, 2): {"max_mean_len": 4.5}})
    yield "epoch filter", Loader(batches(mels, "train", only=short_first))
    speakers = episodic.load(books, layout="{label}/*/*.flac")
    yield "speakers as classes", two_at_a_time(episodes(speakers, "train"))
    write_commands(root / "commands", ["yes", "no"], each=5, samples=400)
    yield "speech commands", two_at_a_time(episodes(episodic.load(root / "commands"), "train"))


def manifests(root):
    for number in range(6):
        write_sound(root / f"clips/{number}.wav", clip(1600, number))
    tables = {
        "labels": ("label,speaker", lambda n: f"{'ab'[n % 2]},s{n // 2}"),
        "scores": ("score", lambda n: n / 4 - 1),
        "transcripts": ("transcript", lambda n: "A CAT"[n % 3 :].strip()),
        "segments": ("label,start,end", lambda n: f"{'ab'[n % 2]},{n / 100},0.09"),
    }
    for name, (header, cells) in tables.items():
        lines = [f"file_path,{header}", *(f"clips/{n}.wav,{cells(n)}" for n in range(6))]
        (root / f"{name}.csv").write_text("\n".join(lines))
        targets = audio.Characters(LETTERS) if name == "transcripts" else None
        corpus = episodic.load(root / f"{name}.csv", encoder=audio.Waveform(targets=targets))
        yield name, Loader(batches(corpus))
    segments = "".join(
        f'<segment name="{n}" start="0.0{n}" end="0.09"><orth>a {"bc"[n % 2]}</orth></segment>'
        for n in range(6)
    )
    recording = f'<recording name="r" audio="clips/0.wav">{segments}</recording>'
    (root / "train.xml").write_text(f'<corpus name="c">{recording}</corpus>')
    yield (
        "bliss",
        Loader(catalog.get("bliss", root, encoder=audio.Waveform()).batches("train", batch_size=2)),
    )
