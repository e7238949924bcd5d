"""Pictures whose pixels are labels."""

from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import PIL.Image

from edgekit.datasets.roles import ROLES_FILE
from edgekit.errors import DatasetError
from edgekit.records import LESION, Array, Mask

COLOUR = 1 << 24
"""Added to the code of a colour, which sets it apart from any grey level or index."""
_SPECK_SHARE = 0.002


def read_values(path: Path, content: BinaryIO | None = None) -> tuple[Array, Array | None]:
    """Each pixel's number, and each number's 0xRRGGBB if there is a palette. In colour, it is COLOUR + that code."""
    try:
        with PIL.Image.open(content or path) as file:
            values, palette = np.array(file), file.getpalette() if file.mode == "P" else None
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        raise DatasetError(f"{path}: cannot be read as a mask ({error})") from error
    if values.ndim == 3:
        coloured = values.shape[2] >= 3 and np.ptp(values[..., :3], axis=2).any()
        values = _codes(values) | COLOUR if coloured else values[..., 0]
    return values, None if palette is None else _codes(np.reshape(palette, (-1, 3)))


def read_indices(path: Path, content: BinaryIO | None = None) -> Mask:
    """The numbers in a grey or palette image, whatever colours its palette shows them in."""
    indices, _ = read_values(path, content)
    if indices.max() >= COLOUR:
        raise DatasetError(f"{path}: a colour image, but its folder is read as grey or palette images of small numbers")
    return indices.astype(np.uint8 if indices.max() < 256 else np.uint16)


def read_mask(path: Path) -> Mask:
    mask = read_indices(path)
    if mask.max() > LESION:
        raise DatasetError(
            f"{path}: holds the value {mask.max()}; masks use 0 background, 1 healthy, 2 lesion, "
            f"unless {ROLES_FILE} says what each number marks"
        )
    return mask


def without_specks(outline: Mask) -> Mask:
    """A stray pixel in a mask's corner would stretch the organ's box over the whole photo."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(outline)
    areas = stats[1:, cv2.CC_STAT_AREA]
    return np.asarray(np.append(False, areas >= _SPECK_SHARE * areas.max(initial=0))[np.asarray(parts)], np.uint8)


def _codes(colours: Array) -> Array:
    red, green, blue = (colours[..., channel].astype(np.int32) for channel in range(3))
    return np.asarray(red << 16 | green << 8 | blue)
