"""Continual learning: scenarios of stages, and their scores. See docs/continual.md."""

from episodic.continual.drifting import gaussian, gaussian_chances
from episodic.continual.matrix import AccuracyMatrix, accuracy
from episodic.continual.scenario import Scenario, Stage
from episodic.continual.scenarios import (
    class_incremental,
    domain_incremental,
    in_sequence,
    permuted_pixels,
)

__all__ = [
    "AccuracyMatrix",
    "Scenario",
    "Stage",
    "accuracy",
    "class_incremental",
    "domain_incremental",
    "gaussian",
    "gaussian_chances",
    "in_sequence",
    "permuted_pixels",
]
