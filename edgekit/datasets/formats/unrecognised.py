"""Signs of labels that edgekit cannot read, so that their folders are not mistaken for classes."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import PIL.Image

from edgekit.datasets.formats.index import FileIndex
from edgekit.errors import DatasetError

_LABEL_FOLDER = re.compile(
    r"(.*[_ -])?(masks?|labels?|anns?|annotations?|gt|ground[_ -]?truths?|segmentations?)([_ -].*)?"
)
_LABEL_SUFFIXES = {".json", ".jsonl", ".ndjson", ".geojson", ".xml", ".csv", ".txt", ".npy", ".npz", ".mat", ".roi"}
_ABOUT_SHAPES = re.compile(rb"x_?min|bbox|polygon|points|coordinates|regions|rectanglelabels|<box ", re.IGNORECASE)
_MASK_ENDING = re.compile(r"[_ .-](mask|label|labels|gt|seg)$")
_HEAD_BYTES = 1 << 16
_FEW_COLOURS = 16


def refuse_unread_labels(index: FileIndex) -> None:
    if sign := next(_signs(index), None):
        raise DatasetError(
            f"{sign}: looks like labels, in a layout that edgekit does not read. Export them as COCO, labelMe, VOC or "
            "YOLO, or as `images` and `masks` folders; if the folders are classes, move this out"
        )


def _signs(index: FileIndex) -> Iterator[Path]:
    for path in index.files:
        if any(map(_LABEL_FOLDER.fullmatch, index.folders(path))):
            yield path
        elif path.suffix.lower() in _LABEL_SUFFIXES and path.name.lower() != "labels.csv":
            beside_photo = index.has_stem(path.stem) or index.has_stem(Path(path.stem).stem)
            if beside_photo or path.name == "_classes.csv" or (path.suffix.lower() != ".txt" and _lists_shapes(path)):
                yield path
    namesakes = defaultdict(list)
    for photo in index.photos:
        namesakes[_MASK_ENDING.sub("", photo.stem.lower())].append(photo)
    # A mask has its photo's name, and few colours. Some pairs are enough to tell.
    for photos in [each for each in namesakes.values() if len(each) > 1][:8]:
        if 0 < len(flat := list(filter(_has_few_colours, photos))) < len(photos):
            yield flat[0]


def _lists_shapes(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_ABOUT_SHAPES.search(file.read(_HEAD_BYTES)))


def _has_few_colours(path: Path) -> bool:
    try:
        with PIL.Image.open(path) as picture:
            return picture.format != "JPEG" and picture.getcolors(_FEW_COLOURS) is not None
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError):
        return False  # reported when the photo is loaded
