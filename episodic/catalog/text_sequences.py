"""Long texts: IMDB, ListOps, AAN and enwik8."""

from dataclasses import replace
from functools import partial
from typing import Any, Literal
from zipfile import ZipFile

import numpy as np

from episodic.catalog.pixel_sequences import LONG_RANGE_ARENA
from episodic.catalog.registry import Download, register
from episodic.columns import Array, Ragged
from episodic.corpus.corpus import Corpus
from episodic.corpus.loading import load
from episodic.errors import DataError, EpisodicError, whole_number
from episodic.readers.discovery.listed_files import Entry, ListedFiles
from episodic.sequences import Arrays, SequenceData, Vocabulary
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import Key

LISTOPS_SYMBOLS = "0 1 2 3 4 5 6 7 8 9 [MAX [MED [MIN [SM ]"
MAX_ENWIK_BYTES = 10**9


def _classifying(corpus: Corpus, classes: int, **fields: Any) -> SequenceData:
    size = corpus.notes["tokens"]
    return SequenceData(d_input=size, d_output=classes, l_output=0, corpus=corpus, **fields)


def _numbers(count: int) -> dict[str, list[str]]:
    """Return the order in which labels keep their values, even if a file lacks some."""
    return {"": [str(number) for number in range(count)]}


@register("imdb", "https://ai.stanford.edu/~amaas/data/sentiment/")
def imdb(
    files: Download,
    unit: Literal["characters", "words", "bytes"] = "characters",
    max_length: int = 4096,
    min_count: int = 15,
    bos: bool = False,
    eos: bool = True,
    pre_tokenizer: Any = None,
) -> SequenceData:
    """The sentiment of film reviews."""
    root = files.find("train/neg").parent.parent
    own = replace(files, root=root)
    folders = [
        own.find(f"{split}/{label}") for split in ("train", "test") for label in ("neg", "pos")
    ]
    reviews: list[Entry] = [
        (path, {}) for folder in folders for path in sorted(folder.glob("[!.]*.txt"))
    ]
    vocabulary = Vocabulary(unit, max_length, min_count, bos, eos, pre_tokenizer=pre_tokenizer)
    return _classifying(load(ListedFiles(root, reviews), encoder=vocabulary), 2)


@register("listops", LONG_RANGE_ARENA)
def listops(
    files: Download, max_length: int = 2048, bos: bool = False, eos: bool = True
) -> SequenceData:
    """The value of a nested expression."""
    from tokenizers import Regex, normalizers

    cleaning = [normalizers.Replace("]", "X"), normalizers.Replace(Regex("[()]"), "")]
    vocabulary = Vocabulary("words", max_length, 1, bos, eos, normalizers.Sequence(cleaning))
    columns: Any = {"text": "Source", "label": "Target"}
    names = {split: [f"basic_{split}.tsv"] for split in ("train", "val", "test")}
    if not files.look_for(*(own[0] for own in names.values())) and files.look_for(
        "train_d20s.tsv", "test_d20s.tsv"
    ):
        columns = {"label": 0, "text": 1}  # The first edition, by Nangia and Bowman.
        names = {split: [f"{split}_d20s.tsv"] for split in ("train", "test")}
    paths, absent = files.splits(**names)
    # Never the test file's own counts.
    encoder = vocabulary if "train" in paths else vocabulary.fitted_to(iter([LISTOPS_SYMBOLS]))
    corpus = load(paths, columns=columns, teacher_classes=_numbers(10), encoder=encoder)
    return _classifying(corpus, 10, absent=absent)


def _pair_first(batch: Samples, key: Key) -> Samples:
    ids = batch.input_ids.transpose(1, 2).contiguous()
    return batch.with_inputs(input_ids=ids, attention_mask=(ids != 0).long())


@register("aan", LONG_RANGE_ARENA)
def aan(
    files: Download, max_length: int = 4000, bos: bool = False, eos: bool = True
) -> SequenceData:
    """Whether one of two papers cites the other."""
    names = {"train": "train", "val": "eval", "test": "test"}
    corpus = load(
        {split: files.find(f"new_aan_pairs.{name}.tsv") for split, name in names.items()},
        columns={"label": 0, "text": 3, "text_pair": 4},
        encoder=Vocabulary("characters", max_length, 1, bos, eos),
        teacher_classes=_numbers(2),
    )
    return _classifying(corpus, 2, transform=[_pair_first])


@register("enwik8", "https://mattmahoney.net/dc/textdata.html")
def enwik8(
    files: Download,
    length: int = 512,
    held_out: int = 5_000_000,
    byte_range: tuple[int, int] | None = None,
) -> SequenceData:
    """Predict each next byte of Wikipedia."""
    path = files.find("enwik8", "enwik8.zip", folders=False)
    try:
        with ZipFile(path).open("enwik8") if path.suffix else path.open("rb") as stream:
            content = np.frombuffer(stream.read(MAX_ENWIK_BYTES + 1), np.uint8)
    except Exception as error:  # A damaged archive raises errors of many types.
        raise DataError(f"Cannot read {str(path)!r} ({error}). Copy it again.") from error
    whole_number("length", length, least=1)
    if not 2 * whole_number("held_out", held_out, least=2) + 1 < len(content) <= MAX_ENWIK_BYTES:
        raise DataError(
            f"{str(path)!r} must have over twice held_out={held_out:,} bytes, and at most "
            f"{MAX_ENWIK_BYTES:,}. Copy it again, or hold out less."
        )
    is_used = np.zeros(256, bool)
    is_used[content] = True
    ranks = (is_used.cumsum() - 1).astype(np.uint8)
    parts = zip(
        ("train", "val", "test"), np.split(content, [-2 * held_out, -held_out]), strict=True
    )
    if byte_range is not None and np.shape(byte_range) != (2,):
        raise EpisodicError(f"byte_range must be (start, stop), not {byte_range!r}.")
    kept = slice(*[whole_number("byte_range", end) for end in byte_range or (0, len(content))])
    items = {split: partial(_chunks, own[kept], ranks, length, split) for split, own in parts}
    size = int(is_used.sum())
    return SequenceData(d_input=size, d_output=size, l_output=None, items=items)


def _chunks(content: Array, ranks: Array, length: int, split: str, seed: int) -> Arrays:
    if len(content) < 2:
        raise EpisodicError(f"byte_range leaves {split!r} nothing to predict.")
    tokens = ranks[content]
    lengths = np.diff(np.arange(0, len(tokens) - 1, length), append=len(tokens) - 1)
    chunks = {"input_ids": Ragged(tokens[:-1], lengths), "labels": Ragged(tokens[1:], lengths)}
    return Arrays(chunks, split)
