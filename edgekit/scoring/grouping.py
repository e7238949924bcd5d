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
    # Neighbouring rows mostly belong together, so sort only the first of each stretch.
    differs = np.zeros(len(columns[0]), bool)
    differs[0] = True
    for column in columns:
        differs[1:] |= column[1:] != column[:-1]
    starts = np.flatnonzero(differs)
    key, span = np.zeros(len(starts), np.int64), 1
    for column in columns:
        codes = column[starts].astype(np.int64)
        codes -= codes.min()
        if span * (width := int(codes.max()) + 1) >= 1 << 63:
            key, span = np.unique(key, return_inverse=True)[1], len(key)
        key, span = key * width + codes, span * width
    _, first, of_stretch = np.unique(key, return_index=True, return_inverse=True)
    return Groups(np.repeat(of_stretch, np.diff(starts, append=len(differs))), starts[first])


def commonest(group: Array, codes: Array, count: int) -> Array:
    """The most frequent code in each of `count` groups: the lowest in a tie, and -1 in an empty group."""
    if 0 < count * (width := int(codes.max(initial=0)) + 1) <= len(codes):  # a tally is quicker than a sort
        tally = np.bincount(np.multiply(group, width, dtype=int) + codes, minlength=count * width).reshape(count, width)
        return np.where(tally.any(axis=1), tally.argmax(axis=1), -1)
    pairs = group_by(group, codes)
    ranked = pairs.first_row[np.argsort(-np.bincount(pairs.of_row), kind="stable")]
    present, best = np.unique(group[ranked], return_index=True)
    winners = np.full(count, -1)
    winners[present] = codes[ranked[best]]
    return winners
