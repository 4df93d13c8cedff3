"""Open a frozen model, and run it over the rows of a store in batches of similar length."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from episodic._util.progress import progress_bar
from episodic.columns import Array
from episodic.errors import DataError, EpisodicError, listed
from episodic.plans.batches import filled_bounds
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.tensors.gather import Block, Gather
from episodic.tensors.transfer import Device

# Small batches stay in a CPU's cache; a GPU needs large ones to be kept busy.
BATCH_TOKENS_ON_CPU = 2048
BATCH_TOKENS_ON_DEVICE = 32_768


def is_model_name(model: object) -> bool:
    return isinstance(model, str | os.PathLike)


def open_model(
    auto_class: str, name: str | os.PathLike[str], device: Device, subfolder: str = ""
) -> tuple[Any, set[str]]:
    """Return a transformers model on `device`, and the names of the weights that its files lack.

    `auto_class` is a name such as `"AutoModel"`. The default device is CUDA if there is any.
    """
    import transformers

    device = _usable_device(device)
    try:
        with torch.random.fork_rng(devices=[]):  # Missing weights are drawn at random.
            torch.default_generator.manual_seed(0)
            model, report = getattr(transformers, auto_class).from_pretrained(
                os.path.expanduser(name), output_loading_info=True, subfolder=subfolder
            )
    except (OSError, ValueError, RuntimeError) as error:
        raise EpisodicError(f"Cannot open the model {os.fspath(name)!r}: {error}") from error
    return model.to(device), set(report["missing_keys"])


def _usable_device(device: Device) -> torch.device:
    try:
        chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.empty(0, device=chosen)
    except (RuntimeError, AssertionError) as error:
        raise EpisodicError(f"Cannot use the device {device!r}: {error}") from error
    return chosen


def open_model_tokenizer(model: Any, subfolder: str = "") -> Any:
    """Return the tokenizer in the files that a model was loaded from, or None."""
    from transformers import AutoTokenizer

    if not (name := getattr(model, "name_or_path", None)):
        return None
    try:
        tokenizer = AutoTokenizer.from_pretrained(os.path.expanduser(name), subfolder=subfolder)
    except (OSError, ValueError):
        return None
    # If the files are missing, transformers makes a tokenizer with hardly any other tokens
    # than the special ones.
    return tokenizer if len(tokenizer) > len(tokenizer.all_special_ids) + 1 else None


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


class LengthBatches:
    """Rows in batches of similar length, longest first.

    Args:
        inputs_of: Returns the model's inputs for the rows of a batch.
        tokens: The most tokens in a batch, padding included. The default suits `device`.
        unpadded: Whether the rows of a batch must all be equally long.

    Attributes:
        rows: The rows, in the order in which they run.
        bounds: Where each batch starts in `rows`, and where the last ends.
    """

    def __init__(
        self,
        rows: Ints,
        lengths: Ints,
        inputs_of: Callable[[Ints], Any],
        device: torch.device,
        tokens: int | None,
        unpadded: bool = False,
    ) -> None:
        self._inputs_of = inputs_of
        tokens = tokens or (BATCH_TOKENS_ON_CPU if device.type == "cpu" else BATCH_TOKENS_ON_DEVICE)
        order = np.argsort(-lengths, kind="stable")
        self.rows, lengths = rows[order], lengths[order]
        length_changes = (np.flatnonzero(np.diff(lengths)) + 1).tolist() if unpadded else []
        self.bounds = [0]
        for start, stop in pairwise([0, *length_changes, len(rows)]):
            bounds = filled_bounds(lengths[start:stop].clip(max=tokens), tokens, len(rows))
            self.bounds += (start + bounds[1:]).tolist()

    def run(
        self, forward: Callable[[Any], Tensor], title: str, progress: bool | None, done: int = 0
    ) -> Iterator[tuple[Ints, Array]]:
        """Yield each batch's rows and their float32 outputs, skipping the first `done` rows."""
        with progress_bar(title, len(self.rows), "samples", progress, done) as bar:
            for start, stop in pairwise(bound for bound in self.bounds if bound >= done):
                rows = self.rows[start:stop]
                outputs = forward(self._inputs_of(rows)).float().cpu().numpy()
                if broken := rows[~np.isfinite(outputs).all(1)].tolist():
                    raise DataError(f"The model gives NaN for the samples {listed(broken)}.")
                yield rows, outputs
                bar.update(len(rows))


def token_batches(
    store: Store, rows: Ints, device: torch.device, tokens: int | None, unpadded: bool = False
) -> LengthBatches:
    """Return batches of the tokens that `store` has for `rows`."""
    gather = Gather(store, 1)

    def inputs_of(batch: Ints) -> dict[str, Tensor]:
        block = Block(gather, Draw(batch, batch, np.array([0, len(batch)])), None)
        return block.one(0, gather.metadata(0)).to(device).inputs

    # Padding on the left would shift the tokens' positions.
    unpadded = unpadded or any(column.axis and column.axis.pad_left for column in store.columns)
    return LengthBatches(rows, store.lengths("tokens", rows), inputs_of, device, tokens, unpadded)
