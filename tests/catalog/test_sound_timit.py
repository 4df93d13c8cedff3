"""The recipe `timit` has the standard splits."""

import pytest

import episodic
from episodic import audio, catalog
from tests.sound_files import clip, write_sound

SPEAKERS = ["train/dr1/fcjf0", "test/dr1/mdab0", "test/dr1/faks0", "test/dr2/fcmr0"]


def write_timit(root, speakers, case=str.lower):
    names = [f"{speaker}/{one}" for speaker in speakers for one in ("sa1", "sa2", "si9", "sx1")]
    for seed, name in enumerate(names):
        path = write_sound(root / case(f"{name}.wav"), clip(seed=seed), format="NIST")
        path.with_suffix(case(".phn")).write_text("0 800 h#\n800 1600 sh\n")


def utterances(root):
    corpus = catalog.get("timit", root).corpus
    return {split: audio.tags(corpus, corpus.sample_ids(split)) for split in corpus.splits}


@pytest.mark.parametrize("case", [str.lower, str.upper])
def test_core_and_development_speakers_without_the_shared_sentences(tmp_path, case):
    write_timit(tmp_path, SPEAKERS, case)
    assert utterances(tmp_path) == {
        "train": ["dr1/fcjf0/si9", "dr1/fcjf0/sx1"],
        "val": ["dr1/faks0/si9", "dr1/faks0/sx1"],
        "test": ["dr1/mdab0/si9", "dr1/mdab0/sx1"],
    }
    assert len(episodic.load(tmp_path)) == 16


def test_file_lists_decide_their_own_split(tmp_path):
    write_timit(tmp_path, [*SPEAKERS, "test/dr1/fdac1"])
    (tmp_path / "train/filelist.phn").write_text("dr1/fcjf0/sa1.phn\n")
    (tmp_path / "test/filelist.core.phn").write_text("dr1/fdac1/si9.phn\ndr2/fcmr0/sx1.phn\n")
    assert utterances(tmp_path) == {
        "train": ["dr1/fcjf0/sa1"],
        "val": ["dr1/faks0/si9", "dr1/faks0/sx1"],
        "test": ["dr1/fdac1/si9", "dr2/fcmr0/sx1"],
    }


def test_a_copy_without_the_development_speakers_says_so(tmp_path):
    write_timit(tmp_path, SPEAKERS[:2])
    with pytest.raises(episodic.DataError, match="the development speakers, such as"):
        catalog.get("timit", tmp_path).batches("val", batch_size=2)
    write_timit(tmp_path, SPEAKERS)
    assert len(catalog.get("timit", tmp_path).batches("val", batch_size=2)[0]) == 2
