"""The shipped INT8 bundles under field perturbations, on real photos that they never saw.

Usage: python benchmarks/robustness.py [--photos N] [--check]   (EDGEKIT_DATA names the data folder)
"""

import argparse
import sys
from pathlib import Path

from real_photos import DATA
from reporting import save_result

from edgekit.cli.terminal import figure, span
from edgekit.evaluation.robustness import measure_robustness
from edgekit.evaluation.robustness_figures import Figures, PrecisionResult
from edgekit.evaluation.robustness_thresholds import breaches, read_thresholds

RUNS = {
    "coffee": ["lesions/coffee-lesions", "classes/coffee-leaves"],
    "bean": ["classes/bean-field"],
    "leaf": ["lesions/coffee-lesions", "lesions/potato-lesions"],
}
THRESHOLDS = Path(__file__).with_name("robustness_thresholds.json")


def by_figure(strengths: list[Figures]) -> dict[str, str]:
    """A line for each figure: its values in order of strength, with the interval when clean or at strength 3."""

    def cell(figures: Figures, key: str) -> str:
        interval = f" ({span(figures.intervals[key])})" if figures.strength in (0, 3) else ""
        return figure(getattr(figures, key)) + interval

    known = [key for key in strengths[0].intervals if any(getattr(each, key) is not None for each in strengths)]
    return {key: ", ".join(cell(each, key) for each in strengths) for key in known}


def condensed(run: PrecisionResult) -> dict[str, dict[str, str]]:
    curves = {name: by_figure(curve.strengths) for name, curve in run.perturbations.items()}
    return {"clean": by_figure([run.clean]), **curves}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=100, help="the most photos to take from each data set")
    parser.add_argument("--check", action="store_true", help="fail if a threshold is breached")
    options, thresholds = parser.parse_args(), read_thresholds(THRESHOLDS)
    results = {}
    for model, packs in RUNS.items():
        for pack in packs:
            result = measure_robustness(
                model, DATA / pack, photos=options.photos, precision="int8", progress=sys.stderr.isatty()
            )
            results[f"{model} on {pack}"] = {
                "photos": result.photos,
                "failed": len(result.failed),
                "breaches": breaches(result, thresholds),
                **{precision: condensed(run) for precision, run in result.precisions.items()},
            }
    save_result("robustness", results)
    if options.check and any(each["breaches"] or each["failed"] for each in results.values()):
        sys.exit(f"Not within {THRESHOLDS.name}; see `breaches` and `failed` above.")


if __name__ == "__main__":
    main()
