"""Short ways to make the sources, and the data that several families use."""

from episodic import (
    Batches,
    Episodes,
    Loader,
)
from tests.helpers import rows
from tests.sound_files import write_librispeech


def episodes(corpus, split=None, **options):
    shape = {} if "protocol" in options else {"ways": 2, "shots": 1, "queries": 1}
    return Episodes(corpus, split, **{"seed": 5, "count": 8, **shape, **options})


def batches(corpus, split=None, **options):
    return Batches(corpus, split, **{"batch_size": 2, "shuffle": True, "seed": 5, **options})


def two_at_a_time(source, **options):
    return Loader(source, 2, **options)


def multilingual(grouped=False):
    return [
        {**row, "group": number % 9} if grouped else row
        for split in ("train", "test")
        for language in ("de", "en")
        for number, row in enumerate(
            rows([40, 30, 24, 20, 18, 16, 14], split=split, language=language)
        )
    ]


def write_books(root):
    for speaker, subset in enumerate(("train-clean-100", "train-clean-100", "dev-clean")):
        write_librispeech(root, subset, ["A CAT", "A DOG", "A BAT", "GO"], speaker)
    return root
