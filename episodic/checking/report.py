"""`check`: run every check on a corpus."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from episodic.checking.findings import Finding, first_few
from episodic.checking.overlaps import overlaps
from episodic.checking.quality import teachers, truncation, unknown_rates, unknown_tokens
from episodic.checking.spellings import similar_names
from episodic.checking.task_columns import task_columns
from episodic.corpus.corpus import Corpus, checked_corpus
from episodic.corpus.summary import targets_without_classes
from episodic.corpus.view import View
from episodic.errors import SamplingError, counted
from episodic.plans.candidates import find_candidates
from episodic.protocols import Ranges
from episodic.schema.reading import Reading


@dataclass(frozen=True)
class CheckReport:
    """What `check` found.

    Attributes:
        findings: Errors first, then warnings.
        unknown_rates: The share of unknown tokens in each language.
        reading: The corpus's `reading`.
    """

    findings: list[Finding]
    unknown_rates: dict[str, float]
    reading: Reading = field(default_factory=Reading)

    @property
    def ok(self) -> bool:
        """Whether there are no errors."""
        return all(finding.severity != "error" for finding in self.findings)

    @property
    def verdict(self) -> str:
        errors = sum(finding.severity == "error" for finding in self.findings)
        return f"{counted(errors, 'error')}, {counted(len(self.findings) - errors, 'warning')}"


def check(
    corpus: Corpus,
    *,
    ways: int | Literal["all"] | None = None,
    shots: int | None = None,
    queries: int | None = None,
) -> CheckReport:
    """Return everything in `corpus` that would spoil an experiment.

    Given any of `ways`, `shots` and `queries`, it also finds what is too small for that shape.
    """
    view = checked_corpus(corpus, "check").view
    if altered := view.store.altered_files():
        message = (
            "Files of the store fail their checksums. Copy it again, or load with rebuild=True."
        )
        damage = Finding("damaged-store", "error", len(altered), message, altered)
        return CheckReport([damage], {}, corpus.reading)
    rates = unknown_rates(view)
    findings = [
        *_bad_samples(corpus),
        *_unlabelled(view),
        *overlaps(view),
        *truncation(view),
        *unknown_tokens(rates),
    ]
    findings += [*similar_names(view), *teachers(view), *task_columns(view)]
    if (ways, shots, queries) != (None, None, None):
        shots, queries = (1 if count is None else count for count in (shots, queries))
        findings += _too_small(view, Ranges(ways=ways or "all", shots=shots, queries=queries))
    return CheckReport(
        sorted(findings, key=lambda finding: finding.severity), rates, corpus.reading
    )


def _bad_samples(corpus: Corpus) -> Iterator[Finding]:
    if rejected := corpus.rejected:
        message = "Samples or files cannot be read, and are left out."
        yield Finding("bad-samples", "error", len(rejected), message, first_few(rejected))


def _unlabelled(view: View) -> Iterator[Finding]:
    if targets_without_classes(view.store):
        return
    tallies = {split: view.tally(split) for split in view.splits}
    blanks = {split: int(own.counts[own.classes < 0].sum()) for split, own in tallies.items()}
    if count := sum(blanks.values()):
        examples = first_few(f"{split}: {size:,}" for split, size in blanks.items() if size)
        message = "Samples have no label, so episodes leave them out."
        yield Finding("unlabelled", "warning", count, message, examples)


def _too_small(view: View, shape: Ranges) -> Iterator[Finding]:
    problems = []
    for split in view.splits:
        wanted = np.ones(len(view.store.class_names), bool)
        try:
            skipped = find_candidates(
                view, split, shape, pools=None, skip=True, wanted=wanted
            ).skipped
            problems += [f"{split}: {item}" for item in skipped]
        except SamplingError as error:
            problems.append(f"{split}: nothing can be drawn. {' '.join(str(error).split())}")
    if problems:
        message = f"Classes or tasks are too small for {shape.ways} ways, {shape.shots} shots and "
        message += f"{shape.queries} queries."
        yield Finding("too-small", "error", len(problems), message, first_few(problems))
