"""Which samples must stay on one side, of an episode or of a split.

Samples of one `group` must. So must an augmented copy and its original, and translations, which
are samples that share an id across languages.
"""

from collections.abc import Sequence

import numpy as np

from episodic.columns import Array
from episodic.corpus.view import View
from episodic.rng import Ints, Words, words


def copy_links(view: View, rows: Ints) -> Words:
    """Return for each of `rows` a key that copies share with their original, or 0."""
    store = view.store
    is_copy = store.is_copy(rows)
    if not is_copy.any():
        return np.zeros(len(rows), np.uint64)
    ids, tasks = store.linking_ids[rows], store.tasks_of(rows)
    # Ids often count from 0 again in each task and split.
    keys = words(words(ids, tasks), view.split_of_row[rows].astype(np.int64))
    is_linked = (ids != 0) & np.isin(keys, keys[is_copy]) & np.isin(keys, keys[~is_copy])
    return np.where(is_linked, keys, 0)


def translation_links(view: View, rows: Ints) -> Words:
    """Return for each of `rows` its id if that occurs in another language too, or else 0."""
    store = view.store
    languages = np.unique([task.language or "" for task in store.tasks], return_inverse=True)[1]
    if not store.has_ids or not languages.any():
        return np.zeros(len(rows), np.uint64)
    ids = store.linking_ids[rows]
    of_row = languages[store.tasks_of(rows)]
    _, first, places = np.unique(ids, return_index=True, return_inverse=True)
    in_several = np.bincount(places, of_row != of_row[first][places]) > 0
    return np.where(in_several[places], ids, 0)


def joined(links: Sequence[Array]) -> Ints:
    """Number the sets of rows that `links` join. Equal values other than 0 join their rows."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size, starts, ends = len(links[0]), [], []
    for keys in links:
        linked = np.flatnonzero(keys)
        _, first, places = np.unique(keys[linked], return_index=True, return_inverse=True)
        starts.append(linked)
        ends.append(linked[first][places])
    edges = np.concatenate(starts), np.concatenate(ends)
    graph = coo_array((np.ones(len(edges[0]), bool), edges), shape=(size, size))
    return connected_components(graph, directed=False)[1].astype(np.int64)


def least_of_each(sets: Ints, values: Words) -> Words:
    """Return the least of `values` in each set, leaving out 0. A set with no other gets 0."""
    one = np.uint64(1)
    least = np.full(sets.max() + 1, np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(least, sets, values - one)  # 0 wraps around to the largest, and back again.
    return least + one


def own_groups(view: View, rows: Ints) -> Words:
    """Return each row's group. A row without one is a group of its own."""
    groups = view.store.groups(rows)
    return np.where(groups != 0, groups, view.store.identities(rows))


def linked_groups(view: View, rows: Ints, *, translations: bool) -> Words:
    """Return `own_groups`, merged where copies, or `translations` if asked for, link them."""
    links = [copy_links(view, rows)]
    if translations:
        links.append(translation_links(view, rows))
    if not any(keys.any() for keys in links):
        return own_groups(view, rows)
    groups, identities = view.store.groups(rows), view.store.identities(rows)
    # Equal samples count as one, so whichever of them is drawn must have the links of all.
    sets = joined([*links, groups, identities])
    # Named by content, so that neither ids nor file names can change a draw.
    named = least_of_each(sets, groups)
    return np.where(named != 0, named, least_of_each(sets, identities))[sets]
