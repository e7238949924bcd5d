"""Video files as upright frames with their own timestamps."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import cv2

from edgekit.errors import InputError
from edgekit.records import Image
from edgekit.sources import matroska
from edgekit.sources.mp4 import FIRST_BOXES, read_video_tags
from edgekit.vision.cores import usable_cores
from edgekit.vision.decode import check_pixel_count, is_heic, reading

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".mpg", ".wmv", ".3gp"})
_MAX_DECODER_THREADS = 3  # each holds frames of its own
_GRABS_PAST_END = 100  # a damaged frame looks like the end of the video, until a later one decodes


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    time_s: float | None
    """Since the first frame."""
    image: Image


def is_video(head: bytes) -> bool:
    """Whether a file that starts with these bytes is in one of the usual video containers."""
    return (head[4:8] in FIRST_BOXES and not is_heic(head)) or _is_avi(head) or head[:4] == matroska.MAGIC


def _is_avi(head: bytes) -> bool:
    return head[8:12] == b"AVI "


class Video:
    """Opening reads the headers; `frames` decodes."""

    def __init__(self, path: Path) -> None:
        self.path = path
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

    def frames(self, wanted: Callable[[int], bool] = lambda index: True) -> Iterator[Frame]:
        """Raises InputError after the last readable frame of a video that is cut short."""
        check_pixel_count(self.path, self.width, self.height)
        count, latest_s, latest_index = 0, 0.0, 0
        with closing(_Decoder(self.path)) as decoder:
            # Seeking is not exact in every container, so unwanted frames are decoded and passed over.
            while decoder.capture.grab():
                # OpenCV 4 gives the first frame its decoding time, which is below 0 where frames are reordered.
                time_s = max(decoder.capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, 0.0)
                if count == 0:
                    first_s = time_s
                time_s = round(time_s - first_s, 6)
                if time_s > latest_s:
                    latest_s, latest_index = time_s, count
                if wanted(count):
                    decoded, image = decoder.capture.retrieve()
                    if not decoded:
                        break
                    # A frame without a timestamp reports 0.
                    yield Frame(count, time_s if latest_index == count else None, image)
                count += 1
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
        threads = min(usable_cores(), _MAX_DECODER_THREADS)
        self.capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, threads])
        if not self.capture.isOpened():
            raise InputError(f"{path}: not a readable video; it is damaged, unfinished or in an unsupported format")
        self.capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # the default differs between OpenCV releases

    def close(self) -> None:
        self.capture.release()
