"""From a box to a measured organ, or to the reason why there is none."""

from collections.abc import Sequence

import numpy as np

from edgekit.backends.interface import Assessment, Frame
from edgekit.manifest import Limits, Manifest
from edgekit.records import Array, Box, Declined, Organ
from edgekit.runtime.pieces import joined, piece_windows
from edgekit.scoring.scales import grade
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import organ_window
from edgekit.vision.detections import Detections
from edgekit.vision.explanation import severity_index
from edgekit.vision.lesions import lesion_layout
from edgekit.vision.quality import brightness, fraying, is_mostly_beyond, sharpness

MIN_TISSUE_SHARE = 0.03
"""Of a crop. With less, the assessor does not see the organ that the finder reported."""
MIN_WIDTH_SHARE = 0.375
"""Of the least length that is measured. Less than that across, a box holds only a sliver."""
ENOUGH_WIDTH_PX = 12
SUBJECT_SHARE = 0.4
"""An organ that reaches this far across the frame is what the photo is of, and is measured even if it is cut off."""
_TRIM_PX = 4
_CANOPY_LEAVES = 3
_NO_OUTLINE_SHARE = 0.85
MIN_PART_SHARE = 0.1
"""Of the frame. A smaller organ without an outline is no sign of one that overflows the frame."""
MIN_CLOSE_UP_SHARE = 0.6
"""Of a frame in which the finder saw nothing, for it to count as a close-up of one organ."""
MIN_CLOSE_UP_CONTRAST = 4.0
"""In levels of green. A flatter frame is a covered lens or a painted wall."""
MAX_CLOSE_UP_PCT = 95
"""With no outline in view and no living tissue, it is a clod or a hand."""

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
    windows, pieces, size_px = {}, {}, manifest.assessor.size_px
    for index, (box, score) in enumerate(zip(found.boxes, found.scores, strict=True)):
        if not (reason := box_fault(manifest, box, size_wh)):
            window = windows[index] = organ_window(box, *size_wh, size_px)
            pieces[index] = [window] if manifest.preset else piece_windows(box, window, size_px)
        elif score >= speck_score(manifest.finder.min_score):
            verdicts[index] = Declined(_whole_pixels(box), reason)
    assessed = iter(frame.assess([piece for organ in pieces.values() for piece in organ], watch))
    for index, window in windows.items():
        seen = joined([next(assessed) for _ in pieces[index]], window)
        verdicts[index] = _verdict(manifest, size_wh, found.boxes[index], float(found.scores[index]), window, seen)
    watch.lap("measure")
    return verdicts


def speck_score(min_score: float) -> float:
    """What a box needs if the assessor cannot vouch for it. The ground is full of pebbles and leaf-shaped gaps."""
    return min_score + (1 - min_score) / 4


def box_fault(manifest: Manifest, box: Array, size_wh: tuple[int, int]) -> str | None:
    """Why a box is not worth assessing, if that shows without its pixels."""
    width, length = sorted((box[2:] - box[:2]).tolist())
    least_px = manifest.assessor.min_organ_px
    if width >= min(MIN_WIDTH_SHARE * least_px, ENOUGH_WIDTH_PX) and length >= least_px:
        return None
    return "cut_off" if _sides_at_edge(box.tolist(), size_wh, width / 4) else "too_small"


def has_no_outline(verdict: Verdict) -> bool:
    """Whether the organ fills its window, margin and all."""
    return isinstance(verdict, Organ) and int(np.count_nonzero(verdict.mask)) > _NO_OUTLINE_SHARE * verdict.mask.size


def is_mere_part(verdict: Verdict, size_wh: tuple[int, int]) -> bool:
    """Of a leaf that goes on beyond this box, and may fill the frame."""
    share = verdict.area_px / (size_wh[0] * size_wh[1]) if isinstance(verdict, Organ) else 0
    return MIN_PART_SHARE < share < _NO_OUTLINE_SHARE and has_no_outline(verdict)


def is_canopy(whole: Organ, verdicts: Sequence[Verdict], min_score: float) -> bool:
    """Foliage can pass for one leaf, with gaps for lesions. Its leaves are then healthier than it, unlike spots."""
    sure = (each for each in verdicts if isinstance(each, Organ) and each.finder_score >= min_score)
    small = (each for each in sure if each.area_px < MIN_PART_SHARE * whole.area_px)
    return sum(each.severity_pct < whole.severity_pct and not has_no_outline(each) for each in small) >= _CANOPY_LEAVES


def familiarity(class_logits: Array) -> float:
    """Training makes this high on the model's own crop, and low on other plants."""
    return float(np.logaddexp.reduce(class_logits))


def _verdict(
    manifest: Manifest, size_wh: tuple[int, int], box: Array, score: float, window: Box, seen: Assessment
) -> Verdict:
    share = seen.tissue_px / seen.mask.size
    severity = seen.severity_pct
    if severity is None or share < (MIN_TISSUE_SHARE if score else MIN_CLOSE_UP_SHARE):
        return None
    if not score and (seen.crop[..., 1].std() < MIN_CLOSE_UP_CONTRAST or severity > MAX_CLOSE_UP_PCT):
        return None
    if score < speck_score(manifest.finder.min_score) and _is_ground(seen, share):
        return None
    spec, crispness = manifest.assessor, sharpness(seen.crop, window)
    if reason := _view_fault(spec.limits, size_wh, window, seen, crispness):
        return Declined(_whole_pixels(box), reason) if score else None
    known = spec.limits.min_familiarity is None or familiarity(seen.class_logits) >= spec.limits.min_familiarity
    labelled = known and bool(manifest.classes)
    if manifest.severity_method == "explanation":
        severity = severity_index(seen.explanation, seen.mask)
    odds = np.exp((seen.class_logits - seen.class_logits.max()) / spec.temperature)
    left, top, right, bottom = window
    lesions = lesion_layout(seen.mask, window)
    return Organ(
        box_xyxy=_whole_pixels(box),
        window_xyxy=window,
        finder_score=score,
        label=manifest.classes[odds.argmax()] if labelled else None,
        confidence=float(1 / odds.sum()) if labelled else None,
        reason=None if known else "unfamiliar",
        severity_pct=severity,
        severity_method=manifest.severity_method,
        score=grade(manifest.scale, severity),
        lesion_count=lesions.count,
        largest_lesion_pct=lesions.largest_pct,
        central_lesion_pct=lesions.central_pct,
        area_px=round(share * (right - left) * (bottom - top)),
        sharpness=crispness,
        crop=seen.crop,
        mask=seen.mask,
        explanation=seen.explanation,
    )


def _is_ground(seen: Assessment, share: float) -> bool:
    """Soil between stalks can pass for a dead leaf, but its outline is frayed, and leaves its box rather empty."""
    return (seen.severity_pct or 0) > 50 and fraying(seen.mask) > 1 + 1.7 * share


def _view_fault(
    limits: Limits, size_wh: tuple[int, int], window: Box, seen: Assessment, crispness: float
) -> str | None:
    if any(is_mostly_beyond(seen.mask, side) for side in _sides_at_edge(window, size_wh, _TRIM_PX)):
        return "cut_off"
    if not limits.min_brightness <= brightness(seen.crop, seen.mask) <= limits.max_brightness:
        return "badly_exposed"
    return "blurred" if crispness < limits.min_sharpness else None


def _sides_at_edge(box: Sequence[float], size_wh: tuple[int, int], within_px: float) -> list[int]:
    """Which of left, top, right and bottom lie on the frame's edge, unless the box reaches far in from there."""
    gaps = box[0], box[1], size_wh[0] - box[2], size_wh[1] - box[3]
    shallow = [box[2 + axis] - box[axis] < SUBJECT_SHARE * size_wh[axis] for axis in (0, 1)]
    return [side for side, gap in enumerate(gaps) if gap <= within_px and shallow[side % 2]]


def _whole_pixels(box: Array) -> Box:
    left, top, right, bottom = (round(edge) for edge in box.tolist())
    return left, top, right, bottom
