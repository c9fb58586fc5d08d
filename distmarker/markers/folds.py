"""Stratified folds that never split a group."""

import numpy as np


def linked(*keys: np.ndarray) -> np.ndarray:
    """Number the groups of rows that share a value in any of the keys, directly or through other rows."""
    rows = np.arange(len(keys[0]))
    firsts = [first[codes] for _, first, codes in (np.unique(key, True, True) for key in keys)]
    if all(np.array_equal(first, rows) for first in firsts):  # Spares `score` the import.
        return rows
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    edges = np.tile(rows, len(keys)), np.concatenate(firsts)
    graph = coo_array((np.ones(len(edges[0])), edges), shape=(len(rows), len(rows)))
    return connected_components(graph, directed=False)[1]


def groups_per_class(y: np.ndarray, groups: np.ndarray) -> tuple[int, int]:
    """How many groups hold a control (1), and how many a case (0)."""
    return len(np.unique(groups[y == 1])), len(np.unique(groups[y == 0]))


def independent(y: np.ndarray, groups: np.ndarray, numeric: bool) -> int:
    """How many groups there are: in all for a numeric target, and otherwise of the smaller class."""
    return len(np.unique(groups)) if numeric else min(groups_per_class(y, groups))


def strata(y: np.ndarray, numeric: bool) -> np.ndarray:
    """What folds should share evenly: the classes, or the fifths of a numeric target."""
    if not numeric:
        return y
    edges = np.quantile(y, [0.2, 0.4, 0.6, 0.8])
    # Counting from both sides gives a value that many rows share, such as no decline, a stratum of its own.
    places = np.searchsorted(edges, y, "left") + np.searchsorted(edges, y, "right")
    return np.unique(places, return_inverse=True)[1]


def stratified(
    y: np.ndarray, groups: np.ndarray, count: int, rng: np.random.Generator, sites: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold. Groups are dealt largest first, each to the fold with least of its strata `y`.

    They are dealt site by site, which spreads each site's strata over the folds too.
    """
    _, firsts, codes = np.unique(groups, return_index=True, return_inverse=True)
    members = np.zeros((codes.max() + 1, int(y.max()) + 1))
    np.add.at(members, (codes, y.astype(int)), 1)
    shares = members / np.maximum(members.sum(0), 1)
    order = rng.permutation(len(members))
    if sites is not None:
        order = order[np.argsort(sites[firsts][order], kind="stable")]
    held, folds = np.zeros((count, members.shape[1])), np.empty(len(members), int)
    for group in order[np.argsort(-members.sum(1)[order], kind="stable")]:
        folds[group] = np.lexsort((held.sum(1), (held @ shares[group]).round(14)))[0]
        held[folds[group]] += shares[group]
    return folds[codes]


def exchangeable(groups: np.ndarray, within: np.ndarray) -> list[np.ndarray]:
    """The rows (groups, size) of each set of groups with one size and the same values of `within`."""
    order = np.lexsort((within, groups))
    alike: dict[tuple, list[np.ndarray]] = {}
    for rows in np.split(order, np.flatnonzero(np.diff(groups[order])) + 1):
        alike.setdefault(tuple(within[rows]), []).append(rows)
    return [np.array(members) for members in alike.values()]


def shuffled(y: np.ndarray, groups: np.ndarray, within: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Labels exchanged between whole groups that are `exchangeable`."""
    result = y.copy()
    for members in exchangeable(groups, within):
        result[members] = y[rng.permutation(members)]
    return result
