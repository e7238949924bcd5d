"""The telemetry that DJI drones write as subtitles. Each model has a layout of its own."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

from edgekit.geo.fix import PLAIN, Attitude, Fix, accuracy_of, metres_per_degree, valid_attitude, valid_position

_MAX_CUE_CHARACTERS = 2000
_NUMBER = r"([+-]?\d{1,6}(?:\.\d{1,15})?)"
_COMMA = r" ?, ?"
_TIMING = re.compile(rb"(\d{1,2}):(\d\d):(\d\d)[,.](\d{1,3}) {0,3}--> {0,3}\d")
_CLOCK = re.compile(r"(20\d\d)[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)(?:[,.:](\d{3}))?")
# A value that nothing follows was cut short.
_LABELLED = re.compile(rf"\b([a-z_]{{3,12}}) ?: ?{_NUMBER}(?=[\] ,])")
_TRIPLE = re.compile(rf"\b(?:gps|rtk) ?\( ?{_NUMBER}{_COMMA}{_NUMBER}(?:{_COMMA}[-+\d.]{{1,20}}(m?))? ?\)")
_HEIGHT = re.compile(rf"\b(?:barometer ?:|hb ?:|h[ =]) ?{_NUMBER}(ft)?")
_ANGLES = re.compile(
    rf"\b([fg])\.pry ?\( ?{_NUMBER}[^,\d]{{0,2}}{_COMMA}{_NUMBER}[^,\d]{{0,2}}{_COMMA}{_NUMBER}[^)\d]{{0,2}}\)"
)
_FOOT_M = 0.3048


def is_srt(content: bytes) -> bool:
    return _TIMING.search(content) is not None


def read_srt(content: bytes) -> list[Fix]:
    fixes = []
    segment = 0
    for start_s, text in _cues(content):
        if fix := _fix(start_s, text, segment):
            fixes.append(fix)
        else:
            segment += 1
    return fixes


def _cues(content: bytes) -> Iterator[tuple[float, str]]:
    timings = _TIMING.finditer(content)
    timing = next(timings, None)
    while timing:
        following = next(timings, None)
        end = min(following.start() if following else len(content), timing.end() + _MAX_CUE_CHARACTERS)
        hours, minutes, seconds, milliseconds = map(int, timing.groups())
        text = content[timing.end() : end].decode(errors="replace").lower()
        yield hours * 3600 + minutes * 60 + seconds + milliseconds / 1000, re.sub(r"[ \t]+", " ", text)
        timing = following


def _fix(start_s: float, text: str, segment: int) -> Fix | None:
    labelled = dict(_LABELLED.findall(text))
    lat, lon = labelled.get("latitude"), labelled.get("longitude") or labelled.get("longtitude")
    if triple := _TRIPLE.search(text):
        # Only the unit on its third value tells a Matrice, which puts the latitude first.
        lat, lon = (triple[1], triple[2]) if triple[3] else (triple[2], triple[1])
    if lat is None or lon is None or not (position := valid_position(float(lat), float(lon))):
        return None
    values = {name: float(value) for name, value in labelled.items()}
    height_m = values.get("rel_alt")
    if height_m is None and (height := _HEIGHT.search(text)):
        height_m = float(height[1]) * (_FOOT_M if height[2] else 1)
    angles = {part: Attitude(float(roll), float(pitch), float(yaw)) for part, pitch, roll, yaw in _ANGLES.findall(text)}
    step_m = metres_per_degree(position.lat)[0] / 10 ** max(len(value.partition(".")[2]) for value in (lat, lon))
    return Fix(
        position,
        None,
        altitude_m=values.get("abs_alt", values.get("altitude")),
        segment=segment,
        accuracy_m=math.hypot(accuracy_of(PLAIN), step_m / math.sqrt(6)),  # rounding, on two axes
        height_m=height_m,
        attitude=angles.get("f") or _labelled_attitude(values, "drone"),
        gimbal=angles.get("g") or _labelled_attitude(values, "gb"),
        video_s=start_s,
        logger_clock=_clock(text),
    )


def _labelled_attitude(values: dict[str, float], part: str) -> Attitude | None:
    return valid_attitude(*(values.get(f"{part}_{angle}") for angle in ("roll", "pitch", "yaw")))


def _clock(text: str) -> datetime | None:
    if match := _CLOCK.search(text):
        year, month, day, hour, minute, second, milliseconds = map(int, match.groups("0"))
        with suppress(ValueError):
            return datetime(year, month, day, hour, minute, second, milliseconds * 1000)  # noqa: DTZ001
    return None
