"""Following the advice of a finding or a refusal gives a corpus without that trouble."""

import numpy as np
import pytest

import episodic
from episodic import DataError, Episodes, SamplingError
from episodic.protocols import Leopard
from tests.helpers import load, rows, whole
from tests.image_files import noise, write_image
from tests.sound_files import clip, write_sound


def messages(corpus):
    return {finding.check: finding.message for finding in episodic.check(corpus).findings}


def halves(**columns):
    return [
        {**row, "split": ["train", "test"][number % 2]}
        | {name: value(number) for name, value in columns.items()}
        for number, row in enumerate(rows([8] * 4))
    ]


@pytest.mark.parametrize(
    ("check", "samples", "advice", "options"),
    [
        (
            "repeated-ids",
            halves(idx=lambda n: n // 4),
            "{'group': ...}",
            {"columns": {"group": "idx"}},
        ),
        (
            "repeated-premises",
            [{"premise": f"p{n // 2}", "hypothesis": f"h{n}", "label": n % 2} for n in range(8)],
            "{'group': ...}",
            {"columns": {"group": "premise"}},
        ),
        ("truncated", [{"text": "so " * 200, "label": "a"}], "max_length", {"max_length": 300}),
        (
            "teacher-order-unknown",
            [{"text": "hi", "label": "a", "logits": [-1.0, 2.0]}],
            "teacher_classes",
            {"teacher_classes": {"": ["b", "a"]}},
        ),
    ],
)
def test_an_argument_of_load_clears_its_finding(check, samples, advice, options):
    before, after = load(samples), load(samples, **options)
    assert advice in messages(before)[check]
    assert check not in messages(after)
    assert after.texts(after.sample_ids()) == before.texts(before.sample_ids())


@pytest.mark.parametrize(
    ("check", "samples", "by"),
    [
        ("groups-in-two-splits", halves(group=lambda n: n // 2), "group"),
        (
            "translations-in-two-splits",
            halves(id=lambda n: n // 2, lang=lambda n: ["en", "de"][n % 2]),
            "sample",
        ),
        ("classes-in-two-splits", halves(), "class"),
    ],
)
def test_a_new_split_clears_its_finding(check, samples, by):
    corpus = episodic.load(samples)
    assert f'split(by="{by}", train=0.5, test=0.5, merge=True)' in messages(corpus)[check]
    divided = corpus.split(by=by, train=0.5, test=0.5, merge=True)
    assert check not in messages(divided)
    assert len(divided) == len(corpus)


def test_a_damaged_store_is_rebuilt():
    path = episodic.load(rows([3, 3], note="damaged")).view.store.path / "text.npy"
    with path.open("r+b") as file:
        file.seek(-1, 2)
        file.write(b"?")
    assert "rebuild=True" in messages(episodic.load(rows([3, 3], note="damaged")))["damaged-store"]
    assert not messages(episodic.load(rows([3, 3], note="damaged"), rebuild=True))


def test_unlabelled_images_are_sent_to_a_layout(tmp_path):
    for number in range(4):
        write_image(tmp_path / f"{'ab'[number % 2]}_{number}.png", noise(4, 4, 3, seed=number))
    with pytest.raises(SamplingError, match="layout="):
        Episodes(episodic.load(tmp_path), ways=2, shots=1, queries=1)
    corpus = episodic.load(tmp_path, layout="{label}_*")
    assert sorted(Episodes(corpus, ways=2, shots=1, queries=1)[0].classes) == ["a", "b"]


def test_unlabelled_texts_are_sent_to_their_column():
    samples = [{"text": row["text"], "source": row["label"]} for row in rows([2, 2])]
    with pytest.raises(SamplingError, match=r"columns=\{'label': ...\}"):
        Episodes(episodic.load(samples), ways=2, shots=1, queries=1)
    assert episodic.load(samples, columns={"label": "source"}).classes() == ["c0", "c1"]


def test_queries_without_support_are_selected_away():
    both = rows([2, 2], task="a")
    test = rows([2, 2], task="a", note="test") + rows([2, 2], task="b")
    corpus = episodic.load({"train": both, "test": test})
    with pytest.raises(SamplingError, match="Select tasks that both splits have"):
        Episodes(corpus, "train", protocol=Leopard(shots=2))
    assert Episodes(corpus.select(task="a"), "train", protocol=Leopard(shots=2))[0].task == "a"


def test_images_of_several_sizes_are_sent_to_pixels(tmp_path):
    for side in (4, 6):
        write_image(tmp_path / f"a/{side}.png", noise(side, side, 3))
    with pytest.raises(DataError, match=r"Pixels\(size=84\)"):
        episodic.load(tmp_path)
    corpus = episodic.load(tmp_path, encoder=episodic.images.Pixels(size=84))
    assert whole(corpus).pixel_values.shape == (2, 3, 84, 84)


def test_clips_of_several_rates_are_sent_to_sample_rate(tmp_path):
    for rate in (8000, 16_000):
        write_sound(tmp_path / f"a/{rate}.wav", clip(rate // 10), rate)
    with pytest.warns(UserWarning, match="sample_rate="):
        episodic.load(tmp_path)
    corpus = episodic.load(tmp_path, encoder=episodic.audio.Waveform(sample_rate=8000))
    assert np.array_equal(whole(corpus).lengths, [800, 800])
    assert "warning" not in corpus.notes


def test_a_vocabulary_without_a_training_split_has_two_remedies():
    samples, vocabulary = rows([2, 2]), episodic.sequences.Vocabulary()
    with pytest.raises(DataError, match=r"\{'train': ...\}, or pass the tokenizer"):
        episodic.load({"test": samples}, encoder=vocabulary)
    learned = episodic.load({"train": samples}, encoder=vocabulary)
    given = episodic.load({"test": samples}, vocabulary.learn([row["text"] for row in samples]))
    assert whole(learned).input_ids.tolist() == whole(given).input_ids.tolist()
