"""Assessing a long, narrow leaf piece by piece. Squeezed into one square crop, its spots would blur into streaks."""

from collections.abc import Sequence

import cv2
import numpy as np

from edgekit.backends.interface import Assessment
from edgekit.records import Array, Box
from edgekit.vision.crops import fit_window

MIN_ASPECT = 5
MAX_PIECES = 4


def piece_windows(box: Array, window: Box, size_px: int) -> list[Box]:
    """The window alone, unless its organ is a strip with more pixels along it than one crop can hold."""
    width, length = sorted((box[2:] - box[:2]).tolist())
    count = min(MAX_PIECES, round(length / size_px))
    if length < MIN_ASPECT * width or count < 2:
        return [window]
    axis, pieces = _long_axis(window), np.array([window] * count)
    cuts = np.linspace(window[axis], window[axis + 2], count + 1)
    pieces[:, axis], pieces[:, axis + 2] = cuts[:-1], cuts[1:]
    return [fit_window(piece, (size_px, size_px)) for piece in pieces.tolist()]


def joined(pieces: Sequence[Assessment], window: Box) -> Assessment:
    """As if the window had been assessed whole. The sickest piece gives the class."""
    if len(pieces) == 1:
        return pieces[0]

    def squeezed(pictures: list[Array], interpolation: int) -> Array:
        strip = np.concatenate(pictures, axis=1 - _long_axis(window))
        return cv2.resize(strip, pictures[0].shape[:2], interpolation=interpolation)

    tissue = np.array([piece.tissue_px for piece in pieces])
    lesion = tissue * [piece.severity_pct or 0 for piece in pieces]
    return Assessment(
        crop=squeezed([piece.crop for piece in pieces], cv2.INTER_AREA),
        mask=squeezed([piece.mask for piece in pieces], cv2.INTER_NEAREST_EXACT),
        class_logits=pieces[np.lexsort((tissue, lesion))[-1]].class_logits,
        explanation=squeezed([piece.explanation for piece in pieces], cv2.INTER_AREA),
        tissue_px=round(tissue.mean()),
        severity_pct=float(lesion.sum() / tissue.sum()) if tissue.any() else None,
    )


def _long_axis(window: Box) -> int:
    left, top, right, bottom = window
    return int(bottom - top > right - left)
