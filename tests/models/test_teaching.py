"""`teach` gives the logits of a direct call, under the right class names."""

import json

import pytest
import torch
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

import episodic
from episodic import EpisodicError
from tests.helpers import SMALL_TOKENIZER, load, tokenizer

SIZES = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1, "vocab_size": 2000}
STARS = ["1 star", "2 stars", "3 stars", "4 stars", "5 stars"]
MOODS = ["negative", "neutral", "positive"]


def saved_model(folder, kind="bert", own_tokenizer=None, **settings):
    config = AutoConfig.for_model(kind, **SIZES, intermediate_size=16, **settings)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = AutoModelForSequenceClassification.from_config(config).eval()
    model.save_pretrained(folder)
    (own_tokenizer or tokenizer()).save_pretrained(folder)
    return model


def taught(corpus, folder, **options):
    episodic.teach(corpus, folder, out := folder / "out.jsonl", **options)
    return [json.loads(line)["teacher_encoding"] for line in out.read_text().splitlines()]


def rated(labels):
    return load([{"text": "hi", "label": label} for label in labels])


def direct(model, text, own_tokenizer=None):
    ids = (own_tokenizer or tokenizer())(text, return_tensors="pt")["input_ids"]
    return model(input_ids=ids).logits[0].tolist()


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("models_pad", [None, "[PAD]", "[MASK]"])
def test_a_decoder_gives_the_logits_of_a_direct_call(kind, side, models_pad, tmp_path):
    own = AutoTokenizer.from_pretrained(SMALL_TOKENIZER, padding_side=side)
    own.backend_tokenizer.post_processor = None  # As for most decoders, nothing ends a text.
    pad = models_pad and own.convert_tokens_to_ids(models_pad)
    settings = {"pad_token_id": pad, "bos_token_id": None, "eos_token_id": None}
    model = saved_model(tmp_path, kind, own, initializer_range=0.5, **settings)
    texts = ["a", "set an alarm for six", "so [PAD]", "so so", "so [MASK]", "[PAD] a b", "[PAD]"]
    assert own(texts[2])["input_ids"][-1] == own.pad_token_id
    corpus = episodic.load([{"text": text} for text in texts], own)
    for text, logits in zip(texts, taught(corpus, tmp_path), strict=True):
        assert list(logits.values()) == pytest.approx(direct(model, text, own), abs=1e-4)


@pytest.mark.parametrize("problem", ["multi_label_classification", "regression"])
def test_a_head_that_is_no_softmax_is_refused(problem, tmp_path):
    saved_model(tmp_path, num_labels=3, problem_type=problem)
    with pytest.raises(EpisodicError, match=f"trained for {problem.replace('_', ' ')}"):
        taught(rated([None]), tmp_path)
    config = tmp_path / "config.json"
    config.write_text(config.read_text().replace(problem, "single_label_classification"))
    assert len(taught(rated([None]), tmp_path)[0]) == 3


@pytest.mark.parametrize(
    ("names", "labels", "classes"),
    [
        (STARS, [1, 2, 3, 4], [1, 2, 3, 4, 5]),
        (STARS[::-1], [0, 1, 2, 3, 4], [4, 3, 2, 1, 0]),
        (MOODS, [1, 2], [1, 2, 3]),
        (MOODS, [0, 1], [0, "neutral", 1]),
    ],
)
def test_numbers_that_may_not_be_columns_need_classes(names, labels, classes, tmp_path):
    model = saved_model(tmp_path, id2label=dict(enumerate(names)))
    with pytest.raises(EpisodicError, match="with classes="):
        taught(rated(labels), tmp_path)
    expected = dict(zip(map(str, classes), direct(model, "hi"), strict=True))
    assert taught(rated(labels), tmp_path, classes=classes)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("names", "labels"),
    [(STARS, range(5)), (MOODS, [0, 2]), (["LABEL_0", "LABEL_1", "LABEL_2"], [1, 2])],
)
def test_numbers_that_can_only_be_columns_are_matched(names, labels, tmp_path):
    model = saved_model(tmp_path, id2label=dict(enumerate(names)))
    expected = {str(column): logit for column, logit in enumerate(direct(model, "hi"))}
    # What a selection hides still shows how the labels count.
    corpus = rated(labels).select(label=2)
    assert taught(corpus, tmp_path) == [pytest.approx(expected, abs=1e-6)]


@pytest.mark.parametrize("out", ["out.jsonl", "tree"])
@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ([":books:en", ":dvd:en", ":dvd:de"], ["books/new/en", "dvd/new/de", "dvd/new/en"]),
        (["shop:a:", "shop::", "news:a:"], ["news/a/new", "shop/a/new", "shop/new"]),
        ([":books:en", ":dvd:de"], ["new/de", "new/en"]),
        (["books:old:en", "dvd:old:en"], ["books/new/en", "dvd/new/en"]),
    ],
)
def test_tasks_stay_apart(parts, expected, out, tmp_path):
    saved_model(tmp_path / "model", id2label=dict(enumerate(MOODS)))
    fields = [
        dict(zip(("task", "teacher", "language"), own.split(":"), strict=True)) for own in parts
    ]
    corpus = load([{"text": "hi", "label": "neutral", **own} for own in fields])
    episodic.teach(corpus, tmp_path / "model", tmp_path / out, teacher="new")
    assert episodic.load(tmp_path / out).tasks() == expected


def test_labels_that_are_not_the_models_can_be_dropped_as_advised(tmp_path):
    saved_model(tmp_path, id2label=dict(enumerate(MOODS)))
    with pytest.raises(EpisodicError, match=r"columns=\{'label': None\}"):
        taught(rated(["spam"]), tmp_path)
    corpus = load([{"text": "hi", "label": "spam"}], columns={"label": None})
    assert list(taught(corpus, tmp_path)[0]) == MOODS
