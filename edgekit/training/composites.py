"""Training pictures made by pasting real and rendered leaves over each other, so that every outline is known."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgekit.datasets.samples import Sample
from edgekit.records import Array, Image, Mask
from edgekit.scenes.blades import Shape
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import Cutout, render_leaf
from edgekit.scenes.lesions import Disease, paint_lesions
from edgekit.scenes.soil import render_soil
from edgekit.scenes.texture import Colour, blend, blur, depth_inside, flat, noise, rough_noise, shade, vary
from edgekit.training.corpus import Corpus, Lottery
from edgekit.vision.boxes import long_sides

_LEAF_POOL = 6000
_RENDERED_POOL = 400
_SOIL_POOL = 120
_MIN_CUTOUT_PX = 64
_MAX_CUTOUT_PX = 320
_PAPERS = np.array([(235, 235, 235), (150, 145, 150), (12, 12, 12), (200, 90, 30), (110, 150, 185)])
_STALK = (62, 135, 100)
_FINGERS = np.array([(48, 62, 98), (70, 98, 150), (120, 145, 200), (160, 175, 225), (200, 130, 70), (140, 140, 140)])
"""Skin from dark to light, a glove and a stake."""


@dataclass(frozen=True)
class Leaf:
    cutout: Cutout
    lesions_known: bool
    label: str | None
    foreign: bool = False


class Compositor:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._real = Lottery(corpus.packs, lambda source: source.paste, lambda sample: sample.has_outline)
        self._backdrops = Lottery(corpus.packs, lambda source: source.backdrop, lambda _: True)
        self._leaves: dict[int, Leaf] = {}
        self._rendered: dict[tuple[Shape | None, int], Leaf] = {}
        self._soils: dict[int, Image] = {}

    def leaf(self, rng: np.random.Generator) -> Leaf:
        """One of a fixed pool, since making a leaf costs more than training on it."""
        index = int(rng.integers(_LEAF_POOL))
        if index not in self._leaves:
            self._leaves[index] = self._make_leaf(np.random.default_rng([self._corpus.recipe.seed, 1, index]))
        return self._leaves[index]

    def rendered(self, rng: np.random.Generator, shape: Shape | None = None) -> Leaf:
        """A leaf of no real crop, from a smaller pool."""
        key = shape, int(rng.integers(_RENDERED_POOL))
        if key not in self._rendered:
            self._rendered[key] = _rendered_leaf(np.random.default_rng([self._corpus.recipe.seed, 5, key[1]]), shape)
        return self._rendered[key]

    def canvas(self, rng: np.random.Generator, side_px: int) -> tuple[Canvas, bool]:
        """An empty canvas, and whether its background is free of leaves."""
        kind = rng.random()
        if kind < 0.4 and self._backdrops:
            sample = self._backdrops.draw(rng)[1]
            return Canvas(_patch(rng, self._corpus.load(sample).image, side_px)), sample.boxes == ()
        if kind < 0.62:
            return Canvas(_paper(rng, side_px)), True
        index = int(rng.integers(_SOIL_POOL))
        if index not in self._soils:
            self._soils[index] = render_soil(np.random.default_rng([self._corpus.recipe.seed, 2, index]), 384, 384)
        return Canvas(_patch(rng, self._soils[index], side_px)), True

    def _make_leaf(self, rng: np.random.Generator) -> Leaf:
        rendered = self._corpus.recipe.rendered
        if self._real and rng.random() >= rendered / 2:
            source, sample = self._real.draw(rng)
            if cutout := self._cut_out(rng, sample):
                known = bool(sample.mask) or self._corpus.is_healthy(sample)
                if not known or rng.random() >= rendered:
                    return Leaf(cutout, known, sample.label, source.foreign)
                disease, severity_pct = _ailment(rng)
                image, painted = paint_lesions(rng, cutout.image, cutout.alpha >= 128, severity_pct, disease=disease)
                sick = Cutout(image, cutout.alpha, cutout.lesion | painted)
                return Leaf(_withered(rng, sick), True, None, source.foreign)
        return _rendered_leaf(rng, None)

    def _cut_out(self, rng: np.random.Generator, sample: Sample) -> Cutout | None:
        labelled = self._corpus.load(sample)
        assert labelled.instances is not None
        assert labelled.boxes is not None
        for chosen in rng.permutation(np.flatnonzero(long_sides(labelled.boxes) >= _MIN_CUTOUT_PX)):
            organ = labelled.instances == chosen + 1
            if len(labelled.boxes) > 1 and not _looks_whole(organ):
                continue
            left, top, right, bottom = labelled.boxes[chosen].astype(int)
            region = np.s_[max(top - 2, 0) : bottom + 2, max(left - 2, 0) : right + 2]
            lesion = organ & labelled.lesion if labelled.lesion is not None else np.zeros_like(organ)
            # Without the outermost pixel, the old background leaves no fringe to recognise leaves by.
            alpha = cv2.GaussianBlur(cv2.erode(organ[region].view(np.uint8) * np.uint8(255), None), (3, 3), 0)  # type: ignore[call-overload]
            layers = [_recoloured(rng, labelled.image[region]), alpha, lesion[region].view(np.uint8) * np.uint8(255)]
            scale = min(1, _MAX_CUTOUT_PX / max(alpha.shape))
            image, alpha, marks = (cv2.resize(each, None, fx=scale, fy=scale) for each in layers)
            return Cutout(image, alpha, marks >= 128)
        return None


def scatter(rng: np.random.Generator, canvas: Canvas, leaf: Leaf, centre_xy: tuple[float, float], px: float) -> int:
    """Place a leaf at any angle, `px` long."""
    height, width = leaf.cutout.alpha.shape
    angle, shadow, mirror = rng.uniform(0, 360), rng.uniform(-0.15, 0.75), rng.random() < 0.5
    return canvas.place(leaf.cutout, centre_xy, px * width / max(height, width), angle, shadow=shadow, mirror=mirror)


def reach_in(rng: np.random.Generator, canvas: Canvas, centre_xy: tuple[float, float], length_px: float) -> None:
    """A finger or a stake comes in from outside, and hides part of the leaf that lies at `centre_xy`."""
    bearing = rng.uniform(0, 2 * np.pi)
    outwards = length_px * np.array([np.cos(bearing), np.sin(bearing)])
    tip, base = (tuple((centre_xy + share * outwards).astype(int).tolist()) for share in (rng.uniform(0.1, 0.55), 3))
    width_px = max(2, int(length_px * rng.uniform(0.08, 0.28)))
    finger = cv2.line(np.zeros(canvas.lesion.shape, np.uint8), tip, base, (1,), width_px)
    depth = depth_inside(finger)
    roundness = (
        1 - rng.uniform(0.1, 0.5) * np.square(1 - 2 * depth / width_px) + 0.05 * noise(rng, depth.shape, width_px / 3)
    )
    skin = shade(flat(depth.shape, vary(rng, _FINGERS[rng.integers(len(_FINGERS))], 1.3)), roundness)
    canvas.image = blend(canvas.image, skin, depth / 1.5)
    canvas.instances[depth > 0], canvas.lesion[depth > 0] = 0, False


def lay_stalks(rng: np.random.Generator, canvas: Canvas, crown_xy: Array, length_px: float) -> None:
    """Stalks that spread from a crown. They are no organ, and nor is the ground that they enclose."""
    green, width_px = vary(rng, _STALK, 1.6), max(1, round(length_px * rng.uniform(0.025, 0.07)))
    along = np.linspace(0, 1, 8)
    for bearing in rng.uniform(0, 2 * np.pi, rng.integers(2, 8)):
        angles = bearing + rng.normal(0, 0.35) * along
        outwards = np.column_stack([np.cos(angles), np.sin(angles)]) * along[:, None]
        curve = crown_xy + outwards * length_px * rng.uniform(0.5, 1.3)
        for shade_of, width in ((0.65, width_px), (1.15, max(1, width_px // 2))):
            cv2.polylines(
                canvas.image, [curve.astype(np.int32)], False, (green * shade_of).tolist(), width, cv2.LINE_AA
            )


def _rendered_leaf(rng: np.random.Generator, shape: Shape | None) -> Leaf:
    disease, severity_pct = _ailment(rng)
    colour: Colour | None = None
    if rng.random() < 0.25:
        # Young and pale leaves are yellowish all over, which is no chlorosis.
        colour = (rng.uniform(25, 110), green := rng.uniform(140, 205), green * rng.uniform(0.75, 0.95))
        disease, severity_pct = ("specks", rng.uniform(0.3, 25)) if rng.random() < 0.5 else (disease, severity_pct)
    severity_pct *= rng.random() < 0.8
    cutout = render_leaf(rng, 224, severity_pct, shape=shape, colour=colour, disease=disease)
    return Leaf(_withered(rng, cutout), True, None, foreign=True)


def _withered(rng: np.random.Generator, leaf: Cutout) -> Cutout:
    """Large dead parts often fold and curl, until the leaf has lost its outline."""
    shape, length = leaf.alpha.shape, max(leaf.alpha.shape)
    if np.count_nonzero(leaf.lesion) < 0.3 * np.count_nonzero(leaf.alpha) or rng.random() < 0.35:
        return leaf
    dead = blur(leaf.lesion, length / 40)
    folds = np.abs(rough_noise(rng, shape, length * rng.uniform(0.05, 0.16), rng.uniform(1, 4))).clip(max=0.9)
    image = shade(leaf.image, 1 + dead * (folds - 0.65) * rng.uniform(0.5, 1.3))
    reach = dead * min(shape) * rng.uniform(0.01, 0.06)
    rows, columns = (axis + reach * noise(rng, shape, length / 7) for axis in np.indices(shape, np.float32))
    image, alpha, lesion = (
        cv2.remap(layer, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)
        for layer in (image, leaf.alpha, leaf.lesion.view(np.uint8))
    )
    return Cutout(image, alpha, lesion > 0)


def _ailment(rng: np.random.Generator) -> tuple[Disease | None, float]:
    """A disease (None for any) and its severity."""
    if rng.random() < 0.5:
        # A dead tip looks like soil. Unless they are common in training, boxes stop at the green part.
        return "blight", min(rng.uniform(10, 105), 99)
    return None, float(np.exp(rng.uniform(np.log(0.5), np.log(35))) if rng.random() < 0.6 else rng.uniform(25, 95))


def _looks_whole(organ: Mask) -> bool:
    """A leaf in a canopy that another one covers has a bite out of it."""
    points = cv2.findNonZero(organ.view(np.uint8))
    return len(points) > 0.93 * cv2.contourArea(cv2.convexHull(points))


def _recoloured(rng: np.random.Generator, image: Image) -> Image:
    saturation = rng.uniform(0.6, 1.15)
    gains = np.exp(rng.normal(0, 0.15) + rng.normal(0, 0.05, 3))
    return cv2.transform(image, gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3))


def _patch(rng: np.random.Generator, image: Image, side_px: int) -> Image:
    height, width = image.shape[:2]
    side = max(1, int(min(height, width) * rng.uniform(0.4, 1)))
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    return cv2.resize(image[top : top + side, left : left + side], (side_px, side_px))


def _paper(rng: np.random.Generator, side_px: int) -> Image:
    colour = _PAPERS[rng.integers(len(_PAPERS))] + rng.normal(0, 12, 3)
    if rng.random() < 0.25:  # a scanner's lid or a keyed-out ground: any pure colour but a leaf's
        colour = rng.uniform(0, 255, 3) * (rng.random(3) < (0.85, 0.15, 0.25))
    corners = (colour * rng.uniform(0.8, 1.08, (3, 3, 1))).clip(0, 255).astype(np.uint8)
    paper = cv2.resize(corners, (side_px, side_px), interpolation=cv2.INTER_CUBIC)
    grain = rng.integers(0, rng.integers(1, 24), (side_px, side_px), np.uint8)
    return cv2.add(paper, cv2.cvtColor(grain, cv2.COLOR_GRAY2BGR))
