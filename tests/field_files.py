"""Small photos, videos and tracks, as devices write them."""

import operator
import struct
from datetime import datetime, timedelta, timezone
from functools import cache, reduce

import cv2
import numpy as np
import PIL.Image
from PIL.ExifTags import GPS, IFD, Base

from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil

START = datetime(2026, 3, 18, 10, 0, tzinfo=timezone.utc)
FPS = 10
DEGREES_PER_S = 1e-5


@cache
def leaf_picture(seed=0):
    """One diseased leaf on soil, 384 x 288, BGR."""
    rng = np.random.default_rng(seed)
    canvas = Canvas(render_soil(rng, 288, 384))
    canvas.place(render_leaf(rng, 260, 12), (192, 144), 260, 15)
    return canvas.image


def blank_picture():
    return np.full((288, 384, 3), 235, np.uint8)


def write_photo(path, picture, *, clock=None, zone=None, gps=None, orientation=None):
    exif = PIL.Image.Exif()
    times = {Base.DateTimeOriginal: clock, Base.OffsetTimeOriginal: zone}
    exif[IFD.Exif] = {tag: value for tag, value in times.items() if value}
    if gps:
        exif[IFD.GPSInfo] = gps
    if orientation:
        exif[Base.Orientation] = orientation
    path.parent.mkdir(parents=True, exist_ok=True)
    PIL.Image.fromarray(np.ascontiguousarray(picture[..., ::-1])).save(path, exif=exif.tobytes(), quality=95)
    return path


def gps_tags(lat, lon):
    return {
        GPS.GPSLatitudeRef: "NS"[lat < 0],
        GPS.GPSLatitude: (abs(lat), 0, 0),
        GPS.GPSLongitudeRef: "EW"[lon < 0],
        GPS.GPSLongitude: (abs(lon), 0, 0),
    }


def write_video(path, frames=8, *, picture=None, created=None):
    picture = leaf_picture() if picture is None else picture
    codec = "MJPG" if path.suffix == ".avi" else "mp4v"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), FPS, picture.shape[1::-1])
    for frame in range(frames):
        writer.write(np.roll(picture, frame % 8, axis=1))
    writer.release()
    if created:
        seconds = (created - datetime(1904, 1, 1, tzinfo=timezone.utc)).total_seconds()
        patch_box(path, b"mvhd", 4, struct.pack(">I", int(seconds)))
    return path


def patch_box(path, kind, offset, value):
    content = bytearray(path.read_bytes())
    start = content.rindex(kind) + 4 + offset
    content[start : start + len(value)] = value
    path.write_bytes(content)


def sentence(body):
    return f"${body}*{reduce(operator.xor, body.encode(), 0):02X}\r\n"


def lat_at(seconds):
    """Where `write_track`'s rover is: it drives north along 32.5 degrees east."""
    return 0.5 + seconds * DEGREES_PER_S


def write_track(path, seconds=range(-2, 30), start=START):
    lines = []
    for second in seconds:
        time = start + timedelta(seconds=second)
        lines.append(
            sentence(f"GNRMC,{time:%H%M%S}.00,A,00{lat_at(second) * 60:09.6f},N,03230.0,E,,,{time:%d%m%y},,,A")
        )
    path.write_text("".join(lines), encoding="ascii")
    return path
