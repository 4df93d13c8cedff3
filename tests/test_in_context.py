"""In-context prompts are the tokenizer's own tokens for the same text."""

import re
import runpy
import sys

import pytest

import episodic
from episodic import Episodes, EpisodicError, InContext
from tests.helpers import ROOT, load, tokenizer

GPT2 = "openai-community/gpt2"


def unpadded(ids, mask):
    return ids[mask.bool()].tolist()


@pytest.mark.parametrize("max_length", [1024, 200])
@pytest.mark.parametrize("name", [GPT2, "FacebookAI/roberta-base"])
def test_prompts_equal_the_tokenizers_own(demo_tree, name, max_length):
    own = tokenizer(name)
    corpus, prompts = episodic.load(demo_tree, own), InContext(own, max_length=max_length)
    for episode in Episodes(corpus, "test", ways=4, shots=5, queries=1, count=4):
        words = [label.replace("_", " ") for label in episode.classes]
        support = zip(corpus.texts(episode.support.sample_ids), episode.support.labels, strict=True)
        examples = [f"{text}\nLabel: {words[label]}\n\n" for text, label in support]
        training, candidates = prompts(episode), prompts.candidates(episode)
        everything = own.decode(InContext(own, max_length=9999)(episode).input_ids[0])
        shown = sorted((e for e in examples if e in everything), key=everything.index)
        assert len(shown) == 16
        assert shown != [example for example in examples if example in shown]

        for row, text in enumerate(corpus.texts(episode.query.sample_ids)):
            for dropped in range(17):
                whole = ["".join(shown[dropped:]) + f"{text}\nLabel: {word}" for word in words]
                # A closing special token has no place in a prompt.
                expected = [
                    ids if name == GPT2 else ids[:-1]
                    for ids in own(whole, verbose=False)["input_ids"]
                ]
                if max(map(len, expected)) <= max_length:
                    break
            ids, masks, label = (
                candidates.input_ids[row],
                candidates.attention_mask[row],
                episode.query.labels[row],
            )
            assert list(map(unpadded, ids, masks)) == expected
            assert (
                unpadded(training.input_ids[row], training.attention_mask[row]) == expected[label]
            )
            assert (
                own.decode(training.input_ids[row][training.loss_mask[row]]) == f" {words[label]}"
            )


def test_long_texts_are_cut_and_labels_can_be_worded():
    own = tokenizer(GPT2)
    corpus = episodic.load([{"text": f"{n}" + " so" * 99, "label": 0} for n in range(2)], own)
    episode = Episodes(corpus, ways=1, shots=1, queries=1)[0]
    prompts = InContext(own, "{text} => {label}\n", label_texts={"0": "yes"}, example_tokens=6)
    assert re.fullmatch(
        r"\d so so => yes\n\d so so => yes", own.decode(prompts(episode).input_ids[0])
    )
    with pytest.raises(EpisodicError, match="not loaded with this tokenizer"):
        prompts(Episodes(load([{"text": "a", "label": 0}]), ways=1, shots=0, queries=1)[0])


def test_the_example_scores_labels_by_a_real_models_own_loss(demo_tree, monkeypatch, capsys):
    options = ["--language", "en", "--ways", "2", "--queries", "1", "--episodes", "2"]
    monkeypatch.setattr(sys, "argv", ["in_context.py", str(demo_tree), *options, "--device", "cpu"])
    example = runpy.run_path(str(ROOT / "examples/in_context.py"))
    assert "Report of 2 episodes" in capsys.readouterr().out

    episode, own = example["episodes"][0], tokenizer(GPT2)
    prompt = example["prompts"].candidates(episode)
    context = own.decode(prompt.input_ids[0, 0]).rpartition("Label:")[0] + "Label:"
    for name, score in zip(episode.classes, example["predict"](episode)[0], strict=True):
        ids = own(f"{context} {name.replace('_', ' ')}", return_tensors="pt")["input_ids"]
        labels = ids.clone()
        labels[:, : len(own(context)["input_ids"])] = -100
        assert -score == pytest.approx(example["model"](ids, labels=labels).loss.item(), abs=1e-3)
