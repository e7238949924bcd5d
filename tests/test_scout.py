"""Scouting with the shipped model, from the command line and from Python."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from datetime import timedelta

import cv2
import numpy as np
import PIL.Image
import pytest
import scout_setup
from click.testing import CliRunner
from field_files import FPS, START, blank_picture, gps_tags, lat_at, leaf_picture, write_photo, write_track, write_video
from scout_setup import stored

import edgekit
from edgekit.cli import main
from edgekit.errors import InputError
from edgekit.records import Declined, Findings
from edgekit.runtime.rows import FrameOrigin
from edgekit.sources.clock import Clock
from edgekit.survey import Survey

DESIGN_KEYS = {
    *("run_id", "organ_id", "views", "source", "frame", "time_utc", "lat", "lon", "plot_id", "status", "reason"),
    *("label", "confidence", "severity_pct", "severity_method", "score", "lesion_count", "area_px", "box_xyxy"),
}
here = scout_setup.here


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(main, ["scout", *arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def assert_on_track(rows, start_s):
    assert rows
    for row in rows:
        seconds = start_s + row.frame / FPS
        assert row.time_utc == START + timedelta(seconds=seconds)
        assert (row.lat, row.lon, row.position_source) == (pytest.approx(lat_at(seconds), abs=1e-9), 32.5, "track")


def test_a_path_an_array_and_a_pil_image_give_the_same_measurement(scout, here):
    rgb = leaf_picture()[..., ::-1]
    path = write_photo(here / "leaf.png", leaf_picture())
    ways = [path, str(path), rgb, PIL.Image.fromarray(rgb)]
    rows = [scout.assess(way)[0] for way in ways] + [scout.assess(leaf_picture(), bgr=True)[0]]
    assert len({(row.severity_pct, row.box_xyxy, row.label) for row in rows}) == 1
    assert rows[0].status == "measured"
    assert rows[0].organ.mask.shape == rows[0].organ.crop.shape[:2]
    assert json.loads(json.dumps(rows[0].to_dict())).keys() >= DESIGN_KEYS


def test_no_leaf_is_unknown_and_never_zero(scout):
    [row] = scout.assess(blank_picture())
    assert (row.status, row.reason, row.severity_pct, row.score, row.label) == ("unknown", "no_organ", None, None, None)


def test_small_organs_and_a_capped_finder_are_recorded():
    [row] = FrameOrigin("run", "a.jpg", "0" * 64).rows(Findings([], [Declined((1, 2, 9, 9), "too_small")], capped=True))
    assert (row.status, row.reason, row.severity_pct, row.capped) == ("unknown", "too_small", None, True)
    assert row.box_xyxy == (1, 2, 9, 9)


@pytest.mark.parametrize(
    "image", [np.zeros((9, 9), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9, 3), np.uint8), None, "missing.jpg"]
)
def test_assess_refuses_what_is_not_a_colour_picture(scout, image):
    with pytest.raises(InputError):
        scout.assess(image)


def test_photos_and_video_with_a_track(here):
    write_photo(here / "photos/own.JPG", leaf_picture(), clock="2026:03:18 10:00:01", zone="Z", gps=gps_tags(-1.5, 36))
    write_photo(here / "photos/deep/timed.jpeg", leaf_picture(1), clock="2026:03:18 13:00:04", zone="+03:00")
    write_photo(here / "photos/.hidden.jpg", leaf_picture(2))
    write_track(here / "photos/track.nmea")
    write_video(here / "clip.mp4", created=START + timedelta(seconds=10))

    result = run("photos", "clip.mp4", "--gps", "photos/track.nmea", "--jsonl")

    rows = stored()
    assert [json.loads(line) for line in result.stdout.splitlines()] == [row.to_dict() for row in rows]
    by_name = {}
    for row in rows:
        by_name.setdefault((here / row.source).name, []).append(row)
    assert list(by_name) == ["timed.jpeg", "own.JPG", "clip.mp4"]
    assert {(row.lat, row.lon, row.position_source) for row in by_name["own.JPG"]} == {(-1.5, 36, "exif")}
    assert_on_track(by_name["timed.jpeg"], 4)
    assert_on_track(by_name["clip.mp4"], 10)
    assert [row.views for row in by_name["clip.mp4"]] == [8]
    assert "Scored 2 photos and 8 video frames" in result.stderr
    assert "Warning" not in result.stderr


def test_bad_files_become_failed_rows_and_the_batch_goes_on(here):
    whole = write_photo(here / "in/z good'); DROP TABLE runs;--.jpg", leaf_picture()).read_bytes()
    bad = {"cut.jpg": whole[:9000], "empty.jpg": b"", "empty.png": b"", "raw.CR2": whole, "fake.mp4": b"text"}
    for name, content in bad.items():
        (here / "in" / name).write_bytes(content)
    (here / "notes.txt").write_text("lodged")

    for _ in range(2):
        result = run("in", "notes.txt", "missing.jpg", exit_code=1)
        failed = [row for row in stored() if row.status == "failed"]
        assert [(here / row.source).name for row in failed] == [*sorted(bad), "notes.txt", "missing.jpg"]
        assert all(row.source in row.reason and row.reason in result.stderr for row in failed)
        assert {row.severity_pct for row in failed} == {None}
    assert any(row.status == "measured" and "DROP TABLE" in row.source for row in stored())


def test_a_repaired_file_replaces_its_failed_row(scout, here):
    (here / "leaf.jpg").touch()
    assert len(scout.stream("leaf.jpg").finish().failures) == 1
    write_photo(here / "leaf.jpg", leaf_picture())
    assert list(scout.stream("leaf.jpg")) == stored()
    assert "failed" not in {row.status for row in stored()}


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_names_that_are_not_unicode(scout, here):
    write_photo(here / os.fsdecode(b"caf\xe9.jpg"), leaf_picture())
    write_video(here / "clip.mp4").rename(here / os.fsdecode(b"caf\xe9.mp4"))
    summary = scout.stream(here, annotated="marked").finish()
    assert summary.photos == 1
    assert "rename it" in summary.failures[0]


def test_the_same_again_changes_no_file(here):
    write_photo(here / "a/leaf.jpg", leaf_picture())
    write_photo(here / "b/leaf.jpg", blank_picture())
    write_video(here / "clip.mp4", 3, created=START)
    write_track(here / "track.nmea")
    command = [".", "--gps", "track.nmea", "--annotated", "marked", "--jsonl"]

    def files():
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in here.rglob("*.*")}

    run(*command)
    before = files()
    again = run(*command)

    assert files() == before
    assert again.stdout == ""
    assert "Nothing new to score.\nAlready in the survey: 3 files" in again.stderr
    assert [cv2.imread(str(path)).shape for path in (here / "marked").iterdir()] == [(600, 800, 3)] * 5


def test_forgotten_pictures_are_drawn_without_new_rows(scout, here):
    sources = [write_photo(here / "leaf.jpg", leaf_picture()), write_video(here / "clip.mp4", 2)]
    scout.stream(sources).finish()
    assert list(scout.stream(sources, annotated="marked")) == []
    assert len(list((here / "marked").iterdir())) == 3


def test_rows_can_be_logged_without_pictures(here):
    run(str(write_photo(here / "leaf.jpg", leaf_picture())), "--no-pictures")
    with Survey("survey.gpkg") as survey:
        assert {(row.status, survey.pictures(row)) for row in stored()} == {("measured", None)}


def test_copies_are_counted_once_and_named(scout, here):
    shutil.copy(write_photo(here / "in/a.jpg", leaf_picture()), "in/b.jpg")
    shutil.copy(write_video(here / "in/a.mp4", 2), "in/b.mp4")
    result = run("in", "in/a.jpg", "--annotated", "marked")
    assert {(here / row.source).name for row in stored()} == {"a.jpg", "a.mp4"}
    assert len(list((here / "marked").iterdir())) == 3
    assert "Not counted twice: 2 identical files" in result.stderr

    (here / "in").rename("moved")
    assert list(scout.stream("moved")) == []


def test_new_content_under_an_old_name_is_kept_and_pointed_out(scout, here):
    first = list(scout.stream(write_photo(here / "leaf.jpg", leaf_picture())))
    batch = scout.stream(write_photo(here / "leaf.jpg", leaf_picture(1)))
    assert first + list(batch) == stored()
    assert batch.summary.changed == [str(here / "leaf.jpg")]


def test_other_settings_make_a_new_run(here):
    write_photo(here / "leaf.jpg", leaf_picture())
    run("leaf.jpg", "--precision", "int8")
    assert "also holds 1 run" in run("leaf.jpg", "--precision", "float").stderr
    with Survey("survey.gpkg") as survey:
        runs = survey.runs()
        assert len(runs) == 2
        assert all({row.run_id for row in survey.observations(each.run_id)} == {each.run_id} for each in runs)


@pytest.mark.parametrize(("created", "told"), [(None, "no start time"), (START - timedelta(hours=3), "T07:00:00")])
def test_a_video_that_misses_its_track_is_scored_and_can_be_placed_later(here, created, told):
    write_video(here / "clip.mp4", 4, created=created)
    write_track(here / "track.nmea", range(30))

    message = run("clip.mp4", "--gps", "track.nmea").stderr
    assert all(part in message for part in (told, "T10:00:00.000Z to 2026-03-18T10:00:29", "--video-start"))
    before = stored()
    assert {(row.lat, row.lon) for row in before} == {(None, None)}

    run("clip.mp4", "--gps", "track.nmea", "--video-start", "track")
    assert_on_track(stored(), 0)
    run("clip.mp4", "--gps", "track.nmea", "--video-start", "2026-03-18T13:00:07+03:00")
    run("clip.mp4", "--gps", "track.nmea")
    run("clip.mp4")
    assert_on_track(stored(), 7)
    assert [(row.organ_id, row.severity_pct) for row in stored()] == [
        (row.organ_id, row.severity_pct) for row in before
    ]


def test_a_photo_without_a_zone_waits_for_one_and_an_offset_moves_it_exactly(here):
    write_photo(here / "leaf.jpg", leaf_picture(), clock="2026:03:18 13:00:05")
    write_track(here / "track.nmea")
    command = ["leaf.jpg", "--gps", "track.nmea"]

    assert "--time-zone" in run(*command).stderr
    assert {(row.time_utc, row.lat) for row in stored()} == {(None, None)}
    run(*command, "--time-zone", "Africa/Kampala")
    assert_on_track(stored(), 5)
    run(*command, "--time-zone", "+03:00", "--clock-offset", "-2.5")
    assert_on_track(stored(), 2.5)
    assert "T13:00:05" in run(*command, "--time-zone", "UTC").stderr
    assert {row.lat for row in stored()} == {None}


def test_todays_track_leaves_yesterdays_positions_alone(scout, here):
    write_photo(here / "in/leaf.jpg", leaf_picture(), clock="2026:03:18 10:00:05", zone="+00:00")
    scout.stream("in", gps=write_track(here / "monday.nmea")).finish()
    tuesday = write_track(here / "tuesday.nmea", start=START + timedelta(days=1))
    assert scout.stream("in", gps=tuesday, clock=Clock(offset_s=9)).finish().warnings == []
    assert_on_track(stored(), 5)


def test_frames_in_a_gap_of_the_track_get_no_position(scout, here):
    clip = write_video(here / "clip.mp4", 14, created=START)
    summary = scout.stream(clip, gps=write_track(here / "track.nmea", [0, 1, 20]), every_frame=True).finish()
    assert {row.frame for row in stored() if row.lat is None} == {11, 12, 13}
    assert "--max-gap" in summary.warnings[0]


def test_a_video_without_leaves_leaves_one_row(scout, here):
    rows = scout.stream(write_video(here / "clip.mp4", picture=blank_picture()))
    assert [(row.status, row.reason) for row in rows] == [("unknown", "no_organ")]


@pytest.mark.parametrize("every_frame", [False, True])
def test_a_video_cut_short_keeps_its_frames_and_says_so(scout, here, every_frame):
    clip = write_video(here / "clip.avi", 16)
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    *scored, last = scout.stream(clip, every_frame=every_frame)
    assert sum(row.views for row in scored) >= 6
    assert last.status == "failed"
    assert "cut short" in last.reason
    assert list(scout.stream(clip, every_frame=every_frame)) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_video_keeps_what_it_printed_and_resumes(scout, here, stop):
    write_video(here / "clip.mp4", 400)
    # A test runner that was started in the background passes on an ignored SIGINT.
    code = "import signal, edgekit.cli; signal.signal(signal.SIGINT, signal.default_int_handler); edgekit.cli.main()"
    command = [sys.executable, "-c", code, "scout", "clip.mp4", "--jsonl", "--every-frame"]
    # The rows overfill the pipe, so the process cannot finish before it is stopped.
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        lines = [process.stdout.readline()]
        process.send_signal(getattr(signal, stop))
        lines += process.stdout.readlines()
        message = process.stderr.read()

    kept = stored()
    assert [json.loads(line) for line in lines] == [row.to_dict() for row in kept[: len(lines)]]
    if stop == "SIGINT":
        assert process.returncode == 1
        assert "the same command resumes" in message
    added = list(scout.stream("clip.mp4", every_frame=True))
    assert stored() == kept + added
    assert {row.frame for row in kept + added} == set(range(400))
    assert len({(row.frame, row.box_xyxy) for row in kept + added}) == len(kept + added)


def test_a_program_that_abandons_its_rows_still_ends_and_keeps_them(here):
    write_video(here / "clip.mp4", 300)
    code = "import edgekit; rows = iter(edgekit.Scout().stream('clip.mp4', every_frame=True)); next(rows)"
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
    assert stored()[0].frame == 0


def test_two_scouts_on_one_survey_count_nothing_twice(scout, here):
    clip = write_video(here / "clip.mp4", 60)
    one, other = (iter(scout.stream(clip, every_frame=True)) for _ in range(2))
    rows = [next(one), *other, *one]
    assert sorted(row.organ_id for row in rows) == sorted(row.organ_id for row in stored())
    assert {row.frame for row in rows} == set(range(60))


@pytest.mark.parametrize(
    ("options", "exit_code", "message"),
    [
        (["--time-zone", "Mars/Olympus"], 2, "not a time zone"),
        (["--video-start", "noon"], 2, "nor a time"),
        (["--video-start", "2026-03-18T10:00:00"], 2, "needs its time zone"),
        (["--video-start", "track"], 2, "needs --gps"),
        (["--clock-offset", "nan"], 2, "number of seconds"),
        (["--video-start", "2026-03-18T10:00:00Z"], 1, "cannot fit 2 videos"),
        (["--gps", "a.mp4"], 1, "a.mp4: not a position log"),
        (["empty"], 1, "empty: no photos or videos"),
    ],
)
def test_mistakes_are_named_before_a_survey_is_made(here, options, exit_code, message):
    (here / "a.mp4").write_text("a")
    (here / "empty").mkdir()
    assert message in run("a.mp4", "b.mp4", *options, exit_code=exit_code).stderr
    assert not (here / "survey.gpkg").exists()


def test_a_failed_file_keeps_one_row_when_its_folder_moves(scout, here):
    for name in ("in/a/empty.jpg", "in/b/empty.jpg"):
        (here / name).parent.mkdir(parents=True)
        (here / name).touch()
    assert len(list(scout.stream("in"))) == 2
    (here / "in").rename("moved")
    assert list(scout.stream("moved")) == []
    assert [(here / row.source).parent for row in stored()] == [here / "moved/a", here / "moved/b"]


def test_a_folder_that_was_missing_loses_its_failed_row(scout, here):
    assert len(scout.stream("card").finish().failures) == 1
    write_photo(here / "card/DCIM/leaf.jpg", leaf_picture())
    assert list(scout.stream("card")) == stored()


def test_a_clock_option_alone_moves_rows_along_the_stored_track(scout, here):
    clip = write_video(here / "clip.mp4", 2, created=START)
    track = write_track(here / "track.nmea")
    scout.stream(clip, gps=track).finish()
    scout.stream(clip, clock=Clock(offset_s=3)).finish()
    assert_on_track(stored(), 3)
    assert stored() == list(scout.stream(clip, "direct.gpkg", gps=track, clock=Clock(offset_s=3)))


@pytest.mark.parametrize("limit", ["PHOTO_BYTES_AT_ONCE", "PHOTO_PIXELS_AT_ONCE"])
def test_photos_over_the_memory_limit_are_scored_one_at_a_time(scout, here, monkeypatch, limit):
    for seed in range(2):
        write_photo(here / f"in/{seed}.jpg", leaf_picture(seed))
    together, examine = threading.Barrier(2), scout.pipeline.examine_photo

    def examine_alone(image):
        with pytest.raises(threading.BrokenBarrierError):
            together.wait(0.3)
        return examine(image)

    monkeypatch.setattr(f"edgekit.runtime.jobs.{limit}", 1000)
    monkeypatch.setattr("edgekit.runtime.batch.usable_cores", lambda: 2)
    monkeypatch.setattr(scout.pipeline, "examine_photo", examine_alone)
    assert scout.stream("in").finish().photos == 2


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX pipes")
def test_a_reader_that_leaves_early_is_told_that_the_survey_is_unfinished(here):
    write_video(here / "clip.mp4", 400)
    command = [
        sys.executable,
        "-c",
        "import edgekit.cli; edgekit.cli.main()",
        "scout",
        "clip.mp4",
        "--jsonl",
        "--every-frame",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdout.close()
        message = process.stderr.read()
    assert process.returncode == 1
    assert message.endswith("the same command resumes.\n")


@pytest.mark.parametrize(
    "mistake",
    [
        lambda scout: edgekit.Scout(precision="INT8"),
        lambda scout: Clock(video_start="2026-03-18T10:00:00Z"),
        lambda scout: Clock(video_start=START.replace(year=9999)),
        lambda scout: Clock(zone="UTC"),
        lambda scout: scout.stream("leaf.jpg", "leaf.jpg/survey.gpkg").finish(),
        lambda scout: scout.stream("leaf.jpg", annotated="leaf.jpg").finish(),
    ],
)
def test_mistakes_in_python_raise_our_own_error(scout, here, mistake):
    (here / "leaf.jpg").touch()
    with pytest.raises(edgekit.EdgekitError):
        mistake(scout)
    assert not (here / "survey.gpkg").exists()


def test_a_survey_named_like_a_spreadsheet_is_pointed_out(here):
    assert "is a GeoPackage" in run(str(write_photo(here / "a.jpg", blank_picture())), "-o", "rows.csv").stderr
