"""Grouping a million rows by whole-number codes, without a loop in Python."""

from typing import NamedTuple

import numpy as np

from edgekit.records import Array


class Groups(NamedTuple):
    of_row: Array
    """Each row's group. They are numbered from 0, in the order of their codes."""
    first_row: Array
    """Each group's first row."""


def group_by(*columns: Array) -> Groups:
    if not len(columns[0]):
        return Groups(np.zeros(0, int), np.zeros(0, int))
    key, span = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        lowest = int(column.min())
        if (width := int(column.max()) - lowest + 1) == 1:
            continue
        if span * width >= 1 << 63:
            key, span = group_by(key).of_row, len(key)
        key *= width
        key += column - lowest
        span *= width
    # Neighbouring rows mostly belong together, so sort only the first of each stretch.
    starts = np.flatnonzero(np.concatenate([[True], key[1:] != key[:-1]]))
    _, first, of_stretch = np.unique(key[starts], return_index=True, return_inverse=True)
    return Groups(np.repeat(of_stretch, np.diff(starts, append=len(key))), starts[first])


def commonest(group: Array, codes: Array, count: int) -> Array:
    """The most frequent code in each of `count` groups: the lowest in a tie, and -1 in an empty group."""
    pairs = group_by(group, codes)
    ranked = pairs.first_row[np.argsort(-np.bincount(pairs.of_row), kind="stable")]
    present, best = np.unique(group[ranked], return_index=True)
    winners = np.full(count, -1)
    winners[present] = codes[ranked[best]]
    return winners
