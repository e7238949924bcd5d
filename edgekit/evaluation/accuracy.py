"""A model's accuracy on labelled photos: whole photo in, through the same pipeline that scouts."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from tqdm import tqdm

from edgekit.backends.selection import BackendName
from edgekit.bundle import Bundle
from edgekit.datasets.classes import class_index
from edgekit.datasets.folders import read_dataset
from edgekit.datasets.samples import Labelled, Sample, Split
from edgekit.errors import DatasetError, InputError
from edgekit.evaluation.boxes import AP_MIN_SCORE, BoxTally
from edgekit.manifest import Precision
from edgekit.records import HEALTHY, LESION, Array, Boxes, Mask, Organ
from edgekit.runtime.pipeline import Examiner, Pipeline
from edgekit.scoring.agreement import class_ious, concordance, confusion_matrix, dice_from_iou, mean_of_known
from edgekit.vision.cores import usable_cores
from edgekit.vision.crops import uncrop_mask
from edgekit.vision.detections import Detections
from edgekit.vision.masks import severity_pct

REGIONS = ("background", "healthy", "lesion")


class Accuracy(msgspec.Struct, frozen=True, kw_only=True):
    """A figure that the data's labels cannot give is None. docs/training.md defines each."""

    photos: int
    failed: list[str]
    no_organ_share: float | None
    labelled_photos: int
    accuracy: float | None
    classes: list[str]
    confusion: list[list[int]]
    """Rows are true classes. Columns are the classes given, then one for photos in which no organ was found."""
    iou: dict[str, float | None]
    dice: dict[str, float | None]
    mean_iou: float | None
    mean_dice: float | None
    severity_photos: int
    severity_ccc: float | None
    severity_mae: float | None
    severity_bias: float | None
    box_ap50: float | None
    notes: list[str]


@dataclass(frozen=True)
class _Outcome:
    sample: Sample
    found_organ: bool
    label: str | None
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
    precision: Precision | Literal["auto"] = "auto",
    backend: BackendName = "auto",
    progress: bool = False,
) -> Accuracy:
    """By default, on the folder's test split, or all of it if it has none, less any photo that the model has seen."""
    bundle, dataset = Bundle.open(model), read_dataset(Path(data))
    chosen = split or ("test" if dataset.own_split and dataset.split("test") else "all")
    samples = dataset.samples if chosen == "all" else dataset.split(chosen)
    if not samples:
        raise DatasetError(f"{data}: has no photos in the {chosen} split; choose another with --split")
    seen = bundle.seen_photos()
    fresh = [sample for sample in samples if sample.fingerprint() not in seen]
    if not (fresh or split):
        raise DatasetError(f"{data}: the model was trained or tuned on every photo; --split all scores them anyway")
    with Pipeline(bundle, precision, backend) as pipeline:
        result = measure_accuracy(pipeline, samples if split else fresh, "scoring" if progress else None)
    if count := len(samples) - len(fresh):
        fate = "so these figures flatter it" if split else "which were left out"
        result.notes.append(f"The model was trained or tuned on {count} of the {len(samples)} photos, {fate}.")
    return result


def measure_accuracy(examiner: Examiner, samples: Sequence[Sample], progress: str | None = None) -> Accuracy:
    """`progress` is the caption of a progress bar, if one is wanted."""

    def attempt(sample: Sample) -> _Outcome | str:
        try:
            return _score(examiner, sample)
        except InputError as error:
            return str(error)

    pool = ThreadPoolExecutor(usable_cores())
    try:
        attempts = pool.map(attempt, samples)
        results = list(tqdm(attempts, progress, len(samples), leave=False, unit="photo", disable=not progress))
    finally:
        pool.shutdown(cancel_futures=True)
    outcomes = [each for each in results if isinstance(each, _Outcome)]
    return _summarise(examiner, outcomes, [each for each in results if isinstance(each, str)])


def _score(examiner: Examiner, sample: Sample) -> _Outcome:
    truth = sample.load()
    organs = examiner.examine(truth.image).organs
    true_mask = _true_mask(truth)
    true_severity, pixels = sample.severity_pct, None
    if true_mask is not None:
        pixels = confusion_matrix(true_mask, _painted(organs, true_mask.shape), len(REGIONS))
        if true_severity is None and not sample.lesions_only:
            true_severity = severity_pct(true_mask)
    return _Outcome(
        sample=sample,
        found_organ=bool(organs),
        label=organs[0].label if organs else None,
        severity_pct=organs[0].severity_pct if organs else None,
        true_severity_pct=true_severity,
        pixels=pixels,
        detections=None if truth.boxes is None else examiner.find(truth.image, AP_MIN_SCORE),
        true_boxes=truth.boxes,
    )


def _true_mask(truth: Labelled) -> Mask | None:
    if truth.lesion is None:
        return None
    tissue = np.zeros(truth.lesion.shape, np.uint8) if truth.instances is None else (truth.instances > 0) * HEALTHY
    return np.where(truth.lesion, LESION, tissue).astype(np.uint8)


def _painted(organs: Sequence[Organ], shape: tuple[int, ...]) -> Mask:
    frame = np.zeros(shape, np.uint8)
    for organ in reversed(organs):
        left, top, right, bottom = organ.window_xyxy
        mask = uncrop_mask(organ.mask, organ.window_xyxy)
        np.copyto(frame[top:bottom, left:right], mask, where=mask > 0)
    return frame


def _summarise(examiner: Examiner, outcomes: list[_Outcome], failed: list[str]) -> Accuracy:
    classes, other_class = examiner.manifest.classes, examiner.manifest.other_class
    confusion = np.zeros((len(classes), len(classes) + 1), int)
    foreign, boxes = set(), BoxTally()
    for outcome in outcomes:
        if (row := class_index(outcome.sample.label, classes, other_class)) is not None:
            confusion[row, classes.index(outcome.label) if outcome.label else -1] += 1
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
    pairs = [(each.severity_pct, each.true_severity_pct) for each in outcomes]
    measured, true = np.array([pair for pair in pairs if None not in pair], float).reshape(-1, 2).T
    return Accuracy(
        photos=len(outcomes) + len(failed),
        failed=failed,
        no_organ_share=mean_of_known([float(not each.found_organ) for each in outcomes]),
        labelled_photos=int(confusion.sum()),
        accuracy=float(confusion.trace() / confusion.sum()) if confusion.any() else None,
        classes=list(classes),
        confusion=confusion.tolist(),
        iou=dict(zip(REGIONS, ious, strict=True)),
        dice=dict(zip(REGIONS, dices, strict=True)),
        mean_iou=mean_of_known(ious) if pixels[False].any() else None,
        mean_dice=mean_of_known(dices) if pixels[False].any() else None,
        severity_photos=len(true),
        severity_ccc=concordance(measured, true),
        severity_mae=mean_of_known(np.abs(measured - true).tolist()),
        severity_bias=mean_of_known((measured - true).tolist()),
        box_ap50=boxes.ap50(),
        notes=[f"Left out of accuracy, as the model has no such class: {', '.join(sorted(foreign))}."]
        if foreign
        else [],
    )
