"""Every Python example in the README and the manual runs, page by page."""

import re
import shutil

import pytest

from tests.helpers import ROOT, SMALL_TOKENIZER

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, demo_tree, tmp_path, monkeypatch):
    # What `episodic demo --out demo` leaves.
    shutil.copytree(demo_tree, tmp_path / "demo/data")
    shutil.copytree(SMALL_TOKENIZER, tmp_path / "demo/tokenizer")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
