"""Random views of labelled frames, as the close look and the glance will see them."""

from pathlib import Path

import cv2
import numpy as np

from edgekit.datasets.lighting import vary_lighting
from edgekit.datasets.samples import Labelled, Sample
from edgekit.records import Array, Boxes, Image, Mask
from edgekit.runtime.finding import GLANCE_PX
from edgekit.scenes.leaves import Cutout
from edgekit.training.composites import Compositor, lay_stalks, reach_in, scatter
from edgekit.training.corpus import Corpus, Lottery
from edgekit.training.finder_targets import View, finder_targets
from edgekit.vision.boxes import box_areas, instance_boxes, long_sides
from edgekit.vision.crops import STRIDE, crop, fit_window, to_levels

VIEW_PX = 2 * GLANCE_PX
_GLANCES_SHARE = 0.27
_STRIPS_SHARE = 0.12
_CLOSE_UPS_SHARE = 0.1
"""From so near that a spot is as large as a dead leaf elsewhere."""
_MIN_ORGAN_PX = 6


class FinderExamples:
    def __init__(self, corpus: Corpus, model_labelled: dict[Path, Labelled]) -> None:
        self._corpus, self._model_labelled = corpus, model_labelled

        def organs(sample: Sample) -> int | None:
            if sample.path in model_labelled:
                return 1
            return len(boxes) if sample.has_boxes and (boxes := corpus.load(sample).boxes) is not None else None

        self._any = Lottery(corpus.packs, lambda source: source.finder, lambda sample: organs(sample) is not None)
        self._lone = Lottery(corpus.packs, lambda source: source.finder, lambda sample: organs(sample) in (0, 1))
        self._compositor = Compositor(corpus)

    def __call__(self, rng: np.random.Generator) -> dict[str, Array]:
        if rng.random() > _GLANCES_SHARE:
            return self._example(rng, self._any, VIEW_PX)
        tiles = [self._example(rng, self._lone or self._any, GLANCE_PX) for _ in range(4)]
        return {
            name: np.vstack([np.hstack([tile[name] for tile in pair]) for pair in (tiles[:2], tiles[2:])])
            for name in tiles[0]
        }

    def _example(self, rng: np.random.Generator, lottery: Lottery, side_px: int) -> dict[str, Array]:
        if rng.random() < self._corpus.recipe.finder.composites or not lottery:
            view = (self._strip if rng.random() < _STRIPS_SHARE else self._composite)(rng, side_px)
        else:
            source, sample = lottery.draw(rng)
            labelled = self._model_labelled.get(sample.path) or self._corpus.load(sample)
            view = View(*self._view(rng, labelled, side_px), complete=not source.unmarked_organs)
        # A view is part of a frame, whose middle may be lighter or darker than the view's own.
        levels = cv2.add(to_levels(vary_lighting(rng, view.image)), np.full(4, rng.normal(0, 6)))
        return {"levels": levels, **finder_targets(view)}

    def _composite(self, rng: np.random.Generator, side_px: int) -> View:
        canvas, bare = self._compositor.canvas(rng, side_px)
        length = np.exp(rng.uniform(np.log(20), np.log(200)))
        count = int(np.clip(rng.uniform(0, 1.5) * (side_px / length) ** 2, 1, 24)) if rng.random() < 0.93 else 0
        if rng.random() < _CLOSE_UPS_SHARE:
            length, count = side_px * rng.uniform(1, 2.8), 1
        kin = self._compositor.leaf(rng)
        around, spread = rng.uniform(0.3, 0.7, 2) * side_px, min(length * np.sqrt(count) / 2, side_px / 2)
        for _ in range(rng.integers(1, 4) if rng.random() < 0.45 else 0):
            lay_stalks(rng, canvas, around + rng.uniform(-1, 1, 2) * spread, length)
        if count == 1 and rng.random() < 0.5:
            for _ in range(rng.integers(1, 5)):
                x, y = rng.uniform(0, side_px, 2)
                scatter(rng, canvas, kin, (x, y), length * rng.uniform(0.4, 0.9))
        for _ in range(count):
            leaf = kin if count == 1 or rng.random() < 0.4 else self._compositor.leaf(rng)
            x, y = around + rng.uniform(-1, 1, 2) * (spread if count > 1 else 0)
            scatter(rng, canvas, leaf, (x, y), length * rng.uniform(0.7, 1.3))
        for _ in range(rng.integers(1, 4) if rng.random() < 0.15 else 0):
            reach_in(rng, canvas, (around[0], around[1]), length)
        return View(canvas.image, *_locate(canvas.instances), bare)

    def _strip(self, rng: np.random.Generator, side_px: int) -> View:
        """One cereal leaf along the whole view, often in a photo hardly wider than itself. It is still one organ."""
        canvas, bare = self._compositor.canvas(rng, side_px)
        cutout = self._compositor.rendered(rng, "grass").cutout
        length = side_px * (rng.uniform(0.85, 1.05) if rng.random() < 0.5 else rng.uniform(1, 2.5))
        narrow = rng.random() < 0.6
        angle = 180 * rng.integers(2) + rng.normal(0, 1 if narrow else 15)
        squeeze = min(1, rng.uniform(8, 28) * cutout.alpha.shape[1] / (length * len(cutout.alpha)))
        layers = (cv2.resize(each, None, fx=2, fy=2 * squeeze) for each in (cutout.image, cutout.alpha))
        image, alpha = layers
        canvas.place(
            Cutout(image, alpha, np.zeros(alpha.shape, bool)), (side_px / 2, side_px / 2), length, angle, shadow=0
        )
        if narrow:
            beyond = np.abs(np.arange(side_px) - side_px / 2) > STRIDE / 2
            canvas.image[beyond], canvas.instances[beyond] = canvas.image[~beyond].mean(), 0
        if rng.random() < 0.5:
            return View(cv2.transpose(canvas.image), *_locate(cv2.transpose(canvas.instances)), bare)
        return View(canvas.image, *_locate(canvas.instances), bare)

    def _view(self, rng: np.random.Generator, labelled: Labelled, side_px: int) -> tuple[Image, Boxes, Array]:
        assert labelled.boxes is not None
        size = np.array(labelled.image.shape[1::-1])
        if len(labelled.boxes) == 1:
            # Mostly the photo as framed; sometimes the organ from so near that it overflows the view.
            scale = (
                side_px / size.max() * np.exp(rng.uniform(-0.05, 0.3) if rng.random() < 0.7 else rng.uniform(0, 0.9))
            )
            around = labelled.boxes[0].reshape(2, 2).mean(axis=0) + rng.uniform(-0.1, 0.1, 2) * side_px / scale
            half = np.minimum(side_px / scale, size) / 2
            around = around.clip(half, size - half)
        else:
            zoom = np.exp(rng.normal(0, 0.2) if rng.random() < 0.9 else rng.uniform(-0.9, 1.0))
            scale = zoom * min(1, self._corpus.recipe.finder.size_px / size.max())
            around = size / 2 + rng.uniform(-0.55, 0.55, 2) * np.maximum(size - side_px / scale, 0)
        turnable = labelled.instances is not None and rng.random() < 0.25
        angle = np.radians(rng.uniform(0, 360) if turnable else 90 * rng.integers(4))
        stretch = np.exp(rng.normal(0, 0.08, 2)) * (rng.choice([-1, 1]), 1)
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scale * stretch
        shift = side_px / 2 - linear @ around

        def warp(pixels: Array, interpolation: int) -> Array:
            onto_view = linear * (size / pixels.shape[1::-1])  # `pixels` may be a smaller copy of the photo
            matrix = np.column_stack([onto_view, shift + onto_view.sum(axis=1) / 2 - 0.5])
            fill = cv2.mean(pixels[:: len(pixels) - 1 or 1]) if pixels.ndim == 3 else (0,)
            return cv2.warpAffine(pixels, matrix, (side_px, side_px), flags=interpolation, borderValue=fill)

        image = warp(_prefiltered(labelled.image, scale), cv2.INTER_LINEAR)
        if labelled.instances is not None:
            return image, *_locate(warp(labelled.instances, cv2.INTER_NEAREST))
        corners = labelled.boxes.reshape(-1, 2, 2) @ linear.T + shift
        whole = np.hstack([corners.min(axis=1), corners.max(axis=1)]).astype(np.float32)
        boxes = whole.clip(0, side_px)
        boxes = boxes[box_areas(boxes) > 0.25 * box_areas(whole)]
        return image, boxes, (boxes[:, :2] + boxes[:, 2:]) / 2


def _prefiltered(image: Image, scale: float) -> Image:
    if scale > 0.62:
        return image
    height, width = image.shape[:2]
    size_wh = max(1, round(width * scale)), max(1, round(height * scale))
    return crop(image, fit_window((0, 0, width, height), size_wh), size_wh)


def _locate(instances: Mask) -> tuple[Boxes, Array]:
    """Each visible organ's box and centroid."""
    ids, boxes = instance_boxes(instances)
    coarse = instances[::2, ::2]
    ys, xs = np.indices(coarse.shape).reshape(2, -1)
    count = int(instances.max()) + 1
    areas, sum_x, sum_y = (np.bincount(coarse.ravel(), each, count)[ids] for each in (None, xs, ys))
    seen = (long_sides(boxes) >= _MIN_ORGAN_PX) & (areas >= 5)
    return boxes[seen], 2 * np.stack([sum_x[seen], sum_y[seen]], axis=1) / areas[seen, None] + 0.5
