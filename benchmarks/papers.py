"""The papers' networks beside the fast ones, on the same test splits: accuracy, robustness and INT8 latency.

Usage: python benchmarks/papers.py [ROW...] [--steps N] [--minutes N] [--photos N]  (EDGEKIT_DATA names the data folder)

A row that is not a shipped model is trained and exported under runs/papers/ first; the same command resumes it, and
more --minutes continue it. Each row is added to results/papers.json. Without a ROW, this only prints the table.
"""

import argparse
import json
import sys
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from pathlib import Path
from time import thread_time
from typing import Any

import cv2
import msgspec
import numpy as np
from real_photos import DATA
from reporting import ROOT, save_result

from edgekit.backends.host import HostNetwork
from edgekit.backends.onnx_runtime import onnx_network
from edgekit.bundle import Bundle, Calibration
from edgekit.cli.terminal import figure, span
from edgekit.datasets.folders import read_dataset
from edgekit.datasets.perturbations import STRENGTHS, perturb
from edgekit.errors import EdgekitError
from edgekit.evaluation.accuracy import evaluate, true_severity_pct
from edgekit.evaluation.otsu import compare_with_otsu, otsu_mask, severity_fit
from edgekit.evaluation.robustness import measure_robustness
from edgekit.evaluation.robustness_photos import labelled_photos
from edgekit.exporting.export import export
from edgekit.graphs.quantize import quantize_for_cpu
from edgekit.graphs.weights import float_graph
from edgekit.manifest import EXPLAINED, Network
from edgekit.runtime.pipeline import Pipeline
from edgekit.scoring.agreement import concordance
from edgekit.scoring.bootstrap import concordance_interval, mean_interval
from edgekit.training.corpus import Corpus
from edgekit.training.paper_data import steps_per_epoch
from edgekit.training.recipe import PRESETS, Recipe
from edgekit.training.runs import Run
from edgekit.training.train import train
from edgekit.vision.masks import severity_pct

PACKS = {
    "lesions/coffee-lesions": ["unet", "coffee", "otsu"],
    "classes/coffee-leaves": ["xplnet", "coffee"],
    "classes/bean-field": ["xplnet", "bean"],
    "classes/tomato-colour": ["xplnet", "fast"],
    "classes/soybean-field": ["xplnet", "fast"],
}
ROWS = {f"{Path(pack).name}/{model}": (DATA / pack, model) for pack, models in PACKS.items() for model in models}
RECIPES = {"fast": Recipe(start="leaf"), **{name: Recipe(preset=preset) for name, preset in PRESETS.items()}}
COLUMNS = {
    "half the light": ("underexposure", 2),
    "0.22 of it": ("underexposure", 3),
    "15% warm cast": ("warm_cast", 2),
    "35%": ("warm_cast", 3),
    "noise": ("noise", 3),
    "motion blur": ("motion_blur", 3),
}
PERTURBATIONS = list(dict.fromkeys(name for name, _ in COLUMNS.values()))
_TIMED_PHOTOS = 15
Row = dict[str, Any]


def trained(name: str, options: argparse.Namespace) -> tuple[Path, Row]:
    """The row's bundle, and how much training it really got."""
    (data, model), folder = ROWS[name], ROOT / "runs" / "papers" / name.replace("/", "-")
    recipe = RECIPES[model].with_steps(options.steps) if options.steps else RECIPES[model]
    train([data], folder, recipe, minutes=options.minutes, progress=True)
    run, bundle = Run.open(folder), folder.with_suffix(".edgekit")
    recipe = run.plan.recipe
    network = recipe.networks[-1]
    if not bundle.exists() or bundle.stat().st_mtime < run.checkpoint(network, "best").stat().st_mtime:
        export(folder, bundle, overwrite=True, say=partial(print, file=sys.stderr)).save(folder)
    done = run.progress(network)
    return bundle, {
        "steps": done.step,
        "planned_steps": recipe.steps(network),
        "batch": (recipe.preset or recipe.assessor).batch,
        "epochs": done.step / steps_per_epoch(Corpus(recipe), recipe.preset) if recipe.preset else None,
        "kept_step": run.progress(network, "best").step,
        "stopped_early": done.stopped_early,
        "minutes": done.seconds / 60,
    }


def model_row(name: str, options: argparse.Namespace) -> Row:
    data, model = ROWS[name]
    path, training = trained(name, options) if model in RECIPES else (model, None)
    bundle = Bundle.open(path)
    # Where INT8 failed verification, the row says so and uses what would scout.
    precision = "int8" if all(bundle.has(each, "int8") for each in bundle.manifest.networks) else "auto"
    clean = evaluate(path, data, split="test", precision=precision, backend="cpu")
    keys = ["severity_ccc", "severity_mae", "mean_iou"] if clean.mean_iou is not None else ["accuracy"]
    stressed = measure_robustness(
        path, data, split="test", photos=options.photos, perturbations=PERTURBATIONS, precision=precision, backend="cpu"
    )
    curves = stressed.precisions[precision].perturbations
    network = bundle.manifest.networks[-1]
    side, timed = bundle.manifest.crop_px(network), wholly_int8(bundle, network)
    with Pipeline(bundle, precision, "cpu") as pipeline:
        images = [sample.load().image for sample in read_dataset(data).split("test")[:_TIMED_PHOTOS]]
        photo_ms = median_ms(pipeline.examine, images)
    return {
        "sha256": bundle.sha256,
        "training": training,
        "precision": "int8" if bundle.has(network, "int8") else "float",
        "photos": clean.photos,
        "clean": {key: [getattr(clean, key), clean.intervals[key]] for key in keys},
        "fit": compare_with_otsu(path, data, split="test", precision=precision).model if "mean_iou" in keys else None,
        "perturbed_photos": stressed.photos,
        "perturbed": {name: [getattr(each, keys[0]) for each in curve.strengths] for name, curve in curves.items()},
        "declined": {name: [each.declined_share for each in curve.strengths] for name, curve in curves.items()},
        "network_ms": median_ms(timed.run, [cv2.resize(image, (side, side))[None] for image in images]),
        "photo_ms": photo_ms,
        "notes": clean.notes + clean.failed,
    }


def wholly_int8(bundle: Bundle, network: Network) -> HostNetwork:
    """For timing, whatever verification left in float: an undertrained baseline must not seem slower for it."""
    model, calibration = float_graph(bundle.graph(network, "float")), Calibration(bundle.calibration(network).ranges)
    return onnx_network(quantize_for_cpu(model, calibration, features=network in EXPLAINED).SerializeToString(), "int8")


def otsu_row(data: Path, photos: int) -> Row:
    """It is given each leaf's true outline, so it never declines."""
    samples = read_dataset(data).split("test")
    leaves = [sample.load() for sample in samples]
    true = np.array(list(map(true_severity_pct, samples, leaves)))
    measured = np.array([severity_pct(otsu_mask(leaf.image, leaf.instances, "red")) for leaf in leaves])
    with Pipeline(Bundle.open("leaf")) as pipeline:
        specimens = [load() for load in labelled_photos(pipeline, samples, photos, seed=0)]

    def perturbed_ccc(name: str, strength: int) -> float | None:
        images = (perturb(each.subject, name, strength, each.seed).image for each in specimens)
        masks = (otsu_mask(image, each.subject.organ, "red") for image, each in zip(images, specimens, strict=True))
        return concordance(np.array(list(map(severity_pct, masks))), np.array([e.severity_pct for e in specimens]))

    errors = np.abs(measured - true)
    return {
        "photos": len(samples),
        "clean": {
            "severity_ccc": [concordance(measured, true), concordance_interval(measured, true)],
            "severity_mae": [float(errors.mean()), mean_interval(errors)],
        },
        "fit": severity_fit(measured, true),
        "perturbed_photos": len(specimens),
        "perturbed": {name: [perturbed_ccc(name, strength) for strength in STRENGTHS] for name in PERTURBATIONS},
        "photo_ms": median_ms(lambda leaf: otsu_mask(leaf.image, leaf.instances, "red"), leaves[:_TIMED_PHOTOS]),
    }


def median_ms(work: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """In the time of one thread, so that other work on the machine hardly counts."""
    threads, times = cv2.getNumThreads(), []
    cv2.setNumThreads(1)
    for each in inputs:
        start = thread_time()
        work(each)
        times.append(thread_time() - start)
    cv2.setNumThreads(threads)
    return 1000 * float(np.median(times))


def stored_rows() -> dict[str, Row]:
    path = ROOT / "benchmarks" / "results" / "papers.json"
    return json.loads(path.read_text())["rows"] if path.exists() else {}


def cells(name: str, row: Row) -> list[str]:
    def with_interval(key: str, form: str) -> str:
        value, interval = row["clean"].get(key, (None, None))
        return figure(value, form) + (f" ({span(interval, form)})" if interval else "")

    def perturbed(perturbation: str, strength: int) -> str:
        declined = row["declined"][perturbation][strength - 1] if "declined" in row else 0
        return figure(row["perturbed"][perturbation][strength - 1], form) + f" [{declined:.0%}]" * (declined >= 0.005)

    key, form = ("accuracy", ".1%") if "accuracy" in row["clean"] else ("severity_ccc", ".3f")
    training = row.get("training")
    epochs = f" ({training['epochs']:.1f} epochs)" if training and training["epochs"] else ""
    return [
        name + ", scored in float" * (row.get("precision") == "float"),
        f"{training['steps']} of {training['planned_steps']}{epochs}" if training else "-",
        with_interval(key, form),
        with_interval("mean_iou", ".3f"),
        with_interval("severity_mae", ".2f"),
        *(perturbed(*column) for column in COLUMNS.values()),
        figure(row.get("network_ms"), ".1f"),
        figure(row["photo_ms"], ".1f"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"all, or any of: {', '.join(ROWS)}")
    parser.add_argument("--steps", type=int, help="a shorter schedule than the paper's, or than the fast default")
    parser.add_argument("--minutes", type=float, help="the most time that each row trains for, over all its sittings")
    parser.add_argument("--photos", type=int, default=100, help="the most photos to perturb")
    options = parser.parse_args()
    if unknown := set(options.rows) - {*ROWS, "all"}:
        parser.error(f"no such row: {', '.join(sorted(unknown))}")
    for name in ROWS if "all" in options.rows else options.rows:
        data, model = ROWS[name]
        try:
            row = otsu_row(data, options.photos) if model == "otsu" else model_row(name, options)
        except EdgekitError as error:
            sys.exit(f"{name}: {error}")
        rows = stored_rows() | {name: msgspec.to_builtins(row)}
        with redirect_stdout(StringIO()):
            save_result("papers", {"rows": {each: rows[each] for each in ROWS if each in rows}})
    header = ["Data/model", "Steps", "Accuracy or CCC", "Mean IoU", "Error, points", *COLUMNS, "Network ms", "Photo ms"]
    for line in (header, ["---"] * len(header), *(cells(*each) for each in stored_rows().items())):
        print(f"| {' | '.join(line)} |")
    print("\nRound brackets hold 95% intervals, and square ones the share declined. Times are for one core.")


if __name__ == "__main__":
    main()
