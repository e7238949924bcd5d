"""Scouting a rendered rover pass like any other video, and holding the result against what was rendered."""

import hashlib
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgekit.errors import InputError
from edgekit.records import Observation
from edgekit.runtime.batch import Progress
from edgekit.runtime.scout import Scout
from edgekit.scenes.field import LeafView, render_field
from edgekit.scenes.recording import write_nmea, write_video
from edgekit.scenes.rover import RoverPass
from edgekit.scoring.agreement import concordance, mean_of_known
from edgekit.sources.clock import Clock
from edgekit.survey import Survey
from edgekit.vision.boxes import box_iou

MIN_IOU = 0.5
MIN_VISIBLE_SHARE = 0.5
"""A leaf that shows less of itself may be found, but does not count as missed."""
_FPS = 3.0


@dataclass(frozen=True, slots=True)
class PlotScore:
    """Means over the leaves that were measured; None if there was none."""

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


@dataclass(frozen=True, slots=True)
class Demo:
    """What the demo wrote, and how well the model did."""

    video: Path
    track: Path
    survey: Path
    annotated: Path
    score: PassScore


def run_demo(folder: Path, model: str | Path = "leaf", *, on_progress: Progress | None = None) -> Demo:
    """Render a pass into `folder` and scout it there. Nothing is deleted, and a second run adds no rows."""
    survey_path, annotated = folder / "synthetic-survey.gpkg", folder / "annotated"
    with Scout(model) as scout:
        drive = RoverPass(render_field(), fps=_FPS)
        video, track = _record(drive, folder)
        clock = Clock(video_start=drive.start_utc)
        batch = scout.stream(video, survey_path, gps=track, clock=clock, annotated=annotated, on_progress=on_progress)
        if failures := batch.finish().failures:
            raise InputError(f"the rendered pass could not be scouted: {failures[0]}")
    # From the survey, since a second run yields no new rows; and of this video, since the user may have added others.
    with Survey(survey_path) as survey:
        rows = [row for row in survey.observations(scout.run.run_id) if Path(row.source).name == video.name]
    return Demo(video, track, survey_path, annotated, score_pass(drive, rows))


def score_pass(drive: RoverPass, rows: Iterable[Observation]) -> PassScore:
    """Match the measured rows to the pass's leaves, each in its own frame, and compare their severities."""
    by_frame: dict[int | None, list[Observation]] = defaultdict(list)
    for row in rows:
        if row.status == "measured":
            by_frame[row.frame].append(row)
    truths = [drive.truth(frame) for frame in range(len(drive))]
    matches = [pair for frame, views in enumerate(truths) for pair in _matches(views, by_frame[frame])]
    by_leaf = {view.leaf.leaf_id: (view, measured) for view, measured in reversed(matches)}
    pairs = list(by_leaf.values())
    findable = {view.leaf.leaf_id for views in truths for view in views if view.visible_share >= MIN_VISIBLE_SHARE}
    return PassScore(
        plots=[_score_plot(plot.plot_id, pairs) for plot in drive.field.plots],
        leaves=len(findable),
        matched_rows=len(pairs),
        double_rows=len(matches) - len(pairs),
        stray_rows=sum(map(len, by_frame.values())) - len(matches),
        found_share=len(findable & by_leaf.keys()) / len(findable) if findable else None,
        concordance=concordance([view.severity_pct for view, _ in pairs], [measured for _, measured in pairs]),
        mean_absolute_error_pct=mean_of_known([abs(measured - view.severity_pct) for view, measured in pairs]),
    )


def _record(drive: RoverPass, folder: Path) -> tuple[Path, Path]:
    """The files are named after the video's content, so they replace neither a user's nor another version's."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rendering-", dir=folder) as scratch:
        draft = Path(scratch) / "pass.mp4"
        write_video(drive, draft)
        video = draft.replace(folder / f"synthetic-pass-{hashlib.sha256(draft.read_bytes()).hexdigest()[:6]}.mp4")
    track = video.with_suffix(".nmea")
    write_nmea(drive, track)
    return video, track


def _matches(views: Sequence[LeafView], rows: Sequence[Observation]) -> Iterator[tuple[LeafView, float]]:
    """Each leaf with its measured severity, where a leaf and a row overlap each other more than any other."""
    if not views or not rows:
        return
    overlaps = box_iou(np.array([view.box_xyxy for view in views]), np.array([row.box_xyxy for row in rows]))
    for index, best in enumerate(overlaps.argmax(axis=1)):
        measured = rows[best].severity_pct
        if overlaps[index, best] >= MIN_IOU and overlaps[:, best].argmax() == index and measured is not None:
            yield views[index], measured


def _score_plot(plot_id: str, pairs: Sequence[tuple[LeafView, float]]) -> PlotScore:
    inside = [(view, measured) for view, measured in pairs if view.leaf.plot_id == plot_id]
    return PlotScore(
        plot_id,
        leaves=len(inside),
        true_pct=mean_of_known([view.severity_pct for view, _ in inside]),
        measured_pct=mean_of_known([measured for _, measured in inside]),
    )
