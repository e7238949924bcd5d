"""How long a bundle takes per frame, stage by stage, and how much memory it needs."""

import platform
import tempfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

import msgspec
import numpy as np
import psutil

from edgekit.backends import board
from edgekit.backends.selection import BackendName
from edgekit.evaluation.telemetry import metered
from edgekit.manifest import PrecisionChoice
from edgekit.records import Image
from edgekit.runtime.scout import Scout
from edgekit.scenes.field import render_field
from edgekit.scenes.recording import write_video
from edgekit.scenes.rover import RoverPass
from edgekit.sources.discovery import find_inputs
from edgekit.sources.video import Video
from edgekit.stopwatch import Stopwatch
from edgekit.vision.cores import usable_cores
from edgekit.vision.decode import read_image

_WARM_UP_FRAMES = 3


class Spread(msgspec.Struct, frozen=True):
    p50_ms: float
    p95_ms: float
    p99_ms: float


class Latency(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    settings: dict[str, str]
    source: str
    machine: str
    cores: int
    frames: int
    organs_per_frame: float
    stages: dict[str, Spread]
    """Per frame, on one core."""
    end_to_end: Spread
    """From the file to one frame's measurements, with its organs shared over the cores."""
    frames_per_second: float
    """Of `scout`: from the file to rows committed in a survey, with frames overlapping on all cores."""
    peak_memory_mb: float
    """Resident, sampled after every frame."""
    power_mode: str | None
    temperature_c: float | None
    """The hottest zone's peak while scouting."""
    watts: float | None
    joules_per_frame: float | None
    """Of the whole module while scouting, idle draw included. These four are None without the sensors."""


def measure_latency(
    model: str | Path,
    source: str | Path | None = None,
    *,
    frames: int = 100,
    precision: PrecisionChoice = "auto",
    backend: BackendName = "auto",
) -> Latency:
    """Time a model on a video, a photo or a folder; by default on a synthetic 1080p video of about 16 leaves."""
    with Scout(model, precision=precision, backend=backend) as scout, tempfile.TemporaryDirectory() as scratch:
        path = Path(source) if source else Path(scratch, "pass.mp4")
        if not source:
            write_video(RoverPass(render_field(), frame_count=frames), path)
        process, memory, organs = psutil.Process(), [], []

        def laps(spread: bool) -> Iterator[dict[str, float]]:
            watch = Stopwatch()
            for image in islice(_repeated(path), frames + _WARM_UP_FRAMES):
                watch.lap("decode")
                organs.append(len(scout.pipeline.examine(image, spread=spread, watch=watch).organs))
                watch.lap("measure")
                yield watch.seconds
                memory.append(process.memory_info().rss)
                watch = Stopwatch()

        alone, shared = (list(laps(spread))[_WARM_UP_FRAMES:] for spread in (False, True))
        batch = scout.stream(
            path, Path(scratch, "survey.gpkg"), on_progress=lambda *_: memory.append(process.memory_info().rss)
        )
        with metered() as sensors, closing(iter(batch)) as rows:
            any(batch.summary.photos + batch.summary.video_frames > frames for _ in rows)
        rate, watts = (batch.summary.photos + batch.summary.video_frames) / batch.summary.seconds, sensors.mean_watts
        return Latency(
            model=scout.bundle.name,
            settings=scout.pipeline.settings,
            source=str(source or "synthetic 1080p video"),
            machine=board.board_model() or f"{platform.system()} {platform.machine()}",
            cores=usable_cores(),
            frames=frames,
            organs_per_frame=round(float(np.mean(organs)), 1),
            stages={
                stage: _spread([each.get(stage, 0) for each in alone])
                for stage in dict.fromkeys(stage for each in alone for stage in each)
            },
            end_to_end=_spread([sum(each.values()) for each in shared]),
            frames_per_second=round(rate, 1),
            peak_memory_mb=round(max(memory) / 1e6, 1),
            power_mode=board.power_mode(),
            temperature_c=sensors.peak_celsius,
            watts=watts,
            joules_per_frame=round(watts / rate, 4) if watts and rate else None,
        )


def _repeated(source: Path) -> Iterator[Image]:
    files = find_inputs([source])
    while True:
        for file in files:
            if file.is_video:
                yield from (frame.image for frame in Video(file.path).frames())
            else:
                yield read_image(file.path)


def _spread(seconds: list[float]) -> Spread:
    return Spread(*np.round(1000 * np.percentile(seconds, (50, 95, 99)), 3).tolist())
