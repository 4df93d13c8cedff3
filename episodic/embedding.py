"""`embed`: run a frozen encoder once per sample, into a cached column."""

import os
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, Literal

import numpy as np
import torch
import xxhash
from torch import Tensor

from episodic.columns import Array, Column
from episodic.errors import EpisodicError, one_of
from episodic.inference import (
    ByLength,
    Device,
    check_vocabulary,
    chosen_device,
    evaluating,
    open_model,
    weights_digest,
)
from episodic.rng import Ints, digest
from episodic.store.cache import cache_folder, open_or_build
from episodic.store.corpus import Corpus, checked_corpus
from episodic.store.mapped import FORMAT_VERSION, INDEX, Mapped, file_entry, index_bytes

EMBEDDINGS = "embeddings"

# From `[rows, length, width]` states and their `[rows, length, 1]` mask. Batches by length are
# padded on the right or not at all.
POOLINGS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "mean": lambda states, mask: states.masked_fill(~mask, 0).sum(1) / mask.sum(1),
    "max": lambda states, mask: states.masked_fill(~mask, -torch.inf).amax(1),
    "cls": lambda states, mask: states[:, 0],
    "last": lambda states, mask: states.take_along_dim(mask.sum(1, keepdim=True) - 1, 1)[:, 0],
}


def embed(
    corpus: Corpus,
    model: Any,
    pooling: Literal["mean", "max", "cls", "last"] = "mean",
    normalize: bool = True,
    *,
    device: Device = None,
    batch_tokens: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Corpus:
    """Return `corpus` with `embeddings`, which its episodes and batches then carry.

    Only this corpus's samples are embedded, so select a split first if you need no more. The
    result is cached by the model's weights and these settings.

    Args:
        corpus: The samples, tokenised by the model's tokenizer.
        model: A Hugging Face model, or its name or folder. An object stays where and as it is.
        pooling: How the last hidden states become one vector.
        normalize: Whether to scale each to length 1.
        device: Where a model given by name runs. The default is CUDA if there is any.
        batch_tokens: The most tokens in a batch.
        cache_dir: Where the column is kept, as in `load`.
        progress: Whether to show a progress bar. The default is to show one on a terminal.
    """
    one_of("pooling", pooling, list(POOLINGS))
    store, rows = checked_corpus(corpus, "embed", "text").view.store, corpus.sample_ids()
    if isinstance(model, str | os.PathLike):
        from transformers import AutoModel

        model = open_model(AutoModel, model)[0].to(chosen_device(device))
    elif not hasattr(model, "base_model") or device is not None:
        raise EpisodicError("Pass a model's name, or a transformers model that is on its device.")
    check_vocabulary(store, model)
    encoder = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    config = {
        k: v for k, v in model.config.to_dict().items() if not k.startswith(("_", "transformers"))
    }
    settings = digest(
        weights_digest(encoder), repr(sorted(config.items())), pooling, bool(normalize)
    )

    def pooled(inputs: dict[str, Tensor]) -> Tensor:
        states = encoder(**inputs).last_hidden_state.float()
        vectors = POOLINGS[pooling](states, inputs["attention_mask"].bool().unsqueeze(-1))
        return torch.nn.functional.normalize(vectors) if normalize else vectors

    def build(folder: Path, _: Mapped | None) -> None:
        batches = ByLength(store, rows, model.device, batch_tokens)
        with evaluating(model):
            outputs = batches.outputs(pooled, "Embedding", progress)
            about = {"origins": [str(store.path)], "settings": settings, "samples": len(rows)}
            _write_column(folder, outputs, store.size, about)

    tokens = [
        store.index["files"].get(f"{c.name}.npy") for c in store.columns if c.axis and c.served_as
    ]
    samples = (
        tokens,
        store.index["files"]["tokens.offsets.npy"],
        xxhash.xxh3_128_hexdigest(rows.tobytes()),
    )
    path = cache_folder(cache_dir) / digest(FORMAT_VERSION, samples, settings) / EMBEDDINGS
    return Corpus(
        corpus.view.on(store.with_columns(open_or_build(Mapped, path, build, rebuild=False)))
    )


def _write_column(
    folder: Path, outputs: Iterator[tuple[Ints, Array]], size: int, about: dict[str, object]
) -> None:
    """Write each vector at its sample's id. The ids that get none stay a hole in the file."""
    first, file = next(outputs), folder / f"{EMBEDDINGS}.npy"
    width = first[1].shape[1]
    start = np.lib.format.open_memmap(file, "w+", np.float32, (size, width)).offset
    # Not through the map, where a full disk would be a crash instead of an error.
    with file.open("r+b") as out:
        for rows, vectors in chain([first], outputs):
            for row, vector in zip(rows.tolist(), vectors, strict=True):
                out.seek(start + row * vector.nbytes)
                out.write(vector.tobytes())
        out.flush()
        os.fsync(out.fileno())
    column = Column(
        name=EMBEDDINGS, dtype="float32", shape=(width,), served_as="float32", is_extra=True
    )
    index = {**about, "columns": [column], "files": {file.name: file_entry(file)}}
    (folder / INDEX).write_bytes(index_bytes(index))
