"""Young plants seen from above: leaves on stalks, in a spiral around the crown."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.records import Array, Image
from edgekit.scenes.leaves import Cutout, render_leaf
from edgekit.scenes.lesions import Disease

SUN_DEG = 225.0
"""The sun lies to the upper left, which agrees with the shadows that a canvas casts."""

_GOLDEN_ANGLE_DEG = 137.5
_OLD_GREEN, _YOUNG_GREEN = np.array((48, 110, 72)), np.array((56, 142, 102))
_DISEASES: tuple[Disease, ...] = ("spots", "spots", "target", "blight")


@dataclass(frozen=True, slots=True)
class GrownLeaf:
    """A leaf and where it lies, in the field's pixels."""

    cutout: Cutout
    centre_xy: tuple[float, float]
    angle_deg: float
    stalk: Array
    """N x 2 points, from the crown to the base of the blade."""

    @property
    def length_px(self) -> int:
        return int(self.cutout.alpha.shape[1])


def grow_plant(rng: np.random.Generator, crown_xy: tuple[float, float], severity_pct: float) -> list[GrownLeaf]:
    """Leaves from oldest to youngest. The old ones lie lowest, reach furthest and carry the most disease."""
    first_deg = rng.uniform(0, 360)
    leaves = []
    for index, youth in enumerate(np.linspace(0, 1, rng.integers(5, 7))):
        bearing_deg = first_deg + index * _GOLDEN_ANGLE_DEG + rng.normal(0, 7)
        angle_deg = bearing_deg + rng.normal(0, 13)
        length_px = round(285 - 100 * youth**1.5 + rng.uniform(-15, 15))
        leaf_pct = min(severity_pct * (1.5 - youth) * rng.gamma(6, 1 / 6), 90)
        blue, green, red = _OLD_GREEN + youth * (_YOUNG_GREEN - _OLD_GREEN)
        cutout = render_leaf(
            rng,
            length_px,
            leaf_pct if leaf_pct >= 1 else 0,
            shape="ovate",
            serrated=True,
            colour=(blue, green, red),
            disease=_DISEASES[rng.integers(len(_DISEASES))],
            light_deg=SUN_DEG - angle_deg,
            gloss=0.45,
        )
        # Points are complex numbers here, so that turning is a product.
        crown, heading = complex(*crown_xy), np.exp(1j * np.radians(angle_deg))
        stalk_px = (95 - 70 * youth) * rng.uniform(0.75, 1.2)
        base = crown + stalk_px * np.exp(1j * np.radians(bearing_deg))
        centre = base - _base_offset(cutout) * heading
        along = np.linspace(0, 1, 12)
        bend = base - heading * stalk_px / 2
        stalk = (1 - along) ** 2 * crown + 2 * along * (1 - along) * bend + along**2 * (base + 8 * heading)
        leaves.append(
            GrownLeaf(cutout, (centre.real, centre.imag), angle_deg, np.column_stack([stalk.real, stalk.imag]))
        )
    return leaves


def _base_offset(cutout: Cutout) -> complex:
    """Where the stalk meets the blade, from the centre of the cutout."""
    height, width = cutout.alpha.shape
    rows, columns = np.nonzero(cutout.alpha >= 128)
    return complex(columns.min() - width / 2, rows[columns == columns.min()].mean() - height / 2)


def draw_stalk(image: Image, stalk: Array) -> None:
    """Draw a stalk in place, as ever thinner and paler strokes towards the sun, so that it looks round."""
    for thickness, colour, offset_px in ((8, (30, 74, 54), 0), (5, (52, 124, 94), -0.8), (2, (88, 164, 134), -1.5)):
        points = ((stalk + offset_px) * 16).astype(np.int32)
        cv2.polylines(image, [points], False, colour, thickness, cv2.LINE_AA, shift=4)
