"""Organs' masks laid over their frame."""

from collections.abc import Sequence

import numpy as np

from edgekit.records import HEALTHY, LESION, Image, Mask, Organ
from edgekit.vision.crops import uncrop_mask


def painted_organs(organs: Sequence[Organ], shape: tuple[int, ...]) -> Mask:
    """BACKGROUND, HEALTHY or LESION for each pixel of a frame. Where organs overlap, the earlier one shows."""
    frame = np.zeros(shape, np.uint8)
    for organ in reversed(organs):
        left, top, right, bottom = organ.window_xyxy
        mask = uncrop_mask(organ.mask, organ.window_xyxy)
        np.copyto(frame[top:bottom, left:right], mask, where=mask > 0)
    return frame


def green_and_red(image: Image, organs: Sequence[Organ]) -> Image:
    """The output picture of Tusubira et al. 2020: healthy tissue green and lesions red, on black, at `image`'s size."""
    colours = np.zeros((3, 3), np.uint8)
    colours[HEALTHY], colours[LESION] = (0, 255, 0), (0, 0, 255)
    return np.asarray(colours[painted_organs(organs, image.shape[:2])])
