"""The photos that the robustness benchmark perturbs: labelled ones from a folder, or rendered leaves."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from edgekit.datasets.classes import class_index
from edgekit.datasets.perturbations.subject import ORGAN_PX, Subject
from edgekit.datasets.samples import Sample
from edgekit.evaluation.accuracy import true_severity_pct
from edgekit.manifest import Manifest
from edgekit.records import Image, Mask
from edgekit.runtime.pipeline import Examiner
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil
from edgekit.vision.painting import painted_organs

_GROUNDS = 6
_WEED_LENGTHS = 0.12, 0.25
"""In organ lengths: too short to be taken for the largest organ."""
_RENDERED_HW, _RENDERED_LEAF_PX = (384, 512), 340


@dataclass(frozen=True)
class Specimen:
    subject: Subject
    seed: int
    label: str | None
    """The true class, as the model spells it."""
    severity_pct: float | None


Loader = Callable[[], Specimen]
"""Photos are loaded when their turn comes, so that only one per core is in memory."""


def labelled_photos(examiner: Examiner, samples: Sequence[Sample], count: int, seed: int) -> list[Loader]:
    chosen = np.sort(np.random.default_rng(seed).permutation(len(samples))[:count])
    return [partial(_load, examiner, samples[index], seed) for index in chosen]


def rendered_photos(manifest: Manifest, count: int, seed: int) -> list[Loader]:
    return [partial(_render, manifest, index, seed) for index in range(count)]


def _load(examiner: Examiner, sample: Sample, seed: int) -> Specimen:
    truth, manifest = sample.load(), examiner.manifest
    if truth.instances is not None and truth.instances.any():
        largest = np.bincount(truth.instances.ravel())[1:].argmax() + 1
        organ, foreground = truth.instances == largest, truth.instances > 0
    else:
        organ, foreground = _model_outlines(examiner, truth.image)
    index = class_index(sample.label, manifest.classes, manifest.other_class)
    return Specimen(
        Subject(truth.image, organ, foreground, _ground).with_organ_at_most(ORGAN_PX),
        zlib.crc32(f"{seed} {sample.name}".encode()),
        None if index is None else manifest.classes[index],
        true_severity_pct(sample, truth),
    )


def _model_outlines(examiner: Examiner, image: Image) -> tuple[Mask, Mask]:
    """Of the largest organ and of all. Where the model finds none, the whole frame stands in."""
    organs = examiner.examine(image).organs
    largest, every = (painted_organs(each, image.shape[:2]) > 0 for each in (organs[:1], organs))
    return (largest, every) if largest.any() else (~largest, ~largest)


def _render(manifest: Manifest, index: int, seed: int) -> Specimen:
    """One leaf on soil. Every fourth is healthy."""
    rng = np.random.default_rng([seed, index])
    healthy = index % 4 == 3
    leaf = render_leaf(rng, _RENDERED_LEAF_PX, 0 if healthy else float(np.exp(rng.uniform(np.log(2), np.log(60)))))
    height, width = _RENDERED_HW
    canvas = Canvas(render_soil(rng, height, width))
    canvas.place(leaf, (width / 2, height / 2), _RENDERED_LEAF_PX, rng.uniform(0, 360))
    organ = canvas.instances > 0
    # Rendered lesions are of no real disease, so only a class for any stress can be right about them.
    labels = manifest.healthy_class, manifest.other_class
    return Specimen(
        Subject(canvas.image, organ, organ, _ground),
        int(rng.integers(2**32)),
        labels[not healthy] if all(labels) and len(manifest.classes) == len(labels) else None,
        100 * float(canvas.lesion[organ].mean()),
    )


def _ground(rng: np.random.Generator, weed_share: float) -> Image:
    return _weedy_soil(int(rng.integers(_GROUNDS)), weed_share)


@cache
def _weedy_soil(variant: int, weed_share: float) -> Image:
    rng = np.random.default_rng(variant)
    canvas = Canvas(render_soil(rng, ORGAN_PX, ORGAN_PX))
    weeds = [render_leaf(rng, round(ORGAN_PX * _WEED_LENGTHS[1]), 0) for _ in range(3)]
    while np.mean(canvas.instances[::4, ::4] > 0) < weed_share:
        x, y = rng.uniform(0, ORGAN_PX, 2)
        weed = weeds[rng.integers(len(weeds))]
        canvas.place(weed, (x, y), ORGAN_PX * rng.uniform(*_WEED_LENGTHS), rng.uniform(0, 360))
    return canvas.image
