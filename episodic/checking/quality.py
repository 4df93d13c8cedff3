"""Find what tokenising lost, and teachers that do not fit their labels."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from episodic.checking.findings import Finding, described, first_few
from episodic.columns import Ragged
from episodic.corpus.summary import rows_by_task
from episodic.corpus.view import View
from episodic.encoders.text import FULL_LENGTH

# Above this share of unknown tokens, a tokenizer hardly knows the language.
MOST_UNKNOWN = 0.01
# Below this, the likelier cause is a wrong column order rather than a weak teacher.
LEAST_AGREEMENT = 0.5
USUAL_AGREEMENT = 0.8


def truncation(view: View) -> Iterator[Finding]:
    store, rows = view.store, view.rows()
    if not store.has_column(FULL_LENGTH):
        return
    full = store.values(FULL_LENGTH)[rows]
    cut = rows[full > store.lengths("tokens", rows)]
    if len(cut):
        message = (
            f"{len(cut) / len(rows):.1%} of the samples are cut to {store.max_length('tokens')} "
            f"tokens. The longest has {full.max():,}; raise max_length to keep more."
        )
        examples = first_few(described(view, row) for row in cut[:, None])
        yield Finding("truncated", "warning", len(cut), message, examples)


def unknown_rates(view: View) -> dict[str, float]:
    """Return the share of each language's tokens that the tokenizer does not know."""
    store, unknown_id = view.store, view.store.notes.get("unknown_id")
    if unknown_id is None:
        return {}
    unknown: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for _, task, rows in rows_by_task(view):
        language = store.tasks[task].language or ""
        for piece in store.in_pieces(rows):
            ids = store.read("input_ids", piece)
            assert isinstance(ids, Ragged)
            unknown[language] += int((ids.values == unknown_id).sum())
            total[language] += len(ids.values)
    return {language: unknown[language] / max(total[language], 1) for language in sorted(total)}


def unknown_tokens(rates: dict[str, float]) -> Iterator[Finding]:
    high = [name for name in sorted(rates, key=rates.__getitem__) if rates[name] > MOST_UNKNOWN]
    if high:
        message = (
            f"Over {MOST_UNKNOWN:.0%} of a language's tokens are unknown. Try another tokenizer."
        )
        examples = first_few(f"{name or 'all texts'}: {rates[name]:.1%}" for name in high[::-1])
        yield Finding("unknown-tokens", "warning", len(high), message, examples)


def teachers(view: View) -> Iterator[Finding]:
    store = view.store
    unordered: dict[str, None] = {}
    tallies: defaultdict[str, Counter[bool]] = defaultdict(Counter)
    for _, number, rows in rows_by_task(view):
        task, choices = store.tasks[number], store.teacher_choices(rows)
        classes = store.classes_of(rows)
        judged = (choices >= 0) & (classes >= 0)
        if judged.any() and task.columns is None:
            unordered[task.name] = None
        elif judged.any():
            agreed = np.count_nonzero(store.class_numbers[classes[judged]] == choices[judged])
            tallies[task.name].update({True: int(agreed), False: int(judged.sum() - agreed)})
    if unordered:
        message = "Nothing says which logit is which class. Give teacher_classes to use them."
        examples = first_few(map(repr, unordered))
        yield Finding("teacher-order-unknown", "warning", len(unordered), message, examples)
    agreement = {name: tally[True] / tally.total() for name, tally in tallies.items()}
    worst_first = sorted(agreement, key=agreement.__getitem__)
    if low := [name for name in worst_first if agreement[name] < USUAL_AGREEMENT]:
        yield Finding(
            "teacher-disagrees",
            "error" if agreement[low[0]] < LEAST_AGREEMENT else "warning",
            len(low),
            "The teacher's best guess is often not the label. Check the order of its classes.",
            first_few(f"task {name!r}: agrees on {agreement[name]:.1%}" for name in low),
        )
