"""A model's accuracy on labelled photos: whole photo in, through the same pipeline that scouts."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from edgekit.backends.selection import BackendName
from edgekit.bundle import Bundle
from edgekit.datasets.classes import class_index
from edgekit.datasets.samples import Labelled, Sample, Split
from edgekit.evaluation.boxes import AP_MIN_SCORE, BoxTally
from edgekit.evaluation.photos import choose_samples, score_each
from edgekit.manifest import Manifest, PrecisionChoice
from edgekit.records import HEALTHY, LESION, Array, Boxes, Mask, SeverityMethod
from edgekit.runtime.photos import Photo
from edgekit.runtime.pipeline import Examiner, Pipeline
from edgekit.scoring.agreement import (
    class_ious,
    concordance,
    confusion_matrix,
    dice_from_iou,
    known_pairs,
    mean_of_known,
)
from edgekit.scoring.bootstrap import Interval, bootstrap_interval, concordance_interval, mean_interval
from edgekit.vision.detections import Detections
from edgekit.vision.masks import severity_pct
from edgekit.vision.painting import painted_organs

REGIONS = ("background", "healthy", "lesion")
MILD_BELOW_PCT = 10
_CONFIDENCE_BINS = 5


class Accuracy(msgspec.Struct, frozen=True, kw_only=True):
    """A figure that the data's labels cannot give is None. docs/training.md defines each."""

    photos: int
    failed: list[str]
    no_organ_share: float | None
    labelled_photos: int
    accuracy: float | None
    unfamiliar_share: float | None = None
    calibration_error: float | None = None
    classes: list[str]
    confusion: list[list[int]]
    """Rows are true classes. Columns are the classes given, then one for photos that got no label."""
    iou: dict[str, float | None]
    dice: dict[str, float | None]
    mean_iou: float | None
    mean_dice: float | None
    severity_method: SeverityMethod
    severity_photos: int
    severity_ccc: float | None
    severity_mae: float | None
    severity_bias: float | None
    mild_severity_mae: float | None = None
    box_ap50: float | None
    notes: list[str]
    intervals: dict[str, Interval | None] = {}
    """95% bootstrap intervals over photos, by the figure's name. Export leaves them out."""


@dataclass(frozen=True)
class _Outcome:
    sample: Sample
    found_organ: bool
    label: str | None
    confidence: float | None
    severity_pct: float | None
    true_severity_pct: float | None
    pixels: Array | None
    detections: Detections | None
    true_boxes: Boxes | None


def evaluate(
    model: str | Path,
    data: str | Path,
    *,
    split: Split | Literal["all"] | None = None,
    precision: PrecisionChoice = "auto",
    backend: BackendName = "auto",
    progress: bool = False,
) -> Accuracy:
    """By default, on the folder's test split, or all of it if it has none, less any photo that the model has seen."""
    bundle = Bundle.open(model)
    samples, notes = choose_samples(bundle, data, split)
    with Pipeline(bundle, precision, backend) as pipeline:
        result = measure_accuracy(pipeline, samples, "scoring" if progress else None, intervals=True)
    result.notes.extend(notes)
    return result


def measure_accuracy(
    examiner: Examiner, samples: Sequence[Sample], progress: str | None = None, *, intervals: bool = False
) -> Accuracy:
    """`progress` is the caption of a progress bar, if one is wanted."""
    outcomes, failed = score_each(lambda sample: _score(examiner, sample), samples, progress)
    return _summarise(examiner, outcomes, failed, intervals)


def true_severity_pct(sample: Sample, truth: Labelled) -> float | None:
    """The sheet's figure, or else the mask's."""
    if sample.severity_pct is not None or sample.lesions_only or (mask := _true_mask(truth)) is None:
        return sample.severity_pct
    return severity_pct(mask)


def index_notes(manifest: Manifest) -> list[str]:
    """What must be said beside any figure of this model's severity."""
    if manifest.severity_method != "explanation":
        return []
    return ["This model's severity is an index, not an area. Against areas, its CCC and errors compare unlike things."]


def _score(examiner: Examiner, sample: Sample) -> _Outcome:
    truth = sample.load()
    organs = examiner.examine_photo(Photo.of_pixels(truth.image)).organs
    true_mask = _true_mask(truth)
    scores_boxes = truth.boxes is not None and "finder" in examiner.manifest.networks
    pixels = None
    if true_mask is not None:
        pixels = confusion_matrix(true_mask, painted_organs(organs, true_mask.shape), len(REGIONS))
    return _Outcome(
        sample=sample,
        found_organ=bool(organs),
        label=organs[0].label if organs else None,
        confidence=organs[0].confidence if organs else None,
        severity_pct=organs[0].severity_pct if organs else None,
        true_severity_pct=true_severity_pct(sample, truth),
        pixels=pixels,
        detections=examiner.find(truth.image, AP_MIN_SCORE) if scores_boxes else None,
        true_boxes=truth.boxes,
    )


def _true_mask(truth: Labelled) -> Mask | None:
    if truth.lesion is None:
        return None
    tissue = np.zeros(truth.lesion.shape, np.uint8) if truth.instances is None else (truth.instances > 0) * HEALTHY
    return np.where(truth.lesion, LESION, tissue).astype(np.uint8)


def _summarise(examiner: Examiner, outcomes: list[_Outcome], failed: list[str], intervals: bool) -> Accuracy:
    classes, other_class = examiner.manifest.classes, examiner.manifest.other_class
    confusion = np.zeros((len(classes), len(classes) + 1), int)
    foreign, boxes = set(), BoxTally()
    answers: list[tuple[float, bool]] = []
    for outcome in outcomes:
        if (row := class_index(outcome.sample.label, classes, other_class)) is not None:
            confusion[row, classes.index(outcome.label) if outcome.label else -1] += 1
            if outcome.confidence is not None:
                answers.append((outcome.confidence, outcome.label == classes[row]))
        elif outcome.sample.label:
            foreign.add(outcome.sample.label)
        if outcome.detections is not None and outcome.true_boxes is not None:
            boxes.add(outcome.detections, outcome.true_boxes)

    pixels = {
        lesions_only: sum(
            (each.pixels for each in outcomes if each.pixels is not None and each.sample.lesions_only == lesions_only),
            np.zeros((len(REGIONS),) * 2, int),
        )
        for lesions_only in (False, True)
    }
    # Masks that mark only lesions cannot tell background from healthy tissue.
    ious = class_ious(pixels[False]) if pixels[False].any() else [None, None, class_ious(pixels[True])[LESION]]
    dices = [dice_from_iou(iou) for iou in ious]
    measured, true = known_pairs((each.severity_pct, each.true_severity_pct) for each in outcomes)
    notes = index_notes(examiner.manifest)
    if foreign:
        notes.append(f"Left out of accuracy, as the model has no such class: {', '.join(sorted(foreign))}.")
    return Accuracy(
        photos=len(outcomes) + len(failed),
        failed=failed,
        no_organ_share=mean_of_known([float(not each.found_organ) for each in outcomes]),
        labelled_photos=int(confusion.sum()),
        accuracy=float(confusion.trace() / confusion.sum()) if confusion.any() else None,
        unfamiliar_share=mean_of_known([float(each.label is None) for each in outcomes if each.found_organ]),
        calibration_error=_calibration_error(answers),
        classes=list(classes),
        confusion=confusion.tolist(),
        iou=dict(zip(REGIONS, ious, strict=True)),
        dice=dict(zip(REGIONS, dices, strict=True)),
        mean_iou=mean_of_known(ious) if pixels[False].any() else None,
        mean_dice=mean_of_known(dices) if pixels[False].any() else None,
        severity_method=examiner.manifest.severity_method,
        severity_photos=len(true),
        severity_ccc=concordance(measured, true),
        severity_mae=mean_of_known(np.abs(measured - true).tolist()),
        severity_bias=mean_of_known((measured - true).tolist()),
        mild_severity_mae=mean_of_known(np.abs(measured - true)[true < MILD_BELOW_PCT].tolist()),
        box_ap50=boxes.ap50(),
        notes=notes,
        intervals=_intervals(outcomes, confusion, measured, true, boxes) if intervals else {},
    )


def _calibration_error(answers: list[tuple[float, bool]]) -> float | None:
    """The gap between confidence and the share right, averaged over equal groups from least to most confident."""
    if not answers:
        return None
    confidence, right = np.array(sorted(answers)).T
    return float(sum(abs(gaps.sum()) for gaps in np.array_split(confidence - right, _CONFIDENCE_BINS)) / len(answers))


def _intervals(
    outcomes: list[_Outcome], confusion: Array, measured: Array, true: Array, boxes: BoxTally
) -> dict[str, Interval | None]:
    pixels = np.array([each.pixels for each in outcomes if each.pixels is not None and not each.sample.lesions_only])
    right_or_wrong = np.arange(confusion.sum()) < confusion.trace()
    return {
        "accuracy": mean_interval(right_or_wrong),
        "mean_iou": bootstrap_interval(
            len(pixels), lambda draws: [mean_of_known(class_ious(each)) for each in pixels[draws].sum(axis=1)]
        ),
        "severity_ccc": concordance_interval(measured, true),
        "severity_mae": mean_interval(np.abs(measured - true)),
        "mild_severity_mae": mean_interval(np.abs(measured - true)[true < MILD_BELOW_PCT]),
        "box_ap50": boxes.ap50_interval(),
    }
