"""Every Python example in the README and the manual runs, page by page."""

import re
import shutil

import pytest

from tests.helpers import ROOT, SMALL_TOKENIZER
from tests.image_files import write_cifar
from tests.sound_files import clip, write_librispeech, write_sound

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"(?ms)^```python\n(.*?)^```", page.read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    """Small stand-ins for the data sets that the manual opens."""
    root = tmp_path_factory.mktemp("downloads")
    write_cifar(root / "cifar100/train.bin", 200, 100)
    write_cifar(root / "cifar100/test.bin", 100, 100, seed=1)
    for speaker in range(4):
        write_librispeech(root / "LibriSpeech", "train-clean-100", ["A CAT", "A DOG"], speaker)
        for digit in range(5):
            write_sound(root / f"digits/{digit}_s{speaker}_0.wav", clip(2000, [digit, speaker]))
    return root


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, demo_tree, downloads, tmp_path, monkeypatch):
    # What `episodic demo --out demo` leaves.
    shutil.copytree(demo_tree, tmp_path / "demo/data")
    shutil.copytree(SMALL_TOKENIZER, tmp_path / "demo/tokenizer")
    (tmp_path / "downloads").symlink_to(downloads)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for example in examples(page):
        exec(compile(example, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
