"""The folder of annotated pictures."""

from pathlib import Path

import cv2

from edgekit.files import write_atomically
from edgekit.records import Findings, Image
from edgekit.sources.discovery import ANNOTATED_SUFFIX
from edgekit.survey.inputs import StoredInput
from edgekit.vision.overlay import annotate

_MAX_STEM_BYTES = 150


class Gallery:
    """Names carry the input's hash and the run, so no picture ever replaces another."""

    def __init__(self, folder: Path, run_id: str) -> None:
        self._folder = folder
        self._run_id = run_id

    @staticmethod
    def draw(image: Image, findings: Findings) -> bytes:
        return cv2.imencode(".jpg", annotate(image, findings), [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()

    def has(self, stored: StoredInput, frame: int) -> bool:
        return self._path(stored, frame).exists()

    def save(self, stored: StoredInput, frame: int, jpeg: bytes) -> None:
        if not self.has(stored, frame):
            write_atomically(self._path(stored, frame), jpeg)

    def _path(self, stored: StoredInput, frame: int) -> Path:
        # Without a leading dot, which would hide the picture.
        stem = Path(stored.source).stem.lstrip(".").encode()[:_MAX_STEM_BYTES].decode(errors="ignore")
        number = f"-{frame:06d}" if stored.kind == "video" else ""
        return self._folder / f"{stem}-{stored.sha256[:8]}-{self._run_id}{number}{ANNOTATED_SUFFIX}"
