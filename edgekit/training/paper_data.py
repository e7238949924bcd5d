"""Photos as the papers' networks see them, and the papers' augmentation."""

import math
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from edgekit.datasets.samples import Labelled, Sample, Split
from edgekit.records import LESION, Array, Image, Mask
from edgekit.runtime.pipeline import Examiner
from edgekit.training.corpus import Corpus
from edgekit.training.recipe import UnetPreset, XplnetPreset
from edgekit.vision.crops import crop_organ
from edgekit.vision.xplnet import leaf_on_black

ORIENTATIONS: tuple[Callable[[Image], Image], ...] = (
    np.asarray,
    np.fliplr,
    np.flipud,
    *(partial(np.rot90, k=turns) for turns in (1, 2, 3)),
)
"""Ghosal's: each photo as it is, flipped either way, and turned by 90, 180 and 270 degrees."""
MAX_TURN_DEG = 30
MAX_SHIFT = 0.1
"""Of the picture's side."""


def paper_samples(corpus: Corpus, split: Split) -> list[Sample]:
    """Those with the label that the recipe's preset learns from."""
    if isinstance(corpus.recipe.preset, UnetPreset):
        return [sample for sample in corpus.samples(split) if sample.mask and sample.has_outline]
    return [sample for sample in corpus.samples(split) if corpus.class_of(sample.label) is not None]


def steps_per_epoch(corpus: Corpus, preset: XplnetPreset | UnetPreset) -> int:
    copies = len(ORIENTATIONS) if isinstance(preset, XplnetPreset) else 1
    return math.ceil(copies * len(paper_samples(corpus, "train")) / preset.batch)


def whole_photo(image: Image, size_px: int) -> Image:
    return crop_organ(image, (0, 0, image.shape[1], image.shape[0]), size_px)[0]


def largest_leaf(outliner: Examiner, image: Image, size_px: int) -> tuple[Image, Mask]:
    """Its crop and mask, as scouting takes them. Where no leaf is measured, the whole photo counts as one."""
    if organs := outliner.examine(image).organs:
        return organs[0].crop, organs[0].mask
    return whole_photo(image, size_px), np.ones((size_px, size_px), np.uint8)


def xplnet_input(outliner: Examiner, image: Image, size_px: int) -> Image:
    return leaf_on_black(*largest_leaf(outliner, image, size_px), size_px)[0]


def unet_example(labelled: Labelled, size_px: int) -> dict[str, Array]:
    assert labelled.instances is not None
    assert labelled.lesion is not None
    regions = np.where(labelled.lesion, LESION, labelled.instances > 0).astype(np.uint8)
    return {
        "levels": whole_photo(labelled.image, size_px),
        "regions": cv2.resize(regions, (size_px, size_px), interpolation=cv2.INTER_NEAREST_EXACT),
    }


def moved(rng: np.random.Generator, example: dict[str, Array]) -> dict[str, Array]:
    """Tusubira's: a horizontal flip, a rotation and shifts, each for a random half of the examples."""
    side = len(example["regions"])
    flip, turn, shift = rng.random(3) < 0.5
    matrix = cv2.getRotationMatrix2D(((side - 1) / 2,) * 2, turn * rng.uniform(-MAX_TURN_DEG, MAX_TURN_DEG), 1)
    matrix[:, 2] += shift * side * rng.uniform(-MAX_SHIFT, MAX_SHIFT, 2)
    return {
        name: cv2.warpAffine(
            cv2.flip(example[name], 1) if flip else example[name], matrix, (side, side), None, way, cv2.BORDER_REPLICATE
        )
        for name, way in (("levels", cv2.INTER_LINEAR), ("regions", cv2.INTER_NEAREST))
    }
