"""Sources with transforms."""

import pytest

from episodic import Batches, Episodes, EpisodicError, Loader
from episodic.sequences import Truncate, Windows
from tests.helpers import listed, load, rows


def test_transformed_episodes_are_no_source_of_batches():
    episodes = Episodes(load(rows([3, 3])), ways=2, shots=1, queries=1, count=4)
    source = Loader(episodes, transform=Truncate(3)).source
    assert [batch.query.input_ids.shape for batch in Loader(source, 2)] == [(2, 2, 3)] * 2
    with pytest.raises(EpisodicError, match="needs batches"):
        Windows(source, 2)


def test_a_function_of_the_users_may_say_how_it_changes_widths():
    def shorten(batch, key):
        return Truncate(3)(batch, key)

    windows = Windows(Batches(load(rows([3, 3])), batch_size=4), 2)
    with pytest.raises(EpisodicError, match="widths"):
        list(Loader(windows, transform=shorten))
    shorten.widths = lambda widths: widths.clip(max=3)
    expected = listed(*Loader(windows, transform=Truncate(3)))
    assert listed(*Loader(windows, transform=shorten)) == expected
