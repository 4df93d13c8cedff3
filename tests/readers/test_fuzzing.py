"""Whatever a file holds, reading it gives samples or a `DataError`."""

import json
import random
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episodic
from episodic.encoders.text import NoEncoder
from episodic.readers.chunks import chunks_of
from episodic.readers.contract import ReadOptions
from episodic.readers.discovery.file_list import FileList
from episodic.readers.discovery.roots import list_roots
from episodic.readers.discovery.walk import Folder
from episodic.schema.fields import FIELDS
from episodic.schema.matching import Schema
from episodic.store.parts import make_parts
from tests.damage import ROUNDS, mutated
from tests.table_files import FILES

OPTIONS = ReadOptions(schema=Schema(augmented=True))
# A small file of each format of texts.
SMALL_FILES = {
    **FILES,
    "pos/a.txt": b"some text\n",
}


@pytest.mark.parametrize("name", SMALL_FILES)
def test_damaged_files(tmp_path, name):
    """Below `load`, which reports what is rejected here as one `DataError`."""
    path, dice, rejections = tmp_path / name, random.Random(name), 0
    path.parent.mkdir(exist_ok=True)
    for _ in range(ROUNDS):
        path.write_bytes(mutated(SMALL_FILES[name], dice))
        files = FileList(list_roots(tmp_path, OPTIONS), "utf-8")
        for chunk in chunks_of([files[0]], OPTIONS):
            rejections += bool(make_parts(chunk.read, NoEncoder(), "skip")[0].rejected)
    assert rejections > ROUNDS / 20


names = st.sampled_from([*FIELDS, "target_sentence", "train", "a", "0", ""])
scalars = st.none() | st.booleans() | st.integers() | st.floats() | names | st.text(max_size=4)
values = st.recursive(
    scalars, lambda v: st.lists(v, max_size=3) | st.dictionaries(names, v, max_size=3)
)
records = st.dictionaries(names, values, max_size=4).map(lambda record: {"text": "a", **record})


@pytest.mark.filterwarnings("ignore:Left out")
@settings(max_examples=ROUNDS // 2)
@given(values | st.lists(records, max_size=4))
def test_any_json_value(tmp_path_factory, document):
    path = tmp_path_factory.mktemp("json") / "a.json"
    path.write_text(json.dumps(document))
    with suppress(episodic.DataError):
        assert len(episodic.load(path, on_error="skip")) > 0


@settings(max_examples=ROUNDS)
@given(st.lists(st.sampled_from(["a.csv", "B.CSV", "c.csv.gz", "d.gz", "e.tar.gz", "f", "g.png"])))
def test_files_are_found_by_their_endings(names):
    folder = Folder("", (), dict.fromkeys(names, b""))
    for endings in ((".csv",), (".csv.gz", ".png"), (".gz",), ("f",)):
        expected = [name for name in folder.files if name.lower().endswith(endings)]
        assert list(folder.ending_in(endings)) == expected
