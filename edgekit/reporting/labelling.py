"""A model's masks as labelMe files, for people to correct."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2

from edgekit.datasets.formats.labelme_writer import labelme_file
from edgekit.errors import InputError
from edgekit.files import write_atomically
from edgekit.runtime.scout import FilePath, Scout
from edgekit.sources.discovery import InputFile, find_inputs
from edgekit.vision.decode import PhotoFile, read_photo_bytes

_SHOWN_BY_LABELME = ("JPEG", "PNG", "BMP")


@dataclass(frozen=True)
class Labelling:
    photo: Path
    outcome: Literal["written", "kept", "no_organ", "failed"]
    """`kept`: it has a label file already. `no_organ` writes none, as an empty one would say that there is no plant."""
    error: str | None = None


def label_photos(scout: Scout, photos: FilePath, output: FilePath | None = None) -> Iterator[Labelling]:
    """Writes `x.json` beside each photo of a folder, or beside a copy of it in `output`, as the result is iterated.

    No file is ever replaced.
    """
    source = Path(photos)
    root = source if source.is_dir() else source.parent
    folder = root if output is None else Path(output)
    files = [file for file in find_inputs([source]) if not (file.is_video and source.is_dir())]
    if root.resolve() in folder.resolve().parents:  # copies from an earlier run
        files = [file for file in files if folder.resolve() not in file.path.resolve().parents]
    if not files:
        raise InputError(f"{source}: no photos in this folder")
    owners: dict[str, Path] = {}
    for file in files:
        target = folder / file.path.relative_to(root)
        try:
            if (owner := owners.setdefault(str(target.with_suffix("")).lower(), file.path)) != file.path:
                raise InputError(f"{file.path}: would share its label file with {owner.name}; rename one of them")
            yield _label(scout, file, target)
        except InputError as error:
            yield Labelling(file.path, "failed", str(error))


def _label(scout: Scout, file: InputFile, target: Path) -> Labelling:
    if file.fault:
        raise InputError(file.fault)
    content = read_photo_bytes(file.path)
    photo, labels = PhotoFile(file.path, content), target.with_suffix(".json")
    if not target.exists():
        write_atomically(target, content)
    elif not target.samefile(file.path) and target.read_bytes() != content:
        raise InputError(f"{file.path}: {target} is another photo with the same name; rename one of them")
    if labels.exists():
        return Labelling(file.path, "kept")
    pixels = photo.pixels()
    organs = [row.organ for row in scout.assess(pixels, bgr=True) if row.organ]
    if not organs:
        return Labelling(file.path, "no_organ")
    embedded = None if photo.header.format in _SHOWN_BY_LABELME else cv2.imencode(".jpg", pixels)[1].tobytes()
    masks = [(organ.window_xyxy, organ.mask) for organ in reversed(organs)]  # the largest on top, so it stays whole
    text = labelme_file(target.name, (pixels.shape[1], pixels.shape[0]), masks, scout.run.model, embedded)
    if labels.exists():  # saved in labelMe meanwhile
        return Labelling(file.path, "kept")
    write_atomically(labels, text)
    return Labelling(file.path, "written")
