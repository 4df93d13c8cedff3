"""Reports that were saved in earlier formats still open, and pair with today's."""

import json

import numpy as np
import pytest
import torch

import episodic
from episodic.evaluation import Report
from episodic.protocols import OpenSet
from tests.helpers import ROOT, rows

SAVED = ROOT / "tests/formats/1/report.json"
SECOND = ROOT / "tests/formats/2/report.json"


def scored():
    samples = [
        row for language in ("de", "en") for row in rows([6] * 5, teacher="t", language=language)
    ]
    protocol = OpenSet(ways=3, shots=1, queries=3)
    episodes = episodic.Episodes(episodic.load(samples), protocol=protocol, seed=3, count=8)
    return episodic.evaluate(
        lambda episode: torch.eye(3)[episode.query.sample_ids % 3], episodes, interval="bootstrap"
    )


def test_a_report_of_format_1_opens_whole():
    saved, opened = json.loads(SAVED.read_text()), Report.load(SAVED)
    assert saved.pop("format") == 1
    for by in ("by_task", "by_language"):
        parts = saved.pop(by)
        assert getattr(opened, by).keys() == parts.keys()
        for name, part in getattr(opened, by).items():
            assert part.summary().items() >= parts[name].items()
    assert opened.to_dict().items() >= saved.items()
    assert Report.from_dict(opened.to_dict()) == opened


def test_a_report_of_format_1_pairs_with_a_new_one():
    old, new = Report.load(SAVED), scored()
    assert np.std(old.scores) > 0
    for paired in (episodic.compare(old, new), episodic.compare(new, old)):
        assert (paired.difference, paired.ci95, paired.macro_f1_difference) == (0, 0, 0)
        assert paired.auroc_difference is None
    assert (old.auroc, new.auroc) == (None, 0.5)


def test_a_report_of_format_2_opens_whole():
    assert Report.load(SECOND) == scored()


@pytest.mark.parametrize(
    "change", [{"format": 3}, {"auroc_scores": [1.0] * 8}, {"support_tasks": ["t/de"]}]
)
def test_an_edited_or_later_report_is_refused(change):
    with pytest.raises(episodic.DataError, match="edited, or has a later format"):
        Report.from_dict(scored().to_dict() | change)


if __name__ == "__main__":
    assert not SECOND.exists()
    scored().save(SECOND)
