"""Every format gives the same corpus, also as people really save it."""

import csv
import gzip
import io
import os
import zipfile

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episodic
from episodic import DataError
from tests.helpers import rows, write_json
from tests.table_files import FILES, PAIRS, RECORDS, TABLE, delimited, read, workbook


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, name):
    (tmp_path / name).write_bytes(FILES[name])
    assert read(tmp_path / name) == PAIRS


def test_objects():
    frame = pd.DataFrame(RECORDS).assign(when=pd.Timestamp(0))
    for data in (frame, frame.convert_dtypes(), pa.Table.from_pylist(RECORDS)):
        assert read(data) == PAIRS


def test_class_labels_have_their_names_and_minus_one_is_unlabelled(tmp_path):
    dataset = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [1, -1, 0]})
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["neg", "pos"]))
    dataset.to_parquet(tmp_path / "a.parquet")
    expected = [["a", "pos"], ["b", None], ["c", "neg"]]
    for data in (dataset, dataset.with_format("torch"), dataset.to_iterable_dataset(), tmp_path):
        assert read(data) == expected
    assert read(dataset.select([2, 0])) == expected[::-2]
    assert episodic.load(datasets.DatasetDict(validation=dataset)).splits == ["val"]


def test_splits_inside_a_file(tmp_path):
    write_json(tmp_path / "a.json", {"train": RECORDS, "Dev": PAIRS[:2], "labels": ["x"]})
    (tmp_path / "a.xlsx").write_bytes(workbook(Train=TABLE, dev=TABLE[:3]))
    for name in ("a.json", "a.xlsx"):
        corpus = episodic.load(tmp_path / name)
        assert [len(corpus.sample_ids(split)) for split in ("train", "val")] == [6, 2]


def test_class_folders_of_text_files_that_cannot_be_written_to(tmp_path):
    files = {
        "README.txt": b"notes",
        "pos/1.txt": b"\xef\xbb\xbfa\r\nb\r\n",
        "pos/license.TXT": b" c ",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    for path in (*tmp_path.rglob("*"), tmp_path):
        path.chmod(0o555)
    assert read(tmp_path) == [["a\nb", "pos"], [" c ", "pos"]]


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("a.csv", b"text,label\na,1\nb,1.0\nc,\n", {}, [["a", "1"], ["b", "1"], ["c", None]]),
        ("a.csv", b"text;label\na;2,00\nb;1.0E+01", {}, [["a", "2"], ["b", "10"]]),
        ("a.csv", b'text, label\n"a, b", "x, y"\n', {}, [["a, b", "x, y"]]),
        ("a.csv", b"text,label\ra,e\xcc\x81 \r", {}, [["a", "\xe9"]]),
        ("a.csv", b"text\nhello; you\ntext me\n", {}, [["hello; you", None], ["text me", None]]),
        ("a.csv", b"text;label\n\xe9;x\n", {"encoding": "cp1252"}, [["\xe9", "x"]]),
        (
            "a.csv",
            "text\tlabel\n\xe9\tx\n".encode("utf-16"),
            {"encoding": "utf-16"},
            [["\xe9", "x"]],
        ),
        ("a.tsv", b'text\tlabel\n"a" b\tx\n', {}, [['"a" b', "x"]]),
        ("a.tsv", b'text\tlabel\n"a\tx\nb\ty\n', {}, [['"a', "x"], ["b", "y"]]),
        (
            "a.tsv",
            b"3\ta b\n4\tc\n",
            {"columns": {"label": 0, "text": 1}},
            [["a b", "3"], ["c", "4"]],
        ),
        ("a.csv", b"text,label\n" + b"a" * 200_000 + b",x", {}, [["a" * 200_000, "x"]]),
        ("a.xlsx", workbook(a=TABLE, b=TABLE[:2]), {"sheet": "b"}, PAIRS[:1]),
    ],
    ids=range(12),
)
def test_quirks(tmp_path, name, content, options, expected):
    (tmp_path / name).write_bytes(content)
    assert read(tmp_path / name, **options) == expected
    assert csv.field_size_limit() == 131_072


def zipped(name, content):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return out.getvalue()


def far_apart():
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "text"
    book.save(out := io.BytesIO())
    return out.getvalue()


REFUSED = {
    "unknown.csv": (b"question,topic\na,b\n", "no text among the columns 'question', 'topic'"),
    "two.csv": (b"text,label,Class\na,b,c\n", "any of the columns 'label', 'Class'"),
    "twice.csv": (b"text,text,label\na,b,c\n", "two columns named 'text'"),
    "comma.csv": (
        b'text,label\n"a\nb",x\nc, d,y\n',
        "line 4: it has 3 cells where the table has 2",
    ),
    "total.csv": (b"text,label\ntotal,1\nb,2\nTotal,3\n,\n", "line 4: .*row of totals"),
    "either.tsv": (b'"text"\tlabel\n"a\tx\nb"\ty\n', "1 rows if its quotes enclose texts and 2"),
    "late.csv": (b"message,kind\nhi,a\nbye,b\ntext,class\nmore,x\n", "columns 'message', 'kind'"),
    "trailing.csv": (b"text,label,\nhello, world,a\n", "line 2: it has 3 cells"),
    "wide.csv": ("text,label\na,b\n".encode("utf-16"), "encoding="),
    "formula.xlsx": (workbook(a=[*TABLE[:2], ["=A2", "=B2"]]), "row 3: .*never computed"),
    "columns.json": (pd.DataFrame(RECORDS).to_json().encode(), 'orient="records"'),
    "keys.json": (b'{"en": [{"text": "hi"}], "de": [{"text": "cu"}]}', "could be splits"),
    "old.xls": (b"", "format is not one that is read"),
    "short.csv": (b"text,label\na\n", "line 2: it has 1 cell"),
    "open.csv": (b'text,label\na,x\n"b,y\nc,z\n', "line 3: everything up to line 4"),
    "latin.csv": (b"text,label\n\xe9,x\n", "encoding="),
    "nan.csv": (b'text,label,teacher_logits\na,x,"[1, nan]"\n', "line 2: .*NaN"),
    "lines.txt": (b"one\ntwo\n", "in no class folder"),
    "sheets.xlsx": (workbook(a=TABLE, b=TABLE), "any of the sheets 'a', 'b'"),
    "fake.xlsx": (b"text,label\n", "not a sound xlsx"),
    "cut.parquet": (FILES["a.parquet"][:-9], "not sound Parquet"),
    "cut.csv.gz": (gzip.compress(os.urandom(9).hex().encode() * 99)[:-9], "cut short"),
    "deep.json": (b"[" * 2000 + b"]" * 2000, "depth"),
    "long.jsonl": (b'{"text": "' + b"a" * 9 * 2**20 + b'"}', "limit of 8 MiB"),
    "bomb.jsonl.gz": (gzip.compress(b"\n" * 70 * 2**20), "expands more than 200 times"),
    "bomb.xlsx": (zipped("xl/a.xml", bytes(70 * 2**20)), "expands more than 200 times"),
    "sparse.xlsx": (far_apart(), "over the limit of 20,000,000 cells"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_refused_and_why(tmp_path, name):
    content, message = REFUSED[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        read(tmp_path / name)


def test_class_splits_from_files(tmp_path):
    (tmp_path / "train.txt").write_bytes(b"\xef\xbb\xbfc0\r\n\r\n c2 \r\n")
    (tmp_path / "test.txt").write_text("c1")
    corpus = episodic.load(rows([1] * 3))
    corpus = corpus.split(by="class", train=tmp_path / "train.txt", test=str(tmp_path / "test.txt"))
    assert [corpus.classes(split) for split in corpus.splits] == [["c0", "c2"], ["c1"]]


texts = st.text(st.characters(codec="utf-8"), min_size=1).filter(str.strip)


@settings(max_examples=60)
@given(st.lists(texts, min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_any_text_survives_a_table(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp("table") / "a.csv"
    table = [["x", text] for text in texts]
    path.write_bytes(delimited([["label", "text"], *table], delimiter=separator))
    assert read(path) == [row[::-1] for row in table]


def test_a_label_merged_over_rows_belongs_to_each(tmp_path):
    book = openpyxl.load_workbook(io.BytesIO(workbook(a=[TABLE[0], ["a", "x"], ["b"], ["c"]])))
    book.active.merge_cells("B2:B3")
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path / "a.xlsx") == [["a", "x"], ["b", "x"], ["c", None]]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("bad", [b'"m" said,a', b"caf\xe9,a", b"a,caf\xe9"])
def test_skipping_a_bad_row_keeps_every_other(tmp_path, bad):
    good = [b"t%d,a" % number for number in range(4000)]
    (tmp_path / "a.csv").write_bytes(b"\n".join([b"text,label", *good[:2000], bad, *good[2000:]]))
    corpus = episodic.load(tmp_path / "a.csv", on_error="skip")
    assert (len(corpus), [item.line for item in corpus.rejected]) == (4000, [2002])


def test_indexes_partitions_and_transforms_are_not_lost(tmp_path):
    frame = pd.DataFrame({"text": ["a", "b"], "label": ["x/y", "z"], "note": [1, 2]})
    frame.to_parquet(tmp_path, partition_cols=["label"])
    assert read(frame.set_index("label")) == read(tmp_path) == [["a", "x/y"], ["b", "z"]]
    dataset = datasets.Dataset.from_pandas(frame)
    shouting = dataset.with_transform(lambda rows: {"text": [t.upper() for t in rows["text"]]})
    assert read(shouting) == [["A", None], ["B", None]]
