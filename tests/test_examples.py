"""The examples, on a tiny model."""

import re

import pytest

from tests.helpers import ROOT, run


@pytest.mark.parametrize(
    ("script", "options", "printed"),
    [
        ("protonet", [], r"Paired difference in accuracy: (\S+) ±"),
        ("maml", [], r"After: <Report of 5 episodes: (\S+) ±"),
        ("maml", ["--second-order"], r"After: <Report of 5 episodes: (\S+) ±"),
        (
            "protomaml",
            ["--second-order", "--gold-share", 0.25],
            r"After: <Report of 5 episodes: (\S+) ±",
        ),
        ("finetune", ["--task", "minilm/es"], r"on 20 samples: (\S+) % right of 40"),
    ],
)
def test_learners_run(demo_tree, tiny_model, script, options, printed):
    small = "--model", tiny_model, "--steps", 3, "--score-episodes", 5, "--lr", 0.01
    output = run(ROOT / f"examples/{script}.py", demo_tree, *small, *options)
    assert -100 <= float(re.search(printed, output)[1]) <= 100


def test_the_demos_training_rises_on_unseen_classes():
    scores = re.findall(r"(\S+) ±", run(ROOT / "examples/demo_training.py"))
    assert float(scores[-1]) > float(scores[0]) + 30
