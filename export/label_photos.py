"""Lays out the data for the shipped recipes: the public sets, and model-labelled masks for those that have none.

Usage: python export/label_photos.py DATA OUTPUT

Only train splits are labelled. The teacher outlines each photo's main leaf and its lesions; where it is unsure, the
photo is left out.
"""

import csv
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import torch
from teacher import SIZE_PX, Teacher
from tqdm import tqdm

import edgekit
from edgekit.datasets.folders import read_dataset
from edgekit.datasets.samples import Labelled, Sample
from edgekit.records import HEALTHY, LESION, Array, Mask
from edgekit.training.assessor_examples import AssessorExamples
from edgekit.training.corpus import Corpus
from edgekit.training.planning import with_data
from edgekit.training.recipe import read_recipe
from edgekit.training.validation import spread_over
from edgekit.vision.boxes import mask_box
from edgekit.vision.crops import crop_organ, to_levels

PHOTOS = {
    "classes/bean-field": 700,
    "classes/soybean-field": 450,
    "classes/tomato-colour": 1200,
    "classes/apple-colour": 700,
    "lesions/field-mixed-lesions": 350,
}
"""How many of each set to label, at most."""
MAX_DOUBT = 0.3
"""Pixels that might be leaf or not, over those that are."""
MIN_LEAF_SHARE = 0.02


def label(teacher: Teacher, truth: Labelled, healthy: bool, box: Array) -> Mask | None:
    height, width = truth.image.shape[:2]
    for _ in range(3):  # crop again around what was found, until the crop holds just the leaf
        pixels, (left, top, right, bottom) = crop_organ(truth.image, box, SIZE_PX)
        organ, lesion = np.full((2, height, width), -9, np.float32)
        for whole, cells in zip((organ, lesion), teacher(to_levels(pixels)), strict=True):
            logits = cells.reshape(*cells.shape[:2], 4, 4).swapaxes(1, 2).reshape(SIZE_PX, SIZE_PX)
            whole[top:bottom, left:right] = cv2.resize(cv2.blur(logits, (3, 3)), (right - left, bottom - top))
        _, parts = cv2.connectedComponents((organ > 0).view(np.uint8))
        leaf = parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()
        if leaf.mean() < MIN_LEAF_SHARE:
            return None
        before, box = box, np.array(mask_box(leaf), float)
        if np.all(np.abs(box - before) <= np.tile((0.05, 0.05) * (before[2:] - before[:2]), 2) + 2):
            break
    if np.count_nonzero(np.abs(organ) < 1) > MAX_DOUBT * leaf.sum():
        return None
    sick = truth.lesion if truth.lesion is not None else (lesion > 0) & (not healthy)
    return np.where(leaf, np.where(sick, LESION, HEALTHY), 0).astype(np.uint8)


def label_set(teacher: Teacher, scout: edgekit.Scout, samples: list[Sample], folder: Path) -> None:
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True, exist_ok=True)
    rows = []
    for index, sample in enumerate(tqdm(samples, folder.name, mininterval=20)):
        truth = sample.load()
        found = scout.pipeline.find(truth.image, 0.2)
        middle = np.tile(truth.image.shape[1::-1], 2) * (0.15, 0.15, 0.85, 0.85)
        mask = label(teacher, truth, sample.label == "healthy", found.boxes[0] if len(found) else middle)
        if mask is not None:
            shutil.copy(sample.path, folder / "images" / f"{index}{sample.path.suffix}")
            cv2.imwrite(str(folder / "masks" / f"{index}.png"), mask)
            rows.append((f"{index}{sample.path.suffix}", sample.split, sample.label or ""))
    with (folder / "labels.csv").open("w", newline="") as sheet:
        csv.writer(sheet).writerows([("file", "split", "class"), *rows])
    print(f"{folder.name}: kept {len(rows)} of {len(samples)}")


def label_all(teacher: Teacher, data: Path, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    for kind in ("canopy", "classes", "lesions"):
        if not (output / kind).exists():
            (output / kind).symlink_to(data.resolve() / kind)
    with edgekit.Scout("leaf") as scout:
        for name, count in PHOTOS.items():
            samples = spread_over(read_dataset(data / name).split("train"), count)
            label_set(teacher, scout, samples, output / "model-labelled" / Path(name).name)


if __name__ == "__main__":
    data, output = map(Path, sys.argv[1:])
    torch.manual_seed(0)
    teacher = Teacher()
    recipe = with_data(read_recipe(Path(__file__).with_name("teacher.toml")), [data])
    teacher.fit(AssessorExamples(Corpus(recipe)), count=4800, steps=2000)
    label_all(teacher, data, output)
