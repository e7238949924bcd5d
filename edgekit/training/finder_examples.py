"""Random views of labelled frames, and the maps that the finder should answer them with."""

import cv2
import numpy as np

from edgekit.datasets.lighting import vary_lighting
from edgekit.datasets.samples import Labelled
from edgekit.records import Array, Boxes, Image, Mask
from edgekit.training.composites import Compositor, scatter
from edgekit.training.corpus import Corpus, Lottery
from edgekit.vision.boxes import box_areas, instance_boxes, long_sides
from edgekit.vision.crops import crop, fit_window, to_levels
from edgekit.vision.masks import CELL

VIEW_PX = 256
_MIN_ORGAN_PX = 6
_SIGMA_SHARE = 0.14
"""The width of an organ's peak, as a share of its box."""


class FinderExamples:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._lottery = Lottery(corpus.packs, lambda source: source.finder, lambda sample: sample.has_boxes)
        self._compositor = Compositor(corpus)

    def __call__(self, rng: np.random.Generator) -> dict[str, Array]:
        if rng.random() < self._corpus.recipe.finder.composites or not self._lottery:
            image, instances, complete = self._composite(rng)
            boxes, centres = _locate(instances)
        else:
            source, sample = self._lottery.draw(rng)
            image, boxes, centres = self._view(rng, self._corpus.load(sample))
            complete = not source.unmarked_organs
        # A view is part of a frame, whose middle may be lighter or darker than the view's own.
        levels = cv2.add(to_levels(vary_lighting(rng, image)), np.full(4, rng.normal(0, 8)))
        return {"levels": levels, **_targets(boxes, centres, complete)}

    def _composite(self, rng: np.random.Generator) -> tuple[Image, Mask, bool]:
        canvas, bare = self._compositor.canvas(rng, VIEW_PX)
        length = np.exp(rng.uniform(np.log(18), np.log(1.7 * VIEW_PX)))
        count = int(np.clip(rng.uniform(0, 1.5) * (VIEW_PX / length) ** 2, 1, 24)) if rng.random() < 0.93 else 0
        kin = self._compositor.leaf(rng)
        around, spread = rng.uniform(0.3, 0.7, 2) * VIEW_PX, min(length * np.sqrt(count) / 2, VIEW_PX / 2)
        if count == 1 and rng.random() < 0.5:
            for _ in range(rng.integers(1, 5)):
                x, y = rng.uniform(0, VIEW_PX, 2)
                scatter(rng, canvas, kin, (x, y), length * rng.uniform(0.4, 0.9))
        for _ in range(count):
            leaf = kin if count == 1 or rng.random() < 0.4 else self._compositor.leaf(rng)
            x, y = around + rng.uniform(-1, 1, 2) * (spread if count > 1 else 0)
            scatter(rng, canvas, leaf, (x, y), length * rng.uniform(0.7, 1.3))
        return canvas.image, canvas.instances, bare

    def _view(self, rng: np.random.Generator, labelled: Labelled) -> tuple[Image, Boxes, Array]:
        assert labelled.boxes is not None
        size = np.array(labelled.image.shape[1::-1])
        if len(labelled.boxes) == 1:
            scale = VIEW_PX * rng.uniform(0.3, 1.2) / long_sides(labelled.boxes)[0]
            around = labelled.boxes[0].reshape(2, 2).mean(axis=0) + rng.uniform(-0.15, 0.15, 2) * VIEW_PX / scale
        else:
            zoom = np.exp(rng.normal(0, 0.25) if rng.random() < 0.85 else rng.uniform(-0.9, 1.4))
            scale = zoom * min(1, self._corpus.recipe.finder.size_px / size.max())
            around = size / 2 + rng.uniform(-0.55, 0.55, 2) * np.maximum(size - VIEW_PX / scale, 0)
        turnable = labelled.instances is not None and rng.random() < 0.4
        angle = np.radians(rng.uniform(0, 360) if turnable else 90 * rng.integers(4))
        stretch = np.exp(rng.normal(0, 0.08, 2)) * (rng.choice([-1, 1]), 1)
        linear = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * scale * stretch
        shift = VIEW_PX / 2 - linear @ around
        image = _warp(_prefiltered(labelled.image, scale), size, linear, shift, cv2.INTER_LINEAR)
        if labelled.instances is not None:
            return image, *_locate(_warp(labelled.instances, size, linear, shift, cv2.INTER_NEAREST))
        corners = labelled.boxes.reshape(-1, 2, 2) @ linear.T + shift
        whole = np.hstack([corners.min(axis=1), corners.max(axis=1)]).astype(np.float32)
        boxes = whole.clip(0, VIEW_PX)
        boxes = boxes[box_areas(boxes) > 0.25 * box_areas(whole)]
        return image, boxes, (boxes[:, :2] + boxes[:, 2:]) / 2


def _prefiltered(image: Image, scale: float) -> Image:
    if scale > 0.62:
        return image
    height, width = image.shape[:2]
    size_wh = max(1, round(width * scale)), max(1, round(height * scale))
    return crop(image, fit_window((0, 0, width, height), size_wh), size_wh)


def _warp(pixels: Array, source_wh: Array, linear: Array, shift: Array, interpolation: int) -> Array:
    """`linear` and `shift` map the source's pixel edges to the view's; `pixels` may be a smaller copy of it."""
    linear = linear * (source_wh / pixels.shape[1::-1])
    matrix = np.column_stack([linear, shift + linear.sum(axis=1) / 2 - 0.5])
    fill = cv2.mean(pixels[::8, ::8]) if pixels.ndim == 3 else (0,)
    return cv2.warpAffine(pixels, matrix, (VIEW_PX, VIEW_PX), flags=interpolation, borderValue=fill)


def _locate(instances: Mask) -> tuple[Boxes, Array]:
    """Each visible organ's box and centroid."""
    ids, boxes = instance_boxes(instances)
    coarse = instances[::2, ::2].ravel()
    ys, xs = np.divmod(np.arange(coarse.size), VIEW_PX // 2)
    areas, sum_x, sum_y = (np.bincount(coarse, each, int(instances.max()) + 1)[ids] for each in (None, xs, ys))
    seen = (long_sides(boxes) >= _MIN_ORGAN_PX) & (areas >= 5)
    return boxes[seen], 2 * np.stack([sum_x[seen], sum_y[seen]], axis=1) / areas[seen, None] + 0.5


def _targets(boxes: Boxes, centres: Array, complete: bool) -> dict[str, Array]:
    cells = VIEW_PX // CELL
    heat, box_weight = np.zeros((2, cells, cells), np.float32)
    heat_weight = np.full((cells, cells), 1.0 if complete else 0.03, np.float32)
    edges = np.ones((cells, cells, 4), np.float32)
    for index in np.argsort(-box_areas(boxes)):
        box, centre = boxes[index] / CELL, centres[index] / CELL
        (left, top), (right, bottom) = box[:2].astype(int), np.ceil(box[2:]).astype(int)
        xs, ys = np.arange(left, right) + 0.5, np.arange(top, bottom)[:, None] + 0.5
        sigma = np.maximum(_SIGMA_SHARE * (box[2:] - box[:2]), 0.55)
        peak = np.exp(-(((xs - centre[0]) / sigma[0]) ** 2 + ((ys - centre[1]) / sigma[1]) ** 2) / 2)
        peak /= peak.max()
        region = np.s_[top:bottom, left:right]
        own = peak > heat[region]
        near = own & (peak > 0.25)
        # A large organ covers many cells, but must not outweigh the small ones by as much.
        evenness = min(1.0, float(2.0 / sigma.prod()) ** 0.7)
        heat[region][own] = peak[own]
        heat_weight[region][own & (peak > 0.03)] = evenness
        reach = np.broadcast_arrays(xs - box[0], ys - box[1], box[2] - xs, box[3] - ys)
        edges[region][near] = np.stack(reach, axis=-1)[near].clip(min=0.05)
        box_weight[region][near] = peak[near] / peak[peak > 0.25].sum() * np.sqrt(np.log2(2 + sigma.prod()))
    return {"heat": heat, "heat_weight": heat_weight, "edges": edges, "box_weight": box_weight}
