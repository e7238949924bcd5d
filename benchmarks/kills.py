"""Kills `edgekit scout` at random moments, and checks the survey after each kill and after resuming. POSIX only.

Usage: python benchmarks/kills.py [KILLS]
"""

import json
import random
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import cv2
from reporting import save_result

from edgekit.scenes.field import render_field
from edgekit.scenes.recording import write_video
from edgekit.scenes.rover import RoverPass
from edgekit.survey import Survey

FAULTS = ("damaged_surveys", "lost_rows", "duplicate_rows", "unlike_an_unbroken_run")


def scout(folder: Path, survey: Path, kill_after_s: float | None) -> tuple[bool, list[dict]]:
    """Whether it was killed, and the rows that it printed."""
    command = [Path(sys.executable).with_name("edgekit"), "scout", folder, "-o", survey, "--jsonl"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            printed, messages = process.communicate(timeout=kill_after_s)
        except subprocess.TimeoutExpired:
            process.kill()
            printed, messages = process.communicate()
    if process.returncode > 0:
        raise SystemExit(messages)
    return process.returncode < 0, [json.loads(line) for line in printed.split("\n")[:-1]]


def stored(path: Path) -> list[dict]:
    with Survey(path) as survey:
        return [row.to_dict() for row in survey.observations()]


def is_sound(path: Path) -> bool:
    with closing(sqlite3.connect(path)) as sql:
        bare = "SELECT 1 FROM observations LEFT JOIN pictures USING (fid) WHERE status = 'measured' AND crop ISNULL"
        return sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)] and not sql.execute(bare).fetchall()


def main(kills: int) -> None:
    rng, tally = random.Random(0), Counter(dict.fromkeys(FAULTS, 0))
    with tempfile.TemporaryDirectory() as scratch:
        folder, survey = Path(scratch, "card"), Path(scratch, "survey.gpkg")
        folder.mkdir()
        drive = RoverPass(render_field(seed=7), frame_count=200, fps=4)
        write_video(drive, folder / "b.mp4")
        for frame in range(0, 20, 2):
            cv2.imwrite(str(folder / f"{'ac'[frame >= 10]}{frame}.jpg"), drive.image(frame))
        started = time.perf_counter()
        _, unbroken = scout(folder, Path(scratch, "unbroken.gpkg"), None)
        whole_s = time.perf_counter() - started
        while tally["kills"] < kills:
            acknowledged, was_killed = [], True
            while was_killed:
                was_killed, printed = scout(folder, survey, rng.uniform(0, whole_s) if tally["kills"] < kills else None)
                acknowledged += printed
                tally.update(kills=int(was_killed), journals_left=int(Path(f"{survey}-journal").exists()))
                rows = stored(survey) if survey.exists() else []
                tally["kills_amid_rows"] += was_killed and 0 < len(rows) < len(unbroken)
                tally["damaged_surveys"] += survey.exists() and not is_sound(survey)
                tally["lost_rows"] += sum(row not in rows for row in acknowledged)
            places = {(row["source"], row["frame"], str(row["box_xyxy"])) for row in rows}
            tally.update(
                surveys=1, duplicate_rows=len(rows) - len(places), unlike_an_unbroken_run=int(rows != unbroken)
            )
            survey.unlink()
    save_result("kills", {"rows_per_survey": len(unbroken), **tally})
    if any(tally[fault] for fault in FAULTS):
        raise SystemExit("a kill did harm")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
