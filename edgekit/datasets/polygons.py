"""From a mask to polygons that have few enough corners to edit, and still the mask's area."""

import math

import cv2
import numpy as np

from edgekit.records import Array, Mask

_ZOOM = 4
_MAX_AREA_ERROR = 0.12
"""Beyond this share, simplifying has changed a patch's shape, and not just its edge."""


def trace(mask: Mask, tolerance_px: float) -> list[list[Array]]:
    """For each patch its outline, then its holes. Each is N x 2, where the first pixel spans 0 to 1."""
    fine = cv2.resize(mask.astype(np.uint8), None, fx=_ZOOM, fy=_ZOOM, interpolation=cv2.INTER_NEAREST)
    contours, hierarchy = cv2.findContours(fine, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parents = hierarchy[0, :, 3].tolist() if contours else []
    patches: dict[int, list[Array]] = {}
    for index in sorted(range(len(contours)), key=lambda index: parents[index] >= 0):
        hole = parents[index] >= 0
        ring = _simplified(contours[index], hole, tolerance_px * _ZOOM)
        patches.setdefault(parents[index] if hole else index, []).append((ring + 0.5) / _ZOOM)
    return list(patches.values())


def _simplified(contour: Array, hole: bool, tolerance: float) -> Array:
    # Pick's theorem. The contour runs through the patch's own outermost pixels.
    pixels = cv2.contourArea(contour) + (-1 if hole else 1) * len(contour) / 2 + 1
    while True:
        corners = cv2.approxPolyDP(contour, tolerance, True)
        area = cv2.contourArea(corners)
        if tolerance < 1 or abs(area / pixels - 1) < _MAX_AREA_ERROR:
            break
        tolerance /= 2
    moments = cv2.moments(corners)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return np.asarray(centre + (corners[:, 0] - centre) * math.sqrt(pixels / area))


def without_holes(rings: list[Array]) -> Array:
    """One polygon, which reaches each hole through a cut of no width."""
    joined = rings[0]
    for hole in rings[1:]:
        distances = np.linalg.norm(joined[:, None] - hole[None], axis=2)
        outer, inner = divmod(int(distances.argmin()), len(hole))
        joined = np.vstack([joined[: outer + 1], hole[inner:], hole[: inner + 1], joined[outer:]])
    return joined
