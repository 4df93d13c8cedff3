"""Tiny sentence-transformers models, and the vectors that `embed` gives."""

import shutil

import torch
from safetensors.torch import save_file

import episodic
from tests.helpers import whole, write_json

TEXTS = [
    "My Card was LOST",
    "where is the [MASK] money",
    "Hello",
    "a much longer question about the exchange rate " * 3,
    "the top up did not work and so " * 30,
]


def corpus_of(tokenizer, texts=TEXTS, **options):
    samples = [{"text": text, "label": "a"} for text in texts]
    return episodic.load(samples, tokenizer, **options)


def vectors(corpus):
    """The embeddings, in the order of the samples."""
    batch = whole(corpus)
    return batch.embeddings[batch.sample_ids.argsort()]


def texts_of(corpus):
    return corpus.texts(sorted(corpus.sample_ids()))


def library_model(folder):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(folder), device="cpu")


def assert_as_the_library(embedded, model, normalize=True, **options):
    expected = [
        model.encode([text], convert_to_tensor=True, normalize_embeddings=normalize, **options)
        for text in texts_of(embedded)
    ]
    torch.testing.assert_close(vectors(embedded), torch.cat(expected), atol=2e-5, rtol=1e-4)


def published(
    source, folder, flags=("cls_token",), *, dense=None, prompt=None, pooling=None, **transformer
):
    """Copy a model, and add the files that older models have on the Hub."""
    shutil.copytree(source, folder)
    modules = [("Transformer", ""), ("Pooling", "1_Pooling")]
    modes = {f"pooling_mode_{flag}": True for flag in flags}
    settings = {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": False, **modes}
    write_json(folder / "1_Pooling/config.json", {**settings, **(pooling or {})})
    if dense:
        modules.append(("Dense", "2_Dense"))
        activation = "torch.nn.modules.activation.Tanh"
        shape = {"in_features": 16, "out_features": 6, "bias": True}
        write_json(folder / "2_Dense/config.json", {**shape, "activation_function": activation})
        generator = torch.Generator().manual_seed(0)
        weights = {
            "linear.weight": torch.randn(6, 16, generator=generator) / 4,
            "linear.bias": torch.randn(6, generator=generator),
        }
        (torch.save if dense.endswith(".bin") else save_file)(weights, folder / "2_Dense" / dense)
    modules.append(("Normalize", f"{len(modules)}_Normalize"))
    entries = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for n, (kind, path) in enumerate(modules)
    ]
    write_json(folder / "modules.json", entries)
    usual = {"max_seq_length": 256, "do_lower_case": False}
    write_json(folder / "sentence_bert_config.json", {**usual, **transformer})
    if prompt:
        general = {"prompts": {"query": prompt}, "default_prompt_name": "query"}
        write_json(folder / "config_sentence_transformers.json", general)
    return folder
