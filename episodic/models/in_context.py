"""Turn episodes into prompts for a causal language model."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

from episodic import rng
from episodic.columns import MASK, Axis
from episodic.encoders.text import open_tokenizer, vocabulary_digest
from episodic.errors import EpisodicError, counted, listed, whole_number
from episodic.store.format import Store
from episodic.tensors.episodes import Episode
from episodic.tensors.samples import Samples

Tokens = list[int]
_AXIS = Axis(name="tokens", mask=MASK)


class _Prompt(NamedTuple):
    tokens: Tokens
    label_start: int  # The position of the first token of the last label.


class InContext:
    """Writes each query after the support examples and their labels (MetaICL; Min et al., 2022).

    Every example is shown, whole. A prompt beyond the tokenizer's `model_max_length` is refused,
    unless `examples`, `example_tokens` or `max_length` makes it fit.

    Args:
        tokenizer: The tokenizer that the corpus was loaded with, or its name.
        template: One example. It begins with `{text}` and has `{label}` after it.
        label_texts: The words for each class. The default is its name, with a space for each `_`.
        examples: Show only this many support examples.
        example_tokens: Cut each text so that its example has at most this many tokens.
        max_length: Drop whole examples from the left until a prompt has at most this many tokens.
        seed: Chooses the order of the examples.
    """

    def __init__(
        self,
        tokenizer: Any,
        template: str = "{text}\nLabel: {label}\n\n",
        *,
        label_texts: Mapping[str, str] | None = None,
        examples: int | None = None,
        example_tokens: int | None = None,
        max_length: int | None = None,
        seed: int = 0,
    ) -> None:
        if not template.startswith("{text}") or template.count("{label}") != 1:
            raise EpisodicError(
                f"template must begin with {{text}} and have one {{label}}: {template!r}"
            )
        self._before_label, self._after_label = template.removeprefix("{text}").split("{label}")
        for slot in ("{text}", "{text_pair}"):
            if slot in self._before_label + self._after_label:
                raise EpisodicError(f"Only the first {{text}} is filled in. Take out the {slot}.")
        self._tokenizer, self._label_texts = open_tokenizer(tokenizer), label_texts
        self._vocabulary = vocabulary_digest(self._tokenizer)
        self._examples = _limit("examples", examples, least=0)
        self._example_tokens = _limit("example_tokens", example_tokens, least=1)
        self._max_length = _limit("max_length", max_length, least=1)
        self._stream = rng.key("in context", whole_number("seed", seed, least=None))
        # A prompt has the special tokens that open a sequence, and not those that close one.
        whole = self._tokenizer("a")["input_ids"]
        self._opening_tokens = whole[: whole.index(self._encode("a")[0])]

    def __call__(self, episode: Episode) -> Samples:
        """Return `[queries, length]` sequences that end in the true label, for training.

        `loss_mask` marks the tokens of that last label. Open-set queries get none.
        """
        contexts, labels = self._contexts(episode)
        rows = []
        for context, label in zip(contexts, episode.query.labels.tolist(), strict=True):
            rows += self._prompts(context, [labels[label] if label >= 0 else ""])
        return self._samples(episode, rows, (len(contexts),))

    def candidates(self, episode: Episode) -> Samples:
        """Return `[queries, ways, length]` sequences, one ending in each label, for scoring."""
        contexts, labels = self._contexts(episode)
        rows = [row for context in contexts for row in self._prompts(context, labels)]
        return self._samples(episode, rows, (len(contexts), len(labels)))

    def _contexts(self, episode: Episode) -> tuple[list[str], list[str]]:
        """Return each query's prompt up to its label, and each class's label."""
        if not isinstance(episode, Episode):
            raise EpisodicError("InContext takes one episode. Loop over a batch to get them.")
        labels = [self._label_text(name) for name in episode.classes]
        label_tokens = self._encode([f"a{self._before_label}{label}" for label in labels])
        _check_distinct(episode.classes, labels, label_tokens)
        # Room is kept for the longest label, so that a query's candidates have the same context.
        longest = labels[np.argmax([len(tokens) for tokens in label_tokens])]
        texts, classes = self._texts(episode.support, longest), episode.support.labels.tolist()
        order = rng.permutation(rng.words(self._stream, np.array([episode.index])), len(texts))
        order = order[: self._examples]
        examples = [
            texts[n] + self._before_label + labels[classes[n]] + self._after_label for n in order
        ]
        contexts = []
        for text in self._texts(episode.query, longest):
            ending = text + self._before_label + longest
            if self._max_length is not None:
                shown = self._last_that_fit(examples, ending, self._max_length)
            else:
                shown = examples
                self._check_length(examples, ending)
            contexts.append("".join(shown) + text + self._before_label)
        return contexts, labels

    def _texts(self, samples: Samples, longest_label: str) -> list[str]:
        store = samples.metadata.provenance.store
        if store is None:
            raise EpisodicError(
                "InContext needs the raw texts, which an episode loses when it is pickled, as by "
                "a worker process. Give it episodes[episode.index], straight from the source."
            )
        if store.kind != "text":
            raise EpisodicError(f"InContext is for texts, and the corpus holds {store.kind}.")
        if store.notes.get("vocabulary") not in (None, self._vocabulary):
            raise EpisodicError("The corpus was not loaded with this tokenizer. Use the same one.")
        _check_untransformed(samples, store)
        texts = []
        for text in store.texts(samples.sample_ids.cpu().numpy()):
            if not isinstance(text, str):
                raise EpisodicError(
                    "The samples are pairs, and a template has no slot for the second text. Join "
                    "each pair into one text, worded as the model should read it, and load those."
                )
            texts.append(text)
        if self._example_tokens is None:
            return texts
        # The letters stand in for this text and the next, whose tokens may merge with the template.
        around = self._encode(f"a{self._before_label}{longest_label}{self._after_label}a")
        room = self._example_tokens - (len(around) - 2 * len(self._encode("a")))
        if room < 1:
            raise EpisodicError("The labels leave no room for a text. Raise example_tokens.")
        return [self._cut(text, room) for text in texts]

    def _cut(self, text: str, tokens: int) -> str:
        if len(ids := self._encode(text)) <= tokens:
            return text
        if not getattr(self._tokenizer, "is_fast", False):
            return self._tokenizer.decode(ids[:tokens])
        encoding = self._tokenizer(text, add_special_tokens=False, verbose=False)
        last, following = encoding.token_to_chars(tokens - 1), encoding.token_to_chars(tokens)
        return text[: min(last.end, following.start)]  # A character may be several tokens.

    def _last_that_fit(self, examples: list[str], ending: str, limit: int) -> list[str]:
        def fits(dropped: int) -> bool:
            return self._length(examples[dropped:], ending) <= limit

        dropped = 0 if fits(0) else bisect_left(range(len(examples) + 1), True, key=fits)
        if dropped > len(examples):
            raise EpisodicError(
                f"A query alone has {self._length([], ending):,} tokens, over max_length={limit}. "
                "Raise that, or cut the texts with example_tokens=."
            )
        return examples[dropped:]

    def _check_length(self, examples: list[str], ending: str) -> None:
        length, limit = self._length(examples, ending), self._tokenizer.model_max_length
        if length > limit:
            # No number of shots is advised: other episodes of the stream may have longer texts.
            raise EpisodicError(
                f"A prompt with {counted(len(examples), 'example')} has {length:,} tokens, and the "
                f"model takes {limit:,}. Pass max_length={limit} to drop the examples that do not "
                "fit. To keep them all, cut the texts with example_tokens=, or draw fewer shots or "
                "ways and leave room for episodes with longer texts."
            )

    def _length(self, examples: list[str], ending: str) -> int:
        return len(self._opening_tokens) + len(self._encode("".join(examples) + ending))

    def _prompts(self, context: str, labels: list[str]) -> list[_Prompt]:
        """Tokenise each whole string, since tokens may merge where its parts meet."""
        # A space before a label is part of the label's first token.
        texts = [context.rstrip(" "), *(context + label for label in labels if label)]
        alone, *wholes = (self._opening_tokens + ids for ids in self._encode(texts))
        label_start = min((_shared_length(alone, ids) for ids in wholes), default=len(alone))
        return [_Prompt(ids, label_start) for ids in wholes or [alone]]

    def _samples(self, episode: Episode, rows: list[_Prompt], lead: tuple[int, ...]) -> Samples:
        width = max((len(tokens) for tokens, _ in rows), default=1)
        ids, mask, loss_mask = np.zeros((3, len(rows), width), np.int64)
        for row, (tokens, label_start) in enumerate(rows):
            ids[row, : len(tokens)] = tokens
            mask[row, : len(tokens)] = 1
            loss_mask[row, label_start : len(tokens)] = 1
        query = episode.query
        inputs, attention, loss = (
            torch.from_numpy(values.reshape(*lead, width)).to(query.labels.device)
            for values in (ids, mask, loss_mask != 0)
        )
        return replace(
            query,
            inputs={"input_ids": inputs, MASK: attention},
            extras={**query.extras, "loss_mask": loss},
            metadata=query.metadata._replace(axes=(("input_ids", _AXIS), (MASK, _AXIS))),
        )

    def _label_text(self, name: str) -> str:
        if self._label_texts is not None and name not in self._label_texts:
            raise EpisodicError(f"label_texts has no {name!r}, only {listed(self._label_texts)}.")
        text = name.replace("_", " ") if self._label_texts is None else self._label_texts[name]
        if not text.strip():
            raise EpisodicError(f"The class {name!r} has no words. Give it some in label_texts.")
        return text

    def _encode(self, text: str | list[str]) -> Any:
        return self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]


def _limit(name: str, value: int | None, *, least: int) -> int | None:
    return None if value is None else whole_number(name, value, least=least)


def _check_distinct(classes: Sequence[str], labels: list[str], tokens: list[Tokens]) -> None:
    """Refuse classes whose labels have the same tokens, since no model can tell them apart."""
    first_with: dict[tuple[int, ...], int] = {}
    for way, ids in enumerate(tokens):
        other = first_with.setdefault(tuple(ids), way)
        if other != way:
            raise EpisodicError(
                f"The classes {classes[other]!r} and {classes[way]!r} are written as "
                f"{labels[other]!r} and {labels[way]!r}, which are the same tokens, so a model "
                "cannot tell them apart. Give each class its own words with label_texts=."
            )


def _shared_length(first: Tokens, second: Tokens) -> int:
    """Return how many tokens both begin with."""
    length = min(len(first), len(second))
    differences = np.flatnonzero(np.not_equal(first[:length], second[:length]))
    return int(differences[0]) if len(differences) else length


def _check_untransformed(samples: Samples, store: Store) -> None:
    """Refuse tokens that a transform has changed, since the raw texts would not show that."""
    if "input_ids" not in samples.inputs or not len(samples):
        return
    ids, offsets = store.values("input_ids"), store.offsets("tokens")
    stored = [ids[offsets[row] : offsets[row + 1]] for row in samples.sample_ids.tolist()]
    served = samples.input_ids[samples.attention_mask != 0].cpu().numpy()
    if not np.array_equal(served, np.concatenate(stored)):
        raise EpisodicError(
            "A transform has changed this episode's tokens, and InContext writes prompts from "
            "the raw texts. Draw the episodes without it, and change the prompts instead."
        )
