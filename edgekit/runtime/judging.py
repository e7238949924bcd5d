"""From a box to a measured organ, or to the reason why there is none."""

import numpy as np

from edgekit.backends.interface import Assessment, Frame
from edgekit.manifest import Manifest
from edgekit.records import Array, Box, Declined, Organ
from edgekit.scoring.scales import grade
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import organ_window
from edgekit.vision.detections import Detections
from edgekit.vision.masks import count_lesions

MIN_TISSUE_SHARE = 0.03
"""Of a crop. With less, the assessor does not see the organ that the finder reported."""
MIN_WIDTH_SHARE = 0.375
"""Of the least length that is measured. Less than that across, a box holds only a sliver."""
MIN_CLOSE_UP_SHARE = 0.3
"""Of a frame in which the finder saw nothing, for it to count as a close-up of one organ."""
MIN_CLOSE_UP_CONTRAST = 4.0
"""In levels of green. A flatter frame is a covered lens or a painted wall."""

Verdict = Organ | Declined | None
"""None where the box holds no organ after all."""


def whole_frame(size_wh: tuple[int, int]) -> Detections:
    """The box to try where the finder saw nothing. Its score of 0 asks for more evidence."""
    return Detections(np.array([[0, 0, *size_wh]], np.float32), np.zeros(1))


def judge(
    manifest: Manifest, frame: Frame, size_wh: tuple[int, int], found: Detections, watch: Stopwatch
) -> list[Verdict]:
    """One verdict for each box, in order."""
    verdicts: list[Verdict] = [None] * len(found)
    windows = {}
    for index, (box, score) in enumerate(zip(found.boxes, found.scores, strict=True)):
        if not (reason := box_fault(manifest, box, size_wh)):
            windows[index] = organ_window(box, *size_wh, manifest.assessor.size_px)
        elif score:
            verdicts[index] = Declined(_whole_pixels(box), reason)
    for (index, window), seen in zip(windows.items(), frame.assess(list(windows.values()), watch), strict=True):
        verdicts[index] = _verdict(manifest, found.boxes[index], float(found.scores[index]), window, seen)
    watch.lap("measure")
    return verdicts


def box_fault(manifest: Manifest, box: Array, size_wh: tuple[int, int]) -> str | None:
    """Why a box is not worth assessing, if that shows without its pixels."""
    width, length = sorted((box[2:] - box[:2]).tolist())
    least_px = manifest.assessor.min_organ_px
    return "too_small" if width < MIN_WIDTH_SHARE * least_px or length < least_px else None


def _verdict(manifest: Manifest, box: Array, score: float, window: Box, seen: Assessment) -> Verdict:
    share = seen.tissue_px / seen.mask.size
    severity = seen.severity_pct
    if severity is None or share < (MIN_TISSUE_SHARE if score else MIN_CLOSE_UP_SHARE):
        return None
    if not score and seen.crop[..., 1].std() < MIN_CLOSE_UP_CONTRAST:
        return None
    odds = np.exp(seen.class_logits - seen.class_logits.max())
    left, top, right, bottom = window
    return Organ(
        box_xyxy=_whole_pixels(box),
        window_xyxy=window,
        finder_score=score,
        label=manifest.classes[odds.argmax()],
        confidence=float(1 / odds.sum()),
        severity_pct=severity,
        score=grade(manifest.scale, severity),
        lesion_count=count_lesions(seen.mask) if severity else 0,
        area_px=round(share * (right - left) * (bottom - top)),
        crop=seen.crop,
        mask=seen.mask,
        explanation=seen.explanation,
    )


def _whole_pixels(box: Array) -> Box:
    left, top, right, bottom = (round(edge) for edge in box.tolist())
    return left, top, right, bottom
