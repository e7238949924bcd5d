"""Whether the explanation lies on the lesions, and whether it marks what the class rests on.

Usage: python benchmarks/explanation.py

Both are measured on the largest organ of each test photo with at least 0.5% lesion. To hide a map's top tenth, those
pixels take the leaf's median colour. The baselines are the same recipe on a first layer that was never trained, and
plain red minus green.
"""

from collections.abc import Callable

import cv2
import numpy as np
from real_photos import held_out, mean_of
from reporting import save_result

from edgekit.backends.reference import reference_explanation, reference_features
from edgekit.bundle import Bundle
from edgekit.graphs.first_layer import FirstLayer
from edgekit.manifest import Explanation
from edgekit.records import HEALTHY, Array, Image, Organ
from edgekit.runtime.pipeline import Pipeline
from edgekit.scoring.bootstrap import bootstrap_interval
from edgekit.stopwatch import Stopwatch
from edgekit.vision.crops import crop, to_levels
from edgekit.vision.explanation import interior

RUNS = [("coffee", "coffee-lesions"), ("leaf", "coffee-lesions"), ("leaf", "potato-lesions")]
HIDDEN_SHARE = 0.1
UNTRAINED_SEEDS = 3
Explain = Callable[[Organ], Array]


def untrained(seed: int, organs: list[Organ]) -> Explain:
    kernel = np.random.default_rng(seed).normal(0, (2 / 27) ** 0.5, (32, 3, 3, 3))
    layer = FirstLayer(kernel, np.zeros(32), 2, (1, 1, 1, 1), "Relu", "")

    def features(organ: Organ) -> Array:
        return reference_features(layer, to_levels(organ.crop))

    normal = np.vstack([(maps := features(each))[interior(each.mask, len(maps)) == HEALTHY][::9] for each in organs])
    sigmas = np.maximum(normal.std(axis=0), np.median(normal.std(axis=0)) / 4)
    spec = Explanation(tuple(normal.mean(axis=0) + 3 * sigmas), (tuple(0.1 / sigmas),))
    return lambda organ: reference_explanation(features(organ), organ.mask, 0, spec)


def red_minus_green(organ: Organ) -> Array:
    small = cv2.resize(organ.crop, organ.explanation.shape, interpolation=cv2.INTER_AREA).astype(float)
    return small[..., 2] - small[..., 1]


def correlation(picture: Array, organ: Organ, lesion: Image) -> float:
    inside = interior(organ.mask, len(picture)) > 0
    truth = cv2.resize(lesion, picture.shape, interpolation=cv2.INTER_AREA)[inside]
    return float(np.corrcoef(picture[inside], truth)[0, 1]) if picture[inside].std() and truth.std() else 0.0


def confidence_lost(pipeline: Pipeline, picture: Array, organ: Organ) -> float:
    inside = np.flatnonzero(organ.mask)
    levels = cv2.resize(picture.astype(np.float32), organ.mask.shape).ravel()[inside]
    # Most of a map is blank; of equal pixels, none is preferred.
    top = np.lexsort((np.random.default_rng(0).random(len(inside)), -levels))[: round(HIDDEN_SHARE * len(inside))]
    hidden = organ.crop.reshape(-1, 3).copy()
    hidden[inside[top]] = np.median(hidden[inside], axis=0)
    with pipeline.backend.hold(hidden.reshape(organ.crop.shape), Stopwatch()) as frame:
        logits = frame.assess([(0, 0, *organ.mask.shape)], Stopwatch())[0].class_logits
    odds = np.exp(logits / pipeline.manifest.assessor.temperature)
    return organ.confidence - float(odds[pipeline.manifest.classes.index(organ.label)] / odds.sum())


def measure(pipeline: Pipeline, pack: str) -> dict[str, object]:
    cases = []
    for sample in held_out(pipeline.bundle, f"lesions/{pack}"):
        truth = sample.load()
        for organ in pipeline.examine(truth.image).organs[:1]:
            if sample.severity_pct >= 0.5 and organ.label:
                cases.append(
                    (organ, crop(truth.lesion.view(np.uint8) * np.uint8(255), organ.window_xyxy, organ.mask.shape))
                )
    organs = [organ for organ, _ in cases]
    methods: dict[str, list[Explain]] = {
        "explanation": [lambda organ: organ.explanation],
        "untrained": [untrained(seed, organs) for seed in range(UNTRAINED_SEEDS)],
        "red minus green": [red_minus_green],
    }
    result = {}
    for name, variants in methods.items():
        scores = np.array(
            [
                [
                    (correlation(picture := explain(organ), organ, lesion), confidence_lost(pipeline, picture, organ))
                    for explain in variants
                ]
                for organ, lesion in cases
            ]
        ).mean(axis=1)
        interval = bootstrap_interval(len(scores), lambda draws, r=scores[:, 0]: np.median(r[draws], axis=1).tolist())
        result[name] = {
            "median correlation": [np.median(scores[:, 0]), *interval],
            "confidence lost": mean_of(scores[:, 1]),
        }
    return result


if __name__ == "__main__":
    results = {}
    for model, pack in RUNS:
        with Pipeline(Bundle.open(model), "int8") as pipeline:
            results[f"{model} on {pack}"] = measure(pipeline, pack)
    save_result("explanation", results)
