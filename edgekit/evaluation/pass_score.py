"""Holding a survey's rows against the rover pass that was rendered for it."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from edgekit.geo.fix import metres_per_degree
from edgekit.records import Observation
from edgekit.scenes.field import LeafView
from edgekit.scenes.rover import RoverPass
from edgekit.scoring.agreement import concordance, mean_of_known
from edgekit.vision.boxes import box_iou

MIN_IOU = 0.5
MIN_VISIBLE_SHARE = 0.5
"""A leaf that shows less of itself may be found, but does not count as missed."""


@dataclass(frozen=True, slots=True)
class PlotScore:
    """The mean of its leaves in view, and of its measured rows, right or wrong; None if there is none."""

    plot_id: str
    leaves: int
    true_pct: float | None
    measured_pct: float | None


@dataclass(frozen=True, slots=True)
class PassScore:
    """How a survey's rows agree with a rendered pass."""

    plots: list[PlotScore]
    leaves: int
    """Those that show at least `MIN_VISIBLE_SHARE` of themselves in some frame."""
    matched_rows: int
    double_rows: int
    """Measured rows on a leaf that has a row already."""
    stray_rows: int
    """Measured rows that match no leaf."""
    found_share: float | None
    """Of `leaves`."""
    concordance: float | None
    mean_absolute_error_pct: float | None
    position_errors_m: list[float]
    """From each matched row that has a position to the middle of its leaf."""

    @property
    def median_position_error_m(self) -> float | None:
        return statistics.median(self.position_errors_m) if self.position_errors_m else None


def score_pass(drive: RoverPass, rows: Iterable[Observation]) -> PassScore:
    """Match the measured rows to the pass's leaves, each in its own frame, and compare their severities."""
    by_frame: dict[int | None, list[Observation]] = defaultdict(list)
    for row in rows:
        if row.status == "measured":
            by_frame[row.frame].append(row)
    truths = [drive.truth(frame) for frame in range(len(drive))]
    matches = [pair for frame, views in enumerate(truths) for pair in _matches(views, by_frame[frame])]
    by_leaf = {view.leaf.leaf_id: (view, row) for view, row in reversed(matches)}
    pairs = [(view, row.severity_pct) for view, row in by_leaf.values() if row.severity_pct is not None]
    in_view = sorted((view for views in truths for view in views), key=lambda view: view.visible_share)
    findable = {view.leaf.leaf_id: view for view in in_view if view.visible_share >= MIN_VISIBLE_SHARE}
    measured = [row for each in by_frame.values() for row in each]
    return PassScore(
        plots=[_score_plot(plot.plot_id, findable.values(), measured, pairs) for plot in drive.field.plots],
        leaves=len(findable),
        matched_rows=len(pairs),
        double_rows=len(matches) - len(pairs),
        stray_rows=len(measured) - len(matches),
        found_share=len(findable.keys() & by_leaf.keys()) / len(findable) if findable else None,
        concordance=concordance([view.severity_pct for view, _ in pairs], [pct for _, pct in pairs]),
        mean_absolute_error_pct=mean_of_known([abs(pct - view.severity_pct) for view, pct in pairs]),
        position_errors_m=[error for pair in by_leaf.values() if (error := _distance_m(*pair)) is not None],
    )


def _distance_m(view: LeafView, row: Observation) -> float | None:
    if row.lat is None or row.lon is None:
        return None
    north_m, east_m = metres_per_degree(row.lat)
    return math.hypot((row.lat - view.leaf.lat) * north_m, (row.lon - view.leaf.lon) * east_m)


def _matches(views: Sequence[LeafView], rows: Sequence[Observation]) -> Iterator[tuple[LeafView, Observation]]:
    """Each leaf with its row, where a leaf and a row overlap each other more than any other."""
    if not views or not rows:
        return
    overlaps = box_iou(np.array([view.box_xyxy for view in views]), np.array([row.box_xyxy for row in rows]))
    for index, best in enumerate(overlaps.argmax(axis=1)):
        if overlaps[index, best] >= MIN_IOU and overlaps[:, best].argmax() == index:
            yield views[index], rows[best]


def _score_plot(
    plot_id: str, leaves: Iterable[LeafView], rows: Sequence[Observation], pairs: Sequence[tuple[LeafView, float]]
) -> PlotScore:
    return PlotScore(
        plot_id,
        leaves=sum(view.leaf.plot_id == plot_id for view, _ in pairs),
        true_pct=mean_of_known([view.severity_pct for view in leaves if view.leaf.plot_id == plot_id]),
        measured_pct=mean_of_known([row.severity_pct for row in rows if row.plot_id == plot_id]),
    )
