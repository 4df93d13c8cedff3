"""Features that were computed before and are listed in manifests, as Mockingjay has them."""

import math
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from episodic import audio, rng
from episodic.catalog.recognition import Prefixes, by_prefix, of_frames
from episodic.catalog.registry import Download, register
from episodic.columns import LABELS
from episodic.corpus.corpus import Corpus
from episodic.corpus.loading import load
from episodic.corpus.subsets import floor_of
from episodic.errors import DataError, EpisodicError, one_of, share, whole_number
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.listed_files import Entry, ListedFiles
from episodic.readers.discovery.manifests import read_manifest
from episodic.schema.fields import FIELDS, declared
from episodic.schema.matching import Schema
from episodic.sequences import Arrays, Resolution, SequenceData, Truncate

MOCKINGJAY = "https://github.com/s3prl/s3prl (whose scripts write the manifests)"

_SCHEMA = Schema(kind="features")


def _entries(paths: list[Path]) -> list[Entry]:
    entries = []
    for path in paths:
        if not path.is_file():
            raise DataError(f"There is no manifest {str(path)!r}.")
        if (manifest := read_manifest(path, ReadOptions())) is None:
            raise DataError(f"{str(path)!r} lists no features. It needs a column file_path.")
        entries += manifest.entries
    return entries


def _tables(files: Download) -> dict[str, Path]:
    return {path.stem: path for path in sorted(files.root.glob("[!.]*.csv"))}


def _field(entry: Entry, name: str) -> Any:
    """Return a field of a manifest's row, or None if it has none."""
    file, row = entry
    column = _SCHEMA.column_of(name, list(row))
    try:
        return None if column is None else FIELDS[name].parse(row[column])
    except DataError as error:
        raise DataError(f"The manifest's {name} for {str(file)!r} {error}.") from None


def _required(entry: Entry, name: str) -> Any:
    if (value := _field(entry, name)) is None:
        raise DataError(f"The manifest gives no {name} for {str(entry[0])!r}. Add that column.")
    return value


def _label_count(corpus: Corpus) -> int:
    return int(corpus.view.store.values(LABELS).max()) + 1


@register("stored-features", MOCKINGJAY)
def stored_features(
    files: Download,
    train: Prefixes = "train",
    val: Prefixes = "dev",
    test: Prefixes = "test",
    max_frames: int = 0,
    max_labels: int = 0,
    frame_labels: str | Path | None = None,
    unaligned: Any = (),
    spectrograms: str | Path | None = None,
    text_only: bool = False,
) -> SequenceData:
    """Features with their transcripts, frame labels or spectrograms, if they have any."""
    if bool(frame_labels) + bool(spectrograms) + bool(text_only) > 1:
        raise EpisodicError("Choose one of frame_labels, spectrograms and text_only.")
    tables, absent = by_prefix(files, _tables(files), train=train, val=val, test=test)
    listed = {split: _entries(paths) for split, paths in tables.items()}
    if text_only:
        return _texts(listed, max_frames, max_labels, absent)
    if isinstance(unaligned, str | Path):
        unaligned = files.find(str(unaligned)).read_text("utf-8-sig").split()
    left_out = {Path(name).name.removesuffix(".npy") for name in unaligned}
    data = {}
    for split, entries in listed.items():
        entries = [entry for entry in entries if entry[0].stem not in left_out]
        if frame_labels:
            folder = files.root / Path(frame_labels).expanduser()
            entries = [
                (p, {**notes, declared("frame_labels"): folder / p.name}) for p, notes in entries
            ]
        if spectrograms:
            folder = files.root / Path(spectrograms).expanduser()
            entries = _paired(entries, [folder / path.name for path in tables[split]])
        data[split] = ListedFiles(files.root, entries, variant=f"{frame_labels} {spectrograms}")
    corpus = audio.within(load(data), frames=max_frames, labels=max_labels)
    store, halving = corpus.view.store, {"halve_above": 1000 if frame_labels else 400}
    if store.has_axis(LABELS):
        halving["halve_labels_above"] = 150
    if spectrograms or not store.has_column(LABELS):
        width = store.values(LABELS if spectrograms else "input_features").shape[1]
        return of_frames(corpus, width, None, defaults=halving, absent=absent)
    return of_frames(corpus, _label_count(corpus), None, defaults=halving, absent=absent)


def _paired(entries: list[Entry], tables: list[Path]) -> list[Entry]:
    partners = {path.name: path for path, _ in _entries(tables)}
    if lone := [path.name for path, _ in entries if path.name not in partners]:
        raise DataError(f"{str(tables[0])!r} has no spectrogram for {lone[0]!r}. List it there.")
    return [
        (path, {**notes, declared("spectrogram"): partners[path.name]}) for path, notes in entries
    ]


def _texts(
    listed: dict[str, list[Entry]], max_frames: int, max_labels: int, absent: dict[str, DataError]
) -> SequenceData:
    def arrays(rows: list[Any], split: str, seed: int) -> Arrays:
        return Arrays({"input_ids": rows}, split)

    items, size = {}, 0
    for split, entries in listed.items():
        frames, labels = max_frames or math.inf, max_labels or math.inf
        if split == "test":
            frames = labels = math.inf
        short = (entry for entry in entries if (_field(entry, "length") or 0) < frames)
        rows = (np.array(_required(e, "token_numbers").split("_"), np.int32) for e in short)
        kept = [row for row in rows if len(row) < labels]
        items[split] = partial(arrays, kept, split)
        size = max([size, *(int(row.max()) + 1 for row in kept)])
    return SequenceData(d_input=size, d_output=size, l_output=None, items=items, absent=absent)


@register("speakers", MOCKINGJAY)
def speakers(
    files: Download,
    sets: Prefixes = "train",
    min_count: int = 122,
    max_frames: int = 0,
    split_seed: int = 42,
) -> SequenceData:
    """Who speaks, by the file's name up to its first hyphen."""
    entries = _entries(by_prefix(files, _tables(files), train=sets)[0]["train"])
    short = [e[0] for e in entries if not max_frames or _required(e, "length") < max_frames]
    counts = Counter(path.name.partition("-")[0] for path in short)
    if not (names := sorted(name for name, count in counts.items() if count >= min_count)):
        raise EpisodicError(f"No speaker has min_count={min_count} utterances. Lower it.")
    spoken = ((path, path.name.partition("-")[0]) for path in short)
    kept: list[Entry] = [(p, {"label": name}) for p, name in spoken if counts[name] >= min_count]
    corpus = load(ListedFiles(files.root, kept), teacher_classes={"": names})
    corpus = corpus.split("sample", train=0.9, test=0.1, seed=split_seed)
    return of_frames(corpus, len(names), 0, defaults={"halve_above": 2000})


@register("sentiment", "https://github.com/CMU-MultiComp-Lab/CMU-MultimodalSDK (MOSI and MOSEI)")
def sentiment(
    files: Download,
    mode: Literal["seven", "binary", "regression"] = "seven",
    drop_zeros: bool = False,
    min_score: float = 0,
    min_frames: int = 0,
    max_frames: int = 0,
    stride: int = 1,
    truncate: int = 0,
    division: Literal["supplied", "rows", "groups"] = "supplied",
    ratio: float = 0.9,
    split_seed: int = 42,
) -> SequenceData:
    """Scores from -3 to 3, as seven classes, two classes or a number."""
    one_of("mode", mode, ("seven", "binary", "regression"))
    one_of("division", division, ("supplied", "rows", "groups"))
    if not (tables := _tables(files)):
        raise files.missing("manifests such as 'train.csv', with the columns file_path and score,")
    entries: list[Entry] = []
    for name, table in tables.items():
        for entry in _entries([table]):
            path, score = entry[0], _required(entry, "score")
            if not abs(score) <= 3:
                raise DataError(
                    f"{table}: the score of {path.name!r} is {score}, not from -3 to 3."
                )
            length = _required(entry, "length") if min_frames or max_frames else 0
            fits = min_frames <= length < (max_frames or math.inf)
            if fits and abs(score) >= min_score and not (drop_zeros and score == 0):
                split = (_field(entry, "split") or name) if division == "supplied" else None
                group = _field(entry, "group") or path.stem.rpartition("_")[0] or path.stem
                entries.append((path, {"split": split, "group": group, **_sentiment(score, mode)}))
    classes = {"seven": 7, "binary": 2, "regression": 0}[mode]
    corpus = load(
        ListedFiles(files.root, entries, variant=division),
        teacher_classes={"": [*map(str, range(classes))]} if classes else None,
    )
    if division == "rows":
        rest = 1 - share("ratio", ratio)
        corpus = corpus.split("sample", train=ratio, test=rest, seed=split_seed, keep_groups=False)
    elif division == "groups":
        groups = sorted({notes["group"] for _, notes in entries})
        shuffled = [groups[n] for n in rng.permutation(rng.key("groups", split_seed), len(groups))]
        cut = floor_of(len(groups), share("ratio", ratio))
        corpus = corpus.split("group", train=shuffled[:cut], test=shuffled[cut:])
    steps: list[Any] = [] if stride == 1 else [Resolution(stride)]
    steps += [Truncate(truncate)] if whole_number("truncate", truncate) else []
    return of_frames(corpus, classes or 1, 0, transform=steps)


def _sentiment(score: float, mode: str) -> dict[str, float]:
    if mode == "regression":
        return {"score": score}
    # Halves round away from zero.
    return {
        "label": int(score > 0) if mode == "binary" else 3 + int(score + math.copysign(0.5, score))
    }
