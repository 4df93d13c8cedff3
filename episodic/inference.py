"""Run a frozen model over a whole corpus: open it, check it, and batch the rows by length."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from episodic.columns import Array
from episodic.encoders.text import open_tokenizer, vocabulary_digest
from episodic.errors import DataError, EpisodicError, listed
from episodic.plans.batches import filled_bounds
from episodic.plans.draws import Draw
from episodic.progress import progress_bar
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.tensors.gather import Block, Gather

Device = torch.device | str | None

# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
BATCH_TOKENS = {"cpu": 2048}
BATCH_TOKENS_ON_DEVICE = 32_768


def chosen_device(device: Device) -> torch.device:
    try:
        chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError) as error:
        raise EpisodicError(f"Cannot use the device {device!r}: {error}") from error
    return chosen


def open_model(kind: Any, name: str | os.PathLike[str]) -> tuple[Any, set[str]]:
    """Return a model of a transformers auto class, and the weights that its files lacked."""
    try:
        with torch.random.fork_rng(devices=[]):  # Missing weights are drawn at random.
            torch.default_generator.manual_seed(0)
            model, report = kind.from_pretrained(os.path.expanduser(name), output_loading_info=True)
    except (OSError, ValueError) as error:
        raise EpisodicError(f"Cannot open the model {os.fspath(name)!r}: {error}") from error
    return model, set(report["missing_keys"])


def check_vocabulary(store: Store, model: Any) -> None:
    """Refuse a model for which the stored token ids would mean other tokens."""
    if "vocabulary" not in store.index["notes"]:
        raise EpisodicError("The corpus has no tokens. Load it with the model's tokenizer.")
    name, own = getattr(model, "name_or_path", None), None
    if name:
        with suppress(EpisodicError):  # If it has no tokenizer, only the size can be checked.
            own = vocabulary_digest(open_tokenizer(name))
    size = getattr(getattr(model, "config", None), "vocab_size", None)
    too_few = size is not None and store.arrays["input_ids"].max() >= size
    if too_few or own not in (None, store.index["notes"]["vocabulary"]):
        raise EpisodicError(
            f"The vocabulary of the model {name!r} is not the one that the corpus was tokenised "
            "with. Load the corpus with the model's own tokenizer."
        )


def weights_digest(model: torch.nn.Module) -> str:
    digest = xxhash.xxh3_128(type(model).__name__.encode())
    for name, tensor in model.state_dict().items():
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Put a model in eval mode without gradients, and then back as it was."""
    modes = {module: module.training for module in model.modules()}
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module, mode in modes.items():
            module.training = mode


class ByLength:
    """Some rows of a store in batches of like length, longest first."""

    def __init__(self, store: Store, rows: Ints, device: torch.device, tokens: int | None) -> None:
        self._gather, self._device = Gather(store, 1), device
        tokens = tokens or BATCH_TOKENS.get(device.type, BATCH_TOKENS_ON_DEVICE)
        lengths = store.lengths("tokens", rows)
        order = np.argsort(-lengths, kind="stable")
        self.rows, lengths = rows[order], lengths[order]
        # Padding on the left would move the positions, so there a batch has only one length.
        is_left = self._gather.padders[0].axis.pad_left
        cuts = [0, *(np.flatnonzero(np.diff(lengths) * is_left) + 1).tolist(), len(rows)]
        self.bounds = [0]
        for start, stop in pairwise(cuts):
            own = filled_bounds(lengths[start:stop].clip(max=tokens), tokens, len(rows))
            self.bounds += (start + own[1:]).tolist()

    def outputs(
        self,
        call: Callable[[dict[str, Tensor]], Tensor],
        doing: str,
        progress: bool | None,
        done: int = 0,
    ) -> Iterator[tuple[Ints, Array]]:
        """Yield each batch's rows and what `call` makes of them, after the first `done` rows."""
        with progress_bar(doing, len(self.rows), "samples", progress, done) as bar:
            for start, stop in pairwise(bound for bound in self.bounds if bound >= done):
                rows = self.rows[start:stop]
                block = Block(self._gather, Draw(rows, rows, np.array([0, len(rows)])), None)
                inputs = block.one(0, self._gather.about(0)).to(self._device).inputs
                values = call(inputs).float().cpu().numpy()
                if broken := rows[~np.isfinite(values).all(1)].tolist():
                    raise DataError(f"The model gives NaN for the samples {listed(broken)}.")
                yield rows, values
                bar.update(len(rows))
