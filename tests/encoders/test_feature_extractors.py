"""`audio.Pretrained` serves what a feature extractor gives, however it lays that out."""

import numpy as np
import pytest
import torch
import transformers

import episodic
from episodic import DataError, EpisodicError, audio
from tests.helpers import whole
from tests.sound_files import clip


def loaded(extractor, seconds=(0.5, 0.83, 0.3, 0.61)):
    rate = extractor.sampling_rate
    waves = [clip(int(own * rate), seed) for seed, own in enumerate(seconds)]
    samples = [
        {"audio": {"array": wave, "sampling_rate": rate}, "label": number % 2}
        for number, wave in enumerate(waves)
    ]
    return waves, episodic.load(samples, encoder=audio.Pretrained(extractor))


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("Speech2Text", {}),
        ("Encodec", {}),
        ("Encodec", {"chunk_length_s": 1.0, "overlap": 0.01}),
        ("Dac", {}),
        ("SeamlessM4T", {}),
        ("Parakeet", {}),
        ("Gemma3nAudio", {}),
        ("Gemma4Audio", {}),
        ("VibeVoiceAcousticTokenizer", {}),
        ("VoxtralRealtime", {}),
        ("AST", {}),
    ],
)
@pytest.mark.filterwarnings("ignore:At least one mel filter")
def test_each_clip_gets_the_extractors_own_output(model, settings):
    if not hasattr(transformers, f"{model}FeatureExtractor"):
        pytest.skip("This version of transformers does not have it.")
    extractor = getattr(transformers, f"{model}FeatureExtractor")(**settings)
    waves, corpus = loaded(extractor)
    inputs = whole(corpus).inputs
    for row, wave in enumerate(waves):
        outputs = extractor([wave], sampling_rate=extractor.sampling_rate, return_tensors="pt")
        for name, (expected,) in outputs.items():
            served, real = inputs[name][row].clone(), tuple(map(slice, expected.shape))
            assert served.dim() == expected.dim()
            assert torch.equal(served[real], expected.to(served.dtype))
            served[real] = 0
            assert not served.any()


@pytest.mark.parametrize("channels", [1, 2])
def test_a_batch_is_encodecs_own(channels):
    extractor = transformers.EncodecFeatureExtractor(feature_size=channels)
    waves, corpus = loaded(extractor)
    given = waves if channels == 1 else [np.stack([wave, wave]) for wave in waves]
    expected = extractor(given, sampling_rate=24_000, return_tensors="pt")
    batch = whole(corpus)
    assert batch.inputs.keys() == expected.keys()
    assert all(batch.inputs[name].tolist() == expected[name].tolist() for name in expected)
    assert batch.lengths.tolist() == list(map(len, waves))


@pytest.mark.parametrize("model", ["Encodec", "SeamlessM4T"])
def test_such_episodes_are_batched_mixed_and_saved(model, tmp_path):
    _, corpus = loaded(getattr(transformers, f"{model}FeatureExtractor")(), np.arange(3, 11) / 10)
    corpus.save(tmp_path / "store")
    episodes, reopened = (
        episodic.Episodes(own, ways=2, shots=1, queries=1)
        for own in (corpus, episodic.open_store(tmp_path / "store"))
    )
    assert reopened[0].query.inputs.keys() == episodes[0].query.inputs.keys()
    assert all(
        map(torch.equal, reopened[0].query.inputs.values(), episodes[0].query.inputs.values())
    )
    for source in (episodes, episodic.Mix([episodes, reopened])):
        assert list(next(iter(episodic.Loader(source, 4)))) == [source[n] for n in range(4)]


def test_our_transforms_do_not_take_channels_for_time():
    batch = whole(loaded(transformers.EncodecFeatureExtractor())[1])
    with pytest.raises(EpisodicError, match="puts it last"):
        episodic.sequences.Truncate(100)(batch)


def test_a_clip_that_the_extractor_would_cut_up_is_refused():
    if not hasattr(transformers, "CohereAsrFeatureExtractor"):
        pytest.skip("This version of transformers does not have it.")
    with pytest.raises(DataError, match="cuts it into 2 pieces"):
        loaded(transformers.CohereAsrFeatureExtractor(), [40])
