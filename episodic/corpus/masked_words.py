"""Make classes out of unlabelled text by masking words (SMLMT; Bansal et al., 2020)."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import regex

from episodic import rng
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.loading import load
from episodic.corpus.summary import rows_by_task
from episodic.encoders.text import open_tokenizer
from episodic.errors import EpisodicError, SamplingError, whole_number
from episodic.rng import Ints
from episodic.schema.names import name_of
from episodic.store.format import Store

_WORD = regex.compile(r"\p{L}[\p{L}\p{M}]*")


def masked_words(
    corpus: Corpus,
    tokenizer: Any,
    *,
    min_sentences: int = 20,
    max_sentences: int = 200,
    mask: str | None = None,
    **load_options: Any,
) -> Corpus:
    """Return a corpus whose classes are words. A sample is a sentence with its word masked.

    Words are runs of letters, in any case, and are masked at every occurrence. Splits and tasks
    stay as they are. The samples made from one sentence are a group, so that it is never on both
    sides of an episode.

    Args:
        corpus: The sentences. Any labels are ignored.
        tokenizer: The tokenizer of the new corpus.
        min_sentences: A word in fewer different sentences of a task and split is no class.
        max_sentences: A word in more keeps this many, chosen by their content.
        mask: What replaces the word. The default is the tokenizer's mask token.
        load_options: Passed to `load`, such as `max_length`.
    """
    tokenizer = open_tokenizer(tokenizer)
    if (token := mask or tokenizer.mask_token) is None:
        raise EpisodicError('This tokenizer has no mask token. Choose one, as in mask="___".')
    least = whole_number("min_sentences", min_sentences, least=1)
    most = whole_number("max_sentences", max_sentences, least=least)
    view = checked_corpus(corpus, "masked_words", "text").view

    def samples() -> Iterator[dict[str, Any]]:
        found = False
        for split, number, rows in rows_by_task(view):
            fields = ("task", "teacher", "language")
            parts = dict(zip(fields, view.store.tasks[number].parts, strict=True))
            for sample in _masked_samples(view.store, rows, token, least, most):
                found = True
                yield {**sample, "split": split, **parts}
        if not found:
            raise SamplingError(f"No word is in {least} different sentences. Lower min_sentences.")

    return load(samples(), tokenizer, **load_options)


def _masked_samples(
    store: Store, rows: Ints, token: str, least: int, most: int
) -> Iterator[dict[str, Any]]:
    """Yield up to `most` samples for each word that is in at least `least` distinct `rows`."""
    rows = rows[~store.is_copy(rows)]
    rows = rows[np.lexsort((store.groups(rows), store.identities(rows)))]
    identities, first = np.unique(store.identities(rows), return_index=True)
    rows = rows[first]
    texts = [[text] if isinstance(text, str) else text for text in store.texts(rows)]
    groups = store.strings("group_name", rows)
    places_of_word = defaultdict(list)
    for place, halves in enumerate(texts):
        for word in set(map(_folded, _WORD.findall(" ".join(halves)))):
            places_of_word[word].append(place)
    for word in sorted(word for word, places in places_of_word.items() if len(places) >= least):
        places = np.array(places_of_word[word])
        order = rng.words(rng.key("masked", word), identities[places]).argsort()
        for place in places[order[:most]].tolist():
            halves = [_masked(text, word, token) for text in texts[place]]
            sample = dict(zip(("text", "text_pair"), halves, strict=False))
            yield {**sample, "label": word, "group": groups[place] or f"{identities[place]:016x}"}


def _folded(word: str) -> str:
    return name_of(word.casefold()) or word


def _masked(text: str, word: str, token: str) -> str:
    return _WORD.sub(lambda found: token if _folded(found[0]) == word else found[0], text)
