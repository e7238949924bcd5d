"""95% intervals by the percentile bootstrap. They are seeded, so the same data gives the same interval."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from edgekit.records import Array
from edgekit.scoring.agreement import concordances

Interval = tuple[float, float]
_BATCHES, _RESAMPLES_PER_BATCH = 4, 250  # in batches, to bound the memory that a large data set takes
_RESAMPLES = _BATCHES * _RESAMPLES_PER_BATCH
_MANY_CLUSTERS = 200
_FEW_CLUSTERS_T = {2: 12.706, 3: 4.303, 4: 3.182, 5: 2.776}
"""Student's t. A resampled mean stays within its clusters, which so few do not span 95% of the time."""
_GROUPS_AT_ONCE = 100
_Z = NormalDist().inv_cdf(0.975)


def bootstrap_interval(count: int, statistic: Callable[[Array], ArrayLike | Sequence[float | None]]) -> Interval | None:
    """`statistic` takes one resample of the indices below `count` per row. It gives None or NaN where undefined."""
    if count < 2:
        return None
    rng = np.random.default_rng(0)
    batches = [statistic(rng.integers(count, size=(_RESAMPLES_PER_BATCH, count))) for _ in range(_BATCHES)]
    values = np.array(batches, float)
    if np.isnan(values).all():
        return None
    low, high = np.nanpercentile(values, (2.5, 97.5)).tolist()
    return low, high


def mean_interval(values: Array) -> Interval | None:
    return bootstrap_interval(len(values), lambda draws: values[draws].mean(axis=1))


def concordance_interval(first: Array, second: Array) -> Interval | None:
    return bootstrap_interval(len(first), lambda draws: concordances(first[draws], second[draws]))


def cluster_intervals(totals: Array, weights: Array, sizes: Array) -> Array:
    """The low and high ends for each group's sum(totals) / sum(weights), from resampling its clusters.

    `totals` and `weights` have a value per cluster, group after group, and `sizes` says how many each group has. With
    under two, the ends are NaN. Groups of one size share their draws, which makes the resampling a matrix product, and
    a group's interval independent of the other groups.
    """
    ends = np.full((len(sizes), 2), np.nan)
    starts = np.cumsum(sizes) - sizes
    for size in set(sizes.tolist()) - {0, 1}:
        groups = np.flatnonzero(sizes == size)
        for first in range(0, len(groups), _GROUPS_AT_ONCE):
            some = groups[first : first + _GROUPS_AT_ONCE]
            clusters = starts[some, None] + np.arange(size)
            interval = _resampled if max(_FEW_CLUSTERS_T) < size <= _MANY_CLUSTERS else _normal_limit
            ends[some] = interval(totals[clusters], weights[clusters])
    return ends


def _resampled(totals: Array, weights: Array) -> Array:
    size = totals.shape[1]
    order = np.lexsort((weights, totals))  # so that the order of scouting does not matter
    totals, weights = np.take_along_axis(totals, order, 1), np.take_along_axis(weights, order, 1)
    times_drawn = _times_drawn(size)
    means = (totals @ times_drawn) / (weights @ times_drawn)
    means.sort(axis=1)
    tail = int(NormalDist().cdf(-_reach(size)) * _RESAMPLES)
    return np.asarray(means[:, [tail, -1 - tail]])


@lru_cache(maxsize=1)
def _times_drawn(size: int) -> Array:
    """Clusters x resamples."""
    draws = np.random.default_rng(0).integers(size, size=(size, _RESAMPLES)) * _RESAMPLES + np.arange(_RESAMPLES)
    return np.bincount(draws.ravel(), minlength=draws.size).reshape(draws.shape).astype(float)


def _normal_limit(totals: Array, weights: Array) -> Array:
    """What resampling very many clusters comes to, and what very few need in its place."""
    weight = weights.sum(axis=1, keepdims=True)
    mean = totals.sum(axis=1, keepdims=True) / weight
    error = np.sqrt(np.square(totals - mean * weights).sum(axis=1, keepdims=True)) / weight
    return np.asarray(mean + error * _reach(totals.shape[1]) * np.array([-1, 1]))


def _reach(size: int) -> float:
    """In standard errors. Plain percentiles are too narrow for few clusters, so they expand to Student's t."""
    freedom = size - 1
    t = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    return float(_FEW_CLUSTERS_T.get(size, t) * np.sqrt(size / freedom))
