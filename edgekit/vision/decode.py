"""Photo files to upright pixels."""

from pathlib import Path

import cv2
import numpy as np

from edgekit.errors import InputError
from edgekit.records import Image

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"})


def read_image(path: Path) -> Image:
    """The photo's pixels, turned as its EXIF orientation says."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    image = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR) if content else None
    if image is None:
        raise InputError(f"{path}: not a readable photo")
    return image
