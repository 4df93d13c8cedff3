"""Any encoder's columns are padded by their declarations: pixels, frames and all."""

import numpy as np
import pytest
import torch

import episodic
from episodic.columns import Axis, Column, Ragged
from tests.helpers import rows


def frames(text):
    return np.arange(3 * len(text), dtype=np.float32).reshape(-1, 3) - sum(map(ord, text))


def pixels(text):
    return np.frombuffer(text.encode().ljust(8)[:8], np.uint8).reshape(2, 2, 2)


class Encoder:
    def __init__(self, left):
        self.fingerprint = f"frames and pixels {left}"
        axis = Axis(name="frames", mask="attention_mask", pad_left=left)
        self.columns = [
            Column(
                name="features",
                dtype="float32",
                shape=(3,),
                axis=axis,
                fill=-1.5,
                served_as="float32",
            ),
            Column(name="pixel_values", dtype="uint8", shape=(2, 2, 2), served_as="float32"),
        ]

    def encode(self, records):
        texts = records.values("text")
        return {
            "features": Ragged(np.concatenate([*map(frames, texts)]), np.array([*map(len, texts)])),
            "pixel_values": np.stack([*map(pixels, texts)]),
        }


@pytest.mark.parametrize("left", [False, True])
def test_columns_with_trailing_shapes(left):
    corpus = episodic.load(rows([9] * 3), encoder=Encoder(left))
    episodes = episodic.Episodes(corpus, ways=(2, 3), shots=2, queries=(1, 4))
    for episode in next(iter(episodic.Loader(episodes, 12))):
        assert episode == episodes[episode.index]
        texts = corpus.texts(episode.query.sample_ids)
        expected = torch.nn.utils.rnn.pad_sequence(
            [torch.tensor(frames(text)) for text in texts], True, -1.5, "left" if left else "right"
        )
        assert torch.equal(episode.query.features, expected)
        assert torch.equal(episode.query.attention_mask, (expected[..., 0] != -1.5).long())
        assert episode.query.pixel_values.tolist() == [pixels(text).tolist() for text in texts]


def test_values_that_do_not_fit_their_column_are_refused():
    encoder = Encoder(left=False)
    encoder.columns[1] = Column(name="pixel_values", dtype="uint8", shape=(4, 2))
    with pytest.raises(episodic.EpisodicError, match="'pixel_values' do not fit"):
        episodic.load(rows([1]), encoder=encoder)
