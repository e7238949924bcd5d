"""`edgekit merge` on synthetic surveys from ten vehicles, against SQLite copying the same rows.

Usage: python benchmarks/merge.py [ROWS]
"""

import resource
import shutil
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from reporting import save_result

from edgekit.survey.database import Database
from edgekit.survey.merge import merge_surveys

VEHICLES = 10
ROWS_PER_PHOTO = 20
FULL_SIZE = 1_000_000


def write_survey(path: Path, rows: int) -> None:
    """Every tenth row has pictures, of 6 kB."""
    with closing(Database(path, writing=True).sql) as sql:
        sql.executescript(f"""
            BEGIN;
            INSERT INTO runs (run_id, model, model_sha256, settings, organ, classes, scale, edgekit_version,
                created_utc)
            VALUES ('run-0123456789ab', 'leaf', '', '{{}}', 'leaf', '[]', '', '', '2026-03-18T10:00:00.000Z');
            CREATE TEMP TABLE numbers AS
            WITH RECURSIVE up(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM up LIMIT {rows}) SELECT n FROM up;
            INSERT INTO inputs (run_id, kind, source, path, sha256, frames_done, complete)
            SELECT 'run-0123456789ab', 'photo', n || '.jpg', '/{path.stem}/' || n || '.jpg', hex(randomblob(32)), 1, 1
            FROM numbers WHERE n % {ROWS_PER_PHOTO} = 0;
            INSERT INTO observations (geom, run_id, organ_id, views, source, frame, time_utc, lat, lon, status, label,
                confidence, severity_pct, area_px, box_xyxy, finder_score, capped, input_id)
            SELECT randomblob(29), run_id, substr(sha256, 1, 16) || '-0-' || (n % {ROWS_PER_PHOTO}), 1, source, 0,
                '2026-03-18T10:00:00.000Z', 0.5 + n * 1e-7, 32.5, 'measured', 'stressed', 0.9, n % 100, 9000,
                '[100, 200, 300, 400]', 0.8, 0, input_id
            FROM numbers JOIN inputs ON input_id = n / {ROWS_PER_PHOTO} + 1;
            INSERT INTO pictures SELECT fid, '[90, 190, 310, 410]', randomblob(4000), randomblob(1000), randomblob(1000)
            FROM observations WHERE fid % 10 = 0;
            COMMIT;
        """)


def copy_rows(survey: Path, copy: Path) -> None:
    with closing(Database(copy, writing=True).sql) as sql:
        sql.execute("ATTACH ? AS other", (str(survey),))
        for table in ("inputs", "observations", "pictures"):
            sql.execute(f"INSERT INTO main.{table} SELECT * FROM other.{table} WHERE 1")


def timed(job: Callable[[], object]) -> dict[str, float]:
    wall, cpu = time.perf_counter(), time.process_time()
    job()
    return {"seconds": time.perf_counter() - wall, "cpu_seconds": time.process_time() - cpu}


def main(rows: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        surveys = [Path(folder, f"rover{number}.gpkg") for number in range(VEHICLES)]
        for survey in surveys:
            write_survey(survey, rows // VEHICLES)
        season, plotted = Path(folder, "season.gpkg"), Path(folder, "plotted.gpkg")
        result = {
            "into_a_new_survey": timed(lambda: merge_surveys(surveys, season)),
            "one_vehicle_again": timed(lambda: merge_surveys(surveys[:1], season)),
            "plain_sqlite_copy": timed(lambda: copy_rows(season, Path(folder, "copy.gpkg"))),
        }
        shutil.copy(season, plotted)
        with closing(sqlite3.connect(plotted)) as sql, sql:
            sql.execute("UPDATE observations SET plot_id = input_id")
        result["a_copy_in_which_every_row_differs"] = timed(lambda: merge_surveys([plotted], season))
        with closing(sqlite3.connect(season)) as sql:
            assert sql.execute("SELECT count(plot_id) FROM observations").fetchone()[0] == rows
        sizes = {"rows": rows, "survey_mb": season.stat().st_size / 1e6}
    sizes["peak_mb"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    if rows == FULL_SIZE:
        save_result("merge", sizes | result)
    else:
        print(sizes | result)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else FULL_SIZE)
