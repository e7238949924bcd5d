"""Writes the synthetic data that export/cassava-root.toml trains on. The same seed gives the same photos.

Usage: python export/render_roots.py DATA OUTPUT [--photos N] [--seed N]

OUTPUT/slices holds the rendered photos. OUTPUT/no-roots holds real photos from DATA that show no root, which are also
some of the rendered photos' grounds. Each stays in the split that it has in DATA. OUTPUT/decoys holds rendered photos
with a rag or a stone in place of a slice, and OUTPUT/decoy-crops the same as the assessor would see them.
"""

import argparse
import csv
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from edgekit.datasets.folders import read_dataset
from edgekit.datasets.samples import Split
from edgekit.records import Array, Image
from edgekit.scenes.roots import render_root_photo
from edgekit.vision.crops import crop_organ

SHARES: dict[Split, float] = {"train": 0.86, "val": 0.07, "test": 0.07}
SIZES_WH = [(312, 416), (312, 416), (416, 312), (448, 252), (352, 352)]
ROOT_FREE = [
    "canopy/backgrounds",
    "canopy/plantdoc-boxes",
    "canopy/strawberry-canopy",
    "classes/apple-colour",
    "classes/bean-field",
    "lesions/coffee-lesions",
]
REAL_PER_FOLDER = 60
CROP_PX = 192


def real_photos(data: Path, rng: np.random.Generator) -> dict[Split, list[Image]]:
    photos: dict[Split, list[Image]] = {split: [] for split in SHARES}
    for folder in ROOT_FREE:
        dataset = read_dataset(data / folder)
        for split, share in SHARES.items():
            samples = dataset.split(split)
            chosen = rng.permutation(len(samples))[: round(share * REAL_PER_FOLDER)]
            photos[split] += [samples[index].load(448).image for index in chosen]
    return photos


def save(path: Path, pixels: Array, jpeg_quality: int = 92) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    options = (cv2.IMWRITE_JPEG_QUALITY, jpeg_quality) if path.suffix == ".jpg" else ()
    path.write_bytes(cv2.imencode(path.suffix, pixels, options)[1].tobytes())


def save_sheet(folder: Path, rows: list[tuple[object, ...]]) -> None:
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def write_slices(folder: Path, count: int, seed: int, backdrops: dict[Split, list[Image]]) -> None:
    rows: list[tuple[object, ...]] = [("file", "split", "class", "severity_pct")]
    for stream, (split, share) in enumerate(SHARES.items()):
        for index in tqdm(range(round(share * count)), split, unit="photo", disable=None):
            rng, name = np.random.default_rng([seed, stream, index]), f"{split}-{index:05}"
            photo = render_root_photo(rng, *SIZES_WH[index % len(SIZES_WH)], backdrops=backdrops[split])
            save(folder / "images" / f"{name}.jpg", photo.image, int(rng.integers(75, 97)))
            save(folder / "masks" / f"{name}.png", photo.mask)
            save(folder / "instances" / f"{name}.png", photo.instances)
            classes = {"necrotic" if pct else "healthy" for pct in photo.necrosis_pct}
            rows.append((f"{name}.jpg", split, classes.pop() if len(classes) == 1 else "", *photo.necrosis_pct[:1]))
    save_sheet(folder, rows)


def write_root_free(folder: Path, photos: dict[Split, list[Image]]) -> None:
    rows: list[tuple[object, ...]] = [("file", "split", "leaf_count")]
    for split, images in photos.items():
        for index, image in enumerate(images):
            save(folder / "images" / f"{split}-{index:05}.jpg", image)
            rows.append((f"{split}-{index:05}.jpg", split, 0))
    save_sheet(folder, rows)


def write_decoys(output: Path, count: int, seed: int, backdrops: list[Image]) -> None:
    photos: list[Image] = []
    crops: list[Image] = []
    rng = np.random.default_rng([seed, len(SHARES)])
    while len(photos) < count:
        photo = render_root_photo(rng, *SIZES_WH[len(photos) % len(SIZES_WH)], [], backdrops=backdrops)
        if photo.decoy_xyxy:
            photos.append(photo.image)
            crops.append(crop_organ(photo.image, photo.decoy_xyxy, CROP_PX)[0])
    write_root_free(output / "decoys", {"train": photos})
    write_root_free(output / "decoy-crops", {"train": crops})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--photos", type=int, default=2800)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if options.output.exists():
        parser.error(f"{options.output} already exists")
    real = real_photos(options.data, np.random.default_rng(options.seed))
    write_root_free(options.output / "no-roots", real)
    write_slices(options.output / "slices", options.photos, options.seed, real)
    write_decoys(options.output, options.photos // 4, options.seed, real["train"])


if __name__ == "__main__":
    main()
