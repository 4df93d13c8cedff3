"""`embed` runs the model that it was given, as it is now, or refuses."""

import copy
import functools
import json
import pickle
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModel, AutoTokenizer, BertForSequenceClassification

import episodic
from episodic import Episodes, EpisodicError, Mix, embed
from tests.helpers import load, rows, tokenizer
from tests.sentence_models import TEXTS, corpus_of, texts_of, vectors


@pytest.fixture
def model(tiny_model):
    return AutoModel.from_pretrained(tiny_model)


@pytest.fixture(scope="module")
def corpus():
    return corpus_of(tokenizer(), TEXTS[:4])


@torch.no_grad()
def assert_direct(embedded, model, own=None, prompt="", tolerance=1e-5):
    """Compare with the mean of the model's states for each text alone."""
    for text, vector in zip(texts_of(embedded), vectors(embedded), strict=True):
        inputs = (own or tokenizer())(prompt + text, return_tensors="pt")
        mean = model(**inputs).last_hidden_state[0].float().mean(0)
        torch.testing.assert_close(vector, mean / mean.norm(), atol=tolerance, rtol=0)


def without_weights(source, folder, part):
    shutil.copytree(source, folder)
    weights = load_file(source / "model.safetensors")
    kept = {name: weight for name, weight in weights.items() if part not in name}
    assert len(kept) < len(weights)
    save_file(kept, folder / "model.safetensors", {"format": "pt"})
    return folder


@pytest.mark.parametrize("part", ["layer.0", "word_embeddings", "self.key.bias"])
def test_a_checkpoint_without_weights_that_it_uses_is_refused(corpus, tiny_model, tmp_path, part):
    with pytest.raises(EpisodicError, match=f"lack the weights .*{part}"):
        embed(corpus, without_weights(tiny_model, tmp_path / "model", part))


def test_a_checkpoint_needs_no_pooler_and_no_tokenizer(corpus, model, tiny_model, tmp_path):
    with torch.inference_mode():
        assert_direct(embed(corpus, without_weights(tiny_model, tmp_path / "a", "pooler")), model)
    model.save_pretrained(tmp_path / "b")
    assert_direct(embed(corpus, tmp_path / "b"), model)


def test_the_model_runs_once_per_sample_until_its_weights_change(corpus, tiny_model, tmp_path):
    def columns_after(model):
        embed(corpus, model, cache_dir=tmp_path)
        return {(file, file.stat().st_mtime_ns) for file in tmp_path.rglob("embeddings.npy")}

    model = AutoModel.from_pretrained(tiny_model)
    first = columns_after(tiny_model)
    assert len(first) == 1
    assert columns_after(tiny_model) == first
    with_object = columns_after(model)
    assert (
        columns_after(model) == columns_after(AutoModel.from_pretrained(tiny_model)) == with_object
    )
    model.embeddings.LayerNorm.bias.data[0] += 1
    assert len(columns_after(model) - with_object) == 1
    assert_direct(embed(corpus, model, cache_dir=tmp_path), model)


def swap(ids):
    """Change one word of the corpus, which no fixed probe of the model would notice."""
    return ids.masked_fill(ids == tokenizer()("card")["input_ids"][1], 99)


def add_hook(model, request):
    table = model.embeddings.word_embeddings
    table.register_forward_hook(lambda module, inputs, output: module.weight[swap(inputs[0])])


def add_pre_hook(model, request):
    model.embeddings.word_embeddings.register_forward_pre_hook(lambda _, inputs: swap(inputs[0]))


def add_global_hook(model, request):
    def hook(module, inputs):
        return swap(inputs[0]) if module is model.embeddings.word_embeddings else None

    request.addfinalizer(torch.nn.modules.module.register_module_forward_pre_hook(hook).remove)


def patch_forward(model, request):
    table = model.embeddings.word_embeddings
    table.forward = lambda ids: table.weight[swap(ids)]


def patch_class(model, request):
    @functools.wraps(torch.nn.Embedding.forward)
    def forward(self, ids):
        return self.weight[swap(ids)]

    request.getfixturevalue("monkeypatch").setattr(torch.nn.Embedding, "forward", forward)


def change_unsaved_buffer(model, request):
    model.embeddings.position_ids[0, 12:] = 0


def change_attribute(model, request):
    model.embeddings.LayerNorm.eps = 0.1


CHANGES = [
    add_hook,
    add_pre_hook,
    add_global_hook,
    patch_forward,
    patch_class,
    change_unsaved_buffer,
    change_attribute,
]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_outside_the_weights_gives_fresh_vectors(corpus, model, change, request):
    plain = embed(corpus, model)
    before = vectors(plain).clone()
    change(model, request)
    changed = embed(corpus, model)
    assert not torch.allclose(vectors(changed), before, atol=1e-4)
    assert_direct(changed, model)
    assert torch.equal(vectors(pickle.loads(pickle.dumps(plain))), before)


def test_a_hook_may_change_its_mind_and_leaves_nothing_behind(corpus, model, tmp_path):
    strength = [0.0]
    handle = model.embeddings.register_forward_hook(
        lambda _, __, output: output.roll(1, -1) * strength[0] + output
    )
    for strength[0] in (1.0, 2.0):
        assert_direct(embed(corpus, model, cache_dir=tmp_path), model)
    handle.remove()
    assert_direct(embed(corpus, model, cache_dir=tmp_path), model)


def test_an_adapter_that_is_switched_off_is_not_used(corpus, model):
    class Adapted(torch.nn.Module):
        def __init__(self, base):
            super().__init__()
            self.base, self.is_on = base, True

        def forward(self, ids):
            return self.base(swap(ids) if self.is_on else ids)

    adapter = model.embeddings.word_embeddings = Adapted(model.embeddings.word_embeddings)
    for adapter.is_on in (True, False):
        assert_direct(embed(corpus, model), model)


def test_vectors_made_under_autocast_are_not_served_outside_it(corpus, model, tmp_path):
    with torch.autocast("cpu", torch.bfloat16):
        rounded = embed(corpus, model, cache_dir=tmp_path)
    exact = embed(corpus, model, cache_dir=tmp_path)
    assert not torch.equal(vectors(rounded), vectors(exact))
    assert_direct(exact, model, tolerance=1e-6)


def mixed(*corpora):
    return Mix([Episodes(corpus, ways=2, shots=1, queries=1) for corpus in corpora], count=4)


@pytest.mark.parametrize("kept", ["live", "saved", "pickled"])
def test_a_mix_takes_the_embeddings_of_one_model_only(model, tiny_model, tmp_path, kept):
    def keep(corpus):
        if kept == "saved":
            corpus.save(folder := tmp_path / str(len(list(tmp_path.iterdir()))))
            return episodic.open_store(folder)
        return pickle.loads(pickle.dumps(corpus)) if kept == "pickled" else corpus

    first, second = keep(embed(load(rows([3, 3])), model)), load(rows([4, 4]), max_length=64)
    other, hooked = copy.deepcopy(model), copy.deepcopy(model)
    other.embeddings.word_embeddings.weight.data[100:].neg_()
    hooked.embeddings.register_forward_hook(lambda _, __, output: -output)
    for unlike in ([other], [hooked], [model, "cls"], [model, "mean", False]):
        different = keep(embed(second, *unlike))
        with pytest.raises(EpisodicError, match="embeddings of different models"):
            mixed(first, different)
    assert mixed(first, keep(embed(different, tiny_model)))[0].query.embeddings.shape == (2, 16)


@pytest.fixture
def extended(tiny_model):
    own = AutoTokenizer.from_pretrained(tiny_model)
    assert own.add_tokens(["zorblat", "<url>"]) == 2
    return own


WITH_ADDED = ["my zorblat card is at <url>", "The zorblats were lost"]


def test_a_model_resized_for_added_tokens_is_accepted(model, extended):
    torch.manual_seed(0)
    corpus = corpus_of(extended, WITH_ADDED)
    with pytest.raises(EpisodicError, match="resize_token_embeddings"):
        embed(corpus, model)
    model.resize_token_embeddings(len(extended), mean_resizing=False)
    assert_direct(embed(corpus, model), model, extended)
    with pytest.raises(EpisodicError, match="tokenizer="):
        embed(corpus, model, prompt="query: ")
    prompted = embed(corpus, model, prompt="query: ", tokenizer=extended)
    assert_direct(prompted, model, extended, "query: ")


def test_a_resized_teacher_is_accepted(tiny_model, extended, tmp_path):
    torch.manual_seed(0)
    teacher = BertForSequenceClassification.from_pretrained(tiny_model, id2label={0: "a", 1: "b"})
    teacher.resize_token_embeddings(len(extended), mean_resizing=False)
    teacher.save_pretrained(shutil.copytree(tiny_model, tmp_path / "teacher"))
    episodic.teach(corpus_of(extended, WITH_ADDED), tmp_path / "teacher", tmp_path / "out.jsonl")
    taught = episodic.load(tmp_path / "out.jsonl", teacher_values="logits")
    ids = taught.sample_ids()
    for text, logits in zip(taught.texts(ids), taught.teacher_encodings(ids), strict=True):
        direct = teacher(**extended(text, return_tensors="pt")).logits[0]
        assert logits.tolist() == pytest.approx(direct.tolist(), abs=1e-5)


def test_resizing_does_not_excuse_another_vocabulary(model, tiny_model, tmp_path):
    folder = shutil.copytree(tiny_model, tmp_path / "swapped")
    content = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = content["model"]["vocab"]
    one, other = (tokenizer().tokenize(word)[0] for word in ("card", "money"))
    vocabulary[one], vocabulary[other] = vocabulary[other], vocabulary[one]
    (folder / "tokenizer.json").write_text(json.dumps(content))
    model.resize_token_embeddings(31_000, mean_resizing=False)
    for foreign in (folder, tokenizer("google-bert/bert-base-uncased")):
        with pytest.raises(EpisodicError, match="not the one that the corpus"):
            embed(corpus_of(foreign), model)
