"""What a survey knows of each photo, video and camera."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import msgspec

from edgekit.geo.camera import CameraProfile
from edgekit.records import utc_text
from edgekit.survey.values import parse_time


@dataclass(frozen=True, slots=True)
class Input:
    """A photo or video, known by its content; or a spell of one camera, known by a random number."""

    kind: str
    source: str
    """Its name as the user gave it."""
    path: str
    """Its full path, which tells a file scouted again from a copy."""
    sha256: str
    width: int
    height: int
    camera_clock: str | None = None
    """What a photo's clock showed. Without a zone it gives no UTC time, but still the day of the visit."""

    @property
    def size_wh(self) -> tuple[int, int]:
        return self.width, self.height


@dataclass(frozen=True, slots=True)
class FailedFile:
    """What tells a failed file that was moved from another one."""

    organ_id: str
    path: str
    name: str
    size_bytes: int | None


@dataclass(frozen=True, slots=True)
class Setup:
    """What places an input's rows."""

    start_utc: datetime | None
    time_source: str | None
    track_id: int | None
    camera: CameraProfile | None

    def columns(self) -> tuple[object, ...]:
        camera = self.camera and msgspec.json.encode(self.camera).decode()
        return utc_text(self.start_utc), self.time_source, self.track_id, camera


@dataclass(frozen=True, slots=True)
class StoredInput:
    input_id: int
    kind: str
    source: str
    path: str
    sha256: str
    setup: Setup
    frames_done: int
    complete: bool

    @classmethod
    def of(cls, row: sqlite3.Row) -> "StoredInput":
        setup = Setup(parse_time(row["start_utc"]), row["time_source"], row["track_id"], _camera(row["camera"]))
        names = row["input_id"], row["kind"], row["source"], row["path"], row["sha256"]
        return cls(*names, setup, row["frames_done"], bool(row["complete"]))


@lru_cache(16)
def _camera(text: str | None) -> CameraProfile | None:
    return msgspec.json.decode(text, type=CameraProfile) if text else None
