"""Surveys with chosen rows, for tests of what is made from them."""

import csv
import io
from contextlib import closing
from datetime import datetime, timezone
from pathlib import Path

from click.testing import CliRunner

from edgekit.cli import main
from edgekit.records import Observation
from edgekit.survey.database import Database
from edgekit.survey.values import to_columns

NOON = datetime(2026, 3, 18, 12, tzinfo=timezone.utc)


def organ(source, severity_pct=None, plot_id=None, **keys):
    """Measured if it has a severity, and otherwise too small."""
    if severity_pct is None:
        usual = {"status": "unknown", "reason": "too_small"}
    else:
        label = "rust" if severity_pct else "healthy"
        usual = {"status": "measured", "label": label, "severity_method": "lesion_area", "area_px": 100}
    return {"source": str(source), "severity_pct": severity_pct, "plot_id": plot_id, "time_utc": NOON} | usual | keys


def failed(source, plot_id=None):
    return organ(source, None, plot_id, status="failed", reason="damaged", time_utc=None)


def insert(sql, table, **columns):
    marks = ", ".join("?" * len(columns))
    return sql.execute(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", [*columns.values()]).lastrowid


def write_survey(path, rows, run_id="run-1", model="leaf", organ="leaf", clock=None):
    """Adds a run. Organs are named o0, o1 and so on."""
    database = Database(path, writing=True)
    with closing(database.sql) as sql, database.transaction():
        kind = {"organ": organ, "scale": "horsfall-barratt" if organ == "leaf" else "tusubira", "classes": "[]"}
        made = {"model_sha256": model.encode().hex().ljust(64, "0"), "edgekit_version": "0", "created_utc": "2026"}
        insert(sql, "runs", run_id=run_id, model=model, settings="{}", healthy_class="healthy", **kind, **made)
        inputs = {}
        for number, keys in enumerate(rows):
            row = Observation(**{"run_id": run_id, "organ_id": f"o{number}", "frame": 0, "frame_time_s": 0} | keys)
            if row.source not in inputs and row.status != "failed":
                file = {"source": row.source, "path": str(Path(row.source).absolute()), "sha256": row.source}
                inputs[row.source] = insert(sql, "inputs", run_id=run_id, kind="photo", camera_clock=clock, **file)
            insert(sql, "observations", **to_columns(row), input_id=inputs.get(row.source))
    return path


def correct(path, organ_id, verdict="accepted", run_id="run-1", **changes):
    database = Database(path, writing=True)
    with closing(database.sql) as sql:
        who = {"reviewer": "test", "created_utc": "2026"}
        insert(sql, "corrections", run_id=run_id, organ_id=organ_id, verdict=verdict, **who, **changes)


def run(*arguments, code=0):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def csv_rows(result):
    return list(csv.DictReader(io.StringIO(result.stdout)))
