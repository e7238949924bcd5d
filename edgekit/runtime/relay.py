"""Following a video file on several threads, with checkpoints from which a later run replays it exactly."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import msgspec
import numpy as np

from edgekit.runtime.following import Followed, Follower, Progress
from edgekit.runtime.pipeline import Examiner
from edgekit.sources.video import Bookmark, Frame

LOOKS_PER_CHECKPOINT = 80
"""About a second of work, which is what a resumed run repeats at most."""


class Stretch(NamedTuple):
    """What came of the frames up to a look."""

    frames_done: int
    finished: list[Followed]
    checkpoint: bytes | None = None


@dataclass(frozen=True, slots=True)
class _Checkpoint:
    bookmark: Bookmark | None
    progress: Progress


class Relay:
    """Hands out work that must be started in order. The finder runs side by side; the tracker takes each in turn."""

    def __init__(self, examiner: Examiner, frame_count: int, checkpoint: bytes | None) -> None:
        saved = _load(checkpoint) if checkpoint else None
        self.bookmark = saved.bookmark if saved else None
        self._follower = Follower(examiner, progress=saved.progress if saved else None)
        self._last_frame = frame_count - 1
        self._looks = 0
        self._latest = threading.Event()
        self._latest.set()

    def wants(self, index: int, time_s: float | None) -> bool:
        pacer = self._follower.pacer
        is_ahead = pacer.latest is None or index > pacer.latest.frame
        return is_ahead and (index == self._last_frame or pacer.wants(index, time_s))

    def look(self, frame: Frame) -> Callable[[], Stretch]:
        follower = self._follower
        look, motion = follower.pacer.look(frame.index, frame.time_s, frame.image)
        self._looks += 1
        pacer = None if self._looks % LOOKS_PER_CHECKPOINT else replace(follower.pacer)  # it runs ahead of the work
        previous, done = self._latest, threading.Event()
        self._latest = done

        def work() -> Stretch:
            try:
                found = follower.find(frame.image)
                previous.wait()
                finished = follower.absorb(frame.image, look, motion, found)
                if pacer is None:
                    return Stretch(frame.index + 1, finished)
                saved = _Checkpoint(Bookmark.at(frame), replace(follower.progress, pacer=pacer))
                return Stretch(frame.index + 1, finished, msgspec.msgpack.encode(saved, enc_hook=_packed))
            finally:
                previous.wait()  # also after a fault, or the next look would run beside the one before
                done.set()

        return work

    def flush(self, frames_done: int) -> Callable[[], Stretch]:
        previous = self._latest

        def work() -> Stretch:
            previous.wait()
            return Stretch(frames_done, self._follower.flush())

        return work


def _load(checkpoint: bytes) -> _Checkpoint | None:
    try:
        return msgspec.msgpack.decode(checkpoint, type=_Checkpoint, dec_hook=_unpacked)
    except msgspec.DecodeError:  # of another release; replaying from the start is merely slower
        return None


def _packed(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    picture = np.asarray(value)
    # Only the colour crops lose anything, and they decide nothing.
    kind, options = (".jpg", [cv2.IMWRITE_JPEG_QUALITY, 70]) if picture.ndim == 3 else (".png", [])
    return cv2.imencode(kind, picture, options)[1].tobytes()


def _unpacked(_kind: type, content: bytes) -> object:
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
