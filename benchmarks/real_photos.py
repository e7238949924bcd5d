"""The real photos that benchmarks score. EDGEKIT_DATA names their folder; EDGEKIT_SPLIT=val is for tuning."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from reporting import ROOT

from edgekit.bundle import Bundle
from edgekit.datasets.samples import Sample
from edgekit.evaluation.photos import choose_samples
from edgekit.scoring.bootstrap import mean_interval

DATA = Path(os.environ.get("EDGEKIT_DATA", ROOT.parent / "shared" / "data"))


def held_out(bundle: Bundle, pack: str) -> Sequence[Sample]:
    """A data set's test split, less any photo that the model has seen."""
    return choose_samples(bundle, DATA / pack, os.environ.get("EDGEKIT_SPLIT"))[0]


def mean_of(values: Sequence[float]) -> dict[str, object]:
    return {"count": len(values), "mean": float(np.mean(values)), "interval": mean_interval(np.array(values, float))}
