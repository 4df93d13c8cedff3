"""The same samples in each format of table."""

import csv
import gzip
import io
import json

import openpyxl
import pandas as pd

import episodic
from episodic.corpus.exporting import records_of

PAIRS = [
    ['"Hi", she said; a\tb', "01"],
    [" two\nlines ", "NA"],
    ["42", "a/b"],
    ["null", "why?"],
    ["¿Qué? 卡", "1.0"],
    ["no label", None],
]
RECORDS = [{"text": text, "label": label} for text, label in PAIRS]


def read(data, **options):
    return [[r["text"], r["label"]] for r in records_of(episodic.load(data, **options))]


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def delimited(table, **dialect):
    csv.writer(out := io.StringIO(), **dialect).writerows(table)
    return out.getvalue().encode()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
    book.save(out := io.BytesIO())
    return out.getvalue()


TABLE = [["text", "label"], *PAIRS]
UNTIDY = [["Survey, 2026"], [], ["", " Utterance ", "INTENT", "note"], ["", "", "", ""]]
UNTIDY += [["", *pair, "x"] for pair in PAIRS]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS).encode()
FILES = {
    "a.csv": delimited(TABLE),
    "SEMICOLONS.CSV": b"\xef\xbb\xbfsep=;\r\n" + delimited(UNTIDY, delimiter=";"),
    "tabs.csv": delimited(TABLE, delimiter="\t", lineterminator="\n"),
    "joined.csv": delimited([*TABLE[:3], [], TABLE[0], *TABLE[3:]], quoting=csv.QUOTE_ALL),
    "a.tsv": delimited(UNTIDY, delimiter="\t"),
    "a.tsv.gz": gzip.compress(delimited(TABLE, delimiter="\t")),
    "records.json": json.dumps(RECORDS, indent=1).encode(),
    "pairs.json.gz": gzip.compress(json.dumps(PAIRS).encode()),
    "wrapped.json": json.dumps({"version": 2, "data": RECORDS}).encode(),
    "lines.json": LINES,
    "list.jsonl": json.dumps(RECORDS, indent=1).encode(),
    "a.jsonl.gz": gzip.compress(LINES),
    "a.parquet": pd.DataFrame(RECORDS, index=[5, 3, 9, 1, 0, 7]).to_parquet(),
    "a.xlsx": workbook(Notes=[["Made in May"]], Data=[*UNTIDY[:6], ["", 42, "a/b"], *UNTIDY[7:]]),
}
