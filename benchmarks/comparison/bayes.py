"""PlantCV's classifier, trained once on the train split of the coffee lesions."""

from pathlib import Path

import numpy as np
from comparison.environments import PLANTCV, WORK
from real_photos import DATA
from workloads import kept

from edgekit.datasets.folders import read_dataset
from edgekit.datasets.samples import Sample
from edgekit.evaluation.accuracy import REGIONS
from edgekit.records import Mask

PACK = "lesions/coffee-lesions"
TRAINING_WIDTH = 512
_PIXELS_PER_PHOTO = 30


def densities() -> Path:
    return kept(WORK / "plantcv-densities.txt", _train)


def true_mask(sample: Sample) -> Mask:
    truth = sample.load()
    return np.where(truth.lesion, REGIONS.index("lesion"), truth.instances > 0)


def _train(output: Path) -> None:
    rng, columns = np.random.default_rng(0), [[] for _ in REGIONS]
    for sample in read_dataset(DATA / PACK).split("train"):
        image, mask = sample.load().image, true_mask(sample)
        for region, column in enumerate(columns):
            if len(pixels := image[mask == region]):
                column += [f"{r},{g},{b}" for b, g, r in rng.choice(pixels, _PIXELS_PER_PHOTO).tolist()]
    lines = [REGIONS, *zip(*map(rng.permutation, columns), strict=False)]
    (samples := output.with_name("samples.txt")).write_text("".join("\t".join(line) + "\n" for line in lines))
    PLANTCV.run("plantcv_bayes", samples, output)
