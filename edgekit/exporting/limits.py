"""Measuring where a model stops being right, so that it declines there, and how far its confidence can be trusted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from msgspec.structs import replace

from edgekit.backends.interface import Assessment
from edgekit.datasets.classes import class_index
from edgekit.datasets.samples import Sample
from edgekit.manifest import AssessorSpec, Limits
from edgekit.records import Array, Image, Organ
from edgekit.runtime.judging import familiarity
from edgekit.runtime.pipeline import Examiner
from edgekit.scoring.agreement import concordance
from edgekit.stopwatch import Stopwatch
from edgekit.training.validation import spread_over
from edgekit.vision.quality import brightness, sharpness
from edgekit.vision.srgb import from_light, to_light

MIN_CONCORDANCE = 0.9
MAX_HARMLESS_DRIFT = 0.5
"""In points of severity. Among healthy leaves, concordance means nothing."""
MIN_SAME_LABEL = 0.8
"""Spoilt crops are good enough while they agree this well with their clean selves."""
_FEWEST_ORGANS = 10
_SPOILT_ORGANS = 48
_LENGTHS_PX = (96, 64, 48, 40, 32)
_BLUR_SIGMAS = (0.008, 0.012, 0.017, 0.024, 0.034)
"""As shares of the crop's side."""
_ALL_BLURRED = 0.295
"""However blurred, a crop's sharpness may read nearly this, so a lower limit would let it through."""
_DIMMER = (0.2, 0.1, 0.05, 0.025, 0.012)
_BRIGHTER = (2, 3.5, 6, 10, 18)
_SENSOR_NOISE = 2.0
_STRANGEST_SHARE = 0.01
_MARGIN = 0.75
"""Below the strangest of them, since bad light makes any leaf a little less familiar."""
_TEMPERATURES = np.geomspace(0.5, 4, 22)


@dataclass(frozen=True)
class _Seen:
    organ: Organ
    clean: Assessment
    true_class: int | None


def calibrate_limits(examiner: Examiner, samples: Sequence[Sample], knows_its_crop: bool) -> AssessorSpec:
    """The examiner's spec, with limits and temperature measured on the largest organ of each photo.

    No limit is tight enough to decline one of these clean photos. With too few of them, the spec stays as it is.
    """
    manifest = examiner.manifest
    seen = [
        _Seen(organ, _assess(examiner, organ.crop), class_index(sample.label, manifest.classes, manifest.other_class))
        for sample in samples
        for organ in examiner.examine(sample.load().image).organs[:1]
    ]
    if len(seen) < _FEWEST_ORGANS:
        return manifest.assessor
    some = spread_over(seen, _SPOILT_ORGANS)

    def limit(spoil: Callable[[Image, float], Image], levels: Sequence[float], gauge: _Gauge) -> float:
        """Midway between the gauge's readings at the last level that is good enough and at the next."""
        readings = [float(np.median([gauge(each.organ.crop, each) for each in some]))]
        for level in levels:
            crops = [spoil(each.organ.crop, level) for each in some]
            readings.append(float(np.median(list(map(gauge, crops, some)))))
            if not _agree(some, [_assess(examiner, crop) for crop in crops]):
                return (readings[-1] + readings[-2]) / 2
        return readings[-1]

    good_px = _LENGTHS_PX[0]
    for length in _LENGTHS_PX:
        if not _agree(some, [_assess(examiner, _shrunk(each.organ, length)) for each in some]):
            break
        good_px = length
    crisp, bright = (np.array([gauge(each.organ.crop, each) for each in seen]) for gauge in (_sharpness, _brightness))
    blur_limit = max(limit(_blurred, _BLUR_SIGMAS, _sharpness), _ALL_BLURRED)
    labelled = [each for each in seen if each.true_class is not None]
    own = [familiarity(each.clean.class_logits) for each in labelled or seen]
    return replace(
        manifest.assessor,
        min_organ_px=max(_LENGTHS_PX[-1], min(good_px, int(0.75 * min(_length(each.organ) for each in seen)))),
        limits=Limits(
            min_sharpness=round(min(blur_limit, 0.97 * float(crisp.min())), 3),
            min_brightness=round(min(limit(_exposed, _DIMMER, _brightness), 0.6 * float(bright.min())), 1),
            max_brightness=round(max(limit(_exposed, _BRIGHTER, _brightness), (255 + float(bright.max())) / 2), 1),
            min_familiarity=round(float(np.quantile(own, _STRANGEST_SHARE)) - _MARGIN, 2) if knows_its_crop else None,
        ),
        temperature=_temperature(labelled),
    )


_Gauge = Callable[[Image, _Seen], float]


def _sharpness(crop: Image, seen: _Seen) -> float:
    return sharpness(crop, seen.organ.window_xyxy)


def _brightness(crop: Image, seen: _Seen) -> float:
    return brightness(crop, seen.clean.mask)


def _assess(examiner: Examiner, crop: Image) -> Assessment:
    with examiner.backend.hold(crop, Stopwatch()) as frame:
        return frame.assess([(0, 0, len(crop), len(crop))], Stopwatch())[0]


def _agree(seen: Sequence[_Seen], spoilt: Sequence[Assessment]) -> bool:
    clean = [each.clean for each in seen]
    before, after = (np.array([each.severity_pct or 0 for each in group]) for group in (clean, spoilt))
    labels = [np.array([each.class_logits.argmax() for each in group]) for group in (clean, spoilt)]
    same_area = (
        np.abs(before - after).mean() <= MAX_HARMLESS_DRIFT or (concordance(before, after) or 0) >= MIN_CONCORDANCE
    )
    return bool(same_area and np.mean(labels[0] == labels[1]) >= MIN_SAME_LABEL)


def _length(organ: Organ) -> int:
    left, top, right, bottom = organ.box_xyxy
    return max(right - left, bottom - top)


def _shrunk(organ: Organ, length_px: int) -> Image:
    left, top, right, bottom = organ.window_xyxy
    scale, size = length_px / _length(organ), len(organ.crop)
    width, height = (int(np.clip(side * scale, 2, size)) for side in (right - left, bottom - top))
    return cv2.resize(cv2.resize(organ.crop, (width, height), interpolation=cv2.INTER_AREA), (size, size))


def _blurred(crop: Image, sigma_share: float) -> Image:
    return cv2.GaussianBlur(crop, (0, 0), sigma_share * len(crop))


def _exposed(crop: Image, factor: float) -> Image:
    noise = np.random.default_rng(0).standard_normal(crop.shape, np.float32) * _SENSOR_NOISE
    table = from_light(to_light(np.arange(256, dtype=np.uint8)[None]) * factor)
    noisy = cv2.add(cv2.LUT(crop, table), noise, dtype=cv2.CV_8U)
    # A camera's JPEG is what takes the last colour out of a dark photo.
    return np.asarray(cv2.imdecode(cv2.imencode(".jpg", noisy, (cv2.IMWRITE_JPEG_QUALITY, 90))[1], cv2.IMREAD_COLOR))


def _temperature(labelled: Sequence[_Seen]) -> float:
    """The divisor of the logits that makes the true classes most likely."""
    if len(labelled) < _FEWEST_ORGANS:
        return 1.0
    logits: Array = np.array([each.clean.class_logits for each in labelled], float)
    count, classes = logits.shape
    # Laplace's rule, so that a few photos that are all right do not make the model certain.
    truth = (np.eye(classes)[[each.true_class or 0 for each in labelled]] * count + 1) / (count + classes)
    scaled = logits / _TEMPERATURES[:, None, None]
    likelihood = (truth * (scaled - np.logaddexp.reduce(scaled, axis=2, keepdims=True))).sum(axis=(1, 2))
    return round(float(_TEMPERATURES[likelihood.argmax()]), 2)
