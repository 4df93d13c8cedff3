"""In-context prompts are the tokenizer's own tokens for the same text."""

import pickle
import re
import runpy
import sys

import pytest

import episodic
import episodic.protocols
from episodic import Episodes, EpisodicError, InContext
from tests.helpers import ROOT, load, tokenizer

GPT2 = "openai-community/gpt2"


def unpadded(ids, mask):
    return ids[mask.bool()].tolist()


@pytest.mark.parametrize(
    ("name", "max_length"), [(GPT2, None), (GPT2, 200), ("FacebookAI/roberta-base", 512)]
)
def test_prompts_equal_the_tokenizers_own(demo_tree, name, max_length):
    own = tokenizer(name)
    corpus, prompts = (
        episodic.load(demo_tree, own).select(language="en"),
        InContext(own, max_length=max_length),
    )
    for episode in Episodes(corpus, "test", ways=4, shots=5, queries=1, count=3):
        words = [label.replace("_", " ") for label in episode.classes]
        support = zip(corpus.texts(episode.support.sample_ids), episode.support.labels, strict=True)
        examples = [f"{text}\nLabel: {words[label]}\n\n" for text, label in support]
        training, candidates = prompts(episode), prompts.candidates(episode)
        everything = own.decode(InContext(own, max_length=9999)(episode).input_ids[0])
        shown = sorted((e for e in examples if e in everything), key=everything.index)
        assert len(shown) == 20
        assert shown != [example for example in examples if example in shown]

        for row, text in enumerate(corpus.texts(episode.query.sample_ids)):
            for dropped in range(21):
                whole = ["".join(shown[dropped:]) + f"{text}\nLabel: {word}" for word in words]
                # A closing special token has no place in a prompt.
                expected = [
                    ids if name == GPT2 else ids[:-1]
                    for ids in own(whole, verbose=False)["input_ids"]
                ]
                if max(map(len, expected)) <= (max_length or own.model_max_length):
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


def episode_of(texts, shots=1, ways=1, own=None, **fields):
    samples = [{"text": text, "label": f"c{n % ways}", **fields} for n, text in enumerate(texts)]
    corpus = episodic.load(samples, own or tokenizer(GPT2))
    return corpus, Episodes(corpus, ways=ways, shots=shots, queries=1)[0]


def test_every_example_is_shown_unless_fewer_are_asked_for():
    own, (_, episode) = tokenizer(GPT2), episode_of([f"text {n}" for n in range(30)], 5, 5)
    assert own.decode(InContext(own)(episode).input_ids[0]).count("Label:") == 26
    assert own.decode(InContext(own, examples=3)(episode).input_ids[0]).count("Label:") == 4


def test_long_texts_are_shown_whole():
    own, (corpus, episode) = tokenizer(GPT2), episode_of([f"{n}{' so' * 300} end" for n in "ab"])
    example, query = (corpus.texts(side.sample_ids)[0] for side in (episode.support, episode.query))
    expected = own(f"{example}\nLabel: c0\n\n{query}\nLabel: c0")["input_ids"]
    assert InContext(own)(episode).input_ids.tolist() == [expected]


def test_a_prompt_beyond_the_model_is_refused():
    own, texts = tokenizer(GPT2), [f"{n}{' so' * 100}" for n in range(14)]
    episode = episode_of(texts, 6, 2)[1]
    with pytest.raises(EpisodicError, match=r"takes 1,024\. Pass max_length=1024"):
        InContext(own)(episode)
    assert InContext(own)(episode_of(texts, 4, 2)[1]).input_ids.shape[1] <= 1024
    for remedy in ({"max_length": 1024}, {"example_tokens": 70}):
        assert 900 < InContext(own, **remedy).candidates(episode).input_ids.shape[2] <= 1024
    with pytest.raises(EpisodicError, match="A query alone"):
        InContext(own, max_length=50)(episode)
    assert InContext(own, max_length=50, example_tokens=50)(episode).input_ids.shape[1] <= 50


def test_the_advice_for_a_long_prompt_works_for_every_episode_of_the_stream():
    own, texts = tokenizer(GPT2), [f"{n}{' so' * (60 if n < 30 else 300)}" for n in range(40)]
    episodes = Episodes(episode_of(texts, ways=2)[0], ways=2, shots=8, queries=1, count=20)
    with pytest.raises(EpisodicError) as refusal:
        InContext(own)(episodes[0])
    assert not re.search(r"\d shot", str(refusal.value))
    advised = InContext(own, max_length=int(re.search(r"max_length=(\d+)", str(refusal.value))[1]))
    assert max(advised.candidates(episode).input_ids.shape[2] for episode in episodes) <= 1024


@pytest.mark.parametrize(
    ("names", "label_texts"),
    [
        (["top_up", "top up"], None),
        (["a", "b"], {"a": "yes", "b": "yes"}),
        (["a", "b"], {"a": "Yes", "b": " yes"}),
    ],
)
def test_classes_with_the_same_words_are_refused_until_they_are_reworded(names, label_texts):
    uncased = tokenizer()
    corpus = load([{"text": f"text {n}", "label": names[n % 2]} for n in range(4)])
    episode = Episodes(corpus, ways=2, shots=1, queries=1)[0]
    prompts = InContext(uncased, label_texts=label_texts)
    for write in (prompts, prompts.candidates):
        with pytest.raises(EpisodicError, match=r"same tokens.*label_texts="):
            write(episode)
    reworded = InContext(uncased, label_texts=dict(zip(names, ["card", "money"], strict=True)))
    first, second = reworded.candidates(episode).input_ids[0].tolist()
    assert first != second


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "template", ["{text}\nLabel: {label}\n\n", "{text}.{label} ", "{text}{label}"]
)
@pytest.mark.parametrize("name", [GPT2, "google-t5/t5-small"])
def test_tokens_may_merge_where_a_text_meets_the_template(name, template):
    own = tokenizer(name)
    corpus, episode = episode_of(["it ends in.", "{ba} it ends in"], own=own)
    texts = (corpus.texts(side.sample_ids)[0] for side in (episode.support, episode.query))
    example, query = (template.replace("{label}", "side").replace("{text}", text) for text in texts)
    expected = own(example + query.rstrip(), add_special_tokens=False)["input_ids"]
    prompt = InContext(own, template, label_texts={"c0": "side"})(episode)
    assert prompt.input_ids.tolist() == [expected]
    assert own.decode(prompt.input_ids[prompt.loss_mask]).endswith("side")


def test_an_open_set_query_ends_before_its_label():
    own, (corpus, _) = tokenizer(GPT2), episode_of([f"text {n}" for n in range(12)], ways=4)
    episode = Episodes(corpus, protocol=episodic.protocols.OpenSet(ways=2, shots=1, queries=1))[0]
    prompt = InContext(own)(episode)
    assert prompt.loss_mask.any(1).tolist() == (~episode.query.is_open).tolist()
    row = episode.query.is_open.int().argmax()
    assert own.decode(unpadded(prompt.input_ids[row], prompt.attention_mask[row])).endswith(":")


def test_pairs_are_refused_until_they_are_joined():
    prompts = InContext(tokenizer(GPT2))
    with pytest.raises(EpisodicError, match="pairs"):
        prompts(episode_of(["A man sleeps", "A dog runs"], text_pair="Nobody is awake")[1])
    joined = episode_of([f"{text}. Nobody is awake" for text in ("A man sleeps", "A dog runs")])[1]
    assert "sleeps. Nobody" in tokenizer(GPT2).decode(prompts(joined).input_ids[0])


def test_an_episode_that_no_longer_matches_its_texts_is_refused():
    prompts, (corpus, _) = InContext(tokenizer(GPT2)), episode_of(["a b", "c d"])
    episodes = Episodes(corpus, ways=1, shots=1, queries=1)
    sent = pickle.loads(pickle.dumps(episodes[3]))
    with pytest.raises(EpisodicError, match=r"episodes\[episode.index\]"):
        prompts(sent)
    episode = episodes[sent.index]
    assert prompts(episode).sample_ids.tolist() == sent.query.sample_ids.tolist()
    assert prompts([*next(iter(episodic.Loader(episodes, 4)))][3]) == prompts(episode)
    episode.query.input_ids[0, 0] += 1
    with pytest.raises(EpisodicError, match="transform"):
        prompts(episode)


def test_long_texts_are_cut_on_request_and_labels_can_be_worded():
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
