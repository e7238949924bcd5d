"""The Otsu baseline of Tusubira et al. 2020, and that paper's figures for it and for a model: MSE, R squared and r."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

import cv2
import msgspec
import numpy as np

from edgekit.bundle import Bundle
from edgekit.datasets.samples import Sample, Split
from edgekit.errors import DatasetError
from edgekit.evaluation.accuracy import true_severity_pct
from edgekit.evaluation.photos import choose_samples, score_each
from edgekit.manifest import PrecisionChoice
from edgekit.records import Array, Image, Mask
from edgekit.runtime.pipeline import Examiner, Pipeline
from edgekit.scoring.agreement import known_pairs
from edgekit.scoring.bootstrap import Interval, bootstrap_interval
from edgekit.vision.masks import severity_pct

Cue = Literal["dark", "red"]
"""What sets lesions apart: they are darker than a root's flesh, and redder than a green leaf."""

MIN_BLOB_SHARE = 0.0005
"""Of the organ. Smaller blobs are taken for noise."""


class Fit(msgspec.Struct, frozen=True):
    """Measured against true severity, in percentage points. A figure that the photos cannot define is None."""

    photos: int
    mse: float | None
    r_squared: float | None
    """1 - MSE / the truth's variance. It is negative where the truth's mean would be a better guess."""
    r: float | None
    intervals: dict[str, Interval | None]
    """95% bootstrap intervals over photos, by the figure's name."""


class OtsuComparison(msgspec.Struct, frozen=True):
    model: Fit
    otsu: Fit
    """On the same photos as `model`."""
    unmeasured: int
    """Photos in which the model measured nothing. They count in neither fit."""
    failed: list[str]
    notes: list[str]


def otsu_mask(image: Image, organ: Mask, cue: Cue = "dark") -> Mask:
    """BACKGROUND, HEALTHY or LESION for each pixel, from Otsu's threshold within the `organ` outline."""
    inside = organ > 0
    if not inside.any():
        return inside.view(np.uint8)
    values = (
        255 - cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        if cue == "dark"
        else cv2.cvtColor(image, cv2.COLOR_BGR2LAB)[..., 1]
    )
    threshold, _ = cv2.threshold(values[inside], 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)
    lesion = inside & (values > max(threshold, values[inside].min()))
    _, blobs, stats, _ = cv2.connectedComponentsWithStats(lesion.view(np.uint8))
    large = stats[:, cv2.CC_STAT_AREA] >= MIN_BLOB_SHARE * np.count_nonzero(inside)
    return np.asarray(inside.view(np.uint8) + (lesion & large[np.asarray(blobs)]))


def severity_fit(measured: Array, true: Array) -> Fit:
    figures: dict[str, Callable[[Array, Array], Array]] = {"mse": _mse, "r_squared": _r_squared, "r": _r}

    def value(name: str) -> float | None:
        return None if not len(true) or np.isnan(figure := figures[name](measured, true)) else float(figure)

    def interval(name: str) -> Interval | None:
        return bootstrap_interval(len(true), lambda draws: figures[name](measured[draws], true[draws]))

    return Fit(len(true), value("mse"), value("r_squared"), value("r"), {name: interval(name) for name in figures})


def compare_with_otsu(
    model: str | Path,
    data: str | Path,
    *,
    split: Split | Literal["all"] | None = None,
    precision: PrecisionChoice = "auto",
    cue: Cue | None = None,
) -> OtsuComparison:
    """On the largest organ of each photo that `evaluate` would score, and whose outline and lesions are labelled.

    The model gets the whole photo. Otsu gets the true outline too, which favours it. By default its `cue` is `red`
    for a model of leaves, and `dark` for any other.
    """
    bundle = Bundle.open(model)
    samples, notes = choose_samples(bundle, data, split)
    masked = [sample for sample in samples if sample.mask and sample.has_outline]
    if not masked:
        raise DatasetError(f"{data}: has no photo with masks of both outline and lesions, which Otsu's baseline needs")
    with Pipeline(bundle, precision) as pipeline:
        chosen = cue or ("red" if bundle.manifest.organ == "leaf" else "dark")
        readings, failed = score_each(lambda sample: _read(pipeline, sample, chosen), masked, None)
    shown = [each for each in readings if each]
    measured = [each for each in shown if each[0] is not None]
    return OtsuComparison(
        model=severity_fit(*known_pairs((by_model, true) for by_model, _, true in measured)),
        otsu=severity_fit(*known_pairs((by_otsu, true) for _, by_otsu, true in measured)),
        unmeasured=len(shown) - len(measured),
        failed=failed,
        notes=notes,
    )


def _read(examiner: Examiner, sample: Sample, cue: Cue) -> Sequence[float | None]:
    """The severity by the model, by Otsu and in truth; nothing for a photo that shows no organ."""
    truth = sample.load()
    if truth.instances is None or not truth.instances.any():
        return ()
    largest = truth.instances == 1 + np.bincount(truth.instances.ravel())[1:].argmax()
    organs = examiner.examine(truth.image).organs
    by_otsu = severity_pct(otsu_mask(truth.image, largest, cue))
    return organs[0].severity_pct if organs else None, by_otsu, true_severity_pct(sample, truth)


def _mse(measured: Array, true: Array) -> Array:
    return np.asarray(np.square(measured - true).mean(axis=-1))


def _variance(values: Array) -> Array:
    """NaN where all are equal; rounding may leave their variance a little above 0."""
    return np.asarray(np.where(np.ptp(values, axis=-1) == 0, np.nan, values.var(axis=-1)))


def _r_squared(measured: Array, true: Array) -> Array:
    return np.asarray(1 - _mse(measured, true) / _variance(true))


def _r(measured: Array, true: Array) -> Array:
    covariance = (measured * (true - true.mean(axis=-1, keepdims=True))).mean(axis=-1)
    return np.asarray(covariance / np.sqrt(_variance(measured) * _variance(true)))
