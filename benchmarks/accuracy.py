"""The shipped INT8 bundles on real photos that they never saw.

Usage: python benchmarks/accuracy.py   (EDGEKIT_DATA names the data folder)
"""

import os
import shutil
import tempfile
from pathlib import Path

import msgspec
from reporting import ROOT, save_result

from edgekit.evaluation.accuracy import evaluate

DATA = Path(os.environ.get("EDGEKIT_DATA", ROOT.parent / "shared" / "data"))
RUNS = {
    "coffee": ["lesions/coffee-lesions", "classes/coffee-leaves"],
    "leaf": [
        "lesions/coffee-lesions",
        "lesions/potato-lesions",
        "lesions/severity-reference",
        "classes/bean-field",
        "classes/soybean-field",
        "canopy/strawberry-canopy",
        "canopy/komatsuna",
        "canopy/cvppp-arabidopsis",
        "canopy/backgrounds",
        "canopy/soil-backgrounds",
    ],
}


def full_size_and_reduced(folder: Path) -> dict[str, Path]:
    """Twenty val photos as the camera saved them, and the same at a quarter of the size, with the same masks."""
    pack = DATA / "lesions" / "coffee-lesions"
    folders = {"full size": DATA / "originals" / "coffee", "reduced": pack / "images"}
    for name, source in folders.items():
        for kind in ("images", "masks"):
            (folder / name / kind).mkdir(parents=True)
        for photo in folders["full size"].iterdir():
            shutil.copyfile(source / photo.name, folder / name / "images" / photo.name)
            shutil.copyfile(pack / "masks" / f"{photo.stem}.png", folder / name / "masks" / f"{photo.stem}.png")
    return {name: folder / name for name in folders}


def main() -> None:
    results = {
        f"{model} on {pack}": evaluate(model, DATA / pack, precision="int8") for model in RUNS for pack in RUNS[model]
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder in full_size_and_reduced(Path(scratch)).items():
            results[f"coffee on originals, {name}"] = evaluate("coffee", folder, split="all", precision="int8")
    figures = {name: msgspec.to_builtins(result) for name, result in results.items()}
    kept = ("photos", "no_organ_share", "accuracy", "iou", "mean_iou", "box_ap50", "intervals")
    save_result(
        "accuracy",
        {
            name: {k: v for k, v in each.items() if k in kept or k.startswith("severity")}
            for name, each in figures.items()
        },
    )


if __name__ == "__main__":
    main()
