"""Agreement between a model and a rater, in the terms that pathologists report."""

from dataclasses import dataclass

import numpy as np

from edgekit.records import Array
from edgekit.scoring.agreement import concordance
from edgekit.scoring.bootstrap import Interval, bootstrap_interval, concordance_interval


@dataclass(frozen=True)
class PercentAgreement:
    """None stands for a figure that the data cannot define. Shifts and differences are the model's from the rater's."""

    count: int
    ccc: float | None
    """Lin's concordance: `precision` times `bias_factor`."""
    ccc_interval: Interval | None
    precision: float | None
    """Pearson's r."""
    bias_factor: float | None
    """Lin's Cb, which is 1 without bias."""
    location_shift: float | None
    scale_shift: float | None
    mean_difference: float
    limits_of_agreement: Interval | None
    """Bland and Altman's: the mean difference, less and plus 1.96 standard deviations."""
    mean_absolute_difference: float


@dataclass(frozen=True)
class GradeAgreement:
    count: int
    kappa_quadratic: float | None
    kappa_quadratic_interval: Interval | None
    kappa_linear: float | None
    same_pct: float
    within_one_pct: float


def percent_agreement(model: Array, rated: Array) -> PercentAgreement:
    difference = model - rated
    mean = float(difference.mean())
    reach = 1.96 * float(difference.std(ddof=1)) if len(model) > 1 else None
    precision = bias_factor = location = scale = None
    if np.ptp(model) and np.ptp(rated):
        precision = float(np.corrcoef(model, rated)[0, 1])
        scale, location = float(model.std() / rated.std()), mean / float(np.sqrt(model.std() * rated.std()))
        bias_factor = 2 / (scale + 1 / scale + location**2)
    return PercentAgreement(
        count=len(model),
        ccc=concordance(model, rated),
        ccc_interval=concordance_interval(model, rated),
        precision=precision,
        bias_factor=bias_factor,
        location_shift=location,
        scale_shift=scale,
        mean_difference=mean,
        limits_of_agreement=None if reach is None else (mean - reach, mean + reach),
        mean_absolute_difference=float(np.abs(difference).mean()),
    )


def grade_agreement(model: Array, rated: Array) -> GradeAgreement:
    """Grades are given by their place on the scale, from 0, so that one that nobody used still counts as a step."""
    steps = np.abs(model - rated)
    return GradeAgreement(
        count=len(model),
        kappa_quadratic=weighted_kappa(model, rated, 2),
        kappa_quadratic_interval=bootstrap_interval(
            len(model), lambda draws: [weighted_kappa(model[draw], rated[draw], 2) for draw in draws]
        ),
        kappa_linear=weighted_kappa(model, rated, 1),
        same_pct=100 * float(np.mean(steps == 0)),
        within_one_pct=100 * float(np.mean(steps <= 1)),
    )


def weighted_kappa(first: Array, second: Array, power: int) -> float | None:
    """Cohen's kappa, with each disagreement weighted by its size to this power."""
    first_counts, second_counts = np.bincount(first), np.bincount(second)
    penalty = np.abs(np.arange(len(first_counts))[:, None] - np.arange(len(second_counts))) ** power
    by_chance = first_counts @ penalty @ second_counts / len(first) ** 2
    return float(1 - penalty[first, second].mean() / by_chance) if by_chance and len(first) > 1 else None
