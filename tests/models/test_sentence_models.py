"""`embed` gives the vectors that sentence-transformers gives."""

import json
import shutil

import pytest
import torch
from transformers import AutoModel, AutoTokenizer, T5Config, T5EncoderModel

import episodic
from episodic import Episodes, EpisodicError, embed
from tests.helpers import rows, tokenizer, write_json, write_jsonl
from tests.sentence_models import (
    TEXTS,
    assert_as_the_library,
    corpus_of,
    library_model,
    published,
    texts_of,
    vectors,
)

pytest.importorskip("sentence_transformers")

ALL_MODES = "weightedmean_tokens", "lasttoken", "max_tokens", "mean_sqrt_len_tokens", "cls_token"
PUBLISHED = {
    "cls": {},
    "every mode": {"flags": (*ALL_MODES, "mean_tokens")},
    "dense": {"dense": "model.safetensors"},
    "older dense": {"dense": "pytorch_model.bin"},
    "prompt": {"flags": ["mean_tokens"], "prompt": "query: "},
    "unpooled prompt": {
        "flags": ALL_MODES,
        "prompt": "query: ",
        "pooling": {"include_prompt": False},
    },
    "short limit": {"flags": ["mean_tokens"], "max_seq_length": 9},
    "long limit": {"flags": ["mean_tokens"], "max_seq_length": 150},
}


@pytest.mark.parametrize("case", PUBLISHED)
def test_published_files_are_followed_for_a_folder_and_an_object(tiny_model, tmp_path, case):
    folder = published(tiny_model, tmp_path / "model", **PUBLISHED[case])
    for model in (folder, AutoModel.from_pretrained(folder)):
        assert_as_the_library(embed(corpus_of(folder), model), library_model(folder))


def test_a_model_on_the_hub_reads_up_to_its_own_limit():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    corpus = corpus_of(name, [TEXTS[0], TEXTS[-1] * 2])
    assert_as_the_library(embed(corpus, name), library_model(name))


def test_lower_casing_comes_before_a_cased_tokenizer(tiny_model, tmp_path):
    folder = published(tiny_model, tmp_path / "model", ["mean_tokens"], do_lower_case=True)
    cased = json.loads((folder / "tokenizer.json").read_bytes())
    write_json(folder / "tokenizer.json", {**cased, "normalizer": None})
    own = AutoTokenizer.from_pretrained(folder)
    assert own("LOST")["input_ids"] != own("lost")["input_ids"]
    assert_as_the_library(embed(corpus_of(folder, TEXTS[:4]), folder), library_model(folder))


def built(source, *, pooling, layers=(), **options):
    from sentence_transformers import SentenceTransformer, models

    with torch.random.fork_rng():
        torch.manual_seed(0)
        modules = [models.Transformer(str(source), max_seq_length=20), models.Pooling(16, pooling)]
        modules += [getattr(models, kind)(*arguments, **more) for kind, arguments, more in layers]
    return SentenceTransformer(modules=modules, device="cpu", **options)


def test_files_saved_by_the_installed_library_are_followed(tiny_model, tmp_path):
    layers = [
        ("Dense", (32, 12), {"activation_function": torch.nn.GELU(), "use_residual": True}),
        ("Normalize", (), {}),
        ("Dropout", (), {}),
        ("LayerNorm", (12,), {}),
        ("Dense", (12, 12), {"bias": False, "use_residual": True}),
    ]
    prompts = {"prompts": {"topic": "topic: "}, "default_prompt_name": "topic"}
    model = built(
        tiny_model, pooling=("lasttoken", "cls"), layers=layers, truncate_dim=8, **prompts
    )
    model.save(str(tmp_path), create_model_card=False)
    corpus, before = corpus_of(tmp_path), torch.get_rng_state()
    embedded = embed(corpus, tmp_path)
    assert torch.equal(torch.get_rng_state(), before)
    assert_as_the_library(embedded, model)
    assert_as_the_library(embed(corpus, tmp_path, normalize=False), model, normalize=False)
    for prompt in ("", "other: "):
        assert_as_the_library(embed(corpus, tmp_path, prompt=prompt), model, prompt=prompt)


def test_a_t5_saved_without_its_decoder_is_embedded(tmp_path):
    config = T5Config(vocab_size=2000, d_model=16, d_kv=8, d_ff=16, num_layers=1, num_heads=2)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        T5EncoderModel(config).save_pretrained(tmp_path / "t5")
    tokenizer().save_pretrained(tmp_path / "t5")
    folder = published(tmp_path / "t5", tmp_path / "model", dense="model.safetensors")
    assert_as_the_library(embed(corpus_of(folder), folder), library_model(folder))


def test_a_transformer_in_a_subfolder_is_found(tiny_model, tmp_path):
    folder = published(tiny_model, tmp_path / "model")
    shutil.copytree(tiny_model, folder / "0_BERT")
    for file in tiny_model.iterdir():
        (folder / file.name).unlink()
    (folder / "sentence_bert_config.json").rename(folder / "0_BERT/sentence_bert_config.json")
    modules = json.loads((folder / "modules.json").read_bytes())
    write_json(folder / "modules.json", [{**modules[0], "path": "0_BERT"}, *modules[1:]])
    assert_as_the_library(embed(corpus_of(tiny_model), folder), library_model(folder))


def test_a_prompt_goes_before_the_first_text_of_a_pair(tiny_model, tmp_path):
    folder = published(tiny_model, tmp_path / "m", ["mean_tokens"], prompt="q: ", max_seq_length=16)
    samples = [{"text": TEXTS[0], "text_pair": text, "label": "a"} for text in TEXTS]
    samples.append({"text": TEXTS[1], "text_pair": None, "label": "a"})
    corpus, model = episodic.load(samples, folder), library_model(folder)
    for given in (folder, model):
        assert_as_the_library(embed(corpus, given), model)


def test_a_sentence_transformer_runs_as_it_is_now(tiny_model, tmp_path):
    folder = published(tiny_model, tmp_path / "model", dense="model.safetensors", prompt="q: ")
    model, corpus = library_model(folder), corpus_of(None)
    assert_as_the_library(embed(corpus, model), model)
    torch.testing.assert_close(
        vectors(embed(corpus, model, normalize=False)),
        vectors(embed(corpus_of(folder), folder, normalize=False)),
    )
    assert len(model) == 4
    model.max_seq_length, model.default_prompt_name, model[1].pooling_mode = 6, None, "max"
    assert_as_the_library(embed(corpus, model.train()), model.eval())
    with pytest.raises(EpisodicError, match="its own pooling"):
        embed(corpus, model, "mean")


def test_the_users_choices_come_before_the_files(tiny_model, tmp_path):
    folder = published(tiny_model, tmp_path / "dense", dense="model.safetensors")
    short = corpus_of(folder, TEXTS[:4])
    assert torch.equal(vectors(embed(short, folder, "mean")), vectors(embed(short, tiny_model)))
    assert (vectors(embed(short, folder, normalize=False)).norm(dim=1) - 1).abs().min() > 0.01
    model = library_model(folder)
    model.max_seq_length = 12
    assert_as_the_library(embed(corpus_of(folder, max_length=12), folder), model)
    assert_as_the_library(embed(corpus_of(folder), folder, max_length=12), model)


def test_a_text_beyond_the_models_positions_is_cut_to_them(tiny_model):
    corpus = corpus_of(tiny_model, [TEXTS[-1] * 4], max_length=None)
    assert_as_the_library(embed(corpus, tiny_model), library_model(tiny_model))


def test_a_module_that_cannot_be_reproduced_is_refused(tiny_model, tmp_path):
    on_tokens = ("Dense", (16, 16), {"module_input_name": "token_embeddings"})
    built(tiny_model, pooling="cls", layers=[on_tokens]).save(
        str(tmp_path), create_model_card=False
    )
    corpus, model = corpus_of(tmp_path, TEXTS[:3]), library_model(tmp_path)
    with pytest.raises(EpisodicError, match="Dense module on 'token_embeddings'"):
        embed(corpus, tmp_path)
    assert_as_the_library(embed(corpus, model), model)
    assert_as_the_library(embed(corpus, tmp_path, "cls"), model)


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("modules.json", "sentence_transformers.models.Dense", "mine.Dense", "mine.Dense"),
        ("modules.json", "models.Pooling", "models.CNN", "CNN"),
        ("1_Pooling/config.json", "cls_token", "median", "median"),
        ("2_Dense/config.json", "torch.nn.modules.activation", "mine", "mine.Tanh"),
        ("2_Dense/config.json", '"out_features": 6', '"out_features": 7', "without its weights"),
        ("sentence_bert_config.json", "{", '{"transformer_task": "fill-mask",', "fill-mask"),
    ],
)
def test_unknown_steps_are_refused_by_name(tiny_model, tmp_path, file, old, new, cause):
    folder = published(tiny_model, tmp_path / "model", dense="model.safetensors")
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(EpisodicError, match=cause):
        embed(corpus_of(folder), folder)


def test_the_mean_is_not_guessed_when_the_files_are_out_of_reach(tiny_model, monkeypatch):
    corpus, model = corpus_of(tiny_model), AutoModel.from_pretrained(tiny_model)
    expected = vectors(embed(corpus, model))
    model.name_or_path = "someone/never-cached"
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    with pytest.raises(EpisodicError, match="Hub cannot be reached"):
        embed(corpus, model)
    assert torch.equal(vectors(embed(corpus, model, "mean")), expected)


def test_the_command_pools_each_model_in_its_own_way(command, tiny_model, tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", rows([8] * 5))
    first = published(tiny_model, tmp_path / "first", ["max_tokens"], prompt="topic: ")
    second = published(tiny_model, tmp_path / "second", ["mean_tokens"], dense="model.safetensors")
    models = "--model", first, "--model", second
    printed = command("evaluate", data, *models, "--shots", 1, "--episodes", 9, "--json")
    corpus = episodic.load(data, tiny_model)
    episodes = Episodes(corpus, ways=5, shots=1, queries=5, count=9)
    reports = [row for row in json.loads(printed) if row["method"] == "nearest prototype"]
    for folder, report in zip((first, second), reports, strict=True):
        own = library_model(folder).encode(texts_of(corpus), convert_to_tensor=True)

        def predict(episode, own=own):
            support = episode.support.sample_ids[episode.support.labels.argsort()]
            return own[episode.query.sample_ids] @ own[support].T

        assert report["scores"] == episodic.evaluate(predict, episodes).scores
