"""Tokenise raw texts as a model's own pipeline does, where the stored tokens are not its input."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from episodic.columns import MASK, Ragged
from episodic.encoders.text import TextEncoder

TextOrPair = str | tuple[str, str]


class TextInputs:
    """Turns texts and pairs into a model's inputs, padded on the right.

    Attributes:
        prompt_length: How many tokens precede a text's own, if there is a prompt.
    """

    def __init__(
        self, tokenizer: Any, prompt: str, lower_case: bool, max_length: int | None
    ) -> None:
        is_fast = getattr(tokenizer, "is_fast", False)
        if lower_case and is_fast:
            tokenizer = _lower_casing(tokenizer)
        self._lowers_texts = lower_case and not is_fast
        self._encoder, self._prompt = TextEncoder(tokenizer, max_length), prompt
        self.fingerprint = self._encoder.fingerprint
        self.prompt_length = 0
        if prompt:
            ids = self([""])["input_ids"][0].tolist()
            has_closing_token = ids[-1] in tokenizer.all_special_ids
            self.prompt_length = len(ids) - 1 if has_closing_token else len(ids)

    def __call__(self, texts: Sequence[TextOrPair]) -> dict[str, Tensor]:
        pairs = [(text, None) if isinstance(text, str) else text for text in texts]
        encoded = self._encoder.encode_texts(
            [self._cased(self._prompt + first) for first, _ in pairs],
            [second and self._cased(second) for _, second in pairs],
        )
        inputs = {}
        for column in self._encoder.columns:
            if isinstance(ragged := encoded[column.name], Ragged):
                values = torch.from_numpy(ragged.values.astype(np.int64))
                rows = list(values.split(ragged.lengths.tolist()))
                inputs[column.name] = pad_sequence(rows, True, column.fill)
                inputs[MASK] = pad_sequence([torch.ones_like(row) for row in rows], True)
        return inputs

    def _cased(self, text: str) -> str:
        return text.lower() if self._lowers_texts else text


def _lower_casing(tokenizer: Any) -> Any:
    """Return a copy that lower-cases first. Unlike `str.lower`, it leaves `[MASK]` alone."""
    from tokenizers import normalizers

    tokenizer = copy.deepcopy(tokenizer)
    backend = tokenizer.backend_tokenizer
    existing = [] if backend.normalizer is None else [backend.normalizer]
    backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), *existing])
    return tokenizer
