"""A camera that serves its newest frame, and comes back by itself when it is lost."""

import logging
import math
import threading
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from edgekit.errors import InputError
from edgekit.records import Image
from edgekit.sources.live.connection import Connection
from edgekit.sources.live.spec import CameraSpec, parse_camera

TIMEOUT_S = 5.0
_OPENING_TIMEOUTS = 3  # a stream's first picture waits for a handshake and a key frame
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 4.0
_TICK_S = 0.1  # also bounds each wait, which Ctrl-C cannot break on Windows

Cause = Literal["disconnected", "stalled", "frozen", "lagging", "backlog"]
_EXPLANATIONS: dict[Cause, str] = {
    "disconnected": "the camera cannot be reached",
    "stalled": "no picture arrives",
    "frozen": "the camera repeats one picture",
    "lagging": "pictures arrive late; lower the stream's size or rate",
}

log = logging.getLogger(__name__)
_news = threading.Condition()  # one for all cameras, so that a caller can wait on several


@dataclass(frozen=True, slots=True)
class LiveFrame:
    source: str
    """The camera's name."""
    index: int
    """From 0. It counts dropped frames too, and goes on after a gap."""
    captured_at: float
    """By `time.monotonic()`."""
    image: Image
    """Read-only."""


@dataclass(frozen=True, slots=True)
class Gap:
    """A time without pictures, by `time.monotonic()`: from the last frame before it to the first one after."""

    source: str
    start: float
    end: float | None
    cause: Cause
    detail: str
    gap_id: str = field(default_factory=lambda: uuid.uuid4().hex)


class Camera:
    """Connects in the background. Close it, or use it in a `with` block."""

    def __init__(self, spec: CameraSpec, timeout_s: float) -> None:
        self.name = spec.name
        self.frames = 0
        """How many have arrived."""
        self.dropped = 0
        """How many of those nobody took."""
        self.repeats = 0
        """How often the latest picture has come again, byte for byte."""
        self._spec, self._timeout_s = spec, timeout_s
        self._newest: LiveFrame | None = None
        self._last_image: Image | None = None
        self._last_frame_at = time.monotonic()
        self._served_at = -math.inf
        self._symptom: tuple[Cause, float] = ("stalled", -math.inf)
        self._gap: Gap | None = None
        self._gaps: dict[str, Gap] = {}
        self._error: Exception | None = None
        self._running = True
        self._closing = threading.Event()
        self._keeper = threading.Thread(target=self._keep_open, name="camera keeper", daemon=True)
        self._keeper.start()

    def __enter__(self) -> "Camera":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def ended(self) -> bool:
        """Whether nothing more will come: it was closed, can never work, or was a pipeline that has played out."""
        return not (self._running or self._newest or self._error)

    @property
    def has_frame(self) -> bool:
        return self._newest is not None

    def take_gaps(self) -> list[Gap]:
        """Those that began or ended since the last call. One that is still open has no end, and will come again."""
        with _news:
            gaps, self._gaps = self._gaps, {}
        return list(gaps.values())

    def close(self) -> None:
        """Ends any open gap, so call `take_gaps` once more."""
        self._closing.set()
        self._keeper.join()

    def _take(self) -> LiveFrame | None:
        frame, self._newest, self._served_at = self._newest, None, time.monotonic()
        if self._error:
            error, self._error = self._error, None
            raise error
        return frame

    def _keep_open(self) -> None:
        try:
            self._connect_until_closed()
        except Exception as error:  # raised again in the caller's thread
            self._error = error
        with _news:
            self._end_gap(time.monotonic())
            self._running = False
            _news.notify_all()

    def _connect_until_closed(self) -> None:
        pause_s, told = _FIRST_RETRY_S, None
        while True:
            frames_before = self.frames
            connection = Connection(self._spec, self._on_frame, self._on_late)
            try:
                cause = self._watch(connection)
            finally:
                connection.close()
            if cause is None or (connection.played_out and self.frames):
                return
            refusal, message = connection.refusal(), connection.last_message()
            # Once it has worked, a refusal may only mean that the camera is still starting up again.
            if not self.frames and (refusal or (self._spec.ends and cause == "disconnected")):
                raise InputError(f"{self.name}: {refusal or message or 'the pipeline gives no picture'}")
            detail = refusal or (message if cause == "disconnected" else None) or _EXPLANATIONS[cause]
            with _news:
                if self._gap is None:
                    self._gap = Gap(self.name, self._last_frame_at, None, cause, detail)
                    self._gaps[self._gap.gap_id], told = self._gap, None
            if told != (told := (cause, refusal)):
                log.warning("%s: %s (%s). Trying again until it answers.", self.name, cause, detail)
            if self.frames > frames_before + 1:
                pause_s = _FIRST_RETRY_S
            if self._closing.wait(pause_s):
                return
            pause_s = min(2 * pause_s, _LONGEST_RETRY_S)

    def _watch(self, connection: Connection) -> Cause | None:
        """Waits for the connection to fail, or for None when the camera is closed."""
        last_frame_at, deadline = self._last_frame_at, time.monotonic() + _OPENING_TIMEOUTS * self._timeout_s
        while not self._closing.is_set():
            if connection.over.wait(_TICK_S):
                return None if self._closing.is_set() else "disconnected"
            now = time.monotonic()
            if last_frame_at != (last_frame_at := self._last_frame_at):
                deadline = now + self._timeout_s
            elif now > deadline:
                symptom, seen_at = self._symptom
                return symptom if now - seen_at < self._timeout_s / 2 else "stalled"
        return None

    def _on_late(self) -> None:
        self._symptom = ("lagging", time.monotonic())
        with _news:
            if self.frames:
                self.frames += 1
                self.dropped += 1

    def _on_frame(self, shared: Image, captured_at: float) -> None:
        last = self._last_image
        # A few rows tell nearly all frames apart.
        if last is not None and np.array_equal(last[::64], shared[::64]) and np.array_equal(last, shared):
            self._symptom = ("frozen", time.monotonic())
            self.repeats += 1
            return
        self._last_image = image = shared.copy()
        image.flags.writeable = False
        with _news:
            if self._gap:
                log.info("%s: pictures again after %.1f s.", self.name, captured_at - self._gap.start)
            self._end_gap(captured_at)
            self.dropped += self._newest is not None
            self._newest = LiveFrame(self.name, self.frames, captured_at, image)
            self.frames += 1
            self._last_frame_at, self.repeats = captured_at, 0
            _news.notify_all()

    def _end_gap(self, end: float) -> None:
        if self._gap:
            self._gaps[self._gap.gap_id] = replace(self._gap, end=end)
            self._gap = None


def open_camera(source: str, timeout_s: float = TIMEOUT_S) -> Camera:
    """Returns at once. A camera that gives no new picture for `timeout_s` is reopened."""
    return Camera(parse_camera(source), timeout_s)


def next_frame(cameras: Sequence[Camera], timeout_s: float) -> LiveFrame | None:
    """The newest frame of the camera whose turn it is, or None if time runs out or all have ended.

    Raises InputError, once, for a camera that can never work. The others go on.
    """
    deadline = time.monotonic() + timeout_s
    with _news:
        while not (ready := [camera for camera in cameras if camera._newest or camera._error]):
            left_s = deadline - time.monotonic()
            if left_s <= 0 or all(camera.ended for camera in cameras):
                return None
            _news.wait(min(left_s, _TICK_S))
        return min(ready, key=lambda camera: camera._served_at)._take()
