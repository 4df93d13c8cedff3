"""Learn a vocabulary of characters, words or bytes, as a Hugging Face tokenizer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Literal

import numpy as np

from episodic.columns import Array, Ragged
from episodic.encoders.text import FULL_LENGTH, TextEncoder
from episodic.errors import DataError, EpisodicError, one_of, whole_number
from episodic.rng import digest
from episodic.schema.records import Records

PAD, UNKNOWN, BOS, EOS = "<pad>", "<unk>", "<bos>", "<eos>"


@dataclass(frozen=True)
class Vocabulary:
    """An encoder that learns its tokens from the split `train`, and only from there.

    The special tokens come first: `<pad>`, `<unk>`, then any `<bos>` and `<eos>`. The others follow
    by falling frequency, and then by code point.

    Args:
        unit: What a token is.
        max_length: The most tokens a text keeps, special ones included. The rest is not counted.
        min_count: Rarer tokens become `<unk>`.
        bos: Whether texts begin with `<bos>`.
        eos: Whether they end with `<eos>`.
        normalizer: A normalizer of the `tokenizers` library, applied first.
        pre_tokenizer: One of its pre-tokenizers, to find words other than at white space.
    """

    unit: Literal["characters", "words", "bytes"] = "characters"
    max_length: int | None = None
    min_count: int = 1
    bos: bool = False
    eos: bool = True
    normalizer: Any = None
    pre_tokenizer: Any = None

    reads = "text"

    def __post_init__(self) -> None:
        one_of("unit", self.unit, ("characters", "words", "bytes"))
        whole_number("min_count", self.min_count)
        if self.max_length is not None:
            whole_number("max_length", self.max_length, least=1 + self.bos + self.eos)
        for part, method in (
            (self.normalizer, "normalize_str"),
            (self.pre_tokenizer, "pre_tokenize_str"),
        ):
            if part is not None and not hasattr(part, method):
                raise EpisodicError(f"{part!r} must be an object of the tokenizers library.")
        if self.pre_tokenizer is not None and self.unit != "words":
            raise EpisodicError('A pre_tokenizer finds words. Pass unit="words" with it.')

    @property
    def fingerprint(self) -> str:
        return digest("vocabulary", self._backend([]).to_str(), self.max_length, self.min_count)

    def learn(self, texts: Iterable[str | tuple[str, str]]) -> Any:
        """Return the tokenizer of `texts`, which can be saved or passed to `load`."""
        backend, counts = self._backend([]), Counter[Any]()
        limit = self.max_length and self.max_length - self.bos - self.eos
        for text in chain.from_iterable([t] if isinstance(t, str) else t for t in texts):
            if self.normalizer is not None:
                text = self.normalizer.normalize_str(text)
            if self.unit == "words":
                counts.update(
                    word for word, _ in backend.pre_tokenizer.pre_tokenize_str(text)[:limit]
                )
            else:
                counts.update((text.encode() if self.unit == "bytes" else text)[:limit])
        kept = sorted((-count, token) for token, count in counts.items() if count >= self.min_count)
        letters = _byte_letters()
        tokens = [letters[token] if self.unit == "bytes" else token for _, token in kept]
        return _wrapped(self._backend(tokens))

    def fit(self, chunks: Iterator[Records]) -> "_Learned":
        return self.fitted_to(training_texts(chunks))

    def fitted_to(self, texts: Iterator[str | tuple[str, str]]) -> "_Learned":
        """Return the encoder that has the vocabulary of `texts`, whatever data it is given."""
        first = next(texts)
        return _Learned(
            self.learn(chain([first], texts)), self.max_length, isinstance(first, tuple)
        )

    def _backend(self, tokens: list[str]) -> Any:
        from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

        ends = [BOS] * self.bos + [EOS] * self.eos
        names = dict.fromkeys([PAD, UNKNOWN, *ends, *tokens])
        numbers = {token: number for number, token in enumerate(names)}
        if self.unit == "words":
            backend = Tokenizer(models.WordLevel(numbers, unk_token=UNKNOWN))
            words = self.pre_tokenizer
            backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit() if words is None else words
        else:  # Without merges, BPE gives each character its token.
            backend = Tokenizer(models.BPE(numbers, [], unk_token=UNKNOWN))
            backend.decoder = decoders.Fuse()
        if self.unit == "bytes":
            backend.pre_tokenizer = pre_tokenizers.ByteLevel(
                add_prefix_space=False, use_regex=False
            )
            backend.decoder = decoders.ByteLevel()
        if self.normalizer is not None:
            backend.normalizer = self.normalizer
        backend.post_processor = processors.TemplateProcessing(
            single=[BOS] * self.bos + ["$A"] + [EOS] * self.eos,
            special_tokens=[(token, numbers[token]) for token in ends],
        )
        return backend


def _byte_letters() -> list[str]:
    """Return the letter that `ByteLevel` writes for each byte: itself, if that can be printed."""
    from tokenizers.pre_tokenizers import ByteLevel

    letters = set(ByteLevel.alphabet())
    spare = iter(sorted(letter for letter in letters if ord(letter) > 255))
    return [chr(byte) if chr(byte) in letters else next(spare) for byte in range(256)]


def training_texts(chunks: Iterator[Records]) -> Iterator[str | tuple[str, str]]:
    """Yield the texts of the split `train`, or refuse data that has none."""
    is_empty = True
    for records in map(Records.training, chunks):
        for text, pair in zip(records.values("text"), records.values("text_pair"), strict=True):
            is_empty = False
            yield (text, pair) if pair else text
    if is_empty:
        raise DataError(
            "A vocabulary is learned from the split 'train', and the data has none. Load "
            "{'train': ...}, or pass the tokenizer that Vocabulary(...).learn(texts) returns."
        )


def _wrapped(backend: Any) -> Any:
    from transformers import PreTrainedTokenizerFast

    roles = {"pad_token": PAD, "unk_token": UNKNOWN, "bos_token": BOS, "eos_token": EOS}
    used = {PAD, UNKNOWN, *backend.encode("").tokens}
    specials = {role: token for role, token in roles.items() if token in used}
    # Among characters or bytes, a text that says "<eos>" is spelt out like any other.
    return PreTrainedTokenizerFast(tokenizer_object=backend, split_special_tokens=True, **specials)


def tokenizer_of(corpus: Any) -> Any:
    """Return the tokenizer that a `Vocabulary` learned for a corpus or a `SequenceData`."""
    from tokenizers import Tokenizer

    if "tokenizer" not in (notes := getattr(getattr(corpus, "corpus", corpus), "notes", {})):
        raise EpisodicError("This corpus was not loaded with a Vocabulary.")
    return _wrapped(Tokenizer.from_str(notes["tokenizer"]))


class _Learned:
    """Encodes texts. The two of a pair are encoded apart, as `[steps, 2]` tokens."""

    reads = "text"

    def __init__(self, tokenizer: Any, max_length: int | None, has_pairs: bool) -> None:
        self._text, self._has_pairs = TextEncoder(tokenizer, max_length), has_pairs
        self.fingerprint = digest(self._text.fingerprint, has_pairs)
        self.notes = {
            **self._text.notes,
            "tokenizer": tokenizer.backend_tokenizer.to_str(),
            "tokens": len(tokenizer),
        }
        ids, *others = self._text.columns
        self.columns = [replace(ids, shape=(2,) * has_pairs), *others]

    def encode(self, records: Records) -> dict[str, Array | Ragged]:
        texts, pairs = records.values("text"), records.values("text_pair")
        if any((pair is not None) != self._has_pairs for pair in pairs):
            raise DataError("Some samples are pairs and some are not. Load one kind at a time.")
        if not self._has_pairs:
            return self._text.encode(records)
        halves: Any = [self._text.encode_texts(own, [None] * len(own)) for own in (texts, pairs)]
        lengths = np.maximum(*(half["input_ids"].lengths for half in halves))
        both = np.zeros((lengths.sum(), 2), np.uint32)
        steps = np.arange(len(both)) - (lengths.cumsum() - lengths).repeat(lengths)
        for side, half in enumerate(halves):
            both[steps < half["input_ids"].lengths.repeat(lengths), side] = half["input_ids"].values
        full = np.maximum(*(half[FULL_LENGTH] for half in halves))
        return {"input_ids": Ragged(both, lengths), FULL_LENGTH: full}
