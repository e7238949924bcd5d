"""Kills, full disks and rival writers."""

import errno
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from field_files import leaf_picture, write_photo, write_video

from edgekit.errors import SurveyError
from edgekit.survey import Survey
from edgekit.survey.database import Database

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_photo(tmp_path / "leaf.jpg", leaf_picture())
    return tmp_path


def sound_rows():
    with Survey("survey.gpkg") as survey:
        rows = list(survey.observations())
        assert all(survey.pictures(row) for row in rows if row.status == "measured")
    with closing(sqlite3.connect("survey.gpkg")) as sql:
        assert sql.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    return rows


@posix_only
def test_a_commit_that_a_kill_tore_is_undone_on_opening(scout, here):
    rows = list(scout.stream("leaf.jpg"))
    code = """import os, sqlite3
sql = sqlite3.connect("survey.gpkg")
sql.execute("PRAGMA cache_size = 1")
sql.execute("UPDATE observations SET severity_pct = 100")
sql.execute("UPDATE pictures SET crop = zeroblob(2000000)")
os.kill(os.getpid(), 9)"""
    subprocess.run([sys.executable, "-c", code], check=False)
    assert (here / "survey.gpkg-journal").exists()
    assert (here / "survey.gpkg").stat().st_size > 1_000_000
    shutil.copy("survey.gpkg-journal", "deleted.gpkg-journal")
    assert sound_rows() == rows
    assert not (here / "survey.gpkg-journal").exists()
    assert list(scout.stream("leaf.jpg", "deleted.gpkg")) == rows


def test_commits_wait_for_the_disk(here):
    with closing(Database(here / "survey.gpkg", writing=True).sql) as sql:
        assert [sql.execute(f"PRAGMA {name}").fetchone()[0] for name in ("synchronous", "journal_mode")] == [
            3,
            "delete",
        ]
    assert sorted(path.name for path in here.iterdir()) == ["leaf.jpg", "survey.gpkg"]


@posix_only
def test_a_full_disk_stops_the_run_and_the_same_command_resumes(scout, here):
    earlier = list(scout.stream("leaf.jpg"))
    write_video(here / "clip.mp4", 30)
    limit = (here / "survey.gpkg").stat().st_size + 40_000
    code = f"import resource as r, edgekit.cli; r.setrlimit(r.RLIMIT_FSIZE, ({limit}, {limit})); edgekit.cli.main()"
    command = [sys.executable, "-B", "-c", code, "scout", "clip.mp4", "--every-frame", "--jsonl"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert all(words in result.stderr for words in ("survey.gpkg", "disk is full", "Earlier rows are intact"))
    assert "Traceback" not in result.stderr
    printed = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row.to_dict() for row in sound_rows()] == [row.to_dict() for row in earlier] + printed
    scout.stream("clip.mp4", every_frame=True).finish()
    assert [row.frame for row in sound_rows()[1:]] == list(range(30))


def test_a_picture_that_does_not_fit_leaves_no_file_and_no_row(scout, here, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(SurveyError, match="No space left"):
        scout.stream("leaf.jpg", annotated="marked").finish()
    assert sound_rows() == list((here / "marked").iterdir()) == []


def test_two_processes_that_begin_one_survey_both_succeed(here):
    write_photo(here / "other.jpg", leaf_picture(1))
    command = [sys.executable, "-c", "import edgekit.cli; edgekit.cli.main()", "scout"]
    processes = [subprocess.Popen([*command, name]) for name in ("leaf.jpg", "other.jpg")]
    assert [process.wait() for process in processes] == [0, 0]
    assert {row.source for row in sound_rows()} == {"leaf.jpg", "other.jpg"}


def test_a_survey_that_stays_locked_is_refused(scout, monkeypatch):
    scout.stream("leaf.jpg").finish()
    monkeypatch.setattr("edgekit.survey.database._LOCK_WAIT_S", 0.05)
    with closing(sqlite3.connect("survey.gpkg")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(SurveyError, match="another program has kept the survey locked"):
            scout.stream("leaf.jpg").finish()
