"""`edgekit scout`."""

import json
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from edgekit.cli.options import backend_option, precision_option
from edgekit.errors import InputError
from edgekit.geo.track import MAX_GAP_S

if TYPE_CHECKING:
    from edgekit.runtime.summary import Summary

_PATH = click.Path(path_type=Path, readable=False)


def _parse_zone(_context: click.Context, _option: click.Parameter, text: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    if text is None:
        return None
    if text.upper() in ("UTC", "Z"):
        return timezone.utc
    try:
        return datetime.strptime(text, "%z").tzinfo if text.startswith(("+", "-")) else ZoneInfo(text)
    except (ValueError, KeyError, OSError):
        raise click.BadParameter(f"{text!r} is not a time zone such as +03:00, UTC or Africa/Kampala") from None


def _parse_start(
    _context: click.Context, _option: click.Parameter, text: str | None
) -> datetime | Literal["track"] | None:
    import msgspec

    if text is None:
        return None
    try:
        return "track" if text == "track" else msgspec.convert(text.replace(" ", "T"), datetime)
    except msgspec.ValidationError:
        raise click.BadParameter(f"{text!r} is neither 'track' nor a time such as 2026-03-18T13:28:19Z") from None


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=_PATH)
@click.option("-m", "--model", default="leaf", metavar="MODEL", help="A shipped model's name, or a bundle's path.")
@click.option("--gps", type=_PATH, metavar="FILE", help="An NMEA or GPX track, for video and photos without GPS.")
@click.option("-o", "--output", type=_PATH, default="survey.gpkg", help="The survey to create or add to.")
@click.option("--jsonl", is_flag=True, help="Print each new row as a line of JSON, once it is saved.")
@click.option("--pictures/--no-pictures", default=True, help="Keep each organ's crop and mask in the survey.")
@click.option("--annotated", type=_PATH, metavar="DIR", help="Save a marked-up picture of each photo and frame.")
@click.option("--every-frame", is_flag=True, help="Log a leaf in every video frame that shows it, and not once.")
@precision_option
@backend_option
@click.option(
    "--video-start",
    callback=_parse_start,
    metavar="TIME",
    help="When the video began, as in 2026-03-18T13:28:19Z, or 'track' for the time of the first fix.",
)
@click.option(
    "--time-zone",
    callback=_parse_zone,
    metavar="ZONE",
    help="The zone of photos that state none, as in +03:00 or Africa/Kampala.",
)
@click.option("--clock-offset", type=float, metavar="SECONDS", help="Added to the camera's clock: 30 if 30 s slow.")
@click.option(
    "--max-gap",
    type=click.FloatRange(min=0),
    default=MAX_GAP_S,
    metavar="SECONDS",
    help="Give no position between fixes that are further apart.",
)
def scout(
    sources: tuple[Path, ...],
    model: str,
    gps: Path | None,
    output: Path,
    jsonl: bool,
    pictures: bool,
    annotated: Path | None,
    every_frame: bool,
    precision: Literal["auto", "int8", "float"],
    backend: Literal["auto", "cpu", "tensorrt"],
    video_start: datetime | Literal["track"] | None,
    time_zone: tzinfo | None,
    clock_offset: float | None,
    max_gap: float,
) -> None:
    """Measure every leaf in photos, videos and folders, and log each to a GeoPackage.

    Running again adds only what is new, resumes what was interrupted, and applies a track or clock option that was
    forgotten.

    \b
      edgekit scout photos/ -m coffee --annotated marked/
      edgekit scout clip.mp4 --gps track.nmea --video-start 2026-03-18T13:28:19Z
    """
    os.environ.setdefault("OPENCV_LOG_LEVEL", "ERROR")  # its warning about a broken video blames the backend
    warnings.filterwarnings("ignore", ".*decompression bomb")  # Pillow's limit on pixels is lower than ours
    from edgekit.cli.progress import scouting_progress
    from edgekit.runtime.scout import Scout
    from edgekit.sources.clock import Clock

    try:
        clock = Clock(zone=time_zone, offset_s=clock_offset, video_start=video_start)
    except InputError as error:
        raise click.UsageError(str(error)) from error
    if video_start == "track" and gps is None:
        raise click.UsageError("'--video-start track' needs --gps")

    interruption: BaseException | None = None
    with scouting_progress() as on_progress, Scout(model, precision=precision, backend=backend) as engine:
        batch = engine.stream(
            sources,
            output,
            gps=gps,
            clock=clock,
            max_gap_s=max_gap,
            annotated=annotated,
            pictures=pictures,
            every_frame=every_frame,
            on_progress=on_progress,
        )
        try:
            with closing(iter(batch)) as rows:
                for row in rows:
                    if jsonl:
                        click.echo(json.dumps(row.to_dict()))
        except (KeyboardInterrupt, BrokenPipeError) as error:  # the second, when a reader such as `head` has had enough
            interruption = error
    for line in _summary_lines(batch.summary, every_frame):
        click.echo(line, err=True)
    runs = " and ".join(batch.run_ids)
    click.echo(f"Survey: {click.format_filename(output)} ({runs}, model {engine.run.model})", err=True)
    if interruption:
        click.echo("Interrupted. All that was scored is saved, and the same command resumes.", err=True)
    if isinstance(interruption, BrokenPipeError):
        raise interruption  # so that click keeps Python from flushing the pipe again
    if interruption or batch.summary.failures:
        sys.exit(1)


def _summary_lines(summary: "Summary", every_frame: bool) -> Iterator[str]:
    frames = summary.photos + summary.video_frames
    rate = f" ({frames / summary.seconds:.1f} a second)" if frames else ""
    scored = f"{_count(summary.photos, 'photo')} and {_count(summary.video_frames, 'video frame')}"
    yield f"Scored {scored} in {summary.seconds:.1f} s{rate}."
    mean = "" if summary.mean_severity_pct is None else f" (mean severity {summary.mean_severity_pct:.1f}%)"
    yield (
        f"{summary.measured} measured{mean}, {summary.unknown} unknown, {len(summary.failures)} failed; "
        f"{summary.located} with a position."
    )
    if summary.video_frames and every_frame:
        yield "Video gives a row per frame in which a leaf is seen, so these are not counts of leaves."
    if summary.capped_frames:
        yield f"The finder reached its limit in {_count(summary.capped_frames, 'frame')}, which may hold more."
    if summary.already_scouted:
        yield f"Already in the survey: {_count(summary.already_scouted, 'file')}."
    if summary.copies:
        copy, original = summary.copies[0]
        yield f"Not counted twice: {_count(len(summary.copies), 'identical file')}, such as {copy} (= {original})."
    if summary.changed:
        yield (
            f"Scouted before with other content: {_count(len(summary.changed), 'file')}, such as "
            f"{summary.changed[0]}. The survey holds both results."
        )
    if summary.regeotagged:
        yield f"Gave a new time or position to {_count(summary.regeotagged, 'earlier row')}."
    if summary.warnings:
        yield f"Some positions are missing; see the {_count(len(summary.warnings), 'warning')} above."
    if summary.other_runs:
        yield (
            f"The survey also holds {_count(summary.other_runs, 'run')} by another model or with other settings. "
            "Select one run_id before averaging."
        )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
