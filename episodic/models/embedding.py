"""`embed`: run a frozen encoder once per sample, into a cached column."""

import os
from typing import Any

import torch
import xxhash

from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.encoders.text import open_tokenizer
from episodic.errors import EpisodicError, one_of, whole_number
from episodic.models.files import ModelFiles
from episodic.models.inference import evaluating, is_model_name, open_model, open_model_tokenizer
from episodic.models.pooling import POOLINGS
from episodic.models.sentence_config import read_sentence_config
from episodic.models.sentence_embedder import SentenceEmbedder, is_sentence_transformer
from episodic.models.transformer_embedder import TransformerEmbedder
from episodic.models.vocabulary import check_vocabulary
from episodic.rng import Ints, digest
from episodic.store.added_columns import Vectors, cached_vectors
from episodic.store.format import Store
from episodic.tensors.transfer import Device

EMBEDDINGS = "embeddings"


def embed(
    corpus: Corpus,
    model: Any,
    pooling: str | None = None,
    normalize: bool = True,
    prompt: str | None = None,
    *,
    max_length: int | None = None,
    tokenizer: Any = None,
    device: Device = None,
    batch_tokens: int | None = None,
    cache_dir: str | os.PathLike[str] | None = None,
    progress: bool | None = None,
) -> Corpus:
    """Return `corpus` with `embeddings`, which its episodes and batches then carry.

    Only this corpus's samples are embedded, so select a split first if you need no more. The
    result is cached, unless the model has hooks or other code of your own.

    Args:
        corpus: The samples, tokenised by the model's tokenizer.
        model: A transformers model, its name or folder, or a `SentenceTransformer`. An object
            stays where and as it is.
        pooling: How the last hidden states become one vector, such as `"mean"`, `"max"`, `"cls"`
            or `"last"`. The default is the pooling and the dense layers of the model's
            sentence-transformers files, or the mean if it has none.
        normalize: Whether to scale each vector to length 1.
        prompt: What goes before each text. The default is the model's own; `""` is none.
        max_length: The most tokens of a text with its prompt. The default is the model's limit,
            or a lower one that `load` was given.
        tokenizer: The corpus's tokenizer, if texts must be tokenised again and the model's files
            do not hold it.
        device: Where a model given by name runs. The default is CUDA if there is any.
        batch_tokens: The most tokens in a batch.
        cache_dir: Where the column is kept, as in `load`.
        progress: Whether to show a progress bar. The default is to show one on a terminal.
    """
    one_of("pooling", pooling, [None, *POOLINGS])
    if not isinstance(prompt, str | None):
        raise EpisodicError(f"prompt must be the text to put before each sample, not {prompt!r}.")
    if max_length is not None:
        max_length = whole_number("max_length", max_length, least=1)
    store, rows = checked_corpus(corpus, "embed", "text").view.store, corpus.sample_ids()

    embedder: SentenceEmbedder | TransformerEmbedder
    if is_sentence_transformer(model):
        if any(option is not None for option in (pooling, max_length, tokenizer, device)):
            raise EpisodicError(
                "A SentenceTransformer has its own pooling, max_length, tokenizer and device. "
                "Set them on the object, or pass the model's name."
            )
        embedder = SentenceEmbedder(store, model, prompt, bool(normalize))
    else:
        embedder = _transformer_embedder(
            store, model, pooling, prompt, max_length, tokenizer, device, bool(normalize)
        )

    with evaluating(embedder.model):
        # The probe's vector reveals what no digest of the model does, such as autocast.
        settings = embedder.settings_digest()
        made_by = {"settings": settings, "probe": embedder.probe().float().tolist()}
        if tokenizer_digest := embedder.tokenizer_digest():
            settings = digest(settings, tokenizer_digest)
        state = embedder.state_digest()

        def compute() -> Vectors:
            return embedder.batches(rows, batch_tokens).run(embedder.vectors, "Embedding", progress)

        column = cached_vectors(
            store,
            EMBEDDINGS,
            compute,
            encoder=settings,
            made_by=made_by,
            key=[_samples_digest(store, rows), settings, made_by, state],
            reuse=bool(state),
            cache_dir=cache_dir,
        )
    return Corpus(corpus.view.with_columns(column))


@torch.inference_mode(False)  # Finding which missing weights are used takes gradients.
def _transformer_embedder(
    store: Store,
    model: Any,
    pooling: str | None,
    prompt: str | None,
    max_length: int | None,
    tokenizer: Any,
    device: Device,
    normalize: bool,
) -> TransformerEmbedder:
    is_name = is_model_name(model)
    if not is_name and (not hasattr(model, "base_model") or device is not None):
        raise EpisodicError("Pass a model's name, or a transformers model that is on its device.")
    config = read_sentence_config(ModelFiles(model if is_name else model.name_or_path), pooling)
    if prompt is not None:
        config.prompt = prompt
    missing: set[str] = set()
    if is_name:
        model, missing = open_model("AutoModel", model, device, config.subfolder)
    model_tokenizer = open_model_tokenizer(model, config.subfolder)
    check_vocabulary(store, model, model_tokenizer)
    if tokenizer is None:
        tokenizer = model_tokenizer
    else:
        tokenizer = open_tokenizer(tokenizer)
        check_vocabulary(store, model, tokenizer)
    embedder = TransformerEmbedder(
        store, model, config, tokenizer=tokenizer, max_length=max_length, normalize=normalize
    )
    embedder.check_loaded(missing)
    return embedder


def _samples_digest(store: Store, rows: Ints) -> str:
    """Return a digest of the rows, and of the texts and tokens that the store has for them."""
    tokens = [column.name for column in store.columns if column.axis and column.served_as]
    names = [*tokens, "tokens.offsets", "text", "text.offsets", "text_pair", "text_pair.offsets"]
    return digest(store.file_entries(names), xxhash.xxh3_128_hexdigest(rows.tobytes()))
