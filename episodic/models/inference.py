"""Run a frozen model over a whole corpus: open it, check it, and batch the rows by length."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import groupby, pairwise
from typing import Any

import numpy as np
import torch
import xxhash
from torch import Tensor

from episodic._util.progress import progress_bar
from episodic.columns import Array
from episodic.encoders.text import vocabulary_digest
from episodic.errors import DataError, EpisodicError, listed
from episodic.plans.batches import filled_bounds
from episodic.plans.draws import Draw
from episodic.rng import Ints
from episodic.store.format import Store
from episodic.tensors.gather import Block, Gather
from episodic.tensors.transfer import Device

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


def open_model(kind: Any, name: str | os.PathLike[str], **options: Any) -> tuple[Any, set[str]]:
    """Return a model of a transformers auto class, and the weights that its files lacked."""
    try:
        with torch.random.fork_rng(devices=[]):  # Missing weights are drawn at random.
            torch.default_generator.manual_seed(0)
            model, report = kind.from_pretrained(
                os.path.expanduser(name), output_loading_info=True, **options
            )
    except (OSError, ValueError, RuntimeError) as error:
        raise EpisodicError(f"Cannot open the model {os.fspath(name)!r}: {error}") from error
    return model, set(report["missing_keys"])


def own_tokenizer(model: Any, subfolder: str = "") -> Any:
    """Return the tokenizer in the files that a model was loaded from, or None."""
    from transformers import AutoTokenizer

    if not (name := getattr(model, "name_or_path", None)):
        return None
    try:
        tokenizer = AutoTokenizer.from_pretrained(os.path.expanduser(name), subfolder=subfolder)
    except (OSError, ValueError):
        return None
    # Without its files, transformers makes a tokenizer of little but special tokens.
    return tokenizer if len(tokenizer) > len(tokenizer.all_special_ids) + 1 else None


def check_vocabulary(store: Store, model: Any, tokenizer: Any = None) -> None:
    """Refuse a model for which the stored token ids would mean other tokens.

    `tokenizer` defaults to the model's own. If it has none, only the size can be checked.
    """
    if "vocabulary" not in store.notes:
        raise EpisodicError("The corpus has no tokens. Load it with the model's tokenizer.")
    name = getattr(model, "name_or_path", None)
    size = getattr(getattr(model, "config", None), "vocab_size", None)
    fill = next(column.fill for column in store.columns if column.name == "input_ids")
    if size is not None and (largest := int(max(store.values("input_ids").max(), fill))) >= size:
        raise EpisodicError(
            f"The vocabulary of the model {name!r} has {size:,} tokens, and the corpus has the "
            f"token id {largest:,}. Load the corpus with the model's own tokenizer. If you added "
            "tokens to that, call model.resize_token_embeddings(len(tokenizer))."
        )
    tokenizer = own_tokenizer(model) if tokenizer is None else tokenizer
    if tokenizer is None or vocabulary_digest(tokenizer) == store.notes["vocabulary"]:
        return
    has_added_tokens = size is not None and size > len(tokenizer)
    if not (has_added_tokens and _spells_the_texts(store, tokenizer)):
        raise EpisodicError(
            f"The vocabulary of the model {name!r} is not the one that the corpus was tokenised "
            "with. Load the corpus with the model's own tokenizer."
        )


def _spells_the_texts(store: Store, tokenizer: Any) -> bool:
    """Return whether the stored ids that `tokenizer` knows stand for the same text in it.

    A store has only a digest of its vocabulary, which any added token changes. So each id is
    decoded where it first occurs, together with its neighbours, and looked for in that text.
    """
    offsets = store.offsets("tokens")
    ids = store.values("input_ids")[: offsets[-1]]
    rows = np.unique(offsets.searchsorted(np.unique(ids, return_index=True)[1], "right") - 1)
    ordinary = set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids)

    def spelling(tokens: list[int]) -> str:
        # A cut may fall within a character, which then decodes as U+FFFD.
        return _squeezed(tokenizer.decode(tokens, skip_special_tokens=True).replace("\ufffd", ""))

    is_any_compared = False
    for row, text in zip(rows.tolist(), store.texts(rows), strict=True):
        whole = text if isinstance(text, str) else " ".join(text)
        forms = _squeezed(whole), spelling(tokenizer(whole, verbose=False)["input_ids"])
        stored = ids[offsets[row] : offsets[row + 1]].tolist()
        for is_ordinary, run in groupby(stored, ordinary.__contains__):
            if is_ordinary:
                is_any_compared, piece = True, spelling(list(run))
                if not any(piece in form for form in forms):
                    return False
    return is_any_compared


def _squeezed(text: str) -> str:
    return "".join(text.casefold().split())


def weights_digest(model: torch.nn.Module) -> str:
    return tensors_digest(model.state_dict(), type(model).__name__)


def tensors_digest(tensors: Mapping[str, Tensor], title: str = "") -> str:
    digest = xxhash.xxh3_128(title.encode())
    for name, tensor in tensors.items():
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        values = tensor.detach().cpu().contiguous().view(-1)
        digest.update(values.view(torch.uint8).numpy().data)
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


class LengthBatches:
    """Rows in batches of like length, longest first.

    Args:
        inputs: Gives the model's inputs for the rows of a batch.
        tokens: The most tokens in a batch, padding included.
        one_length: Whether the rows of a batch must all be equally long.
    """

    def __init__(
        self,
        rows: Ints,
        lengths: Ints,
        inputs: Callable[[Ints], Any],
        device: torch.device,
        tokens: int | None,
        one_length: bool = False,
    ) -> None:
        self._inputs = inputs
        tokens = tokens or BATCH_TOKENS.get(device.type, BATCH_TOKENS_ON_DEVICE)
        order = np.argsort(-lengths, kind="stable")
        self.rows, lengths = rows[order], lengths[order]
        cuts = [0, *(np.flatnonzero(np.diff(lengths) * one_length) + 1).tolist(), len(rows)]
        self.bounds = [0]
        for start, stop in pairwise(cuts):
            own = filled_bounds(lengths[start:stop].clip(max=tokens), tokens, len(rows))
            self.bounds += (start + own[1:]).tolist()

    def outputs(
        self,
        call: Callable[[Any], Tensor],
        doing: str,
        progress: bool | None,
        done: int = 0,
    ) -> Iterator[tuple[Ints, Array]]:
        """Yield each batch's rows and what `call` makes of them, after the first `done` rows."""
        with progress_bar(doing, len(self.rows), "samples", progress, done) as bar:
            for start, stop in pairwise(bound for bound in self.bounds if bound >= done):
                rows = self.rows[start:stop]
                values = call(self._inputs(rows)).float().cpu().numpy()
                if broken := rows[~np.isfinite(values).all(1)].tolist():
                    raise DataError(f"The model gives NaN for the samples {listed(broken)}.")
                yield rows, values
                bar.update(len(rows))


class ByLength(LengthBatches):
    """The stored tokens of some rows, in batches of like length."""

    def __init__(self, store: Store, rows: Ints, device: torch.device, tokens: int | None) -> None:
        gather = Gather(store, 1)

        def inputs(batch: Ints) -> dict[str, Tensor]:
            block = Block(gather, Draw(batch, batch, np.array([0, len(batch)])), None)
            return block.one(0, gather.metadata(0)).to(device).inputs

        # Padding on the left would move the positions, so there a batch has only one length.
        is_left = gather.padders[0].axis.pad_left
        super().__init__(rows, store.lengths("tokens", rows), inputs, device, tokens, is_left)
