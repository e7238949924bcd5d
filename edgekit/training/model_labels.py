"""Outlines drawn by the assessor, so that photos with only a class or lesions can teach the finder."""

from pathlib import Path

import cv2
import numpy as np

from edgekit.backends.host import HostNetwork
from edgekit.datasets.samples import Labelled
from edgekit.records import Image, Mask
from edgekit.training.corpus import Corpus
from edgekit.vision.boxes import instance_boxes
from edgekit.vision.crops import crop_organ, to_levels
from edgekit.vision.masks import unpack

MIN_AGREEMENT = 0.86
"""The IoU between a photo's outline and that of the photo upside down. Below it, the outline is not trusted."""
_MIN_SHARE = 0.08


def model_outlines(assessor: HostNetwork, corpus: Corpus) -> dict[Path, Labelled]:
    """The main organ of each training photo that the recipe marks `outline_by_model`, where the assessor is sure."""
    labelled = {}
    for pack in corpus.packs:
        for sample in pack.split("train") if pack.source.outline_by_model else []:
            image = corpus.load(sample).image
            if (outline := _outline(assessor, image, corpus.recipe.assessor.size_px)) is not None:
                labelled[sample.path] = Labelled(image, outline, None, instance_boxes(outline)[1])
    return labelled


def _outline(assessor: HostNetwork, image: Image, size_px: int) -> Mask | None:
    height, width = image.shape[:2]
    levels = to_levels(crop_organ(image, (0, 0, width, height), size_px)[0])
    upright, turned = (unpack(each > 0) for each in assessor.run(np.stack([levels, levels[::-1, ::-1]]))[0])
    both: Mask = upright & turned[::-1, ::-1]
    if both.mean() < _MIN_SHARE or both.sum() < MIN_AGREEMENT * (upright | turned[::-1, ::-1]).sum():
        return None
    _, parts = cv2.connectedComponents(cv2.morphologyEx(both, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)))
    largest: Mask = parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()
    if largest.mean() < _MIN_SHARE:
        return None
    return cv2.resize(largest.view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
