"""Short clips: Speech Commands, spoken digits, and sound to generate a sample at a time."""

from functools import partial
from typing import Any, Literal

from episodic import audio
from episodic.audio.quantizing import ScaledQuantized
from episodic.catalog.clip_lists import clips_in
from episodic.catalog.registry import Download, register
from episodic.corpus.corpus import Corpus
from episodic.corpus.loading import load
from episodic.corpus.subsets import floor_of
from episodic.encoders.sound import CLIP_LENGTH
from episodic.errors import EpisodicError, one_of, whole_number
from episodic.readers.discovery.listed_files import Entry, ListedFiles
from episodic.schema.names import natural_order
from episodic.sequences import SequenceData
from episodic.tensors.samples import Samples
from episodic.tensors.transforms import Key

SPEECH_COMMANDS = "http://download.tensorflow.org/data/speech_commands_v0.02.tar.gz"
SECOND = 16_000
WORDS = {
    10: "yes no up down left right on off stop go",
    35: "bed cat down five forward go house left marvin no on right sheila tree up visual yes "
    "backward bird dog eight follow four happy learn nine off one seven six stop three two wow "
    "zero",
}
DIGITS = "zero one two three four five six seven eight nine"


def _commands(files: Download, names: str, encoder: Any, lists: bool) -> Corpus:
    """Load the clips of some words, which are numbered in the order given."""
    root, words = files.find("testing_list.txt").parent, names.split()
    entries = [
        (path, {**notes, "split": notes["split"] if lists else None})
        for path, notes in clips_in(root)
        if notes.get("label") in words
    ]
    if absent := [word for word in words if not (root / word).is_dir()]:
        raise files.missing(f"the folder {absent[0]!r}")
    return load(ListedFiles(root, entries), encoder=encoder, teacher_classes={"": words})


def _one_channel(batch: Samples, key: Key) -> Samples:
    return batch.with_inputs(input_values=batch.input_values.unsqueeze(2))


@register("speech-commands", SPEECH_COMMANDS)
def speech_commands(
    files: Download, words: int = 10, mfcc: bool = False, drop: float = 0, split_seed: int = 42
) -> SequenceData:
    """Which of 10 or 35 words a second of sound holds, as in S4."""
    one_of("words", words, list(WORDS))
    encoder = (audio.HtkMfcc if mfcc else audio.Waveform)(sample_rate=SECOND, length=SECOND)
    corpus = _commands(files, WORDS[words], encoder, lists=words == 35)
    if words == 10:
        corpus = corpus.take((corpus.view.store.values(CLIP_LENGTH) == SECOND).nonzero()[0])
        shares: Any = {"train": 0.7, "val": 0.15, "test": 0.15}
        corpus = corpus.split("sample", **shares, seed=split_seed, keep_groups=False)
    as_steps: list[Any] = [] if mfcc else [_one_channel]
    return SequenceData(
        d_input=(20 if mfcc else 1) + bool(drop),
        d_output=words,
        l_output=0,
        corpus=audio.normalize(corpus),
        transform=[audio.DropSteps(drop, split_seed)] if drop else as_steps,
    )


@register("fsdd", "https://github.com/Jakobovski/free-spoken-digit-dataset")
def fsdd(
    files: Download, label: Literal["digit", "speaker"] = "digit", encoder: Any = None
) -> Corpus:
    """A corpus of spoken digits, whose groups are the speakers unless those are the labels."""
    one_of("label", label, ("digit", "speaker"))
    layout = "{label}_{group}_{take}.wav" if label == "digit" else "{digit}_{label}_{take}.wav"
    return load(files.find("recordings"), layout=layout, encoder=encoder)


def _quantizer(scale: bool, piece_length: int | None, **settings: Any) -> audio.Quantized:
    if scale:
        return ScaledQuantized(piece_length=piece_length, **settings)
    return audio.Quantized(**settings)


def _generating(corpus: Corpus, step: audio.NextLevel, remainder: bool) -> SequenceData:
    def pieces(split: str, seed: int) -> audio.Pieces:
        return audio.Pieces(corpus, split, length=step.length or 2**40, remainder=remainder)

    levels = step.quantized.levels
    return SequenceData(
        d_input=1 if step.decode else levels,
        d_output=levels,
        l_output=None,
        corpus=corpus,
        items={split: partial(pieces, split) for split in corpus.splits},
        transform=[step],
    )


@register("sc09", SPEECH_COMMANDS)
def sc09(
    files: Download,
    bits: int = 8,
    law: Literal["linear", "mu-law"] = "mu-law",
    context_len: int = 0,
    pad_len: int = 0,
    decode: bool = False,
    scale: bool = True,
) -> SequenceData:
    """Predict each next sample of a spoken digit."""
    encoder = _quantizer(scale, SECOND, sample_rate=SECOND, bits=bits, law=law)
    step = audio.NextLevel(encoder, SECOND, context_len, pad_len, decode)
    return _generating(_commands(files, DIGITS, encoder, lists=True), step, remainder=True)


@register("quantized-audio", "no one place: it takes any folder of sound files")
def quantized_audio(
    files: Download,
    bits: int = 8,
    law: Literal["linear", "mu-law"] = "linear",
    sample_len: int | None = None,
    remainder: bool = True,
    context_len: int = 0,
    pad_len: int = 0,
    decode: bool = False,
    sample_rate: int | None = None,
    scale: bool = True,
) -> SequenceData:
    """Predict each next sample of the sound files in a folder."""
    if sample_len is not None:
        sample_len = whole_number("sample_len", sample_len, least=1)
    if not remainder and sample_len is None:
        raise EpisodicError("remainder=False needs a sample_len to cut by.")
    paths = sorted((path for path, _ in clips_in(files.root)), key=lambda p: natural_order(str(p)))
    if not paths:
        raise files.missing("sound files")
    cuts = [floor_of(len(paths), fraction) for fraction in (0.88, 0.94)]
    entries: list[Entry] = [
        (path, {"split": ("train", "val", "test")[sum(number >= cut for cut in cuts)]})
        for number, path in enumerate(paths)
    ]
    encoder = _quantizer(scale, sample_len, sample_rate=sample_rate, bits=bits, law=law)
    step = audio.NextLevel(encoder, sample_len, context_len, pad_len, decode)
    return _generating(load(ListedFiles(files.root, entries), encoder=encoder), step, remainder)
