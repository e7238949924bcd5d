"""From the assessor's logits to a mask, and what is measured on it."""

from typing import Any, TypeVar

import numpy as np

from edgekit.records import LESION, Array, Mask

Packable = TypeVar("Packable", bound=Any)

CELL = 4
"""Both networks answer once per square of this many pixels a side."""


def unpack(cells: Mask) -> Mask:
    """Rows x columns x 16 bytes, each cell's pixels in reading order, as one picture."""
    rows, columns, _ = cells.shape
    # A cell's row of four bytes moves as one word.
    words = np.ascontiguousarray(cells).view(np.uint32).transpose(0, 2, 1)
    return np.ascontiguousarray(words).view(np.uint8).reshape(rows * CELL, columns * CELL)


def pack(masks: Packable) -> Packable:
    """The reverse of `unpack`, for a NumPy array or a tensor, over its last two axes."""
    *lead, height, width = masks.shape
    rows, columns = height // CELL, width // CELL
    cells = masks.reshape(*lead, rows, CELL, columns, CELL).swapaxes(-3, -2)
    packed: Packable = cells.reshape(*lead, rows, columns, CELL * CELL)
    return packed


def decode_mask(organ_logits: Array, lesion_logits: Array, lesion_threshold: float) -> Mask:
    """BACKGROUND, HEALTHY or LESION for each pixel of a crop."""
    organ = organ_logits > 0
    return unpack(organ.view(np.uint8) + (organ & (lesion_logits > lesion_threshold)).view(np.uint8))


def severity_pct(mask: Mask) -> float | None:
    """Lesion as a percentage of lesion and healthy tissue together; None where the mask holds no organ."""
    tissue = int(np.count_nonzero(mask))
    return 100 * int(np.count_nonzero(mask == LESION)) / tissue if tissue else None
