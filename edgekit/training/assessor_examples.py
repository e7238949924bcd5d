"""Crops of single organs, with whichever of outline, lesions and class is known for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edgekit.datasets.lighting import vary_lighting
from edgekit.datasets.samples import Sample
from edgekit.records import Array, Box, Image, Mask
from edgekit.training.composites import Compositor, Leaf, lay_stalks, reach_in, scatter
from edgekit.training.corpus import Corpus, Lottery
from edgekit.vision.boxes import long_sides, mask_box
from edgekit.vision.crops import crop, crop_organ, to_levels

NO_CLASS = -100
"""The label that PyTorch's cross-entropy ignores."""
_RENDERED_STRANGERS = 0.04
"""Of a one-crop model's examples. Without real foreign photos, they are all that shows it another plant."""
_CEREALS = 0.33
_GAPS = 0.17
"""The finder sometimes boxes the ground between leaves, which must not pass for a dead one."""
_MIN_ORGAN_PX = 36
_AROUND = np.ones((7, 7), np.uint8)


@dataclass(frozen=True)
class Subject:
    """One organ in its surroundings. None means unknown."""

    image: Image
    organ: Mask | None
    lesion: Mask | None
    label: str | None
    box: Array | Box | None = None
    """Where the organ is, if its outline does not say. Without either, it is the whole picture."""
    foreign: bool = False


class AssessorExamples:
    def __init__(self, corpus: Corpus, locate: Callable[[Image], Array | None] | None = None) -> None:
        """`locate` gives the box of the main organ in a photo that has a class but no outline."""
        self._corpus = corpus
        self._size_px = corpus.recipe.assessor.size_px
        self.lottery = Lottery(corpus.packs, lambda source: source.assessor, teaches_assessor)
        self._compositor = Compositor(corpus)
        used = [each for pack in corpus.packs if pack.source.assessor != 0 for each in pack.samples]
        unlocated = [each for each in used if not each.has_boxes and not each.mask]
        self._boxes = {sample.path: locate(corpus.load(sample).image) for sample in unlocated} if locate else {}

    def __call__(self, rng: np.random.Generator) -> dict[str, Array]:
        recipe = self._corpus.recipe
        if recipe.knows_its_crop and recipe.organ == "leaf" and rng.random() < _RENDERED_STRANGERS:
            return self._example(self._composite(rng, self._compositor.rendered(rng)), rng)
        if rng.random() < recipe.assessor.composites:
            if rng.random() < _CEREALS * recipe.rendered:
                return self._example(self._cereal(rng), rng)
            return self._example(self._composite(rng, self._compositor.leaf(rng)), rng)
        source, sample = self.lottery.draw(rng)
        return self._example(replace(self._subject(sample, rng), foreign=source.foreign), rng)

    def plain(self, sample: Sample) -> dict[str, Array]:
        """The crop that the runtime would take, for validation and calibration."""
        return self._example(self._subject(sample, np.random.default_rng(0)), None)

    def _subject(self, sample: Sample, rng: np.random.Generator) -> Subject:
        labelled = self._corpus.load(sample)
        image, lesion, boxes = labelled.image, labelled.lesion, labelled.boxes
        nothing = np.zeros(image.shape[:2], bool)
        if boxes is not None and len(boxes) == 0:
            return Subject(image, nothing, None, None)
        if lesion is None and self._corpus.is_healthy(sample):
            lesion = nothing
        if boxes is None:
            return Subject(image, None, lesion, sample.label, self._boxes.get(sample.path))
        sides = long_sides(boxes)
        chosen = rng.choice(np.flatnonzero(sides >= min(_MIN_ORGAN_PX, sides.max())))
        if labelled.instances is None:
            return Subject(image, None, lesion, sample.label, boxes[chosen])
        left, top = (boxes[chosen, :2] - 0.4 * sides[chosen]).clip(min=0).astype(int)
        right, bottom = (boxes[chosen, 2:] + 0.4 * sides[chosen]).astype(int)
        near = np.s_[top:bottom, left:right]
        organ = labelled.instances[near] == chosen + 1
        return Subject(image[near], organ, None if lesion is None else lesion[near], sample.label)

    def _composite(self, rng: np.random.Generator, leaf: Leaf) -> Subject:
        length = self._size_px * (rng.uniform(0.8, 1.5) if rng.random() < 0.75 else rng.uniform(0.25, 0.8))
        side = 16 + int(length * (1.3 if rng.random() < 0.75 else rng.uniform(0.3, 1.1)))
        canvas, bare = self._compositor.canvas(rng, side)
        if bare and rng.random() < 0.05:
            for _ in range(rng.integers(4)):
                reach_in(rng, canvas, (side / 2, side / 2), length)
            return Subject(canvas.image, canvas.instances > 0, None, None)

        def add_neighbours(count: int, nearest: float) -> None:
            for _ in range(count):
                bearing, distance = rng.uniform(0, 2 * np.pi), length * rng.uniform(nearest, 0.75)
                centre = side / 2 + distance * np.cos(bearing), side / 2 + distance * np.sin(bearing)
                neighbour = leaf if rng.random() < 0.4 else self._compositor.leaf(rng)
                scatter(rng, canvas, neighbour, centre, length * rng.uniform(0.7, 1.15))

        is_gap = bare and rng.random() < _GAPS
        if is_gap or rng.random() < 0.3:
            lay_stalks(rng, canvas, side / 2 + rng.uniform(-0.4, 0.4, 2) * length, length)
        if is_gap:
            add_neighbours(int(rng.integers(1, 5)), 0.5)
            box = (side / 2 + rng.uniform(0.15, 0.32, 4) * length * (-1, -1, 1, 1)).clip(0, side).astype(int)
            within = canvas.instances[box[1] : box[3], box[0] : box[2]]
            if np.count_nonzero(within) < 0.4 * within.size:
                return Subject(canvas.image, np.zeros_like(canvas.lesion), None, None, box)
        crowded = rng.random() < 0.6
        add_neighbours(crowded * int(rng.integers(1, 4)), 0.3)
        organ_id = scatter(rng, canvas, leaf, (side / 2, side / 2), length)
        add_neighbours(crowded * int(rng.integers(0, 2)), 0.5)
        if rng.random() < 0.18:
            reach_in(rng, canvas, (side / 2, side / 2), length)
        lesion = canvas.lesion if leaf.lesions_known else None
        return Subject(canvas.image, canvas.instances == organ_id, lesion, leaf.label, foreign=leaf.foreign)

    def _cereal(self, rng: np.random.Generator) -> Subject:
        """Part of a long leaf, which the runtime assesses piece by piece, in a photo that may be hardly wider."""
        side = int(self._size_px * rng.uniform(0.6, 1.2))
        canvas, _ = self._compositor.canvas(rng, side)
        cutout, length = self._compositor.rendered(rng, "grass").cutout, side * rng.uniform(1, 2.2)
        if rng.random() < 0.6:  # in a small photo it is as smooth as a stalk or a finger
            cutout = replace(cutout, image=cv2.blur(cutout.image, (int(rng.integers(3, 16)), int(rng.integers(2, 7)))))
        along = rng.uniform(-0.55, 0.55) * (length - side / 3)
        canvas.place(cutout, (side / 2 + along, side / 2), length, rng.normal(0, 3), shadow=rng.uniform(-0.6, 0.5))
        half = min(side // 2, int(len(cutout.alpha) / cutout.alpha.shape[1] * length * rng.uniform(0.6, 2)) + 4)
        band = np.s_[side // 2 - half : side // 2 + half]
        return Subject(canvas.image[band], canvas.instances[band] > 0, canvas.lesion[band], None, foreign=True)

    def _example(self, subject: Subject, rng: np.random.Generator | None) -> dict[str, Array]:
        image = subject.image
        height, width = image.shape[:2]
        organ, lesion = (np.zeros((height, width), bool) if m is None else m for m in (subject.organ, subject.lesion))
        if subject.organ is not None:
            lesion = lesion & organ
        layers = cv2.merge([organ.view(np.uint8), lesion.view(np.uint8), np.ones_like(organ, np.uint8)]) * np.uint8(255)
        if rng and subject.organ is not None and rng.random() < 0.35:
            image, layers = _turned(image, layers, rng.uniform(-45, 45))
        box = mask_box(layers[..., 0] > 127) or subject.box
        box = np.array((0, 0, *image.shape[1::-1]) if box is None else box, float)
        if rng:
            box = _of_one_part(rng, layers, box) if subject.organ is not None and rng.random() < 0.3 else box
            box = _jittered(
                rng, box, zoom=subject.lesion is not None and (subject.organ is None or rng.random() < 0.06)
            )
        pixels, window = crop_organ(image, box, self._size_px)
        layers = crop(layers, window, (self._size_px, self._size_px))
        if rng:
            flip, transpose = int(rng.integers(-1, 3)), rng.random() < 0.5
            pixels, layers = (_reoriented(each, flip, transpose) for each in (pixels, layers))
            pixels = vary_lighting(rng, pixels)

        organ, lesion, in_photo = cv2.split(layers)
        # Lesions are judged on the organ and just around it; further out they may be a neighbour's.
        near_organ = in_photo if subject.organ is None else cv2.min(cv2.dilate(organ, _AROUND), in_photo)
        tissue = cv2.sumElems(in_photo if subject.organ is None else organ)[0]
        share = cv2.sumElems(lesion)[0] / tissue if subject.lesion is not None and tissue else None
        stranger = subject.foreign and self._corpus.recipe.knows_its_crop
        label = self._corpus.class_of(subject.label, share) if tissue and not stranger else None
        return {
            "levels": to_levels(pixels),
            "organ": organ,
            "organ_weight": in_photo * (subject.organ is not None),
            "lesion": lesion,
            "lesion_weight": near_organ * (subject.lesion is not None),
            "label": np.array(NO_CLASS if label is None else label),
            "familiar": np.array(
                (-1 if stranger else 1) * bool(tissue) * self._corpus.recipe.knows_its_crop, np.float32
            ),
        }


def teaches_assessor(sample: Sample) -> bool:
    return bool(sample.label or sample.mask or sample.has_outline or sample.boxes == ())


def _turned(image: Image, layers: Image, angle_deg: float) -> tuple[Image, Image]:
    height, width = image.shape[:2]
    side = max(height, width)
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), angle_deg, 1)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    turned = cv2.warpAffine(image, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)
    return turned, cv2.warpAffine(layers, matrix, (side, side))


def _of_one_part(rng: np.random.Generator, layers: Image, box: Array) -> Array:
    """The finder may box only the dead or the green half of a leaf. Both halves must still count as one organ."""
    organ, dead = layers[..., 0] > 127, layers[..., 1] > 127
    if not 0.25 < int(dead.sum()) / max(int(organ.sum()), 1) < 0.75:
        return box
    return np.array(mask_box(dead if rng.random() < 0.5 else organ & ~dead), float)


def _jittered(rng: np.random.Generator, box: Array, zoom: bool) -> Array:
    """A box as far off as the finder's may be. With `zoom`, any large part of it."""
    size = np.tile(box[2:] - box[:2], 2)
    outwards = rng.normal(0, 0.035, 4) + (rng.uniform(-0.05, 0.18, 4) if rng.random() < 0.15 else 0)
    if rng.random() < 0.03:  # as when the finder misses, and the whole frame is tried
        outwards += rng.uniform(0.2, 0.9)
    if zoom:
        outwards -= rng.uniform(0, 0.25, 4)
    return np.asarray(box + outwards.clip(min=-0.35) * size * (-1, -1, 1, 1))


def _reoriented(pixels: Image, flip: int, transpose: bool) -> Image:
    pixels = cv2.flip(pixels, flip) if flip < 2 else pixels
    return cv2.transpose(pixels) if transpose else pixels
