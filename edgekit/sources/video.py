"""Video files as upright frames with their own timestamps."""

import hashlib
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from edgekit.errors import InputError
from edgekit.files import reading
from edgekit.records import Image
from edgekit.sources import matroska
from edgekit.sources.mp4 import FIRST_BOXES, read_video_tags
from edgekit.vision.cores import usable_cores
from edgekit.vision.decode import check_pixel_count, is_heic

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".mpg", ".wmv", ".3gp"})
_MAX_DECODER_THREADS = 3  # each holds frames of its own
_SEEK_MARGIN_S = 1.0
_GRABS_PAST_END = 100  # a damaged frame looks like the end of the video, until a later one decodes


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    time_s: float | None
    """Since the first frame."""
    image: Image


@dataclass(frozen=True, slots=True)
class Bookmark:
    """A frame to return to. Seeking is not exact in every container, so the picture must confirm the place."""

    index: int
    time_s: float
    checksum: int

    @classmethod
    def at(cls, frame: Frame) -> "Bookmark | None":
        return None if frame.time_s is None else cls(frame.index, frame.time_s, zlib.crc32(frame.image.tobytes()))


def is_video(head: bytes) -> bool:
    """Whether a file that starts with these bytes is in one of the usual video containers."""
    return (head[4:8] in FIRST_BOXES and not is_heic(head)) or _is_avi(head) or head[:4] == matroska.MAGIC


def _is_avi(head: bytes) -> bool:
    return head[8:12] == b"AVI "


class Video:
    """Opening reads the headers; `frames` decodes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames_read = 0
        """Once `frames` has reached the end."""
        with reading(path) as size, path.open("rb") as file:
            head = file.read(12)
            self.tags = read_video_tags(file, size)
            self._cut_short = matroska.is_cut_short(file, size) if head[:4] == matroska.MAGIC else self.tags.cut_short
        # Other containers state one length for picture and sound together, or none.
        self._states_length = _is_avi(head) or self.tags.duration_s is not None
        with closing(_Decoder(path)) as decoder:
            self.width = int(decoder.capture.get(cv2.CAP_PROP_FRAME_WIDTH))
            self.height = int(decoder.capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
            self.frame_count = max(int(decoder.capture.get(cv2.CAP_PROP_FRAME_COUNT)), 0)
            """As the header states or suggests; 0 if it does neither."""
            frames_per_s = decoder.capture.get(cv2.CAP_PROP_FPS)
        self._frame_s = 1 / frames_per_s if frames_per_s > 0 else 0.0
        # An edit list hides frames that the count includes.
        self.duration_s = min(self.frame_count * self._frame_s, self.tags.duration_s or float("inf"))

    def sha256(self) -> str:
        digest = hashlib.sha256()
        with reading(self.path), self.path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()

    def frames(
        self, wanted: Callable[[int, float | None], bool] = lambda index, time_s: True, after: Bookmark | None = None
    ) -> Iterator[Frame]:
        """The frames whose index and time are wanted. Those up to `after` are jumped over, where the file allows.

        Raises InputError after the last readable frame of a video that is cut short.
        """
        check_pixel_count(self.path, self.width, self.height)
        count, latest_s, latest_index, first_s = 0, 0.0, 0, 0.0
        with closing(_Decoder(self.path)) as decoder:
            if after and (found_s := decoder.seek(after)) is not None:
                count, latest_s, latest_index, first_s = after.index + 1, after.time_s, after.index, found_s
            while decoder.capture.grab():
                if count == 0:
                    first_s = decoder.time_s()
                time_s = decoder.time_s(first_s)
                if time_s > latest_s:
                    latest_s, latest_index = time_s, count
                own_s = time_s if latest_index == count else None  # a frame without a timestamp reports 0
                if wanted(count, own_s):  # converting the colours is a third of the work
                    decoded, image = decoder.capture.retrieve()
                    if not decoded:
                        break
                    yield Frame(count, own_s, image)
                count += 1
            self.frames_read = count
            damaged = self._cut_short or any(decoder.capture.grab() for _ in range(_GRABS_PAST_END))
        if count == 0:
            raise InputError(f"{self.path}: no frame can be decoded; the video is damaged or its codec unsupported")
        if damaged or self._ended_early(count, latest_s / latest_index if latest_index else self._frame_s):
            raise InputError(
                f"{self.path}: the video is damaged or cut short; only {count} frames ({latest_s:.1f} s) can be read"
            )

    def _ended_early(self, count: int, spacing_s: float) -> bool:
        return self._states_length and count < self.frame_count and (count + 1.5) * spacing_s < self.duration_s


class _Decoder:
    def __init__(self, path: Path) -> None:
        name = str(path.absolute())  # FFmpeg would take a relative "a:b.mp4" for a protocol
        try:
            name.encode()
        except UnicodeEncodeError:
            raise InputError(f"{path}: the video's name is not valid Unicode; rename it") from None
        self._name = name
        self._open()
        if not self.capture.isOpened():
            raise InputError(f"{path}: not a readable video; it is damaged, unfinished or in an unsupported format")

    def _open(self) -> None:
        threads = min(usable_cores(), _MAX_DECODER_THREADS)
        self.capture = cv2.VideoCapture(self._name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads])
        self.capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # the default differs between OpenCV releases

    def time_s(self, since_s: float = 0.0) -> float:
        # OpenCV 4 gives the first frame its decoding time, which is below 0 where frames are reordered.
        return round(max(self.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, 0.0) - since_s, 6)

    def seek(self, mark: Bookmark) -> float | None:
        """Goes to just after the mark, and gives the first frame's time. Or else stays at the start."""
        self.capture.grab()
        first_s = self.time_s()
        self.capture.set(cv2.CAP_PROP_POS_MSEC, 1000 * max(mark.time_s - _SEEK_MARGIN_S, 0))
        while self.capture.grab() and self.time_s(first_s) < mark.time_s:
            pass
        decoded, image = self.capture.retrieve()
        if decoded and Bookmark.at(Frame(mark.index, self.time_s(first_s), image)) == mark:
            return first_s
        self.close()
        self._open()
        return None

    def close(self) -> None:
        self.capture.release()
