"""A day of synthetic root photos, named as Field Book names them, from the folder to a Breedbase upload.

Usage: python benchmarks/busiest_day.py [--photos 3000] [--model cassava-root]
"""

import argparse
import csv
import io
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta, timezone
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np
from reporting import save_result

from edgekit.scenes.roots import any_necrosis_pct, render_root_photo
from edgekit.scoring.agreement import concordance

WIDTH, HEIGHT = 1920, 2520
RENDERED_SMALLER = 3
"""The photos are drawn at a third of their size and enlarged, since drawing takes far longer than scouting."""
ROOTS, SLICES = 5, 3
MORNING = datetime(2021, 11, 15, 8, tzinfo=timezone.utc)


def plot_and_root(number: int) -> tuple[str, int]:
    return str(2339223 + number // (ROOTS * SLICES)), number // SLICES % ROOTS + 1


def write_photo(folder: Path, number: int) -> tuple[str, float]:
    """Gives its name and its true necrosis. Odd plots have Field Book's newer layout of names."""
    rng = np.random.default_rng([7, number])
    photo = render_root_photo(rng, WIDTH // RENDERED_SMALLER, HEIGHT // RENDERED_SMALLER, [any_necrosis_pct(rng)])
    plot, root = plot_and_root(number)
    clock = "%Y-%m-%d %H_%M_%S.000+03_00" if int(plot) % 2 else "1_%Y-%m-%d-%H-%M-%S"
    name = f"{plot}_Root{root}_image{number % SLICES + 1}_{MORNING + timedelta(seconds=10 * number):{clock}}.jpg"
    cv2.imwrite(str(folder / name), cv2.resize(photo.image, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))
    return name, max(photo.necrosis_pct, default=0)


def worst_slice_means(severities: list[tuple[int, float]]) -> dict[str, float]:
    """From each slice's photo number and severity, without any of edgekit's code."""
    plots: dict[str, dict[int, float]] = defaultdict(dict)
    for number, severity in severities:
        plot, root = plot_and_root(number)
        plots[plot][root] = max(severity, plots[plot].get(root, 0))
    return {plot: fmean(roots.values()) for plot, roots in plots.items()}


def expected_upload(survey: Path, numbers: dict[str, int]) -> dict[str, float | None]:
    with closing(sqlite3.connect(survey)) as sql:
        rows = sql.execute("SELECT source, status, reason, severity_pct FROM observations").fetchall()
    doubts, measured = defaultdict(list), []
    for source, status, reason, severity in rows:
        number = numbers[Path(source).name]
        doubts[plot_and_root(number)[0]].append(status == "unknown" or reason == "unfamiliar")
        measured += [(number, severity)] if status == "measured" else []
    means = worst_slice_means(measured)
    return {plot: None if fmean(flags) > 0.5 else means[plot] for plot, flags in doubts.items()}


def edgekit(*arguments: object) -> tuple[str, float]:
    start = time.perf_counter()
    output = subprocess.check_output([Path(sys.executable).with_name("edgekit"), *map(str, arguments)], text=True)
    return output, time.perf_counter() - start


def main(photos: int, model: str) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, survey = Path(name, "photos"), Path(name, "survey.gpkg")
        folder.mkdir()
        with ProcessPoolExecutor() as pool:
            names, truths = zip(*pool.map(partial(write_photo, folder), range(photos), chunksize=10), strict=True)
        _, scout_s = edgekit("scout", folder, "-m", model, "-o", survey)
        upload, table_s = edgekit("table", survey, "--format", "breedbase")
        expected = expected_upload(survey, {name: number for number, name in enumerate(names)})
    header, *rows = csv.reader(io.StringIO(upload))
    found = {plot: None if value == "." else float(value) for plot, value in rows}
    valued = [plot for plot, value in expected.items() if value is not None]
    if found.keys() != expected.keys() or {plot for plot in found if found[plot] is not None} != set(valued):
        raise SystemExit("the upload's plots differ from those in the rows")
    if not valued or (worst := max(abs(found[plot] - expected[plot]) for plot in valued)) > 1e-4:
        raise SystemExit("the upload has no values, or they differ from those computed from the rows")
    truth = worst_slice_means(list(enumerate(truths)))
    result = {"photos": photos, "model": model, "header": header, "plots": len(found), "plots_with_value": len(valued)}
    result |= {"scout_s": scout_s, "table_s": table_s, "largest_difference_from_rows": worst}
    result["ccc_with_synthetic_truth"] = concordance([found[plot] for plot in valued], [truth[plot] for plot in valued])
    save_result("busiest_day", result)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=3000)
    parser.add_argument("--model", default="cassava-root")
    main(**vars(parser.parse_args()))
