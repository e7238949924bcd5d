"""The robustness benchmark's result. docs/robustness.md defines each figure; one that cannot be given is None."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from edgekit.datasets.perturbations import PERTURBATIONS, STRENGTHS
from edgekit.evaluation.robustness_readings import CLEAN, Reading, Readings
from edgekit.records import Array
from edgekit.scoring.agreement import concordance, known_pairs, mean_of_known
from edgekit.scoring.bootstrap import Interval, bootstrap_interval, concordance_interval, mean_interval


class Figures(msgspec.Struct, frozen=True, kw_only=True):
    """Of all photos under one perturbation at one strength."""

    strength: int
    amount: float | None
    accuracy: float | None
    severity_ccc: float | None
    severity_drift: float | None
    explanation_stability: float | None
    declined_share: float
    intervals: dict[str, Interval | None]
    """95% bootstrap intervals over photos, by the figure's name."""


class Curve(msgspec.Struct, frozen=True, kw_only=True):
    unit: str
    unseen: bool
    strengths: list[Figures]


class PrecisionResult(msgspec.Struct, frozen=True, kw_only=True):
    settings: dict[str, str]
    clean: Figures
    perturbations: dict[str, Curve]


class Robustness(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    source: str
    synthetic: bool
    seed: int
    photos: int
    labelled_photos: int
    severity_photos: int
    precisions: dict[str, PrecisionResult]
    failed: list[str]
    notes: list[str]


def summarise(
    photos: Sequence[Readings], precision: str, settings: dict[str, str], names: Sequence[str]
) -> PrecisionResult:
    def figures(name: str, strength: int) -> Figures:
        amount = PERTURBATIONS[name].amount(strength) if strength else None
        return _figures([photo[precision, name, strength] for photo in photos], strength, amount)

    curves = {
        name: Curve(
            unit=PERTURBATIONS[name].unit,
            unseen=PERTURBATIONS[name].unseen,
            strengths=[figures(name, strength) for strength in STRENGTHS],
        )
        for name in names
    }
    return PrecisionResult(settings=settings, clean=figures(CLEAN, 0), perturbations=curves)


def _figures(readings: Sequence[Reading], strength: int, amount: float | None) -> Figures:
    right, drifts = _known(each.right for each in readings), _known(each.drift_points for each in readings)
    correlations = _known(each.explanation_correlation for each in readings)
    declined = np.array([each.severity_pct is None for each in readings])
    measured, true = known_pairs((each.severity_pct, each.true_severity_pct) for each in readings)
    # Against a truth that never varies, as among healthy leaves, the coefficient is 0 however good the model is.
    truth_varies = len(set(true.tolist())) > 1
    return Figures(
        strength=strength,
        amount=amount,
        accuracy=mean_of_known(right.tolist()),
        severity_ccc=concordance(measured, true) if truth_varies else None,
        severity_drift=mean_of_known(drifts.tolist()),
        explanation_stability=float(np.median(correlations)) if len(correlations) else None,
        declined_share=float(declined.mean()),
        intervals={
            "accuracy": mean_interval(right),
            "severity_ccc": concordance_interval(measured, true) if truth_varies else None,
            "severity_drift": mean_interval(drifts),
            "explanation_stability": bootstrap_interval(
                len(correlations), lambda draws: np.median(correlations[draws], axis=1)
            ),
            "declined_share": mean_interval(declined),
        },
    )


def _known(values: Iterable[float | None]) -> Array:
    return np.array([value for value in values if value is not None], float)
