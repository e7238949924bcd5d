"""`leaf` on crowded frames: real test leaves pasted, overlapping, on real soil and canopy, at 1080p.

Usage: python benchmarks/composites.py [--plots N]

Each plot draws its leaves around a severity of its own. A leaf's truth is the severity of its visible part, and it
counts if half of it shows. A row belongs to the pasted leaf that holds most of its tissue; rows on the canopy's own
leaves are left out.
"""

import argparse
from dataclasses import dataclass

import cv2
import numpy as np
from real_photos import held_out, mean_of
from reporting import save_result

from edgekit.bundle import Bundle
from edgekit.datasets.samples import Sample
from edgekit.records import Array, Image
from edgekit.runtime.pipeline import Pipeline
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import Cutout
from edgekit.scoring.agreement import concordance
from edgekit.scoring.bootstrap import bootstrap_interval, concordance_interval
from edgekit.vision.crops import uncrop_mask

WIDTH, HEIGHT = 1920, 1080
LEAVES_PER_FRAME = 18
LENGTHS_PX = 150, 330


@dataclass(frozen=True)
class Scored:
    true_pct: float
    readings: list[float]
    """Largest row first; none if the leaf was missed or declined."""


def cut_out(sample: Sample) -> Cutout:
    truth = sample.load()
    left, top, right, bottom = truth.boxes[0].astype(int)
    region = np.s_[top:bottom, left:right]
    alpha = cv2.GaussianBlur(cv2.erode((truth.instances[region] > 0).view(np.uint8) * np.uint8(255), None), (3, 3), 0)
    return Cutout(truth.image[region], alpha, truth.lesion[region])


def ground(rng: np.random.Generator, samples: list[Sample]) -> Image:
    photo = samples[rng.integers(len(samples))].load().image
    photo = cv2.resize(photo, None, fx=(scale := HEIGHT / 1.5 / min(photo.shape[:2])), fy=scale)
    return cv2.copyMakeBorder(photo, 0, HEIGHT, 0, WIDTH, cv2.BORDER_REFLECT)[:HEIGHT, :WIDTH]


def score_frame(rng: np.random.Generator, pipeline: Pipeline, backdrop: Image, leaves: list[Cutout]) -> list[Scored]:
    canvas, whole_px = Canvas(backdrop), []
    for leaf in leaves:
        scale = rng.uniform(*LENGTHS_PX) / max(leaf.alpha.shape)
        centre = rng.uniform((150, 150), (WIDTH - 150, HEIGHT - 150))
        canvas.place(leaf, tuple(centre), scale * leaf.alpha.shape[1], rng.uniform(0, 360))
        whole_px.append(np.count_nonzero(leaf.alpha >= 128) * scale**2)
    count = len(leaves) + 1
    readings: list[list[float]] = [[] for _ in range(count)]
    for organ in pipeline.examine(canvas.image).organs:
        left, top, right, bottom = organ.window_xyxy
        owners = canvas.instances[top:bottom, left:right][uncrop_mask(organ.mask, organ.window_xyxy) > 0]
        readings[np.bincount(owners, minlength=count).argmax()].append(organ.severity_pct)
    visible, sick = (
        np.bincount(each, minlength=count) for each in (canvas.instances.ravel(), canvas.instances[canvas.lesion])
    )
    return [
        Scored(100 * sick[i] / visible[i], readings[i]) for i in range(1, count) if visible[i] >= whole_px[i - 1] / 2
    ]


def spearman(pairs: Array) -> float:
    return float(np.corrcoef(pairs.argsort(axis=0).argsort(axis=0).T)[0, 1])


def main(plot_count: int) -> None:
    rng, bundle = np.random.default_rng(0), Bundle.open("leaf")
    samples = [each for pack in ("coffee", "potato") for each in held_out(bundle, f"lesions/{pack}-lesions")]
    samples.sort(key=lambda sample: sample.severity_pct)
    cutouts = [cut_out(sample) for sample in samples]
    grounds = [held_out(bundle, f"canopy/{pack}") for pack in ("soil-backgrounds", "strawberry-canopy")]
    plots = []
    with Pipeline(bundle, "int8") as pipeline:
        for level in np.linspace(0, 1, plot_count):
            picks = (rng.normal(level, 0.2, (2, LEAVES_PER_FRAME)).clip(0, 1) * (len(cutouts) - 1)).astype(int)
            # Clipping would draw the two extreme leaves over and over.
            picks = np.abs(picks - rng.integers(0, 12, picks.shape) * np.isin(picks, (0, len(cutouts) - 1)))
            frames = [(ground(rng, kind), [cutouts[i] for i in row]) for kind, row in zip(grounds, picks, strict=True)]
            plots.append([leaf for frame in frames for leaf in score_frame(rng, pipeline, *frame)])
    leaves = [leaf for plot in plots for leaf in plot]
    measured, true = np.array([(leaf.readings[0], leaf.true_pct) for leaf in leaves if leaf.readings]).T
    means = np.array(
        [(np.mean([x.true_pct for x in plot]), np.mean([pct for x in plot for pct in x.readings])) for plot in plots]
    )
    result = {
        "leaves": len(leaves),
        "severity_ccc": [concordance(measured, true), *concordance_interval(measured, true)],
        "plot_spearman": [
            spearman(means),
            *bootstrap_interval(len(means), lambda draws: [spearman(means[each]) for each in draws]),
        ],
        "measured below 10%": mean_of([bool(leaf.readings) for leaf in leaves if leaf.true_pct < 10]),
        "measured above 50%": mean_of([bool(leaf.readings) for leaf in leaves if leaf.true_pct > 50]),
        "measured twice": mean_of([len(leaf.readings) > 1 for leaf in leaves]),
    }
    save_result("composites", result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plots", type=int, default=30)
    main(parser.parse_args().plots)
