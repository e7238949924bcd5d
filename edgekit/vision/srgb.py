"""Between sRGB bytes and linear light, in which exposure multiplies and glare and blur add."""

import cv2
import numpy as np

from edgekit.records import Array, Image

_STEPS = 65535
_LEVELS = np.arange(256) / 255
_LIGHT = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4).astype(np.float32)
_BYTES = np.rint(np.interp(np.arange(_STEPS + 1) / _STEPS, _LIGHT, np.arange(256))).astype(np.uint8)


def to_light(image: Image) -> Array:
    """float32, from 0 to 1 for white."""
    return cv2.LUT(image, _LIGHT)


def from_light(light: Array) -> Image:
    """Clipped at black and white, as by a sensor."""
    return _BYTES.take((light * _STEPS).clip(0, _STEPS).astype(np.uint16))
