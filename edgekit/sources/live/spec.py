"""From what a user types for a live source to what OpenCV opens."""

import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from edgekit.errors import InputError
from edgekit.sources.live.passwords import escape_password, hide_passwords

_STREAM_SCHEMES = ("rtsp", "rtsps", "http", "https", "rtmp", "rtmps", "srt", "udp", "tcp", "rtp")
_WATCH = re.compile(r"watch:(?://)?(.*)", re.IGNORECASE | re.DOTALL)
_USB = re.compile(r"(?:usb:/*|v4l2:(?://)?)?(\d{1,2}|/dev/video\d+|/dev/v4l/[^?]+)(?:\?(.*))?", re.IGNORECASE)
_CSI = re.compile(r"csi(?::/*(\d{0,2}))?(?:\?(.*))?", re.IGNORECASE)
_URL = re.compile(r"([a-z][a-z0-9+]+)://", re.IGNORECASE)
_PIPELINE = re.compile(
    r"gst:(?://)?(.*)|(?:gst-launch-1\.0(?: -\w+)* )?(\w+(?:\s.*)?\s!\s.*|\w+src\s.*=.*)", re.IGNORECASE | re.DOTALL
)
_URL_WITHOUT_SCHEME = re.compile(r"(?:\w+[:;]?/+)?[\w.@-]{2,}:\S+@[\w.-]+(?:[:/].*)?")
_FINAL_SINK = re.compile(r"!\s*(?:app|fake|\w*(?:video|image|egl|egles|3d|display))sink\b[^!]*$")


@dataclass(frozen=True, slots=True)
class CameraSpec:
    name: str
    """For messages and the survey: it holds no password."""
    kind: Literal["usb", "stream", "pipeline"]
    target: str = field(repr=False)
    mode: dict[str, int] = field(default_factory=dict)
    """The width, height and fps to ask of a USB camera."""
    ends: bool = False
    """Whether it is a pipeline that plays out, and would only repeat itself if reopened."""


def is_live(source: str | os.PathLike[str]) -> bool:
    """Whether this names a camera, a stream or a watched folder. A file or folder of that very name comes first."""
    text = os.fspath(source)
    if os.path.isfile(text) or os.path.isdir(text):  # noqa: PTH112, PTH113
        return False
    whole = (_WATCH, _USB, _CSI, _PIPELINE, _URL_WITHOUT_SCHEME)
    return bool(_URL.match(text.strip())) or any(form.fullmatch(_unlinked(text.strip())) for form in whole)


def watched_path(source: str) -> Path | None:
    """The folder in `watch:FOLDER`, or None for any other source."""
    match = _WATCH.fullmatch(source)
    return Path(match[1]).expanduser() if match else None


def parse_camera(source: str) -> CameraSpec:
    text = source.strip()
    if match := _USB.fullmatch(_unlinked(text)):
        device = match[1] if _unlinked(text) == text else text
        if device.isdigit() and sys.platform == "linux":
            device = f"/dev/video{int(device)}"
        return CameraSpec(f"usb://{device}" if device.isdigit() else device, "usb", device, _mode(text, match[2]))
    if match := _CSI.fullmatch(text):
        sensor, mode = int(match[1] or 0), _mode(text, match[2], flip=0)
        pipeline = (
            "nvarguscamerasrc sensor-id={sensor} ! "
            "video/x-raw(memory:NVMM),width={width},height={height},framerate={fps}/1,format=NV12 ! "
            "nvvidconv flip-method={flip} ! video/x-raw,format=BGRx"
        )
        return _pipeline(f"csi://{sensor}", pipeline.format(sensor=sensor, **mode))
    if (match := _URL.match(text)) and match[1].lower() in _STREAM_SCHEMES:
        url = match[1].lower() + escape_password(text[match.end(1) :]).replace(" ", "%20")
        return CameraSpec(hide_passwords(url), "stream", url)
    if match := _PIPELINE.fullmatch(text):
        pipeline = re.sub(r"\s*\\?\n\s*", " ", match[1] or match[2] or "").strip()
        return _pipeline(f"gst:{hide_passwords(pipeline)}", pipeline)
    forms = "0, /dev/video0, csi://0, rtsp://HOST/PATH or gst:PIPELINE"
    raise InputError(f"{_shown(text)}: not a camera; name one as in {forms}")


def refuse_live(source: str | os.PathLike[str], wanted: str) -> None:
    """For where a file is wanted, since the message for a missing file would show the password."""
    if is_live(source):
        raise InputError(f"{_shown(os.fspath(source))}: not {wanted}. A live source goes right after `edgekit scout`")


def _shown(text: str) -> str:
    """Also for a URL that was mistyped, or that lost a slash as a `Path`."""
    if _URL.match(text) or not _URL_WITHOUT_SCHEME.fullmatch(text):
        return hide_passwords(text)
    return hide_passwords("://" + re.sub(r"^\w+[:;]?/+", "", text))[3:]


def _unlinked(text: str) -> str:
    """A udev rule may give a camera a name of its own."""
    return os.path.realpath(text) if text.startswith("/dev/") and os.path.islink(text) else text  # noqa: PTH114


def _mode(source: str, query: str | None, **more: int) -> dict[str, int]:
    mode = {"width": 1920, "height": 1080, "fps": 30, **more}
    for option in query.lower().split("&") if query else ():
        key, _, value = option.partition("=")
        if key not in mode or not re.fullmatch(r"[0-9]{1,5}", value):
            raise InputError(f"{hide_passwords(source)}: the options are {', '.join(mode)}, each a whole number")
        mode[key] = int(value)
    return mode


def _pipeline(name: str, pipeline: str) -> CameraSpec:
    # Sources without a clock of their own would otherwise run as fast as the processor allows.
    paced = re.search(r"filesrc|file://|videotestsrc(?![^!]*is-live=(?:true|1))", pipeline)
    ends = re.search(r"filesrc|file://|num-buffers", pipeline)
    if not re.search(r"!\s*appsink", head := _FINAL_SINK.sub("", pipeline).rstrip(" !")):
        sink = f"appsink max-buffers=1 drop=true sync={'true' if paced else 'false'}"
        pipeline = f"{head} ! videoconvert ! video/x-raw,format=BGR ! {sink}"
    return CameraSpec(name, "pipeline", pipeline, ends=bool(ends))
