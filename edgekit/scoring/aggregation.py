"""From the severities of organs to one value for each group of them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from edgekit.records import Array
from edgekit.scoring.bootstrap import cluster_intervals
from edgekit.scoring.grouping import group_by

Rule = Literal["mean", "area-weighted", "median", "worst-slice"]
RULES: dict[Rule, str] = {
    "mean": "the mean of the organs",
    "area-weighted": "the mean of the organs, each weighted by its area",
    "median": "the median of the organs",
    "worst-slice": "the worst slice of each root, then the mean of the roots",
}


class Summary(NamedTuple):
    """A value per group. NaN stands for one that the group cannot give."""

    value: Array
    interval: Array
    """Groups x 2."""
    clusters: Array


def worst_of_each(root: Array, severity: Array) -> Array:
    """The row of each root's worst slice. Roots are numbered from 0 without gaps."""
    order = np.argsort(root, kind="stable")
    worst = np.maximum.reduceat(severity[order], np.flatnonzero(np.diff(root[order], prepend=-1)))
    rows, chosen = np.flatnonzero(severity == worst[root]), np.zeros(len(worst), int)
    chosen[root[rows]] = rows
    return chosen


def means(count: int, group: Array, cluster: Array, values: Array, weights: Array | None = None) -> Summary:
    """For `count` groups. The interval resamples the clusters within a group."""
    clusters = group_by(group, cluster)
    owner = group[clusters.first_row]
    totals, sizes = (
        np.bincount(clusters.of_row, values if weights is None else values * weights),
        np.bincount(owner, minlength=count),
    )
    masses = np.bincount(clusters.of_row, weights)
    value = shares(np.bincount(owner, totals, count), np.bincount(owner, masses, count))
    return Summary(value, cluster_intervals(totals, masses, sizes).clip(0, 100), sizes)


def medians(count: int, group: Array, cluster: Array, values: Array) -> Summary:
    """The interval is Woodruff's: that of the share of values below the median, read back as values."""
    sizes = np.bincount(group, minlength=count)
    by_value = np.argsort(values)
    narrow = group[by_value].astype(np.min_scalar_type(count))  # NumPy sorts short integers in linear time
    ordered = np.append(values[by_value[np.argsort(narrow, kind="stable")]], np.nan)
    starts = np.where(sizes > 0, np.cumsum(sizes) - sizes, len(values))

    def ranked(place: Array) -> Array:
        return np.asarray(ordered[starts + np.nan_to_num(place).clip(0, np.maximum(sizes - 1, 0)).astype(int)])

    median = (ranked((sizes - 1) // 2) + ranked(sizes // 2)) / 2
    below = means(count, group, cluster, (np.sign(median[group] - values) + 1) / 2)
    low, high = (0.5 + below.interval.T - below.value) * (sizes - 1)
    interval = np.column_stack([ranked(np.floor(low)), ranked(np.ceil(high))])
    return Summary(median, np.where(np.isnan(below.interval), np.nan, interval), below.clusters)


def shares(part: Array, whole: Array) -> Array:
    return np.asarray(part / np.where(whole > 0, whole, np.nan))


def area_under_curve(points: Sequence[tuple[int, float]]) -> float:
    """By trapezoids, from (day, severity) in order of day."""
    return sum((end - start) * (first + second) / 2 for (start, first), (end, second) in pairwise(points))
