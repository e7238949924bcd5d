"""Reviewed organs as a folder to train on. docs/review.md describes it."""

import csv
import hashlib
import io
import json
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import cv2
import numpy as np

from edgekit.datasets.annotations import resized
from edgekit.datasets.duplicates import find_copies
from edgekit.datasets.formats.labelme_writer import labelme_file
from edgekit.datasets.splits import joined_groups, split_groups
from edgekit.errors import DatasetError, SurveyError
from edgekit.records import HEALTHY, LESION
from edgekit.survey.corrections import Correction, standing_correction
from edgekit.survey.database import Database, prepare_folder
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.reviewed import columns_of

REDRAW = "redraw"
_VIDEO_GROUP_S = 2  # organs seen within this time may show in each other's crops
_ORIGIN = """\
Exported by `edgekit review` from {survey}.

The masks are model-labelled, by {models}. A person accepted each organ in images/ and its class, but drew no mask.
Those in redraw/, if any, disagree with the severity that the person gave: correct them in labelMe before using them.
"""
_RECIPE = """\
organ = {organ}

# These are crops of single organs, from which the finder would learn to miss the others.
[finder]
steps = 0
"""


@dataclass(frozen=True)
class Exported:
    ready: int
    """Organs in `images` and `masks`."""
    to_redraw: int
    rejected: int
    without_pictures: int


@dataclass(frozen=True)
class _Example:
    file: str
    label: str | None
    severity_pct: float | None
    groups: list[str]


def export_reviewed(survey: str | PathLike[str], folder: str | PathLike[str]) -> Exported:
    """`folder` must be new or empty, and appears only when it is whole."""
    folder = Path(folder).resolve()
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise DatasetError(f"{folder}: is not an empty folder; name a new one")
    database = Database(Path(survey), writing=False)
    prepare_folder(folder.parent)
    counts: Counter[str] = Counter()
    with closing(database.sql), database.explained(), tempfile.TemporaryDirectory("", ".", folder.parent) as scratch:
        root, examples, models, organs = Path(scratch, "export"), [], set(), set()
        for row, correction in _reviewed(database.sql):
            if correction.verdict == "rejected" or row["crop"] is None:
                counts["rejected" if correction.verdict == "rejected" else "without_pictures"] += 1
                continue
            examples.append(_write_example(root, row, correction))
            models.add(row["model"])
            organs.add(row["organ"])
        if not examples:
            raise SurveyError(f"{survey}: has no accepted organ with pictures; accept some with `edgekit review` first")
        _write_sheets(root, examples)
        (root / "masks").mkdir(exist_ok=True)  # without it, training would take those to redraw for the labels
        (root / "images").mkdir(exist_ok=True)
        origin = _ORIGIN.format(survey=Path(survey).name, models=" and ".join(sorted(models)))
        (root / "README.md").write_text(origin, encoding="utf-8", errors="backslashreplace")
        organ = json.dumps(organs.pop() if len(organs) == 1 else "organ", ensure_ascii=False)
        (root / "recipe.toml").write_text(_RECIPE.format(organ=organ), encoding="utf-8")
        if folder.exists():
            folder.rmdir()
        root.rename(folder)
    to_redraw = sum(each.file.startswith(REDRAW) for each in examples)
    return Exported(len(examples) - to_redraw, to_redraw, counts["rejected"], counts["without_pictures"])


def _reviewed(sql: sqlite3.Connection) -> Iterator[tuple[sqlite3.Row, Correction]]:
    if not columns_of(sql, "corrections"):
        return
    for run_id, organ_id in sql.execute("SELECT DISTINCT run_id, organ_id FROM corrections").fetchall():
        rows = sql.execute(
            "SELECT o.*, model, organ, sha256, window_xyxy, crop, mask, explanation FROM observations o "
            "JOIN runs USING (run_id) LEFT JOIN inputs USING (input_id) LEFT JOIN pictures USING (fid) "
            "WHERE o.run_id = ? AND organ_id = ?",
            (run_id, organ_id),
        ).fetchall()
        if rows and (correction := standing_correction(sql, run_id, organ_id)):
            yield rows[0], correction


def _write_example(root: Path, row: sqlite3.Row, correction: Correction) -> _Example:
    pictures = EncodedPictures.from_row(row).decoded()
    left, top, right, bottom = pictures.window_xyxy
    scale = len(pictures.crop) / min(right - left, bottom - top)
    size = round((right - left) * scale), round((bottom - top) * scale)  # unstretched, losing no pixel
    photo = cv2.resize(pictures.crop, size, interpolation=cv2.INTER_CUBIC)
    mask, given_pct, name = pictures.mask, correction.severity_pct, f"organ-{row['fid']}"
    if given_pct in (0, 100):  # the two severities that say where the lesions are
        mask = np.where(mask, LESION if given_pct else HEALTHY, mask).astype(np.uint8)
    fits = row["severity_method"] == "lesion_area" and given_pct in (None, row["severity_pct"])
    if fits or given_pct in (0, 100):
        file, labels = f"images/{name}.jpg", f"masks/{name}.png"
        content, given_pct = cv2.imencode(".png", resized(mask, size))[1].tobytes(), None
    else:
        file, labels = f"{REDRAW}/{name}.jpg", f"{REDRAW}/{name}.json"
        content = labelme_file(f"{name}.jpg", size, [((0, 0, *size), mask)], row["model"])
    for path, part in ((file, cv2.imencode(".jpg", photo)[1].tobytes()), (labels, content)):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(part)
    return _Example(file, correction.label or row["label"], given_pct, _groups(dict(row)))


def _groups(row: dict[str, object]) -> list[str]:
    """Its photo or stretch of video, and its plant or root if that is known."""
    stretch = float(str(row["frame_time_s"] or 0)) // _VIDEO_GROUP_S
    keys: list[object] = [(row["sha256"] or row["source"], stretch)]
    if unit := row.get("plant_id") or row.get("root_id"):
        keys.append((row["plot_id"], unit))
    return ["g" + hashlib.sha256(repr(key).encode()).hexdigest()[:12] for key in keys]


def _write_sheets(root: Path, examples: list[_Example]) -> None:
    """One split for both folders, so that training on the two together leaks nothing."""
    first: dict[str, int] = {}
    links = [(first.setdefault(key, index), index) for index, each in enumerate(examples) for key in each.groups]
    links += find_copies([root / each.file for each in examples])
    groups = joined_groups([each.groups[0] for each in examples], links)
    splits = split_groups(groups, [each.label for each in examples], ["val", "test"])
    for prefix, sheet in (("images/", root / "labels.csv"), (f"{REDRAW}/", root / REDRAW / "labels.csv")):
        rows = [
            (each.file.removeprefix(prefix), splits[group], group, each.label, each.severity_pct)
            for each, group in zip(examples, groups, strict=True)
            if each.file.startswith(prefix)
        ]
        if rows:
            text = io.StringIO()
            csv.writer(text).writerows([("file", "split", "group", "class", "reviewed_severity_pct"), *rows])
            sheet.write_bytes(text.getvalue().encode())
