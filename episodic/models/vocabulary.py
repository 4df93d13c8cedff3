"""Check that a store's token ids stand for the same tokens in a model's vocabulary."""

from itertools import groupby
from typing import Any

import numpy as np

from episodic.encoders.text import vocabulary_digest
from episodic.errors import EpisodicError
from episodic.store.format import Store


def check_vocabulary(store: Store, model: Any, tokenizer: Any) -> None:
    """Refuse a model for which the stored token ids would mean other tokens.

    `tokenizer` is the model's. If that is None, only the size of the vocabulary can be checked.
    """
    if "vocabulary" not in store.notes:
        raise EpisodicError("The corpus has no tokens. Load it with the model's tokenizer.")
    name = getattr(model, "name_or_path", None)
    size = getattr(getattr(model, "config", None), "vocab_size", None)
    pad_id = next(column.fill for column in store.columns if column.name == "input_ids")
    largest = int(max(store.values("input_ids").max(), pad_id))
    if size is not None and largest >= size:
        raise EpisodicError(
            f"The vocabulary of the model {name!r} has {size:,} tokens, and the corpus has the "
            f"token id {largest:,}. Load the corpus with the model's own tokenizer. If you added "
            "tokens to that, call model.resize_token_embeddings(len(tokenizer))."
        )
    if tokenizer is None or vocabulary_digest(tokenizer) == store.notes["vocabulary"]:
        return
    has_added_tokens = size is not None and size > len(tokenizer)
    if not (has_added_tokens and _decodes_to_the_texts(store, tokenizer)):
        raise EpisodicError(
            f"The vocabulary of the model {name!r} is not the one that the corpus was tokenised "
            "with. Load the corpus with the model's own tokenizer."
        )


def _decodes_to_the_texts(store: Store, tokenizer: Any) -> bool:
    """Return whether the stored ids that `tokenizer` knows stand for the same text in it.

    A store has only a digest of its vocabulary, which any added token changes. So each id is
    decoded where it first occurs, together with its neighbours, and looked for in that text.
    """
    offsets = store.offsets("tokens")
    ids = store.values("input_ids")[: offsets[-1]]
    _, first_places = np.unique(ids, return_index=True)
    rows = np.unique(offsets.searchsorted(first_places, "right") - 1)
    ordinary_ids = set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)

    def decoded(tokens: list[int]) -> str:
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        # A run of tokens may end within a character, which then decodes as U+FFFD.
        return _without_case_and_spaces(text.replace("\ufffd", ""))

    is_any_compared = False
    for row, text in zip(rows.tolist(), store.texts(rows), strict=True):
        text = text if isinstance(text, str) else " ".join(text)
        as_written = _without_case_and_spaces(text)
        as_normalised = decoded(tokenizer(text, verbose=False)["input_ids"])
        stored = ids[offsets[row] : offsets[row + 1]].tolist()
        for is_ordinary, run in groupby(stored, ordinary_ids.__contains__):
            if not is_ordinary:
                continue
            piece = decoded(list(run))
            if piece not in as_written and piece not in as_normalised:
                return False
            is_any_compared = True
    return is_any_compared


def _without_case_and_spaces(text: str) -> str:
    return "".join(text.casefold().split())
