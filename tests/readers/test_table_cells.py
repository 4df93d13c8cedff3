"""A table gives the rows and values that its writer meant, or a refusal whose advice works."""

import ast
import csv
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import episodic
from episodic import DataError
from episodic.corpus.exporting import records_of
from tests.table_files import delimited, read, saved

pytestmark = pytest.mark.filterwarnings("ignore:Left out")
BY_POSITION = {"label": 0, "text": 1}


def advised_columns(path, **options):
    with pytest.raises(DataError) as refusal:
        episodic.load(path, **options)
    return ast.literal_eval(re.findall(r'columns=(\{".*?\})', str(refusal.value))[0])


@pytest.mark.parametrize(
    "content",
    [
        "text,label,notes\nHi, I lost it,card,\n",
        "text,label,notes\nHi, I lost it,card,\nBye,greet,\n",
        "text,label,notes\nIt cost 1,000,card,\nBye,greet,\n",
        "text,label,notes\nHi, I lost it,card\nBye,greet\n",
        "text,label,notes,\nHi, I lost it,card,\nBye,greet,\n",
        "text,label,notes\nIt cost 1,000,card,,\nBye,greet,,\n",
    ],
)
def test_a_separator_in_an_unquoted_text_makes_no_class(tmp_path, content):
    with pytest.raises(DataError, match=r"line 2: .*in quotes"):
        read(saved(tmp_path / "a.csv", content))
    text = re.search("Hi, I lost it|It cost 1,000", content)[0]
    assert read(saved(tmp_path / "b.csv", content.replace(text, f'"{text}"')))[0] == [text, "card"]


def test_a_separator_may_end_every_row(tmp_path):
    assert read(saved(tmp_path / "a.csv", "text,label\na,x,\nb,y,\n")) == [["a", "x"], ["b", "y"]]


def test_a_text_read_by_position_is_not_cut_at_a_separator(tmp_path):
    with pytest.raises(DataError, match=r"line 2: .*in quotes"):
        read(saved(tmp_path / "a.csv", "1,one\n2,two,three\n1,four\n"), columns=BY_POSITION)


BARE = [
    ['"stout" it is', 'it said "" to me', "hums"],
    ['"lift it', "one", "two", 'shut"', '"stout" it is', 'it said "" to me'],
    ['"stout"', 'a 5" disk'],
    ['"never closed', "one", "two"],
]


@pytest.mark.parametrize("texts", BARE)
@pytest.mark.parametrize("has_header", [True, False])
def test_bare_quotes_in_a_tsv_are_text(tmp_path, texts, has_header):
    content = "text\tlabel\n" * has_header + "".join(f"{text}\t1\n" for text in texts)
    columns = {} if has_header else {"text": 0, "label": 1}
    assert read(saved(tmp_path / "a.tsv", content), columns=columns) == [[t, "1"] for t in texts]


@pytest.mark.parametrize("texts", BARE)
def test_skipping_a_bad_row_of_a_bare_tsv_joins_no_others(tmp_path, texts):
    content = "text\tlabel\n" + "".join(f"{text}\tx\n" for text in texts) + "no label\n"
    assert read(saved(tmp_path / "a.tsv", content), on_error="skip") == [[t, "x"] for t in texts]


def test_an_open_quote_in_a_quoted_tsv_spoils_only_its_row(tmp_path):
    path = saved(tmp_path / "a.tsv", 'text\tlabel\n"open\tx\nb\tx\n"say ""c"""\tx\n')
    assert read(path, on_error="skip") == [["b", "x"], ['say "c"', "x"]]


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.text('ab" ,\n', min_size=1, max_size=6).filter(str.strip), min_size=1, max_size=4),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_a_quoted_tsv_is_never_taken_for_bare(tmp_path_factory, texts, quoting):
    pairs = [[text, "x"] for text in texts]
    content = delimited([["text", "label"], *pairs], delimiter="\t", quoting=quoting)
    assert read(saved(tmp_path_factory.mktemp("tsv") / "a.tsv", content)) == pairs


@pytest.mark.parametrize(
    ("header", "labels"),
    [("Class Index,Title", "1212"), ("y,x", "123"), ("kind,body", "abab"), ("label,text", "ab")],
)
def test_a_header_is_no_class_under_positions(tmp_path, header, labels):
    content = header + "".join(f"\n{label},story {n}" for n, label in enumerate(labels))
    path = saved(tmp_path / "a.csv", content)
    expected = [[f"story {n}", label] for n, label in enumerate(labels)]
    assert read(path, columns=advised_columns(path, columns=BY_POSITION)) == expected
    assert read(path, columns=BY_POSITION, on_error="skip") == expected


def test_a_short_first_sample_is_no_header(tmp_path):
    path = saved(tmp_path / "a.csv", "text,send it\ncall,ring her\ncall,ring him\ntext,write\n")
    assert len(read(path, columns=BY_POSITION)) == 4


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("0,who winds it ?\n1,where is it ?\n", BY_POSITION),
        ("hi, you\tgreet\nbye, you\tleave\nhello, you\tgreet\n", {"text": 0, "label": 1}),
        ("7,a,who winds it\n8,b,where is it\n9,a,who is it\n", {"label": 1, "text": 2}),
        ("a b c,d e f,0\ng h i,j k l,1\n", {"text": 0, "text_pair": 1, "label": 2}),
    ],
)
def test_a_table_without_a_header_is_told_its_positions(tmp_path, content, columns):
    path = saved(tmp_path / ("a.tsv" if "\t" in content else "a.csv"), content)
    assert advised_columns(path) == columns
    table = [line.split("\t" if "\t" in line else ",") for line in content.splitlines()]
    expected = [[cells[columns["text"]], cells[columns["label"]]] for cells in table]
    assert read(path, columns=columns) == expected


def test_augmented_is_a_usual_yes_or_a_usual_no(tmp_path):
    flags = ["", "No", "FALSE", "0", "Y", "True", "1.0"]
    content = "text,id,augmented" + "".join(f"\nt{n},1,{flag}" for n, flag in enumerate(flags))
    assert len(read(saved(tmp_path / "a.csv", content))) == 4
    path = saved(tmp_path / "b.csv", content + "\nt,1,x")
    with pytest.raises(DataError, match="line 9: its augmented is 'x', which is neither"):
        read(path)
    assert len(read(path, columns={"augmented": None})) == 8


@pytest.mark.parametrize(
    "label", [[0, 1], [3], [], ["joy"], np.array([0, 1]), np.array(["a", "b"]), (0, 1), "[a, b]"]
)
def test_a_list_in_a_label_cell_is_no_class(tmp_path, label):
    pd.DataFrame({"text": ["a"], "label": [label]}).to_csv(tmp_path / "a.csv")
    with pytest.raises(DataError, match="several labels"):
        read(tmp_path / "a.csv")


def test_names_with_brackets_are_classes():
    names = ["[UNK]", "[no label]", "[0, 10)", "(none)", "[a] or [b]", "(1)"]
    assert read([{"text": "a", "label": name} for name in names]) == [["a", n] for n in names]


@pytest.mark.parametrize("column", ["text", "tokens", "Words"])
def test_a_list_of_words_is_a_text(tmp_path, column):
    frame = pd.DataFrame({column: [["tin", "isn't", '"up"'], ["é"]], "label": ["x", "y"]})
    frame.to_json(tmp_path / "a.json", orient="records", lines=True)
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    sources = [frame, tmp_path / "a.json", tmp_path / "a.parquet"]
    sources += [pd.read_parquet(tmp_path / "a.parquet")] + [tmp_path / "a.csv"] * (column != "text")
    for data in sources:
        assert read(data) == [['tin isn\'t "up"', "x"], ["é", "y"]]


def test_tokens_are_the_text_only_where_they_are_words_and_there_is_no_other(tmp_path):
    assert read([{"tokens": ["a", "b"], "text": "ab", "label": "x"}]) == [["ab", "x"]]
    path = saved(tmp_path / "a.csv", "body,words,label\na b,2,x\n")
    with pytest.raises(DataError, match="holds no words"):
        read(path)
    assert read(path, columns={"text": "body"}) == [["a b", "x"]]


def test_a_column_of_texts_is_not_joined(tmp_path):
    with pytest.raises(DataError, match="one object per sample"):
        read(saved(tmp_path / "a.json", '{"text": ["good day", "good night"]}'))


@pytest.mark.parametrize("form", [np.asarray, list, np.ndarray.tolist])
def test_logits_as_pandas_writes_arrays(tmp_path, form):
    logits = np.arange(-40, 40, dtype=np.float32).reshape(2, 40) / 4
    frame = pd.DataFrame({"text": ["a", "b"], "label": [0, 1], "logits": list(map(form, logits))})
    frame.to_csv(tmp_path / "a.csv")
    corpus = episodic.load(tmp_path / "a.csv", teacher_classes={"": list(map(str, range(40)))})
    found = [record["teacher_encoding"] for record in records_of(corpus)]
    assert [list(v.values() if isinstance(v, dict) else v) for v in found] == logits.tolist()


def test_logits_that_numpy_shortened_are_refused(tmp_path):
    pd.DataFrame({"text": ["a"], "logits": [np.zeros(2000)]}).to_csv(tmp_path / "a.csv")
    with pytest.raises(DataError, match=r"left numbers out.*tolist"):
        read(tmp_path / "a.csv")
