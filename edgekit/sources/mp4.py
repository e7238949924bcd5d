"""The few tags of an MP4 or QuickTime file that OpenCV does not pass on."""

import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import BinaryIO

from edgekit.geo.fix import Position, is_believable, valid_position

FIRST_BOXES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
_QUICKTIME_EPOCH = datetime(1904, 1, 1, tzinfo=timezone.utc)
_MAX_BOXES = 100_000
_MAX_TAG_BYTES = 1 << 20
_APPLE_START = re.compile(rb"data\0\0\0\x01.{4}(2\d{3}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d\d:?\d\d)", re.DOTALL)
_ISO_6709 = re.compile(rb"([+-]\d\d\.\d+)([+-]\d{3}\.\d+)(?:[+-][\d.]+)?/")


@dataclass(frozen=True, slots=True)
class VideoTags:
    start_utc: datetime | None = None
    time_source: str | None = None
    duration_s: float | None = None
    """Of the picture alone, less what an edit list hides."""
    position: Position | None = None
    """One place for the whole recording, so of no use for the frames of a moving camera."""
    cut_short: bool = False


def read_video_tags(file: BinaryIO, size: int) -> VideoTags:
    """Empty tags for any other container."""
    file.seek(4)
    if file.read(4) not in FIRST_BOXES:
        return VideoTags()
    boxes = list(read_boxes(file, 0, size))
    header = labels = b""
    picture_ticks = 0
    for start, end in [(start, min(end, size)) for kind, start, end in boxes if kind == b"moov"][:1]:
        for kind, inner_start, inner_end in read_boxes(file, start, end):
            if kind == b"mvhd":
                header = file.read(32)
            elif kind == b"trak":
                picture_ticks = picture_ticks or _picture_ticks(file, inner_start, inner_end)
            elif kind in (b"udta", b"meta") and len(labels) < _MAX_TAG_BYTES:
                labels += file.read(min(inner_end - inner_start, _MAX_TAG_BYTES))
    created, tick_s, ticks = _movie_header(header)
    place = _ISO_6709.search(labels)
    return VideoTags(
        *_start(created, ticks * tick_s, labels),
        duration_s=picture_ticks * tick_s or None,
        position=valid_position(float(place[1]), float(place[2])) if place else None,
        cut_short=any(kind in (b"mdat", b"moof") and end > size for kind, _, end in boxes),
    )


def read_boxes(file: BinaryIO, start: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box's type and the span of its content, with the file placed at the start of that content."""
    for _ in range(_MAX_BOXES):
        if start + 8 > end:
            return
        file.seek(start)
        length, kind = int.from_bytes(file.read(4), "big"), file.read(4)
        length = int.from_bytes(file.read(8), "big") if length == 1 else length or end - start
        if start + length < file.tell():
            return
        yield kind, file.tell(), start + length
        start += length


def _picture_ticks(file: BinaryIO, start: int, end: int) -> int:
    """The length of a track, or 0 if it has no width, and so is no picture."""
    header = next((file.read(96) for kind, _, _ in read_boxes(file, start, end) if kind == b"tkhd"), b"")
    try:
        ticks, width = struct.unpack_from(">28xQ52xI" if header[:1] == b"\1" else ">20xI52xI", header)
    except struct.error:
        return 0
    return int(ticks) if width else 0


def _movie_header(header: bytes) -> tuple[datetime | None, float, int]:
    """The creation time, the seconds in a tick, and the length of the longest track in ticks."""
    try:
        seconds, ticks_per_s, ticks = struct.unpack_from(">4xQ8xIQ" if header[:1] == b"\1" else ">4xI4xII", header)
        created = _QUICKTIME_EPOCH + timedelta(seconds=seconds)
    except (struct.error, OverflowError):
        return None, 0, 0
    return created if is_believable(created) else None, 1 / ticks_per_s if ticks_per_s else 0, ticks


def _start(created: datetime | None, duration_s: float, labels: bytes) -> tuple[datetime | None, str | None]:
    # Apple's own tag survives copying and export, which stamp the header afresh.
    if b"com.apple.quicktime.creationdate" in labels and (match := _APPLE_START.search(labels)):
        with suppress(ValueError):
            return datetime.strptime(match[1].decode(), "%Y-%m-%dT%H:%M:%S%z"), "video_tag"
    if created and duration_s and b"com.android.version" in labels:  # Android stamps the end of the recording
        with suppress(OverflowError):
            return created - timedelta(seconds=duration_s), "video_end_tag"
    return created, "video_tag" if created else None
