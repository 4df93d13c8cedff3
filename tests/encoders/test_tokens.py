"""Our tensors are the tokenizer's own."""

import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import ByT5Tokenizer

import episodic
from episodic import Episodes, Loader
from tests.helpers import load, rows, tokenizer

BERT, GPT2 = "google-bert/bert-base-uncased", "openai-community/gpt2"
NAMES = [BERT, "FacebookAI/xlm-roberta-base", "FacebookAI/roberta-base", GPT2]
TEXTS = [
    "Wo ist meine Karte?",
    " 我的卡在哪里 ",
    "a\nb\t<s> [SEP] 😀",
    "nan",
    "e\u0301 ",
    "so " * 40,
]


def assert_same_as_tokenizer(corpus, samples, reference, **options):
    texts = corpus.texts(samples.sample_ids)
    encoded = [
        reference(*([text] if isinstance(text, str) else text), truncation=True, max_length=24)
        for text in texts
    ]
    expected = reference.pad(encoded, return_tensors="pt", **options)
    assert samples.inputs.keys() == set(reference.model_input_names)
    for name, tensor in samples.inputs.items():
        assert tensor.dtype == torch.int64
        assert tensor.is_contiguous()
        assert torch.equal(tensor, expected[name]), name


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("name", [*NAMES, "without a Rust backend"])
def test_texts_and_pairs_match_the_tokenizer(name, side):
    own = copy.deepcopy(tokenizer(name)) if name in NAMES else ByT5Tokenizer()
    own.padding_side = own.truncation_side = side
    samples = [{"text": a, "text_pair": b, "label": "x"} for a in TEXTS for b in (None, *TEXTS)]
    corpus = episodic.load(samples, own, max_length=24)
    if name == GPT2:
        assert own.pad_token is None
        own.pad_token = own.eos_token

    for pad_to in (None, 5, 24, 64):
        episodes = Episodes(corpus, ways=1, shots=2, queries=9, pad_to=pad_to)
        for batch in Loader(episodes, 4, steps=5):
            for episode in batch:
                assert episode == episodes[episode.index]
                for drawn in (episode.support, episode.query):
                    assert_same_as_tokenizer(corpus, drawn, own, pad_to_multiple_of=pad_to)


@given(st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=20, max_size=20))
def test_pairs_are_truncated_as_the_tokenizer_would(lengths):
    samples = [{"text": "a " * m, "text_pair": "b " * n, "label": "x"} for m, n in lengths]
    corpus = episodic.load(samples, tokenizer(BERT), max_length=24)
    query = Episodes(corpus, ways=1, shots=0, queries="all")[0].query
    assert_same_as_tokenizer(corpus, query, tokenizer(BERT))


def test_single_texts_get_token_types_of_zero():
    corpus = episodic.load(rows([9]), tokenizer(BERT), max_length=24)
    query = Episodes(corpus, ways=1, shots=0, queries=9)[0].query
    assert_same_as_tokenizer(corpus, query, tokenizer(BERT))


def test_two_long_documents_make_one_short_pair():
    corpus = load(
        [{"text": "a " * 200_000, "text_pair": "b " * 200_000, "label": "x"}], max_length=7
    )
    ids = Episodes(corpus, ways=1, shots=0, queries=1)[0].query.input_ids
    assert tokenizer().convert_ids_to_tokens(ids[0]) == ["[CLS]", *"aa", "[SEP]", *"bb", "[SEP]"]


def test_sep_in_the_native_field_makes_a_pair():
    corpus = load([{"target_sentence": "It rains. [SEP] It is wet."}, {"text": "a [SEP] b"}])
    assert corpus.texts([0, 1]) == [("It rains.", "It is wet."), "a [SEP] b"]
