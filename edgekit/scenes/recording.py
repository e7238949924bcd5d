"""The files that a real rover would bring home from a pass: a video, a position log and a plot map."""

import json
import math
import operator
from datetime import timezone
from functools import reduce
from pathlib import Path

import cv2

from edgekit.files import write_atomically
from edgekit.scenes.field import Field, lat_lon_at
from edgekit.scenes.rover import FRAME_WH, Pose, RoverPass

_KNOTS_PER_M_S = 3600 / 1852


def write_video(drive: RoverPass, path: Path) -> None:
    """Write the frames as MPEG-4, which every build of OpenCV can encode. `path` ends in .mp4."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), drive.fps, FRAME_WH)
    if not writer.isOpened():
        raise OSError(f"{path}: OpenCV cannot write an MPEG-4 video here")
    try:
        for image in drive:
            writer.write(image)
    finally:
        writer.release()


def write_nmea(drive: RoverPass, path: Path, rate_hz: float = 10.0) -> None:
    """Write exact RTK fixes as RMC and GGA sentences, from the first frame until the video ends."""
    fixes = math.ceil(len(drive) / drive.fps * rate_hz) + 1
    text = "".join(nmea_sentences(drive.pose_at(fix / rate_hz), drive.speed_m_s) for fix in range(fixes))
    write_atomically(path, text.encode("ascii"))


def write_plots(field: Field, path: Path) -> None:
    """Write the plots' outlines as GeoJSON."""
    features = []
    for plot in field.plots:
        left, top, right, bottom = plot.box_xyxy
        corners = (left, top), (left, bottom), (right, bottom), (right, top), (left, top)
        outline = {"type": "Polygon", "coordinates": [[lat_lon_at(*corner)[::-1] for corner in corners]]}
        features.append({"type": "Feature", "properties": {"plot_id": plot.plot_id}, "geometry": outline})
    write_atomically(path, json.dumps({"type": "FeatureCollection", "features": features}).encode())


def nmea_sentences(pose: Pose, speed_m_s: float) -> str:
    time = pose.time_utc.astimezone(timezone.utc)
    clock = f"{time:%H%M%S}.{time.microsecond // 1000:03d}"
    place = f"{_angle(pose.lat, 2, 'NS')},{_angle(pose.lon, 3, 'EW')}"
    bodies = (
        f"GPRMC,{clock},A,{place},{speed_m_s * _KNOTS_PER_M_S:.2f},{pose.course_deg:.1f},{time:%d%m%y},,,R",
        f"GPGGA,{clock},{place},4,14,0.7,312.0,M,-30.0,M,,",
    )
    return "".join(f"${body}*{reduce(operator.xor, body.encode('ascii')):02X}\r\n" for body in bodies)


def _angle(degrees: float, digits: int, hemispheres: str) -> str:
    """Degrees and minutes, to a millionth of a minute, which is about 2 mm."""
    whole, micro_minutes = divmod(round(abs(degrees) * 60_000_000), 60_000_000)
    return f"{whole:0{digits}d}{micro_minutes / 1e6:09.6f},{hemispheres[degrees < 0]}"
