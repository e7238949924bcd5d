"""A data set's files, and its photos: files of their own, or embedded in a labelMe file."""

from pathlib import Path

import msgspec

from edgekit.datasets.documents import read_json
from edgekit.errors import DatasetError
from edgekit.sources.discovery import walk
from edgekit.vision.decode import PHOTO_SUFFIXES, PhotoFile, read_photo_bytes

Size = tuple[int, int]
"""Width and height, in pixels."""


class _Embedded(msgspec.Struct, rename="camel"):
    image_data: bytes


def list_files(folder: Path) -> list[Path]:
    files = list(walk(folder))
    if fault := next((file.fault for file in files if file.fault), None):
        raise DatasetError(fault)
    return [file.path for file in files]


def is_photo(path: Path) -> bool:
    return path.suffix.lower() in PHOTO_SUFFIXES


def list_photos(folder: Path) -> list[Path]:
    return list(filter(is_photo, list_files(folder)))


def photo_bytes(path: Path) -> bytes:
    return read_json(path, _Embedded).image_data if path.suffix.lower() == ".json" else read_photo_bytes(path)


def open_photo(path: Path) -> PhotoFile:
    return PhotoFile(path, photo_bytes(path))


def check_same_shape(labels: Path, drawn_on: Size, photo: Size, name: str = "photo") -> None:
    """Labels may be drawn on a smaller copy of the photo, but not on another shape."""
    if min(drawn_on) <= 0 or abs(drawn_on[0] * photo[1] / (drawn_on[1] * photo[0]) - 1) > 0.02:
        raise DatasetError(f"{labels}: is {drawn_on[0]}x{drawn_on[1]}, but its upright {name} is {photo[0]}x{photo[1]}")
