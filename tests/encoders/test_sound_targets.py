"""Transcripts as numbers, and choosing clips by their length."""

import io
import json
from collections import Counter

import numpy as np
import pytest
from subword_nmt import apply_bpe, learn_bpe

import episodic
from episodic import audio
from episodic.cli.demo import DEMO_DATA
from episodic.sequences import Vocabulary, tokenizer_of
from tests.helpers import whole
from tests.sound_files import write_librispeech


def test_characters_and_words(tmp_path):
    numbers = {"@": 0, "a": 1, " ": 2, "é": 3}
    (tmp_path / "json").write_text(json.dumps(numbers))
    (tmp_path / "literal").write_text(f"\n{numbers}\n", "utf-8-sig")
    for given in (numbers, list(numbers), tmp_path / "json", tmp_path / "literal"):
        assert audio.Characters(given, closing=[2, 0]).numbers("é ax") == [3, 2, 1, 0, 2, 0]
    with pytest.raises(episodic.DataError, match="Check their case"):
        audio.Characters(list("@AB ")).numbers("ab ba")
    words = audio.Words(["UNK", "a", "cat"])
    assert (words.numbers(" a  big cat"), words.decode([2, 1, -100])) == ([1, 0, 2], "cat a")


@pytest.mark.parametrize(
    "content", ["{'a': 1}", "{'a': 0, 'b': 2}", "__import__('os').getcwd()", "[" * 999, "{}"]
)
def test_vocabularies_that_are_not_sound(tmp_path, content):
    (tmp_path / "vocabulary").write_text(content)
    with pytest.raises(episodic.DataError, match=r"without gaps|neither JSON"):
        audio.Words(tmp_path / "vocabulary")


def test_targets_pad_with_minus_100_and_unknown_units_are_named(tmp_path):
    write_librispeech(tmp_path, "train-clean-100", ["AB", "BAAB"])
    write_librispeech(tmp_path, "dev-clean", ["C"], speaker=20)
    with pytest.raises(episodic.DataError, match=r"20-198-0000.flac: its transcript has 'C'"):
        episodic.load(tmp_path, encoder=audio.LogMel(targets=audio.Characters(["A", "B"])))
    corpus = episodic.load(tmp_path, encoder=audio.LogMel(targets=Vocabulary(eos=False)))
    assert whole(corpus, "train").labels.tolist() == [[2, 3, -100, -100], [3, 2, 2, 3]]
    assert (whole(corpus, "val").labels.tolist(), whole(corpus, "val").ways) == ([[1]], 4)
    assert tokenizer_of(corpus).decode([3, 2]) == "BA"
    speakers = episodic.load(
        tmp_path, encoder=audio.LogMel(targets=Vocabulary()), layout="{label}/*/*.flac"
    )
    assert episodic.Episodes(speakers, "train", ways=1, shots=1, queries=1)[
        0
    ].query.labels.tolist() == [0]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("least", [0, 4])
def test_bpe_is_subword_nmts(tmp_path, version, least):
    samples = next(DEMO_DATA.glob("*.jsonl")).read_text().splitlines()
    texts = [" ".join(json.loads(line)["text"].replace("$", "").split()) for line in samples] + [
        "aaaa aaaaa"
    ] * 9
    learn_bpe.learn_bpe(io.StringIO("\n".join(texts)), codes := io.StringIO(), 300)
    content = codes.getvalue()
    if version == 1:  # The end of a word is a piece of its own, which is merged first.
        ends = dict.fromkeys(
            f"{text[-5]} </w>\n" for text in content.split() if text.endswith("</w>")
        )
        content = "".join(ends) + content.partition("\n")[2]
    (tmp_path / "codes").write_text(content)
    counts = Counter(apply_bpe.BPE(io.StringIO(content)).segment(" ".join(texts)).split())
    known = [unit for unit, count in counts.items() if count > least]
    ours, theirs = (
        audio.Bpe(tmp_path / "codes", known),
        apply_bpe.BPE(io.StringIO(content), vocab=set(known)),
    )
    # subword-nmt cannot take apart the last piece of a word in its first version.
    for text in texts if version == 2 or not least else []:
        assert ours.split(text) == theirs.segment(text).split()
    for text in texts:
        assert " ".join(units := ours.split(text)).replace("@@ ", "") == text
        assert all(unit in known or len(unit.removesuffix("@@")) == 1 for unit in units)
    assert ours.split("$name { xq zj } xq $day") == [
        "$name",
        "{",
        "xq",
        "zj",
        "}",
        "x@@",
        "q",
        "$day",
    ]


def test_phone_sets():
    sets = {size: audio.Phones(size).names for size in (61, 48, 39)}
    assert [(len(names), names[0]) for names in sets.values()] == [
        (61, "pau"),
        (48, "sil"),
        (39, "sil"),
    ]
    assert all(names[1:] == sorted(names[1:]) for names in sets.values())
    assert audio.Phones(39).numbers("h# sh ix q kcl") == [0, 30, 17, 0]
    assert audio.Phones(48).split("ao ax-h gcl tcl el em eng epi zh") == [
        "ao",
        "ax",
        "vcl",
        "cl",
        "el",
        "m",
        "ng",
        "epi",
        "zh",
    ]
    to_48, to_39, onward = audio.phone_map(61, 48), audio.phone_map(61, 39), audio.phone_map(48, 39)
    assert [n if n < 0 else onward[n] for n in to_48] == to_39
    assert [to_39[sets[61].index(p)] for p in ["h#", "sh", "ix", "q", "kcl"]] == [
        0,
        30,
        17,
        -100,
        0,
    ]


def test_the_epoch_filter(tmp_path):
    write_librispeech(tmp_path, "train-clean-100", ["A" * 20, "A" * 6, "AA"])
    write_librispeech(tmp_path, "train-other-500", ["AAAA"], speaker=20)
    corpus = episodic.load({"train": tmp_path})
    rules = {(1, 2): {"max_mean_len": 4}, (2, 3): {"subsets": ["train-clean"]}}
    batches = episodic.Batches(corpus, batch_size=9, only=audio.EpochFilter(corpus, rules))
    served = [[*map(len, corpus.texts(batch.sample_ids))] for _ in range(4) for batch in batches]
    assert served == [[6, 2, 4], [6, 2], [20, 6, 2], [20, 6, 2, 4]]
    tags = audio.tags(corpus, ids := corpus.sample_ids())
    ordered = episodic.Batches(corpus, batch_size=9, order=ids[np.argsort(tags)[::-1]])[0]
    assert audio.tags(corpus, ordered.sample_ids) == sorted(tags, reverse=True)
