"""edgekit and the peers on the same test photos, scored by the same code."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from comparison import bayes
from comparison.environments import PEER_ENVIRONMENT, PLANTCV, ULTRALYTICS
from comparison.figures import Figure
from comparison.racing import request
from comparison.speed_rows import Plan
from comparison.yolo import PACKS, Yolo
from measuring import measure
from real_photos import held_out

from edgekit.bundle import Bundle
from edgekit.datasets.samples import Sample
from edgekit.evaluation.accuracy import REGIONS, Accuracy, measure_accuracy
from edgekit.evaluation.boxes import AP_MIN_SCORE, BoxTally
from edgekit.runtime.pipeline import Pipeline
from edgekit.scoring.agreement import class_ious, concordance, confusion_matrix, mean_of_known
from edgekit.vision.detections import Detections


def accuracy(plan: Plan) -> list[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        return [*_against_plantcv(Path(folder)), *_against_ultralytics(plan.yolo, Path(folder))]


def _ours(model: str, pack: str) -> tuple[Sequence[Sample], Accuracy]:
    bundle = Bundle.open(model)
    samples = held_out(bundle, pack)
    with Pipeline(bundle, backend="cpu") as pipeline:
        return samples, measure_accuracy(pipeline, samples)


def _against_plantcv(folder: Path) -> Iterator[Figure]:
    samples, ours = _ours("coffee", bayes.PACK)
    job = request([each.path for each in samples], {"densities": bayes.densities(), "masks": folder}, folder / "rows")
    measure(*PLANTCV.command("plantcv_bayes"), stdin=job, env=PEER_ENVIRONMENT)
    read = np.array([json.loads(line)["severity_pct"] for line in (folder / "rows").read_text().splitlines()])
    true = np.array([each.severity_pct for each in samples])
    masks = (cv2.imread(str(folder / f"{index}.png"), cv2.IMREAD_UNCHANGED) for index in range(len(samples)))
    pixels = sum(map(partial(confusion_matrix, count=len(REGIONS)), map(bayes.true_mask, samples), masks))
    for unit, our_value, their_value in (
        ("mean IoU", ours.mean_iou, mean_of_known(class_ious(pixels))),
        ("severity CCC", ours.severity_ccc, concordance(read, true)),
        ("severity error, points", ours.severity_mae, float(np.abs(read - true).mean())),
    ):
        yield Figure(
            work=f"Coffee lesions, {len(samples)} test photos",
            against="PlantCV naive Bayes",
            unit=unit,
            ours=[our_value],
            theirs=[their_value],
            note="Trained on this data set's train split, with strays and holes cleaned up.",
            versions=PLANTCV.versions(["plantcv"]),
        )


def _against_ultralytics(yolo: Yolo, folder: Path) -> Iterator[Figure]:
    canopy, finding = _ours("leaf", PACKS["seg"])
    leaves, labelling = _ours("coffee", PACKS["cls"])
    ap50, right, versions = [], [], {}
    note = "The peer's weights are UNTRAINED. `--train` trains them."
    if yolo.epochs:
        tally = BoxTally()
        for sample, boxes in zip(canopy, yolo.predict("seg", canopy, AP_MIN_SCORE, folder), strict=True):
            found = np.array(boxes, np.float32).reshape(-1, 5)
            tally.add(Detections(found[:, :4], found[:, 4]), sample.load().boxes)
        labels = yolo.predict("cls", leaves, 0, folder)
        ap50, right = [tally.ap50()], [float(np.mean(np.array(labels) == [each.label for each in leaves]))]
        note = f"{yolo.note} It saw this data set alone, and is tested in float. edgekit's backbone is pretrained."
        versions = ULTRALYTICS.versions(["ultralytics", "torch"])
    for work, against, unit, ours, theirs in (
        (f"Strawberry canopy, {len(canopy)} test photos", "YOLO26n-seg", "box AP50", finding.box_ap50, ap50),
        (f"Coffee leaves, {len(leaves)} test photos", "YOLO26n-cls", "labels right", labelling.accuracy, right),
    ):
        yield Figure(work=work, against=against, unit=unit, ours=[ours], theirs=theirs, note=note, versions=versions)
