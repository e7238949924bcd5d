"""Rendering a rover pass, and scouting it like any other video."""

import hashlib
import tempfile
from dataclasses import dataclass
from pathlib import Path

from edgekit.errors import InputError
from edgekit.evaluation.pass_score import PassScore, score_pass
from edgekit.files import write_atomically
from edgekit.geo.camera import profile_text
from edgekit.reporting.report import write_report
from edgekit.runtime.options import Progress
from edgekit.runtime.scout import Scout
from edgekit.scenes.field import render_field
from edgekit.scenes.recording import write_nmea, write_plots, write_video
from edgekit.scenes.rover import CAMERA, RoverPass
from edgekit.sources.clock import Clock
from edgekit.survey import Survey

CAVEAT = (
    "The scene is synthetic, and the model's training data included other leaves from the same renderer.\n"
    "These figures show that the pipeline works. They are not its accuracy in a real field."
)
_FPS = 3.0


@dataclass(frozen=True, slots=True)
class Demo:
    """What the demo wrote, and how well the model did."""

    video: Path
    track: Path
    plots: Path
    camera: Path
    survey: Path
    annotated: Path
    report: Path
    score: PassScore


def run_demo(folder: Path, model: str | Path = "leaf", *, on_progress: Progress | None = None) -> Demo:
    """Render a pass into `folder` and scout it there. Nothing is deleted, and a second run adds no rows."""
    survey_path, annotated = folder / "synthetic-survey.gpkg", folder / "annotated"
    with Scout(model) as scout:
        drive = RoverPass(render_field(), fps=_FPS)
        video = _record(drive, folder)
        track, plots, camera = (video.with_suffix(suffix) for suffix in (".nmea", ".geojson", ".toml"))
        write_nmea(drive, track)
        write_plots(drive.field, plots)
        write_atomically(camera, profile_text(CAMERA).encode())
        scouting = scout.stream(
            video,
            survey_path,
            gps=track,
            clock=Clock(video_start=drive.start_utc),
            camera=camera,
            plots=plots,
            annotated=annotated,
            on_progress=on_progress,
        )
        if failures := scouting.finish().failures:
            raise InputError(f"the rendered pass could not be scouted: {failures[0]}")
    # From the survey, since a second run yields no new rows; and of this video, since the user may have added others.
    with Survey(survey_path) as survey:
        rows = [row for row in survey.observations(scout.run.run_id) if Path(row.source).name == video.name]
    report = write_report(survey_path, folder / "synthetic-report.html", title="A synthetic trial", note=CAVEAT)
    return Demo(video, track, plots, camera, survey_path, annotated, report, score_pass(drive, rows))


def _record(drive: RoverPass, folder: Path) -> Path:
    """The files are named after the video's content, so they replace neither a user's nor another version's."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".rendering-", dir=folder) as scratch:
        draft = Path(scratch) / "pass.mp4"
        write_video(drive, draft)
        video = draft.replace(folder / f"synthetic-pass-{hashlib.sha256(draft.read_bytes()).hexdigest()[:6]}.mp4")
    return video
