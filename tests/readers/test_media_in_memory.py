"""Images and sound that are Python objects give what their files would."""

import datasets
import numpy as np
import pandas
import pytest
import torch
from PIL import Image

import episodic
from episodic import audio
from tests.helpers import tokenizer, whole
from tests.image_files import noise, served, write_folders, write_image
from tests.sound_files import clip, write_sound

FORMS = {
    "path": lambda path: path,
    "name": str,
    "lists": lambda path: np.asarray(Image.open(path)).tolist(),
    "bytes": lambda path: path.read_bytes(),
    "pillow": Image.open,
    "array": lambda path: np.asarray(Image.open(path)),
    "tensor": lambda path: torch.tensor(np.asarray(Image.open(path))),
}


def first_episode(corpus):
    episode = episodic.Episodes(corpus, ways=2, shots=1, queries=2)[0]
    return episode.classes, episode.query.pixel_values.tolist()


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("shape", [(4, 5, 3), (4, 5)])
def test_images_in_any_form_give_the_episodes_of_their_files(tmp_path, form, shape):
    pixels = write_folders(tmp_path, "abc", 3, shape)
    paths = sorted(tmp_path.rglob("*.png"))
    corpus = episodic.load({"Image": FORMS[form](p), "label": p.parent.name} for p in paths)
    assert np.array_equal(whole(corpus).pixel_values, served(pixels.reshape(9, 4, 5, -1)))
    assert first_episode(corpus) == first_episode(episodic.load(tmp_path))


@pytest.mark.parametrize("mode", ["1", "P", "LA", "RGBA", "CMYK", "I;16"])
def test_a_pillow_image_is_decoded_as_its_file_is(tmp_path, mode):
    picture = Image.fromarray(noise(4, 5, 4))
    picture = Image.fromarray(noise(4, 10).view("<u2")) if mode == "I;16" else picture.convert(mode)
    (turned := Image.Exif())[0x0112] = 6
    path = write_image(tmp_path / f"a/1.{'jpg' if mode == 'CMYK' else 'png'}", picture, exif=turned)
    expected = whole(episodic.load(tmp_path)).pixel_values
    assert expected.shape[2:] == (5, 4)
    assert torch.equal(whole(episodic.load([{"image": Image.open(path)}])).pixel_values, expected)


def test_a_datasets_object_with_class_names_and_splits():
    pixels = noise(4, 2, 2, 3)
    features = datasets.Features(
        img=datasets.Image(),
        fine=datasets.ClassLabel(names=["cat", "dog"]),
        coarse=datasets.Value("int8"),
    )
    columns = {"img": [*map(Image.fromarray, pixels)], "fine": [1, 0, 1, -1], "coarse": [0] * 4}
    table = datasets.Dataset.from_dict(columns, features)
    splits = datasets.DatasetDict(train=table.select(range(3)), validation=table.select([3]))
    with pytest.raises(episodic.DataError, match="no label among the columns 'fine', 'coarse'"):
        episodic.load(splits)
    corpus = episodic.load(splits, columns={"label": "fine"})
    assert corpus.class_sizes("train") == {"cat": 1, "dog": 2}
    assert np.array_equal(whole(corpus, "train").pixel_values, served(pixels[:3]))
    assert whole(corpus, "val").labels.tolist() == [-100]


def test_clips_with_their_transcripts_and_speakers(tmp_path):
    waves = [clip(1600), clip(800, 1)]
    stored = {"bytes": write_sound(tmp_path / "1.flac", waves[1]).read_bytes(), "path": "1.flac"}
    frame = pandas.DataFrame(
        {
            "file": ["0.flac", "1.flac"],
            "audio": [{"array": waves[0].astype(float), "sampling_rate": 16_000}, stored],
            "text": ["AB", "B"],
            "speaker_id": [7, 8],
        }
    )
    corpus = episodic.load(frame, encoder=audio.Waveform(targets=audio.Characters(["A", "B"])))
    assert np.array_equal(whole(corpus).input_values, [waves[0], np.pad(waves[1], (0, 800))])
    assert whole(corpus).labels.tolist() == [[0, 1], [1, -100]]
    assert corpus.select(group=8).sample_ids().tolist() == [1]


def test_the_store_is_reused_until_a_sample_or_a_label_changes():
    def path(seed, label):
        wave = {"array": clip(seed=seed), "sampling_rate": 8000}
        return episodic.load([{"audio": wave, "label": label}]).path

    assert path(0, "a") == path(0, "a")
    assert len({path(0, "a"), path(1, "a"), path(0, "b")}) == 3


def test_with_a_tokenizer_the_texts_are_the_samples():
    samples = [{"text": "a cat", "image": noise(2, 2), "label": 0}]
    corpus = episodic.load(samples, tokenizer(), columns={"image": None})
    assert "input_ids" in whole(corpus).inputs


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"image": noise(3, 8, 8)}, r"uint8 \[3, 8, 8\]"),
        ({"image": np.zeros((2, 2))}, "float64"),
        ({"image": None}, "is missing"),
        ({"image": b"not a picture"}, "not an image"),
        ({"audio": clip()}, "sampling_rate"),
        ({"audio": {"array": np.zeros((20, 90)), "sampling_rate": 8000}}, "at most 8 channels"),
        ({"image": noise(2, 2), "label": [0, 1]}, "one text or number"),
        ({"image": "gone.png"}, "No such file"),
    ],
)
def test_a_bad_sample_is_named_by_its_row(row, cause):
    good = {"label": 0, "image": noise(2, 2), "audio": {"array": clip(), "sampling_rate": 8000}}
    rows = [{name: good[name] for name in row}, row]
    with pytest.raises(episodic.DataError, match=f"passed in, row 2: .*{cause}"):
        episodic.load(rows)
    with pytest.warns(UserWarning, match="Left out 1 bad sample"):
        assert len(episodic.load(rows, on_error="skip")) == 1


def test_images_have_no_lengths():
    with pytest.raises(episodic.EpisodicError, match="Only sequences have lengths"):
        _ = whole(episodic.load([{"image": noise(2, 2)}])).lengths


def test_the_column_is_found_by_what_it_holds_even_if_the_first_row_lacks_it():
    picture = Image.fromarray(noise(2, 2))
    rows = [{"photo": photo, "text": "a cat", "label": 0} for photo in (None, picture)]
    with pytest.raises(episodic.DataError, match="row 1: its image or audio is missing"):
        episodic.load(rows)
    with pytest.raises(episodic.DataError, match="any of the columns 'photo', 'mask'"):
        episodic.load([{"photo": picture, "mask": picture}])


def test_what_a_datasets_column_is_cast_to_holds(tmp_path):
    paths = (
        write_image(tmp_path / "a.png", noise(2, 2, 3)),
        write_sound(tmp_path / "a.wav", clip(), 8000),
    )
    photos = datasets.Dataset.from_dict({"x": [str(paths[0])]})
    grey = photos.cast_column("x", datasets.Image(mode="L"))
    assert np.array_equal(
        whole(episodic.load(grey)).pixel_values, served(np.asarray(grey[0]["x"])[None, ..., None])
    )
    stored = datasets.Dataset.from_dict({"x": [{"bytes": None, "path": str(paths[1])}]})
    corpus = episodic.load(stored.cast_column("x", datasets.Audio(sampling_rate=16_000)))
    assert (corpus.notes["sample_rate"], whole(corpus).lengths.tolist()) == (16_000, [3200])


@pytest.mark.parametrize(
    "form", [np.stack, np.column_stack, lambda w: np.int16(np.stack(w) * 2**15)]
)
def test_channels_are_averaged_whichever_way_they_lie(form):
    waves = [clip(), clip(seed=1)]
    corpus = episodic.load([{"audio": {"array": form(waves), "sampling_rate": 8000.0}}])
    assert np.array_equal(whole(corpus).input_values[0], (waves[0] + waves[1]) / 2)


@pytest.mark.parametrize(
    "data",
    [noise(3, 2, 2), (noise(3, 2, 2), [0, 1, 0]), {"image": noise(3, 2, 2), "label": [0, 1, 0]}],
)
def test_bare_arrays_are_refused_with_the_form_to_use(data):
    with pytest.raises(episodic.EpisodicError, match=r"a dict, unlike|one dict per sample"):
        episodic.load(data)


def test_a_generator_may_fill_the_same_dict_again():
    def refilled():
        row = {"note": None, "teacher_encoding": np.zeros(2)}
        for number in range(3):
            row["text"], row["label"], row["teacher_encoding"][0] = str(number), 0, 5 + number
            yield row

    corpus = episodic.load(refilled())
    assert corpus.texts(range(3)) == ["0", "1", "2"]
    assert [own[0] for own in corpus.teacher_encodings(range(3))] == [5, 6, 7]


def test_a_cast_image_meets_the_limit_on_pixels(tmp_path, monkeypatch):
    monkeypatch.setattr("episodic.readers.media.images.MAX_PIXELS", 3)
    photos = datasets.Dataset.from_dict({"x": [str(write_image(tmp_path / "a.png", noise(2, 2)))]})
    with pytest.raises(episodic.DataError, match="row 1: it is over the limit"):
        episodic.load(photos.cast_column("x", datasets.Image(mode="RGB")))


def test_a_data_sets_own_class_numbers_can_be_kept():
    names = ["zebra", "cat", "ant"]
    features = datasets.Features(image=datasets.Image(), label=datasets.ClassLabel(names=names))
    columns = {"image": [*map(Image.fromarray, noise(3, 2, 2))], "label": [0, 1, 2]}
    photos = datasets.Dataset.from_dict(columns, features)
    assert whole(episodic.load(photos)).labels.tolist() == [2, 1, 0]
    assert whole(episodic.load(photos, teacher_classes={"": names})).labels.tolist() == [0, 1, 2]
