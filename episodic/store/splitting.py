"""Divide a view into train, val and test, by content alone."""

import math
import warnings
from collections.abc import Mapping

import numpy as np

from episodic.errors import EpisodicError, counted, listed
from episodic.rng import Ints, Words, key, permutation, words
from episodic.store.selecting import field_of
from episodic.store.view import HIDDEN, Assignment, View

WAYS_TO_SPLIT = ("class", "task", "language", "group", "sample")

Parts = Mapping[str, float | list[str]]


def divided(view: View, by: str, parts: Parts, seed: int, keep_groups: bool) -> Assignment:
    fractions = [part if isinstance(part, float) else 0.0 for part in parts.values()]
    named = any(isinstance(part, list) for part in parts.values())
    if min(fractions) < 0 or not (
        math.isclose(sum(fractions), 1) or (named and not any(fractions))
    ):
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
    of_row[view.store.arrays["augmented"] & (of_row != 0)] = HIDDEN  # Copies are for training.
    sizes = np.bincount(of_row + 1, minlength=len(parts) + 1)[1:]
    for (split, part), size in zip(parts.items(), sizes, strict=True):
        if part and not size:
            raise EpisodicError(
                f"Splitting by {by} leaves {split!r} empty: there is too little to divide. "
                "Ask for fewer parts, or split another way."
            )
    return Assignment(list(parts), of_row)


def _by_name(
    view: View, rows: Ints, by: str, parts: Parts, fractions: list[float], stream: Words
) -> Ints:
    field = field_of(view, "label" if by == "class" else by, rows)
    if nameless := int((field.of_row < 0).sum()):
        raise EpisodicError(
            f"Cannot split by {by}, which is missing from {counted(nameless, 'sample')}. "
            "Select the samples that have one first."
        )
    part_of = np.full(len(field.names), HIDDEN)
    for number, names in enumerate(parts.values()):
        if isinstance(names, list):
            places = field.places(by, names)
            if twice := [field.names[place] for place in places if part_of[place] != HIDDEN]:
                raise EpisodicError(f"{listed(twice)} cannot be in two parts. Name each once.")
            part_of[places] = number
    if any(fractions):
        rest = np.flatnonzero(part_of == HIDDEN)
        shuffled = rest[permutation(stream, len(rest))]
        part_of[shuffled] = np.arange(len(parts)).repeat(_apportion(len(rest), fractions))
    return part_of[field.of_row]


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
    """Divide each class in proportion, moving whatever a text or a group links as one unit."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    store = view.store
    identities, texts = np.unique(store.arrays["identity"][rows], return_inverse=True)
    group_of_row = store.arrays["group"][rows]
    grouped = (group_of_row != 0) & keep_groups
    is_copy = store.arrays["augmented"][rows]
    if (is_copy & ~grouped).any():
        raise EpisodicError(
            "Splitting by sample could put an augmented copy in train and its original in test. "
            "Give each copy the group of its original, or load without augmented=True."
        )
    groups = len(identities) + np.unique(group_of_row[grouped], return_inverse=True)[1]
    nodes = len(identities) + len(groups)
    links = coo_array((np.ones(len(groups), bool), (texts[grouped], groups)), shape=(nodes, nodes))
    units = np.unique(connected_components(links, directed=False)[1][texts], return_inverse=True)[1]

    sizes = np.bincount(units, ~is_copy)
    names = np.full(len(sizes), identities[-1])
    np.minimum.at(names, units, identities[texts])
    homes = np.full(len(sizes), len(store.class_names))
    np.minimum.at(homes, units, store.cells["class"][store.arrays["cell"][rows]])
    order = np.lexsort((words(stream, names), homes))

    # Rounding running totals, not each class's share, keeps the whole in proportion too.
    ends = sizes[order].cumsum()
    is_last = np.r_[np.diff(homes[order]) != 0, True]
    home = is_last.cumsum() - is_last
    bounds = np.r_[0, ends[is_last]]
    cuts = np.diff(np.floor(bounds[:, None] * np.cumsum(fractions)[:-1] + 0.5), axis=0)
    middles = ends - sizes[order] / 2 - bounds[home]
    part_of = np.empty(len(sizes), np.int64)
    part_of[order] = (middles[:, None] > cuts[home]).sum(1)
    return part_of[units]


def warn_of_divided_groups(view: View, by: str) -> None:
    if "group" in view.store.constant:
        return
    groups = view.store.arrays["group"]
    by_split = np.concatenate([np.unique(groups[view.rows(split)]) for split in view.splits])
    _, splits_of_group = np.unique(by_split[by_split != 0], return_counts=True)
    if count := int((splits_of_group > 1).sum()):
        warnings.warn(
            f"Splitting by {by} divides {counted(count, 'group')} between splits. "
            'by="group" and by="sample" keep groups whole.',
            stacklevel=3,
        )
