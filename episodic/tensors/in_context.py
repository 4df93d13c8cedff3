"""Turn episodes into prompts for a causal language model, from the tokens they already have."""

import warnings
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
import torch

from episodic import rng
from episodic.columns import Axis
from episodic.encoders.text import open_tokenizer, vocabulary_digest
from episodic.errors import EpisodicError, listed, whole_number
from episodic.tensors.episodes import Episode
from episodic.tensors.samples import Samples

Tokens = list[int]

_AXIS = Axis(name="tokens", mask="attention_mask")


class InContext:
    """Writes each query after the support examples and their labels (MetaICL; Min et al., 2022).

    Args:
        tokenizer: The tokenizer that the corpus was loaded with, or its name.
        template: One example. It begins with `{text}` and has `{label}` after it.
        label_texts: The words for each class. The default is its name, with spaces for `_`.
        examples: The most support examples in a prompt. They come in a seeded order.
        example_tokens: The most tokens of one example. Its text is cut to fit.
        max_length: The most tokens of a prompt. Whole examples are dropped from the left to fit.
        seed: Chooses the order.
    """

    def __init__(
        self,
        tokenizer: Any,
        template: str = "{text}\nLabel: {label}\n\n",
        *,
        label_texts: Mapping[str, str] | None = None,
        examples: int = 16,
        example_tokens: int = 256,
        max_length: int = 1024,
        seed: int = 0,
    ) -> None:
        if not template.startswith("{text}") or template.count("{label}") != 1:
            raise EpisodicError(
                f"template must begin with {{text}} and have one {{label}}: {template!r}"
            )
        self._tokenizer, self._label_texts = open_tokenizer(tokenizer), label_texts
        self._vocabulary = vocabulary_digest(self._tokenizer)
        self._examples = whole_number("examples", examples)
        self._example_tokens = whole_number("example_tokens", example_tokens, least=1)
        self._max_length = whole_number("max_length", max_length, least=1)
        self._stream = rng.key("in context", whole_number("seed", seed, least=None))
        self._before, after = template.removeprefix("{text}").split("{label}")
        self._label_tokens = cache(self._tokenise_label)

        # Each piece is tokenised between neighbours, since it could come out differently alone.
        word, whole = self._encode("a"), self._tokenizer("a")["input_ids"]
        self._start = whole[: whole.index(word[0])]
        self._end = len(whole) - len(self._start) - len(word)
        self._lead = self._encode("a" + self._before.rstrip(" "))[len(word) :]
        self._gap = self._encode(f"a{after}a")[len(word) : -len(word)]
        probe = (
            self._encode("Go on.")
            + self._lead
            + self._encode(f"a{self._before}b")[len(word + self._lead) :]
        )
        if (probe + self._gap + probe) != self._encode(after.join([f"Go on.{self._before}b"] * 2)):
            warnings.warn(
                "This tokenizer merges tokens where the template meets a text, so the prompts "
                "will differ there from tokenising them whole. Another template may avoid that.",
                stacklevel=2,
            )

    def __call__(self, episode: Episode) -> Samples:
        """Return `[queries, length]` sequences that end in the true label, for training.

        `loss_mask` marks the tokens of that last label. Open-set queries get none.
        """
        contexts, labels = self._contexts(episode)
        answers = [labels[n] if n >= 0 else [] for n in episode.query.labels.tolist()]
        return self._samples(episode, list(zip(contexts, answers, strict=True)), (len(contexts),))

    def candidates(self, episode: Episode) -> Samples:
        """Return `[queries, ways, length]` sequences, one ending in each label, for scoring."""
        contexts, labels = self._contexts(episode)
        pairs = [(context, label) for context in contexts for label in labels]
        return self._samples(episode, pairs, (len(contexts), len(labels)))

    def _contexts(self, episode: Episode) -> tuple[list[Tokens], list[Tokens]]:
        """Return each query's prompt up to its label, and each class's label."""
        if not isinstance(episode, Episode):
            raise EpisodicError("InContext takes one episode. Loop over a batch to get them.")
        store = episode.query.about.home.store
        if store and store.index["notes"].get("vocabulary") != self._vocabulary:
            raise EpisodicError("The corpus was not loaded with this tokenizer. Use the same one.")
        labels = [self._label_tokens(name) for name in episode.classes]
        # By the longest label, so that all candidates of a query have the same context.
        longest = max(map(len, labels))
        room = min(self._example_tokens, self._max_length - len(self._start))
        room -= len(self._lead) + longest + len(self._gap)
        if room < 1:
            raise EpisodicError(
                "The labels leave no room for a text. Raise example_tokens and max_length."
            )

        def texts(samples: Samples) -> list[Tokens]:
            rows = zip(
                samples.input_ids.cpu().numpy(), samples.attention_mask.cpu().numpy(), strict=True
            )
            own = (ids[mask != 0][len(self._start) : -self._end or None] for ids, mask in rows)
            return [text[:room].tolist() + self._lead for text in own]

        support = zip(texts(episode.support), episode.support.labels.tolist(), strict=True)
        shown = [text + labels[label] + self._gap for text, label in support]
        order = rng.permutation(rng.words(self._stream, np.array([episode.index])), len(shown))
        shown = [shown[n] for n in order[: self._examples]]
        joined = [token for example in shown for token in example]
        starts = np.cumsum([0, *map(len, shown)])
        contexts = []
        for query in texts(episode.query):
            excess = len(self._start) + len(joined) + len(query) + longest - self._max_length
            contexts.append(self._start + joined[starts[starts.searchsorted(excess)] :] + query)
        return contexts, labels

    def _samples(
        self, episode: Episode, pairs: list[tuple[Tokens, Tokens]], lead: tuple[int, ...]
    ) -> Samples:
        width = max((len(context) + len(label) for context, label in pairs), default=1)
        ids, mask, loss_mask = np.zeros((3, len(pairs), width), np.int64)
        for row, (context, label) in enumerate(pairs):
            end = len(context) + len(label)
            ids[row, :end], mask[row, :end], loss_mask[row, len(context) : end] = (
                context + label,
                1,
                1,
            )
        query = episode.query
        inputs, attention, loss = (
            torch.from_numpy(values.reshape(*lead, width)).to(query.labels.device)
            for values in (ids, mask, loss_mask != 0)
        )
        about = query.about._replace(axes=(("input_ids", _AXIS), ("attention_mask", _AXIS)))
        extras = {**query.extras, "loss_mask": loss}
        return Samples(
            {"input_ids": inputs, "attention_mask": attention},
            query.labels,
            query.sample_ids,
            extras,
            about,
        )

    def _tokenise_label(self, name: str) -> Tokens:
        if self._label_texts is not None and name not in self._label_texts:
            raise EpisodicError(f"label_texts has no {name!r}, only {listed(self._label_texts)}.")
        text = name.replace("_", " ") if self._label_texts is None else self._label_texts[name]
        return self._encode(f"a{self._before}{text}")[len(self._encode("a") + self._lead) :]

    def _encode(self, text: str) -> Tokens:
        return self._tokenizer(text, add_special_tokens=False)["input_ids"]
