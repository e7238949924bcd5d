"""95% intervals by the percentile bootstrap. They are seeded, so the same data gives the same interval."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from edgekit.records import Array
from edgekit.scoring.agreement import concordances

Interval = tuple[float, float]
_BATCHES, _RESAMPLES_PER_BATCH = 4, 250  # in batches, to bound the memory that a large data set takes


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
