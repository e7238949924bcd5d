"""The INT8 cassava-root model, whole photo in: on synthetic slices, on three real photos, and on photos without roots.

Usage: python benchmarks/roots.py [--photos N] [--long-side PX] [--model MODEL]   (EDGEKIT_DATA names the data folder)

The synthetic photos are new, but come from the renderer that the model was trained on.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import cv2
import msgspec
import numpy as np
from real_photos import DATA, held_out, mean_of
from reporting import save_result

from edgekit.bundle import Bundle
from edgekit.datasets.folders import read_dataset
from edgekit.evaluation.otsu import compare_with_otsu, otsu_mask, severity_fit
from edgekit.records import Organ
from edgekit.runtime.pipeline import Pipeline
from edgekit.scenes.roots import RootPhoto, any_necrosis_pct, render_root_photo
from edgekit.scoring.scales import grade
from edgekit.vision.masks import severity_pct

REAL_ROOTS = DATA / "lesions" / "cassava-roots"
ROOT_FREE = ["canopy/backgrounds", "canopy/soil-backgrounds", "lesions/potato-lesions", "classes/soybean-field"]
SEED = 1_000_000


@dataclass(frozen=True)
class Reading:
    organs: list[Organ]
    true_pct: list[float]
    otsu_pct: float | None


def read(pipeline: Pipeline, photo: RootPhoto) -> Reading:
    image = cv2.imdecode(cv2.imencode(".jpg", photo.image, (cv2.IMWRITE_JPEG_QUALITY, 90))[1], cv2.IMREAD_COLOR)
    by_otsu = severity_pct(otsu_mask(image, photo.instances))
    return Reading(pipeline.examine(image).organs, photo.necrosis_pct, by_otsu)


def lone_slices(readings: list[Reading], pipeline: Pipeline) -> dict[str, Any]:
    found = [each for each in readings if each.organs]
    model, otsu, true = np.array([(each.organs[0].severity_pct, each.otsu_pct, each.true_pct[0]) for each in found]).T
    scale = pipeline.manifest.scale
    return {
        "one_slice_found": mean_of([len(each.organs) == 1 for each in readings]),
        "error_points": mean_of(np.abs(model - true).tolist()),
        "bias_points": mean_of((model - true).tolist()),
        "right_score": mean_of(
            [bool(each.organs) and each.organs[0].score == grade(scale, each.true_pct[0]) for each in readings]
        ),
        "model": msgspec.to_builtins(severity_fit(model, true)),
        "otsu": msgspec.to_builtins(severity_fit(otsu, true)),
    }


def synthetic(pipeline: Pipeline, photos: int, long_side_px: int) -> dict[str, Any]:
    size_wh = round(long_side_px * 1920 / 2520), long_side_px
    streams = count()

    def readings(necrosis: Callable[[np.random.Generator], list[float]], how_many: int = photos) -> list[Reading]:
        stream = next(streams)
        generators = (np.random.default_rng([SEED, stream, index]) for index in range(how_many))
        return [read(pipeline, render_root_photo(rng, *size_wh, necrosis(rng))) for rng in generators]

    clean = [each.organs[0] if each.organs else None for each in readings(lambda _: [0.0])]
    several = readings(lambda rng: [any_necrosis_pct(rng) for _ in range(rng.integers(2, 13))], photos // 4)
    return {
        "size_wh": size_wh,
        "clean": {
            "score_1": mean_of([each is not None and each.score == 1 for each in clean]),
            "exactly_0": mean_of([each is not None and each.severity_pct == 0 for each in clean]),
            "highest_pct": max(each.severity_pct for each in clean if each),
        },
        "0 to 5%": lone_slices(readings(lambda rng: [rng.uniform(0, 5)]), pipeline),
        "5 to 50%": lone_slices(readings(lambda rng: [rng.uniform(5, 50)], photos // 2), pipeline),
        "50 to 100%": lone_slices(readings(lambda rng: [rng.uniform(50, 100)], photos // 4), pipeline),
        "several slices": {"right_count": mean_of([len(each.organs) == len(each.true_pct) for each in several])},
        "no root": {"no_measured_row": mean_of([not each.organs for each in readings(lambda _: [])])},
    }


def real_roots(pipeline: Pipeline, model: str) -> dict[str, Any]:
    photos = {}
    for sample in read_dataset(REAL_ROOTS).samples:
        organs, reference = pipeline.examine(sample.load().image).organs, sample.severity_pct or 0
        photos[sample.path.name] = {
            "slices": len(organs),
            "necrosis_pct": organs[0].severity_pct if organs else None,
            "model_labelled_reference_pct": reference,
            "within_a_third": bool(organs) and abs(organs[0].severity_pct - reference) <= reference / 3,
        }
    return {"photos": photos, **msgspec.to_builtins(compare_with_otsu(model, REAL_ROOTS, precision="int8"))}


def real_root_free(pipeline: Pipeline) -> dict[str, Any]:
    return {
        folder: mean_of([not pipeline.examine(each.load().image).organs for each in held_out(pipeline.bundle, folder)])
        for folder in ROOT_FREE
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--photos", type=int, default=200, help="per synthetic set; the rarer kinds get fewer")
    parser.add_argument("--long-side", type=int, default=2520)
    parser.add_argument("--model", default="cassava-root")
    options = parser.parse_args()
    with Pipeline(Bundle.open(options.model), "int8") as pipeline:
        result = {
            "synthetic": synthetic(pipeline, options.photos, options.long_side),
            "real roots": real_roots(pipeline, options.model),
            "real photos without roots, no measured row": real_root_free(pipeline),
        }
    save_result("roots", result)


if __name__ == "__main__":
    main()
