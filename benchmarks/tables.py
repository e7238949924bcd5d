"""`edgekit table` on a large synthetic survey, against a plain GROUP BY in SQLite over the same file.

Usage: python benchmarks/tables.py [ORGANS [PLOTS [ORGANS_PER_PHOTO]]]
"""

import csv
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from measuring import ENVIRONMENT
from reporting import save_result

from edgekit.survey.database import Database

PLAIN = "SELECT plot_id, avg(severity_pct), count(*) FROM observations WHERE status = 'measured' GROUP BY plot_id"
RULES = ("mean", "area-weighted", "median", "worst-slice")
REPEATS = 3


def write_survey(path: Path, organs: int, plots: int, per_photo: int) -> None:
    """One pass over the plots. One organ in 19 is too small, and one in 1,000 is corrected to its own value."""
    database = Database(path, writing=True)
    with closing(database.sql) as sql, database.transaction():
        sql.execute(
            "INSERT INTO runs (run_id, model, model_sha256, settings, organ, classes, healthy_class, scale, "
            "edgekit_version, created_utc) VALUES ('run-0', 'leaf', hex(zeroblob(32)), '{}', 'leaf', '[]', 'healthy', "
            "'horsfall-barratt', '0', '2026-03-18T06:00:00Z')"
        )
        sql.execute(
            """INSERT INTO observations (geom, run_id, organ_id, views, source, frame, frame_time_s, time_utc,
                time_source, lat, lon, position_source, plot_id, plot_source, status, reason, label, confidence,
                severity_pct, severity_method, score, lesion_count, area_px, box_xyxy, finder_score, capped, input_id)
            WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < :organs),
            organs AS (SELECT n, n / :per_photo AS photo, n * :plots / :organs AS plot, nullif(n % 19 > 0, 0) AS ok,
                n * 2654435761 % 4294967296 / 4294967296.0 AS chance FROM numbers)
            SELECT zeroblob(29), 'run-0', printf('%016x-0-%d', photo, n % :per_photo), 1,
                printf('flight/IMG_%07d.jpg', photo), 0, 0,
                strftime('%Y-%m-%dT%H:%M:%fZ', '2026-03-18 06:00',
                    (28800.0 * photo * :per_photo / :organs) || ' second'),
                'camera_clock', 0.5 + plot / 100 * 3e-5, 32.6 + plot % 100 * 3e-5, 'exif', printf('%05d', plot),
                'polygon', iif(ok, 'measured', 'unknown'), iif(ok, NULL, 'too_small'),
                iif(ok, iif(chance < 0.3, 'healthy', iif(n % 3, 'rust', 'miner')), NULL), ok * 0.9,
                ok * chance * chance * (5 + plot % 60), iif(ok, 'lesion_area', NULL), ok * 2, ok * 3,
                ok * (4000 + n % 9000), '[100, 200, 300, 400]', 0.8, 0, photo + 1 FROM organs""",
            {"organs": organs, "plots": plots, "per_photo": per_photo},
        )
        sql.execute(
            "INSERT INTO inputs (input_id, run_id, kind, source, path, sha256, camera_clock, start_utc, complete) "
            "SELECT input_id, run_id, 'photo', source, source, printf('%064x', input_id), "
            "strftime('%Y-%m-%dT%H:%M:%S+03:00', time_utc, '3 hours'), time_utc, 1 FROM observations GROUP BY input_id"
        )
        sql.execute(
            "INSERT INTO corrections (run_id, organ_id, verdict, severity_pct, reviewer, created_utc) SELECT run_id, "
            "organ_id, 'accepted', severity_pct, 'benchmark', time_utc FROM observations WHERE fid % 1000 = 0"
        )


def timed(*command: object) -> dict[str, float]:
    """The best of several runs, each a new process."""
    walls, cpus = [], []
    for _ in range(REPEATS):
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        subprocess.run([*map(str, command)], check=True, capture_output=True, env=ENVIRONMENT)
        walls.append(time.perf_counter() - start)
        cpus.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - sum(before[:2]))
    return {"wall_s": min(walls), "cpu_s": min(cpus)}


def main(organs: int = 1_000_000, plots: int = 5000, per_photo: int = 10) -> None:
    with tempfile.TemporaryDirectory() as folder:
        survey, output = Path(folder, "survey.gpkg"), Path(folder, "table.csv")
        write_survey(survey, organs, plots, per_photo)
        query = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute(sys.argv[2]).fetchall()"
        plain = timed(sys.executable, "-c", query, survey, PLAIN)
        table = partial(timed, Path(sys.executable).with_name("edgekit"), "table", survey, "-o", output, "--rule")
        rules = {rule: table(rule) for rule in RULES[::-1]}
        with closing(sqlite3.connect(survey)) as sql, output.open(newline="") as file:
            expected = {plot_id: mean for plot_id, mean, _ in sql.execute(PLAIN)}
            found = {row["plot_id"]: float(row["severity_pct"]) for row in csv.DictReader(file)}
    if found.keys() != expected.keys() or max(abs(found[plot] - expected[plot]) for plot in found) > 1e-4:
        raise SystemExit("the table's means differ from SQLite's")
    for times in rules.values():
        times |= {f"{clock}_ratio": times[f"{clock}_s"] / plain[f"{clock}_s"] for clock in ("wall", "cpu")}
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000
    sizes = {"organs": organs, "plots": plots, "organs_per_photo": per_photo}
    save_result("tables", {**sizes, "plain_group_by": plain, "table": rules, "peak_mb": peak_mb})


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
