"""`check`, and the pages and tables that show users' text."""

import json
import re
from html.parser import HTMLParser

import numpy as np
import pytest

import episodic
from episodic import Episodes, Loader
from tests.helpers import SMALL_TOKENIZER, load, rows, tokenizer, write_jsonl

CLEAN = rows([4, 4], split="train") + rows([0, 0, 4, 4], split="test")


def found(samples, shape=None, **options):
    report = episodic.check(load(samples, **options), **shape or {})
    return {finding.check: (finding.severity, finding.count) for finding in report.findings}


def taught(right):
    vectors = ({"c0": 3 if n < right else -3, "other": 0} for n in range(10))
    return [{**row, "teacher_encoding": v} for row, v in zip(rows([10]), vectors, strict=True)]


PREMISES = [{"premise": f"p{n // 3}", "hypothesis": f"h{n}", "label": n % 3} for n in range(6)]
VARIANTS = [{**row, "id": number // 2} for number, row in enumerate(rows([6]))]
TRANSLATED = [{**r, "id": n} for name in "ab" for n, r in enumerate(rows([3], language=name))]


@pytest.mark.parametrize(
    ("samples", "options", "expected"),
    [
        (CLEAN + CLEAN[:1], {"shape": {"ways": 2, "shots": 2, "queries": 2}}, {}),
        (CLEAN, {"shape": {"shots": 4}}, {"too-small": ("error", 2)}),
        ([*CLEAN, {**CLEAN[0], "label": "c1"}], {}, {"texts-in-two-classes": ("error", 1)}),
        (
            [*CLEAN, {**CLEAN[0], "split": "test"}, {**CLEAN[1], "split": "test"}],
            {},
            {"texts-in-two-splits": ("error", 2), "classes-in-two-splits": ("warning", 1)},
        ),
        (
            [*CLEAN, {**CLEAN[0], "group": 1}],
            {},
            {"copies-that-differ": ("warning", 1), "missing-groups": ("warning", 8)},
        ),
        ([{**row, "group": "g"} for row in CLEAN], {}, {"groups-in-two-splits": ("warning", 1)}),
        ([{**CLEAN[0], "group": "g"}, *CLEAN[1:]], {}, {"missing-groups": ("warning", 7)}),
        ([{**row, "group": row["text"]} for row in CLEAN[:8]] + CLEAN[8:], {}, {}),
        ([*CLEAN, {"text": "a", "split": "test"}], {}, {"unlabelled": ("warning", 1)}),
        ([*CLEAN, {**CLEAN[0], "text": "so " * 200}], {}, {"truncated": ("warning", 1)}),
        (taught(8), {}, {}),
        (taught(6), {}, {"teacher-disagrees": ("warning", 1)}),
        (taught(1), {}, {"teacher-disagrees": ("error", 1)}),
        ([{**CLEAN[0], "teacher_encoding": [2, 3]}], {}, {"teacher-order-unknown": ("warning", 1)}),
        (PREMISES, {}, {"repeated-premises": ("warning", 2)}),
        (PREMISES, {"columns": {"group": "premise"}}, {}),
        (VARIANTS, {}, {"repeated-ids": ("warning", 3)}),
        (VARIANTS, {"columns": {"group": "id"}}, {}),
        (TRANSLATED, {}, {}),
        (
            [{**row, "split": row["language"]} for row in TRANSLATED],
            {},
            {"translations-in-two-splits": ("warning", 3), "classes-in-two-splits": ("warning", 1)},
        ),
        (
            [*CLEAN, {**CLEAN[-1], "text": CLEAN[0]["text"].upper()}],
            {},
            {"same-input-in-two-splits": ("error", 1), "same-input-in-two-classes": ("error", 1)},
        ),
        (
            [*CLEAN, {**CLEAN[0], "text": f" {CLEAN[0]['text']}"}],
            {},
            {"same-input-twice": ("warning", 1)},
        ),
        *(
            (
                [
                    {"text": "one", "label": "x", field: "ab"},
                    {"text": "two", "label": "x", "language": "de", field: twin},
                ],
                {},
                {f"similar-{field}s": ("warning", 1)},
            )
            for field in ("label", "group")
            for twin in ("AB", "ａｂ", "ab.", "ab。")
        ),
    ],
)
def test_each_trouble_is_found_and_no_other(samples, options, expected):
    assert found(samples, **options) == expected


def test_images_that_resizing_makes_equal_are_found():
    samples = [
        {"image": np.full((side, side), 9, np.uint8), "label": split, "split": split}
        for side, split in ((4, "train"), (8, "test"))
    ]
    report = episodic.check(episodic.load(samples, encoder=episodic.images.Pixels(2)))
    assert "same-input-in-two-splits" in [finding.check for finding in report.findings]


def test_unknown_tokens_by_language():
    texts = {"en": "where is my card", "zh": "我的卡 is 在哪里"}
    report = episodic.check(
        load([{"text": t, "language": n, "label": "x"} for n, t in texts.items()])
    )
    ids = {name: tokenizer()(text)["input_ids"] for name, text in texts.items()}
    assert report.unknown_rates == {name: own.count(1) / len(own) for name, own in ids.items()}
    assert [finding.examples[0][:3] for finding in report.findings] == ["zh:"]


def test_exit_status_json_and_checksums(command, tmp_path):
    data = write_jsonl(tmp_path / "a.jsonl", PREMISES)
    assert "0 errors, 1 warning" in command("check", data)
    assert "repeated-premises" in command("check", data, "--strict", status=1)
    command("index", data, "--out", tmp_path / "store")

    write_jsonl(data, [*CLEAN, {"text": ""}])
    report = json.loads(command("check", data, "--json", status=1))
    assert (report["ok"], report["samples"]) == (False, 16)
    assert report["findings"][0]["examples"] == [f"{data}, line 17: its text is empty"]

    column = tmp_path / "store/text.npy"
    column.write_bytes(column.read_bytes().replace(b"p1", b"p2"))
    assert re.search(
        r"(?s)damaged-store.*text\.npy", command("check", tmp_path / "store", status=1)
    )


HOSTILE = "<script>alert(1)</script><b x=\"'>[red]\x1b[2J\u202e=SUM(A1)$x$"
SHOWN = "<script>alert(1)</script><b x=\"'>[red]\\x1b[2J\\u202e=SUM(A1)$x$"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        assert not {"src", "href", "x='"} & {name for name, _ in attributes}
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data


def test_markup_escapes_and_formulas_stay_text(command, tmp_path):
    fields = dict.fromkeys(("split", "teacher", "language"), HOSTILE)
    samples = [
        {**fields, "text": f"{HOSTILE} {n % 5}", "label": f"{HOSTILE} {n % 2}"} for n in range(6)
    ]
    data, page = write_jsonl(tmp_path / "\x1b<i>.jsonl", samples), tmp_path / "report.html"
    printed = [
        command("check", data, "--html", page, "--tokenizer", SMALL_TOKENIZER, status=1),
        command("check", data, "--json", status=1),
        command("info", data, "--classes"),
        command("show", data),
        command("show", data, "--ways", 9, status=1),
        command("cache"),
    ]
    corpus = load(data)
    episode = next(iter(Loader(Episodes(corpus, ways=2, shots=1, queries=1), 2)))[0]
    assert not {"\x1b", "\u202e"} & set("".join([*printed, repr(corpus), repr(episode)]))
    for html in (page.read_text(), corpus._repr_html_(), episode._repr_html_()):
        parsed = Page(html)
        assert SHOWN in parsed.text
        assert not {"script", "i"} & set(parsed.tags)
        assert "$x$" not in html
    assert Page(page.read_text()).tags.count("svg") == 2
    assert (
        f"{SHOWN} 3" in Page(Episodes(corpus, ways=2, shots=0, queries="all")[0]._repr_html_()).text
    )
