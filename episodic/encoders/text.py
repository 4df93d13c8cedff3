"""Encode texts exactly as a Hugging Face tokenizer would, without touching the caller's."""

import copy
import os
import threading
from array import array
from collections.abc import Iterator
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
import xxhash

from episodic.columns import Array, Axis, Column, Ragged
from episodic.errors import EpisodicError, whole_number
from episodic.rng import digest
from episodic.schema.records import Records

FULL_LENGTH = "full_length"

# A sample's token ids, its token types (None if all are 0), and its length before truncation.
Tokens = tuple[list[int], list[int] | None, int]


def open_tokenizer(tokenizer: Any) -> Any:
    """Return a transformers tokenizer, given one, its name, its folder or its Rust backend."""
    if hasattr(tokenizer, "model_input_names"):
        return tokenizer
    from transformers import AutoTokenizer, PreTrainedTokenizerFast

    if hasattr(tokenizer, "encode_batch_fast"):
        return PreTrainedTokenizerFast(tokenizer_object=copy.deepcopy(tokenizer))
    if not isinstance(tokenizer, str | os.PathLike):
        raise EpisodicError(
            f"tokenizer must be a name, a folder or a Hugging Face tokenizer, not {tokenizer!r}."
        )
    try:
        return AutoTokenizer.from_pretrained(os.path.expanduser(tokenizer))
    except (OSError, ValueError) as error:
        raise EpisodicError(
            f"Cannot open the tokenizer {os.fspath(tokenizer)!r}. Give a model's name on the "
            f"Hugging Face Hub, or a folder written by save_pretrained. The cause: {error}"
        ) from error


def vocabulary_digest(tokenizer: Any) -> str:
    return digest(tokenizer.get_vocab())


class TextEncoder:
    """Tokenises texts and pairs, cut to `max_length` tokens unless that is None."""

    def __init__(self, tokenizer: Any, max_length: int | None = 128) -> None:
        tokenizer = open_tokenizer(tokenizer)
        if max_length is not None:
            least = tokenizer.num_special_tokens_to_add() + 1
            max_length = whole_number("max_length", max_length, least=least)
        names = tokenizer.model_input_names
        self._types = "token_type_ids" in names
        kind = _RustTokenizer if getattr(tokenizer, "is_fast", False) else _PythonTokenizer
        self._tokenizer = kind(tokenizer, max_length)

        # Padding is masked, so any id serves for a tokenizer that has no pad token.
        pad = next(i for i in (tokenizer.pad_token_id, tokenizer.eos_token_id, 0) if i is not None)
        left = tokenizer.padding_side == "left"
        axis = Axis(name="tokens", mask="attention_mask", pad_left=left)
        dtype = "uint16" if len(tokenizer) < 2**16 else "uint32"
        self.columns = [
            Column(name="input_ids", dtype=dtype, axis=axis, fill=pad, served_as="int64"),
            Column(name=FULL_LENGTH, dtype="int32"),
        ]
        if self._types:
            fill = tokenizer.pad_token_type_id
            self.columns.append(
                Column(
                    name="token_type_ids", dtype="uint8", axis=axis, fill=fill, served_as="int64"
                )
            )
        self.fingerprint = digest(
            self._tokenizer.fingerprint, self.columns, max_length, tokenizer.truncation_side
        )
        self.size, self._source = len(tokenizer), tokenizer

    @property
    def notes(self) -> dict[str, object]:
        """What the store keeps, to check a model or the texts against the tokenizer later."""
        source = self._source
        # Byte-level tokenizers can spell anything, and name their end-of-text token unknown.
        unknown = None if source.unk_token_id == source.eos_token_id else source.unk_token_id
        return {"vocabulary": vocabulary_digest(source), "unknown_id": unknown}

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_source": None}  # Workers need only the copy.

    def encode(self, records: Records) -> dict[str, Array | Ragged]:
        return self.encode_texts(records.values("text"), records.values("text_pair"))

    def encode_texts(self, texts: list[str], pairs: list[str | None]) -> dict[str, Array | Ragged]:
        ids, types, lengths, full_lengths = array("I"), bytearray(), [], []
        for own_ids, own_types, full_length in self._tokenizer.tokenise(texts, pairs, self._types):
            ids.fromlist(own_ids)
            types += bytes(own_types or len(own_ids))
            lengths.append(len(own_ids))
            full_lengths.append(full_length)
        return {
            "input_ids": Ragged(np.asarray(ids), np.array(lengths)),
            "token_type_ids": Ragged(np.asarray(types), np.array(lengths)),
            FULL_LENGTH: np.array(full_lengths),
        }


_CLONING = threading.Lock()


# Outside the encoder, since an executor's workers get a new copy of that with every chunk.
@lru_cache(maxsize=1)
def _clone(serialised: str, split_special_tokens: bool) -> Any:
    from tokenizers import Tokenizer

    backend = Tokenizer.from_str(serialised)
    backend.encode_special_tokens = split_special_tokens
    return backend


class _RustTokenizer:
    """A private copy of a tokenizer's Rust backend, made only if something is encoded."""

    def __init__(self, tokenizer: Any, max_length: int | None) -> None:
        # What precedes the added tokens is the padding and truncation of the caller's last call.
        serialised = tokenizer.backend_tokenizer.to_str()
        self._serialised = "{" + serialised[serialised.index('"added_tokens"') :]
        self._split_special_tokens = tokenizer.split_special_tokens
        self._max_length = max_length
        self._cut_left = tokenizer.truncation_side == "left"
        content = xxhash.xxh3_128_hexdigest(self._serialised.encode())
        self.fingerprint = digest(content, self._split_special_tokens)

    def tokenise(self, texts: list[str], pairs: list[str | None], types: bool) -> Iterator[Tokens]:
        with _CLONING:
            backend = _clone(self._serialised, self._split_special_tokens)
        inputs = [t if p is None else (t, p) for t, p in zip(texts, pairs, strict=True)]
        singles_have_types = any(backend.encode("a").type_ids)
        for encoding, pair in zip(backend.encode_batch_fast(inputs), pairs, strict=True):
            ids = encoding.ids
            type_ids = encoding.type_ids if types and (pair or singles_have_types) else None
            length = len(ids)
            if self._max_length and length > self._max_length:
                kept = self._kept(encoding.sequence_ids, self._max_length)
                ids = list(compress(ids, kept))
                type_ids = type_ids and list(compress(type_ids, kept))
            yield ids, type_ids, length

    def _kept(self, owners: list[int | None], max_length: int) -> list[bool]:
        """Mark the tokens that longest-first truncation keeps.

        The backend could truncate, but it also builds every combination of the leftovers of a
        pair, which takes gigabytes for two long documents.
        """
        sizes = [owners.count(0), owners.count(1)]
        room = max_length - (len(owners) - sum(sizes))
        if room < 2 and sizes[1]:
            raise EpisodicError(f"max_length={max_length} leaves no room for a pair. Raise it.")
        shorter = int(sizes[1] < sizes[0])
        keep = {shorter: min(sizes[shorter], room // 2)}
        keep[1 - shorter] = room - keep[shorter]
        kept = [True] * len(owners)
        for owner, size in enumerate(sizes):
            if excess := size - keep[owner]:
                start = owners.index(owner) + (0 if self._cut_left else keep[owner])
                kept[start : start + excess] = [False] * excess
        return kept


class _PythonTokenizer:
    """A tokenizer without a Rust backend, used through its ordinary call."""

    def __init__(self, tokenizer: Any, max_length: int | None) -> None:
        self._tokenizer = copy.deepcopy(tokenizer)
        self._max_length = max_length
        settings, files = {}, []
        for name, value in tokenizer.init_kwargs.items():
            if name.endswith("_file") and isinstance(value, str) and os.path.isfile(value):
                with open(value, "rb") as stream:
                    files.append(xxhash.xxh3_128_hexdigest(stream.read()))
            elif name != "name_or_path":
                settings[name] = repr(value)
        behaviour = tokenizer("A Näive  probe, 123.", "And ITS pair!")["input_ids"]
        self.fingerprint = digest(
            type(tokenizer).__name__, tokenizer.get_vocab(), settings, files, behaviour
        )

    def tokenise(self, texts: list[str], pairs: list[str | None], types: bool) -> Iterator[Tokens]:
        for text, pair in zip(texts, pairs, strict=True):
            encoding = self._tokenizer(text, pair, verbose=False)
            length = len(encoding["input_ids"])
            if self._max_length and length > self._max_length:
                encoding = self._tokenizer(text, pair, truncation=True, max_length=self._max_length)
            yield encoding["input_ids"], encoding["token_type_ids"] if types else None, length


class NoEncoder:
    """Stores the texts alone, for `load` without a tokenizer."""

    fingerprint = "none"
    columns: tuple[Column, ...] = ()

    def encode(self, records: Records) -> dict[str, Array | Ragged]:
        return {}
