"""From the finder's maps to boxes."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.records import Array, Box, Boxes
from edgekit.vision.masks import CELL

MAX_ORGANS = 512
SAME_ORGAN_IOU = 0.5
_NEIGHBOURS = np.ones((3, 3), np.uint8)


@dataclass(frozen=True)
class Detections:
    """Boxes in the frame's pixels, best score first."""

    boxes: Boxes
    scores: Array
    capped: bool = False

    def __getitem__(self, chosen: Array) -> "Detections":
        return Detections(self.boxes[chosen], self.scores[chosen], self.capped)

    def __len__(self) -> int:
        return len(self.scores)

    def __add__(self, other: "Detections") -> "Detections":
        boxes, scores = np.vstack([self.boxes, other.boxes]), np.hstack([self.scores, other.scores])
        return Detections(boxes, scores, self.capped or other.capped)

    def placed(self, scale: float, origin_xy: tuple[int, int] = (0, 0)) -> "Detections":
        """From the pixels of a part or a reduced copy of the frame to the frame's own."""
        return Detections(((self.boxes + origin_xy * 2) * scale).astype(np.float32), self.scores, self.capped)


def decode_detections(centres: Array, edges: Array, window: Box, min_score: float) -> Detections:
    """`centres` is rows x columns of logits and `edges` rows x columns x 4; together they cover `window`."""
    peaks = (centres > np.log(min_score / (1 - min_score))) & (centres == cv2.dilate(centres, _NEIGHBOURS))
    rows, columns = np.divmod(np.flatnonzero(peaks), centres.shape[1])
    scores = 1 / (1 + np.exp(-centres[rows, columns]))
    middle = np.stack([columns, rows], axis=1) + 0.5
    reach = np.exp(edges[rows, columns].clip(max=np.log(CELL * max(centres.shape))))
    left, top, right, bottom = window
    cell_px = np.tile([(right - left) / centres.shape[1], (bottom - top) / centres.shape[0]], 2)
    boxes = np.hstack([middle - reach[:, :2], middle + reach[:, 2:]]) * cell_px + (left, top, left, top)
    boxes = boxes.clip((left, top, left, top), (right, bottom, right, bottom)).astype(np.float32)
    return without_doubles(Detections(boxes, scores.astype(np.float32)))


def without_doubles(found: Detections, limit: int = MAX_ORGANS) -> Detections:
    """Keep the best of the boxes that show one organ, and at most `limit` in all."""
    xywh = np.hstack([found.boxes[:, :2], found.boxes[:, 2:] - found.boxes[:, :2]])
    kept = np.asarray(cv2.dnn.NMSBoxes(xywh.tolist(), found.scores.tolist(), 0, SAME_ORGAN_IOU), int).ravel()
    best = kept[:limit]
    return Detections(found.boxes[best], found.scores[best], found.capped or len(kept) > limit)
