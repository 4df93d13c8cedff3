"""Make vectors with a `SentenceTransformer` object, which runs its own modules on raw texts."""

import copy
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from episodic.models.digests import weights_digest
from episodic.models.inference import LengthBatches
from episodic.models.text_inputs import TextOrPair
from episodic.rng import Ints, digest
from episodic.store.format import Store

# A rough guess, which only decides the size of batches.
BYTES_PER_TOKEN = 4


def is_sentence_transformer(model: object) -> bool:
    # By name, since episodic does not depend on that package.
    return any(kind.__name__ == "SentenceTransformer" for kind in type(model).__mro__)


class SentenceEmbedder:
    """Embeds rows of a store with the object as it is now, whatever its files say."""

    def __init__(self, store: Store, model: Any, prompt: str | None, normalize: bool) -> None:
        self.model = model if normalize else _without_last_normalize(model)
        self._store, self._normalize = store, normalize
        default = model.prompts.get(model.default_prompt_name) or ""
        self._prompt = default if prompt is None else prompt

    def batches(self, rows: Ints, tokens: int | None) -> LengthBatches:
        sizes = self._store.lengths("text", rows) + self._store.lengths("text_pair", rows)
        limit = min(self.model.max_seq_length or 2**31, 2**31)  # It may be None or infinite.
        lengths = np.minimum(sizes // BYTES_PER_TOKEN + 1, limit)
        return LengthBatches(rows, lengths, self._store.texts, self.model.device, tokens)

    def vectors(self, texts: list[TextOrPair]) -> Tensor:
        if len({type(text) for text in texts}) > 1:  # `encode` takes texts or pairs, not both.
            return torch.cat([self.vectors([text]) for text in texts])
        return self.model.encode(
            texts,
            prompt=self._prompt,
            batch_size=len(texts),
            normalize_embeddings=self._normalize,
            convert_to_tensor=True,
            show_progress_bar=False,
        )

    def probe(self) -> Tensor:
        """Return the vector of an input that is the same for every corpus."""
        return self.vectors(["A sentence to tell models apart."])[0]

    def settings_digest(self) -> str:
        return digest(weights_digest(self.model), self._prompt, self._normalize)

    def tokenizer_digest(self) -> str | None:
        return digest(repr(self.model.max_seq_length))

    def state_digest(self) -> str | None:
        return None  # Its modules may be any code, and its tokenizer may change.


def _without_last_normalize(model: nn.Module) -> Any:
    """Return a shallow copy, so that `normalize=False` means the same as for the model's name."""
    modules = dict(model.named_children())
    last = list(modules)[-1]
    if type(modules[last]).__name__ == "Normalize":
        del modules[last]
        model = copy.copy(model)
        model._modules = dict(modules)
    return model
