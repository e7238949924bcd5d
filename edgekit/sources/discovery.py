"""From the files and folders that a user names to the photos and videos to score."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from edgekit.errors import InputError
from edgekit.sources.video import VIDEO_SUFFIXES, is_video
from edgekit.vision.decode import PHOTO_SUFFIXES, RAW_SUFFIXES

ANNOTATED_SUFFIX = ".annotated.jpg"

# Formats that cannot be read are listed too, so that they fail aloud rather than pass for sidecars.
MEDIA_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES | RAW_SUFFIXES | {".avif", ".gif", ".jp2", ".jxl", ".jfif", ".h264"}
_SYSTEM_FOLDERS = frozenset({"$RECYCLE.BIN", "System Volume Information", "@eaDir", "__MACOSX", "lost+found"})


@dataclass(frozen=True, slots=True)
class InputFile:
    path: Path
    is_video: bool = False
    fault: str | None = None
    """Why a folder could not be listed."""


def find_inputs(sources: Iterable[Path]) -> list[InputFile]:
    """Each file once, folders in name order. A file that is named outright is kept, whatever it is."""
    found: dict[str, InputFile] = {}
    for source in sources:
        # Unlike Path.is_dir, this does not raise where permission is lacking.
        if os.path.isdir(source):  # noqa: PTH112
            files = [file for file in walk(source) if file.fault or file.path.suffix.lower() in MEDIA_SUFFIXES]
        else:
            files = [input_file(source)]
        if not files:
            raise InputError(f"{source}: no photos or videos in this folder")
        for file in files:
            found.setdefault(os.path.realpath(file.path), file)
    return list(found.values())


def input_file(path: Path) -> InputFile:
    suffix = path.suffix.lower()
    if suffix in MEDIA_SUFFIXES:
        return InputFile(path, suffix in VIDEO_SUFFIXES)
    try:
        if path.is_file():
            with path.open("rb") as file:
                return InputFile(path, is_video(file.read(12)))
    except OSError as error:
        return InputFile(path, fault=f"{path}: {error.strerror}")
    return InputFile(path)


def is_ignored(name: str) -> bool:
    """Whether a folder's entry is hidden, the system's, or a picture that edgekit marked up."""
    return name.startswith(".") or name in _SYSTEM_FOLDERS or name.endswith(ANNOTATED_SUFFIX)


def walk(root: Path) -> Iterator[InputFile]:
    """Files of every kind, in name order and through links, and each folder that cannot be listed."""
    real_root, visited = Path(os.path.realpath(root)), set()

    def below(folder: Path) -> Iterator[InputFile]:
        real = Path(os.path.realpath(folder))
        # A folder's name may be a class or a plot, so one that is here under its own name is not read by a link's.
        is_here = real.is_relative_to(real_root) and not any(map(is_ignored, real.relative_to(real_root).parts))
        if real in visited or (is_here and real != real_root / folder.relative_to(root)):
            return
        visited.add(real)
        try:
            entries = sorted((entry.name, entry.is_dir()) for entry in os.scandir(folder) if not is_ignored(entry.name))
        except OSError as error:
            yield InputFile(folder, fault=f"{folder}: {error.strerror}")
            return
        for name, is_folder in entries:
            if is_folder:
                yield from below(folder / name)
            else:
                yield InputFile(folder / name, Path(name).suffix.lower() in VIDEO_SUFFIXES)

    return below(root)
