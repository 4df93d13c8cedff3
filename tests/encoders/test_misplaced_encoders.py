"""Whatever is passed in the wrong place, the advice leads to a call that works."""

import re

import pytest
import transformers

import episodic
from episodic import EpisodicError
from tests.helpers import SMALL_TOKENIZER, rows, tokenizer, whole
from tests.image_files import write_folders
from tests.sound_files import clip, write_sound


def refusal(data, **options):
    with pytest.raises(EpisodicError) as caught:
        episodic.load(data, **options)
    return str(caught.value)


def advised(message, argument, **names):
    """Return the values that a message gives for an argument."""
    calls = re.findall(rf"{argument}=(episodic[\w.]+\((?:[^()]|\([^()]*\))*\))", message)
    return [eval(call, {"episodic": episodic, **names}) for call in calls]


@pytest.mark.parametrize("place", ["encoder", "tokenizer"])
@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("ViT", {"size": {"height": 12, "width": 20}}),
        ("CLIP", {"size": {"shortest_edge": 16}, "crop_size": 16}),
        ("ConvNext", {"size": {"shortest_edge": 24}}),
    ],
)
def test_an_image_processor_is_sent_to_pixels_of_its_size(model, settings, place, tmp_path):
    images = write_folders(tmp_path, "ab", 1, (30, 30, 3))
    processor = getattr(transformers, f"{model}ImageProcessor")(**settings)
    message = refusal(tmp_path, **{place: processor})
    (encoder,), (transform,) = advised(message, "encoder"), advised(message, "transform")
    served = transform(whole(episodic.load(tmp_path, encoder=encoder))).pixel_values
    expected = processor(list(images), return_tensors="pt").pixel_values
    assert served.shape == expected.shape
    assert abs(served.mean() - expected.mean()) < 0.1
    with pytest.raises(EpisodicError, match=re.escape(message)):
        episodic.audio.Pretrained(processor)


def test_a_feature_extractor_is_sent_to_pretrained(tmp_path):
    write_sound(tmp_path / "a/0.wav", clip())
    processor = transformers.Wav2Vec2FeatureExtractor()
    (encoder,) = advised(refusal(tmp_path, tokenizer=processor), "encoder", processor=processor)
    assert whole(episodic.load(tmp_path, encoder=encoder)).input_values.shape == (1, 1600)


def test_a_processor_of_texts_too_is_sent_to_its_tokenizer():
    processor = transformers.CLIPProcessor(transformers.CLIPImageProcessor(), tokenizer())
    assert "tokenizer=processor.tokenizer" in refusal(rows([1]), tokenizer=processor)
    assert "input_ids" in whole(episodic.load(rows([1]), processor.tokenizer)).inputs


@pytest.mark.parametrize("place", ["encoder", "tokenizer"])
def test_a_models_name_beside_images_is_sent_to_pixels(place, tmp_path):
    write_folders(tmp_path, "ab", 1)
    message = refusal(tmp_path, **{place: str(SMALL_TOKENIZER)})
    encoder = advised(message.partition("For images")[2], "encoder")[0]
    assert whole(episodic.load(tmp_path, encoder=encoder)).pixel_values.shape == (2, 3, 84, 84)


def test_a_tokenizer_beside_sound_is_sent_to_the_targets(tmp_path):
    write_sound(tmp_path / "a/0.wav", clip())
    message = refusal(tmp_path, tokenizer=tokenizer()).partition("transcripts")[2]
    (tmp_path / "metadata.csv").write_text("file_name,text\na/0.wav,A CAT\n")
    (encoder,) = advised(message, "encoder", tokenizer=tokenizer())
    labels = whole(episodic.load(tmp_path, encoder=encoder)).labels
    assert labels.tolist() == [tokenizer()("A CAT").input_ids]


def test_an_encoder_as_the_second_argument_is_sent_to_encoder(tmp_path):
    write_folders(tmp_path, "ab", 1)
    assert "as encoder=, not" in refusal(tmp_path, tokenizer=episodic.images.Pixels(4))
    assert len(episodic.load(tmp_path, encoder=episodic.images.Pixels(4))) == 2
