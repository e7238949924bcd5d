"""How one pass of scouting is to be done. docs/python-api.md explains each option."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from edgekit.errors import InputError
from edgekit.geo.camera import CameraProfile
from edgekit.geo.live import is_feed
from edgekit.geo.plots import PlotMap
from edgekit.runtime.monitor import Monitor
from edgekit.sources.clock import Clock
from edgekit.sources.live.spec import is_live, refuse_live, watched_path

if TYPE_CHECKING:
    from edgekit.runtime.mqtt_broker import Broker

Progress = Callable[[int, int], None]
"""Takes the steps done and the steps known of. A step is a file or a frame, and a camera has 0 known of."""


class OptionError(InputError):
    """The sources and options do not go together."""


def is_camera(source: str) -> bool:
    return is_live(source) and watched_path(source) is None


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    survey: Path
    gps: str | None
    clock: Clock
    max_gap_s: float
    camera: CameraProfile | None
    plots: PlotMap | None
    pattern: str | None
    qr: bool
    accuracy_m: float | None
    annotated: Path | None
    pictures: bool
    every_frame: bool
    mqtt: "Broker | None"
    view: Monitor | None
    duration_s: float | None
    on_progress: Progress | None

    def check(self, sources: Sequence[str]) -> None:
        """An option that would do nothing is refused, so that nobody comes home without its result."""
        cameras = sum(map(is_camera, sources))
        has_receiver = self.gps is not None and is_feed(self.gps)
        if self.gps is not None and not has_receiver:
            refuse_live(self.gps, "a position log, or a receiver such as /dev/ttyUSB0, gpsd:// or mavlink://")
        if not self.max_gap_s >= 0:
            raise OptionError("--max-gap takes seconds, from 0 up")
        if 0 < cameras < len(sources):
            raise OptionError("cameras and files need a command each; both may write to the same survey at once")
        if self.duration_s is not None and not (self.duration_s > 0 and any(map(is_live, sources))):
            raise OptionError("--duration takes seconds above 0, and is for cameras and watched folders")
        if self.clock.video_start == "track" and self.gps is None:
            raise OptionError("'--video-start track' needs --gps")
        if not cameras:
            if has_receiver:
                raise OptionError("--gps names a live receiver, which cannot place files; give --gps its log")
            if self.view:
                raise OptionError("--view is for live cameras; for files, use --annotated or `edgekit report`")
            return
        if self.gps is not None and not has_receiver:
            raise OptionError(f"a live camera needs a live receiver, such as /dev/ttyUSB0 or gpsd://, not {self.gps}")
        for_files = {
            "--annotated": self.annotated,
            "--pattern": self.pattern,
            "--qr": self.qr,
            "--video-start": self.clock.video_start,
            "--time-zone": self.clock.zone,
            "--clock-offset": self.clock.offset_s,
        }
        for name, value in for_files.items():
            if value:
                raise OptionError(f"{name} is for photos and video files, not for a live camera")
