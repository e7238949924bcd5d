"""The limits that a robustness result must keep, for a CI job."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from edgekit.datasets.perturbations import STRENGTHS, check_names
from edgekit.errors import EdgekitError, InputError
from edgekit.evaluation.robustness_figures import Figures, Robustness
from edgekit.evaluation.robustness_readings import CLEAN

Points = Annotated[float, Meta(ge=0, le=100)]
Share = Annotated[float, Meta(ge=0, le=1)]
Correlation = Annotated[float, Meta(ge=-1, le=1)]


class Limits(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """None sets no limit."""

    up_to_strength: Annotated[int, Meta(ge=0, le=STRENGTHS[-1])] = 3
    max_accuracy_drop: Points | None = 2
    min_severity_ccc: Correlation | None = 0.95
    max_declined_share: Share | None = 0.1
    max_severity_drift: Points | None = None
    min_explanation_stability: Correlation | None = None


class Thresholds(Limits, frozen=True, kw_only=True):
    perturbations: dict[str, dict[str, Any]] = {}
    """For single perturbations, the limits that differ."""

    def limits(self, name: str) -> Limits:
        general = {key: getattr(self, key) for key in Limits.__struct_fields__}
        return msgspec.convert(general | self.perturbations.get(name, {}), Limits)


def read_thresholds(path: str | Path) -> Thresholds:
    try:
        thresholds = msgspec.json.decode(Path(path).read_bytes(), type=Thresholds)
        check_names(thresholds.perturbations)
        for name in thresholds.perturbations:
            thresholds.limits(name)
    except (msgspec.DecodeError, UnicodeDecodeError, EdgekitError) as error:
        raise InputError(f"{path}: not a JSON file of thresholds ({error})") from error
    return thresholds


def breaches(result: Robustness, thresholds: Thresholds | None = None) -> list[str]:
    """One line for each limit that a precision passes, on the clean photos or at a strength that counts."""
    found = []
    for precision, run in result.precisions.items():
        curves = {CLEAN: [run.clean], **{name: curve.strengths for name, curve in run.perturbations.items()}}
        for name, strengths in curves.items():
            limits = (thresholds or Thresholds()).limits(name)
            for figures in strengths:
                if figures.strength <= limits.up_to_strength:
                    where = f"{name} at strength {figures.strength}" if figures.strength else name
                    found += [f"{precision}, {where}: {fault}" for fault in _faults(figures, run.clean, limits)]
    return found


def _faults(figures: Figures, clean: Figures, limits: Limits) -> Iterator[str]:
    drop = None if clean.accuracy is None or figures.accuracy is None else 100 * (clean.accuracy - figures.accuracy)
    for what, value, side, limit in (
        ("the drop in accuracy", drop, "over", limits.max_accuracy_drop),
        ("severity CCC", figures.severity_ccc, "under", limits.min_severity_ccc),
        ("the share declined", figures.declined_share, "over", limits.max_declined_share),
        ("severity drift", figures.severity_drift, "over", limits.max_severity_drift),
        ("explanation stability", figures.explanation_stability, "under", limits.min_explanation_stability),
    ):
        if value is None or limit is None:
            continue
        # Rounded, since one photo in fifty comes to a hair over 2 points.
        if round(value - limit if side == "over" else limit - value, 9) > 0:
            yield f"{what} is {value:.4g}, {side} {limit:g}"
