"""`check` and its page on images, sound and stored features."""

import pytest

import episodic
from episodic import audio
from tests.image_files import noise, write_folders, write_image
from tests.sound_files import clip, write_librispeech, write_manifest


def findings(corpus):
    return {finding.check: finding for finding in episodic.check(corpus).findings}


def spoken(seed, **fields):
    return {"audio": {"array": clip(seed=seed), "sampling_rate": 16_000}, **fields}


@pytest.fixture
def page_of(command, tmp_path_factory):
    def written(data):
        page = tmp_path_factory.mktemp("page") / "report.html"
        command("check", data, "--html", page)
        return page.read_text()

    return written


def test_an_image_in_two_splits_is_shown_by_its_files(tmp_path):
    pixels = write_folders(tmp_path / "train", ["cat"], 2)
    write_image(tmp_path / "test/dog/same.png", pixels[0])
    assert findings(episodic.load(tmp_path))["texts-in-two-splits"].examples == [
        "train, cat (train/cat/000.png); test, dog (test/dog/same.png)"
    ]


def test_one_clip_with_two_transcripts_is_found():
    clips = [spoken(0, text="yes"), spoken(1, text="yes"), spoken(1, text="yes")]
    assert not findings(episodic.load(clips))
    found = findings(episodic.load([*clips, spoken(0, text="no")]))
    assert {name: own.count for name, own in found.items()} == {"copies-that-differ": 1}
    assert "transcripts" in found["copies-that-differ"].message


def test_what_the_encoder_drops_is_explained_for_sound():
    short, long = (spoken(0, label="a", split=split) for split in ("train", "test"))
    short["audio"]["array"] = short["audio"]["array"][:800]
    corpus = episodic.load([short, long], encoder=audio.Waveform(length=400))
    assert "the end of a clip" in findings(corpus)["same-input-in-two-splits"].message


@pytest.mark.parametrize(
    ("cells", "expected"),
    [({"label": "3_1"}, []), ({"score": 0.5}, []), ({"text": "yes"}, []), ({}, ["unlabelled"])],
)
def test_features_with_any_target_need_no_label(tmp_path, page_of, cells, expected):
    write_manifest(tmp_path, "train", {name: {"length": 5, **cells} for name in "ab"})
    assert list(findings(episodic.load(tmp_path))) == expected
    page = page_of(tmp_path)
    assert "by length in frames" in page
    assert ("unlabelled" in page) == bool(expected)


def test_the_page_of_transcribed_speech_has_durations_and_asks_for_no_labels(tmp_path, page_of):
    write_librispeech(tmp_path, "train-clean-100", ["A B", "C"])
    page = page_of(tmp_path)
    assert "by length in milliseconds" in page
    assert "transcripts instead of classes" in page
    assert "unlabelled" not in page


def test_a_sample_episode_of_clips_shows_where_each_is_from():
    corpus = episodic.load([spoken(n, text="yes", label=n % 2) for n in range(4)])
    page = episodic.Episodes(corpus, ways=2, shots=1, queries=1)[0]._repr_html_()
    assert all(f"row {row}: yes" in page for row in range(1, 5))


def test_images_without_a_group_among_grouped_ones_are_found():
    def images(groups):
        samples = [{"image": noise(4, 4, seed=n), "label": "a"} for n in range(3)]
        return episodic.load([{**s, "group": g} for s, g in zip(samples, groups, strict=True)])

    (example,) = findings(images(["g", "g", None]))["missing-groups"].examples
    assert "row 3" in example
    assert not findings(images(["g", "g", "its own"]))
