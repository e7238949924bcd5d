"""The small pictures that a survey keeps of each organ, as image files that any program can open."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from edgekit.records import Array, Box, Image, Mask, Organ
from edgekit.survey.values import parse_box

_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 70]
_PNG = [19, 8]  # IMWRITE_PNG_FILTER and _NONE, which suits masks. OpenCV 4.8 lacks the names and ignores the numbers


@dataclass(frozen=True, slots=True)
class Pictures:
    """As in `Organ`. The mask is exact; the other two have been through JPEG."""

    window_xyxy: Box
    crop: Image
    mask: Mask
    explanation: Mask


class EncodedPictures(NamedTuple):
    window_xyxy: str
    crop: bytes
    mask: bytes
    explanation: bytes

    @classmethod
    def of(cls, organ: Organ) -> "EncodedPictures":
        return cls(
            json.dumps([int(edge) for edge in organ.window_xyxy]),
            cv2.imencode(".jpg", organ.crop, _JPEG)[1].tobytes(),
            cv2.imencode(".png", organ.mask, _PNG)[1].tobytes(),
            cv2.imencode(".jpg", organ.explanation, _JPEG)[1].tobytes(),
        )

    @classmethod
    def from_row(cls, row: sqlite3.Row | Mapping[str, Any]) -> "EncodedPictures":
        return cls(*(row[key] for key in cls._fields))

    def decoded(self) -> Pictures:
        return Pictures(parse_box(self.window_xyxy), _decode(self.crop), _decode(self.mask), _decode(self.explanation))


def _decode(content: bytes) -> Array:
    return np.asarray(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))
