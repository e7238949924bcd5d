"""Small surveys with known contents, for the report and the review."""

import json
from contextlib import closing
from functools import cache

import cv2
import numpy as np
import shapely

from edgekit.geo.plots import Plot, PlotMap
from edgekit.survey.database import Database
from edgekit.survey.plots import store_plots

STEP_DEG = 5e-5
RUN = "run-leaf"


@cache
def pictures(seed):
    """A leaf with one lesion, on a ground that no other seed has."""
    ground = np.random.default_rng(seed).integers(0, 255, (6, 6, 3), np.uint8)
    crop, mask = cv2.resize(ground, (192, 192)), np.zeros((192, 192), np.uint8)
    cv2.ellipse(mask, (96, 96), (80, 60), 0, 0, 360, 1, -1)
    cv2.circle(mask, (70, 90), 20, 2, -1)
    crop[mask == 2] = 30, 60, 110
    files = (".jpg", crop), (".png", mask), (".jpg", mask[::2, ::2] * 120)
    return "[0, 0, 300, 200]", *(cv2.imencode(*each)[1].tobytes() for each in files)


def organ(severity_pct=None, **columns):
    if severity_pct is None:
        return {"status": "unknown", "reason": "too_small"} | columns
    measured = {"status": "measured", "severity_pct": severity_pct, "severity_method": "lesion_area"}
    return measured | {"label": "rust" if severity_pct else "healthy", "confidence": 0.9, "finder_score": 0.9} | columns


def write_survey(path, rows, *, plots=(), kind="leaf", with_pictures=True):
    """A row's `model` names its run. Each has a photo, unless they share a `source`; `organ_id` is its index."""
    database = Database(path, writing=True)
    with closing(database.sql) as sql, database.transaction():

        def insert(table, **values):
            statement = f"INSERT OR IGNORE INTO {table} ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
            return sql.execute(statement, list(values.values())).lastrowid

        inputs = {}
        for index, given in enumerate(rows):
            row = {"source": f"/home/ana/trial/{index}.jpg", "time_utc": "2026-03-18T09:00:00.000Z", "frame": 0} | given
            model = row.pop("model", "leaf")
            key = {"run_id": f"run-{model}", "source": row["source"]}
            about = {
                "organ": kind,
                "classes": json.dumps(["healthy", "rust", "leaf_miner"]),
                "healthy_class": "healthy",
            }
            made = {"settings": "{}", "scale": "horsfall-barratt", "edgekit_version": "0.1.0", "created_utc": "2026"}
            insert(
                "runs",
                run_id=key["run_id"],
                model=model,
                model_sha256=(model.encode().hex() * 16)[:64],
                **about,
                **made,
            )
            if row["status"] != "failed" and (model, row["source"]) not in inputs:
                inputs[model, row["source"]] = insert("inputs", **key, kind="photo", sha256=row["source"], complete=1)
            row |= key | {
                "organ_id": str(index),
                "views": 1,
                "capped": 0,
                "input_id": inputs.get((model, row["source"])),
            }
            fid = insert("observations", **row)
            if with_pictures and row["status"] == "measured":
                sql.execute("INSERT INTO pictures VALUES (?, ?, ?, ?, ?)", (fid, *pictures(index % 50)))
        if plots:
            west = [32.6 + STEP_DEG * index for index in range(len(plots))]
            boxes = [shapely.MultiPolygon([shapely.box(x, 0.5, x + 0.9 * STEP_DEG, 0.5 + STEP_DEG)]) for x in west]
            store_plots(sql, PlotMap(list(map(Plot, plots, boxes))))
            insert("tracks", track_id=1, source="track.nmea", kind="nmea")
            for x in west:
                insert("track", track_id=1, segment=0, lat=0.5 + STEP_DEG / 5, lon=x)
    return path
