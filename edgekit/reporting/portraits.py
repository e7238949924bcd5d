"""An organ's stored pictures in the form that the pages draw."""

import base64
import io

import cv2
import numpy as np
import PIL.Image
from msgspec import Struct

from edgekit.datasets.polygons import trace
from edgekit.records import BACKGROUND, LESION, Image, Mask
from edgekit.survey.pictures import EncodedPictures

_UNITS = 400  # across a picture, as in base.js
_WEBP_QUALITY = 60


class Portrait(Struct):
    photo: str
    explanation: str
    """Both are data URLs, stretched square."""
    outline: str
    lesions: str
    """Both are SVG paths."""
    aspect: float
    """True width over height."""


def portrait(stored: EncodedPictures, side_px: int | None = None) -> Portrait:
    """Without `side_px`, the photo is the stored one."""
    pictures = stored.decoded()
    left, top, right, bottom = pictures.window_xyxy
    side = min(side_px or len(pictures.crop), len(pictures.crop))
    # Lifted off black, so that a healthy organ still shows its shape.
    heat = cv2.convertScaleAbs(_shrunk(pictures.explanation, side // 2), alpha=0.82, beta=46)
    tolerance_px = 1.1 * len(pictures.mask) / side
    return Portrait(
        photo=_webp(_shrunk(pictures.crop, side)) if side_px else data_url("jpeg", stored.crop),
        explanation=_webp(cv2.applyColorMap(heat, cv2.COLORMAP_INFERNO)),
        outline=_path(pictures.mask != BACKGROUND, tolerance_px),
        lesions=_path(pictures.mask == LESION, tolerance_px),
        aspect=round((right - left) / (bottom - top), 2),
    )


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def _shrunk(picture: Image, side_px: int) -> Image:
    return cv2.resize(picture, (side_px, side_px), interpolation=cv2.INTER_AREA) if len(picture) > side_px else picture


def _webp(picture: Image) -> str:
    file = io.BytesIO()
    PIL.Image.fromarray(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)).save(file, "WEBP", quality=_WEBP_QUALITY, method=2)
    return data_url("webp", file.getvalue())


def _path(part: Mask, tolerance_px: float) -> str:
    pieces = []
    for rings in trace(part, tolerance_px):
        for ring in rings:
            corners = np.rint(ring * _UNITS / len(part)).astype(int)
            steps = " ".join(map(str, (corners[1:] - corners[:-1]).ravel().tolist()))
            pieces.append(f"M{corners[0, 0]} {corners[0, 1]}l{steps}z".replace(" -", "-"))
    return "".join(pieces)
