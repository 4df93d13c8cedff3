"""Divide a view into train, val and test, by content alone."""

import math
import warnings

import numpy as np

from episodic.corpus.links import copy_links, joined, least_of_each, translation_links
from episodic.corpus.selecting import FieldValues, field_of, whole_task_names
from episodic.corpus.shares import PublishedNames, Shares
from episodic.corpus.view import HIDDEN, Assignment, View
from episodic.errors import EpisodicError, counted, listed
from episodic.rng import Ints, Words, key, permutation, words

WAYS_TO_SPLIT = ("class", "task", "language", "group", "sample")


def divided(view: View, by: str, parts: Shares, seed: int, keep_groups: bool) -> Assignment:
    fractions = [part if isinstance(part, float) else 0.0 for part in parts.values()]
    named = any(isinstance(part, list) for part in parts.values())
    only_names = named and not any(fractions)
    if min(fractions) < 0 or not (math.isclose(sum(fractions), 1) or only_names):
        raise EpisodicError(
            f"The fractions of a split must sum to 1, and these sum to {sum(fractions):g}. "
            "They share whatever the lists of names leave."
        )
    if by == "sample" and named:
        raise EpisodicError('Samples have no names: with by="sample", give fractions.')
    rows = view.rows()
    stream = key("split", by, seed)
    of_row = np.full(view.store.size, HIDDEN, np.int32)
    if by == "sample":
        of_row[rows] = _by_sample(view, rows, fractions, stream, keep_groups)
    else:
        of_row[rows] = _by_name(view, rows, by, parts, fractions, stream)
    sizes = np.bincount(of_row[~view.store.is_copy()] + 1, minlength=len(parts) + 1)[1:]
    for (split, part), size in zip(parts.items(), sizes, strict=True):
        if part and not size:
            raise EpisodicError(
                f"Splitting by {by} leaves {split!r} empty: there is too little to divide. "
                "Ask for fewer parts, or split another way."
            )
    return Assignment(list(parts), of_row)


def _by_name(
    view: View, rows: Ints, by: str, parts: Shares, fractions: list[float], stream: Words
) -> Ints:
    field = field_of(view, "label" if by == "class" else by, rows)
    if nameless := int((field.of_row < 0).sum()):
        raise EpisodicError(
            f"Cannot split by {by}, which is missing from {counted(nameless, 'sample')}. "
            "Select the samples that have one first."
        )
    part_of = np.full(len(field.names), HIDDEN)
    for number, names in enumerate(parts.values()):
        if isinstance(names, PublishedNames) and by == "class":
            names = names.among(list(field.names))
        if isinstance(names, list):
            places = field.places(by, whole_task_names(view, names) if by == "task" else names)
            if twice := [field.names[place] for place in places if part_of[place] != HIDDEN]:
                raise EpisodicError(f"{listed(twice)} cannot be in two parts. Name each once.")
            part_of[places] = number
    if any(fractions):
        leader = np.arange(len(part_of))
        if by == "group":
            leader = _leaders(view, rows, field)
        elif by == "task":
            leader = _task_leaders(view, field.names)
        dealt = part_of.copy()
        np.maximum.at(dealt, leader, part_of)  # A named group takes those linked with it along.
        rest = np.unique(leader[dealt[leader] == HIDDEN])
        shuffled = rest[permutation(stream, len(rest))]
        dealt[shuffled] = np.arange(len(parts)).repeat(_apportion(len(rest), fractions))
        part_of = np.where(part_of == HIDDEN, dealt[leader], part_of)
    return part_of[field.of_row]


def _leaders(view: View, rows: Ints, groups: FieldValues) -> Ints:
    """Return for each group the first of those that copies and translations link it with."""
    sets = joined([groups.of_row + 1, copy_links(view, rows), translation_links(view, rows)])
    first = np.full(sets.max() + 1, len(groups.names))
    np.minimum.at(first, sets, groups.of_row)
    leaders = np.empty(len(groups.names), np.int64)
    leaders[groups.of_row] = first[sets]
    return leaders


def _task_leaders(view: View, names: list[str]) -> Ints:
    """Return for each task the first of those that have its `task` field, in any language."""
    fields = {task.name: task.task_field or task.name for task in view.store.tasks}
    first: dict[str, int] = {}
    return np.array([first.setdefault(fields[name], place) for place, name in enumerate(names)])


def _apportion(total: int, fractions: list[float]) -> Ints:
    """Return whole shares of `total` nearest to `fractions`, with at least one each if possible."""
    exact = np.array(fractions) * total
    shares = np.floor(exact).astype(np.int64)
    shares[np.argsort(shares - exact, kind="stable")[: total - shares.sum()]] += 1
    for part in np.flatnonzero((shares == 0) & (exact > 0)):
        if shares.max() > 1:
            shares[shares.argmax()] -= 1
            shares[part] = 1
    return shares


def _by_sample(
    view: View, rows: Ints, fractions: list[float], stream: Words, keep_groups: bool
) -> Ints:
    """Divide each class in proportion, moving equal and linked samples as one unit."""
    store = view.store
    identities, is_copy = store.identities(rows), store.is_copy(rows)
    links = [copy_links(view, rows)]
    if keep_groups:
        links += [store.groups(rows), translation_links(view, rows)]
    if (is_copy & ~np.any(links, axis=0)).any():
        raise EpisodicError(
            "Splitting by sample could put an augmented copy in train and its original in test. "
            "Keep the originals and their groups, or load without augmented=True."
        )
    units = joined([identities, *links])
    sizes, names = np.bincount(units, ~is_copy), least_of_each(units, identities)
    # A unit that has several classes counts towards the first of them.
    classes = np.full(len(sizes), len(store.class_names))
    np.minimum.at(classes, units, store.classes_of(rows))
    order = np.lexsort((words(stream, names), classes))

    # Rounding running totals, not each class's share, keeps the whole in proportion too.
    ends = sizes[order].cumsum()
    is_last = np.r_[np.diff(classes[order]) != 0, True]
    class_rank = is_last.cumsum() - is_last
    bounds = np.r_[0, ends[is_last]]
    cuts = np.diff(np.floor(bounds[:, None] * np.cumsum(fractions)[:-1] + 0.5), axis=0)
    middles = ends - sizes[order] / 2 - bounds[class_rank]
    part_of = np.empty(len(sizes), np.int64)
    part_of[order] = (middles[:, None] > cuts[class_rank]).sum(1)
    return part_of[units]


def warn_of_divided_groups(view: View, by: str) -> None:
    if by == "sample" or not (view.store.has_groups or view.store.has_ids):
        return
    rows = view.rows()
    groups = view.store.groups(rows)
    groups = np.where(groups != 0, groups, translation_links(view, rows))
    by_split = [np.unique(groups[view.split_of_row[rows] == n]) for n in range(len(view.splits))]
    named = np.concatenate(by_split)
    _, splits_of_group = np.unique(named[named != 0], return_counts=True)
    if count := int((splits_of_group > 1).sum()):
        warnings.warn(
            f"Splitting by {by} divides {counted(count, 'group')} between splits (the "
            'translations of a sample count as one). by="sample" keeps them whole.',
            stacklevel=3,
        )
