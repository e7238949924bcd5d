"""Writing a model's masks as a labelMe file."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from edgekit.datasets import roles
from edgekit.datasets.masks import without_specks
from edgekit.datasets.photos import Size
from edgekit.datasets.polygons import trace, without_holes
from edgekit.records import BACKGROUND, LESION, Box, Mask

_TOLERANCE_PX = 1.1  # of the mask: just enough to straighten a flight of steps


def labelme_file(
    photo_name: str, size: Size, organs: Sequence[tuple[Box, Mask]], model: str, embedded: bytes | None = None
) -> bytes:
    """`organs` has each one's window and mask, and later ones lie on top. `embedded` is shown in place of the photo."""
    shapes: list[dict[str, object]] = [
        {
            "label": label,
            "points": points,
            "group_id": number if label == roles.ORGAN else None,
            "description": f"model-labelled by {model}",
            "shape_type": "polygon",
            "flags": {},
        }
        for number, (window, mask) in enumerate(organs, 1)
        for label, part in _parts(mask).items()
        for points in _polygons(part, window, size)
    ]
    photo = {"imagePath": photo_name, "imageData": embedded, "imageHeight": size[1], "imageWidth": size[0]}
    return msgspec.json.encode({"version": "5.5.0", "flags": {}, "shapes": shapes, **photo})


def _parts(mask: Mask) -> dict[str, Mask]:
    outline = without_specks((mask != BACKGROUND).view(np.uint8))  # which nobody could find to delete
    return {roles.ORGAN: outline, roles.LESION: outline & (mask == LESION)}


def _polygons(part: Mask, window: Box, size: Size) -> Iterator[list[list[float]]]:
    start, end = np.reshape(window, (2, 2))
    for rings in trace(part, _TOLERANCE_PX):
        corners = start + without_holes(rings) * (end - start) / part.shape[::-1]
        yield corners.clip(0, size).round(2).tolist()
