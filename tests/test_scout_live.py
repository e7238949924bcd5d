"""Live scouting from end to end, with real cameras, receivers and brokers on loopback."""

import itertools
import json
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import pytest
import scout_setup
import test_cameras
import test_feeds
import test_mqtt
from click.testing import CliRunner
from field_files import START, blank_picture, lat_at, leaf_picture, sentence, write_photo, write_track, write_video
from scout_setup import stored
from servers import eventually, free_port
from surveys import run
from test_scout_places import LENS, NORTH_M, write_map

import edgekit
from edgekit.cli import main
from edgekit.errors import SurveyError
from edgekit.geo.camera import CameraProfile, Mount
from edgekit.reporting.live import LiveView
from edgekit.runtime.mqtt_broker import parse_broker
from edgekit.scenes.roots import render_root_photo
from edgekit.scenes.soil import render_soil
from edgekit.sources.live import camera as camera_module
from edgekit.survey.merge import merge_surveys
from edgekit.survey.writer import SurveyWriter

web, rtsp, receiver, keys, broker = (
    *(test_cameras.web, test_cameras.rtsp, test_feeds.receiver),
    *(test_mqtt.keys, test_mqtt.broker),
)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
here = scout_setup.here


def show(web, picture):
    """With a flickering corner, as a sensor's noise would give."""

    def noisy():
        image = picture.copy()
        image[:8, :8] = web.number * 16 % 256
        return image

    web.picture = noisy


def table(name, path="survey.gpkg"):
    with closing(sqlite3.connect(path, timeout=60)) as sql:
        sql.row_factory = sqlite3.Row
        return sql.execute(f"SELECT * FROM {name}").fetchall()


@contextmanager
def running(scouting):
    """Gives the rows so far."""
    rows = []
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(lambda: [rows.append(row) for row in scouting])
        try:
            yield rows
        finally:
            scouting.stop()
            work.result()


def more_frames(scouting, count):
    target = scouting.summary.live_frames + count
    eventually(lambda: scouting.summary.live_frames >= target)


@contextmanager
def driving(receiver):
    """RTK fixes, ten a second, of a rover that drives north. Its clock says START as this begins."""
    started, parked = time.monotonic(), threading.Event()

    def drive():
        while not parked.wait(0.1):
            second = round(time.monotonic() - started, 2)
            now = START + timedelta(seconds=second)
            clock, place = f"{now:%H%M%S.%f}"[:9], f"00{lat_at(second) * 60:09.6f},N,03230.0,E"
            if not receiver.is_silent:
                gga = sentence(f"GNGGA,{clock},{place},4,08,1.0,56.0,M,37.0,M,,")
                receiver.send((gga + sentence(f"GNRMC,{clock},A,{place},2.15,0,{now:%d%m%y},,")).encode())

    receiver.is_silent = False
    with ThreadPoolExecutor(1) as pool:
        pool.submit(drive)
        try:
            yield started
        finally:
            parked.set()


def test_a_rover_logs_shows_and_publishes_its_leaves_and_gives_none_a_stale_position(
    scout, web, receiver, broker, here
):
    show(web, blank_picture())
    options = {"gps": receiver.path, "max_gap_s": 2, "mqtt": parse_broker(broker.url)}
    options |= {"camera": CameraProfile(LENS, Mount("rover", height_m=1, forward_m=2))}
    options |= {"plots": write_map(here / "map.geojson", a=(-10, 1000))}
    with driving(receiver), test_mqtt.subscribed(broker) as messages, LiveView(port=0) as view:

        def page():
            with urllib.request.urlopen(f"{view.url}state") as answer:
                return json.load(answer)

        scouting = scout.stream(web.url, view=view, **options)
        with running(scouting) as rows:
            eventually(lambda: page()["state"]["gps"] == "RTK fixed" and page()["cameras"])
            show(web, leaf_picture())
            eventually(lambda: rows and page()["state"]["counts"]["measured"])
            eventually(lambda: rows[0].severity_pct in [mark["severity_pct"] for mark in page()["cameras"][0]["marks"]])
            show(web, blank_picture())
            receiver.is_silent = True
            eventually(lambda: not page()["state"]["has_position"])
            show(web, leaf_picture(1))
            eventually(lambda: len(rows) > 1)
        assert [*map(json.loads, test_mqtt.payloads(messages, len(rows)))] == [row.to_dict() for row in rows]

    placed, *_, unplaced = rows
    assert stored() == rows
    assert (placed.position_kind, placed.plot_id, placed.time_source) == ("organ", "a", "gps")
    assert (placed.lat - lat_at((placed.time_utc - START).total_seconds())) * NORTH_M == pytest.approx(2, abs=0.15)
    assert (unplaced.lat, unplaced.plot_id, unplaced.time_source) == (None, None, "gps")
    assert {fix["track_id"] for fix in table("track")} == {table("inputs")[0]["track_id"]}
    assert (scouting.summary.delivery.left, scouting.summary.failures) == (0, [])


def test_a_slow_scorer_drops_frames_and_rows_get_the_position_of_their_capture(scout, web, receiver, monkeypatch):
    show(web, leaf_picture())
    examine, pickups = scout.pipeline.examine, []

    def slowly(image, **options):
        pickups.append(time.monotonic())
        time.sleep(0.5)
        return examine(image, **options)

    monkeypatch.setattr(scout.pipeline, "examine", slowly)
    with driving(receiver) as started:
        scouting = scout.stream(web.url, gps=receiver.path, every_frame=True)
        with running(scouting) as rows:
            eventually(lambda: len(rows) >= 3 and rows[-1].lat)
    assert scouting.summary.dropped_frames > 0
    assert max(later.frame - earlier.frame for earlier, later in itertools.pairwise(rows)) > 1
    for row, pickup in zip(rows, pickups, strict=True):
        if row.lat:
            second = (row.time_utc - START).total_seconds()
            assert second <= pickup - started + 0.02
            assert row.lat == pytest.approx(lat_at(second), abs=1e-7)


def test_a_frozen_or_unplugged_camera_adds_no_rows_and_scouting_resumes_with_the_gap_recorded(scout, web, monkeypatch):
    monkeypatch.setattr("edgekit.runtime.live.open_camera", lambda source: camera_module.open_camera(source, 1))
    show(web, leaf_picture())
    scouting = scout.stream(web.url)
    with running(scouting) as rows:
        eventually(lambda: rows)
        web.state = "frozen"
        eventually(lambda: any(gap["end_utc"] is None for gap in table("gaps")))
        web.state, tries = "unplugged", len(web.connections)
        eventually(lambda: len(web.connections) > tries)
        assert len(stored()) == 1
        show(web, leaf_picture(1))
        web.state = "running"
        eventually(lambda: len(rows) > 1)
    gaps = table("gaps")
    assert (stored(), scouting.summary.gaps) == (rows, len(gaps))
    assert scouting.summary.gap_s == pytest.approx(sum(gap["duration_s"] for gap in gaps), abs=0.01)
    assert scouting.summary.gap_s >= 1


def test_runs_begun_at_the_same_system_time_all_keep_their_rows_also_when_merged(scout, web, monkeypatch):
    class Stuck(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime(2020, 1, 1, tzinfo=timezone.utc)

    monkeypatch.setattr("edgekit.geo.feed.datetime", Stuck)
    show(web, leaf_picture())
    passes = [scout.stream([web.url, f"{web.url}2"], "one.gpkg"), scout.stream(web.url, "one.gpkg")]
    with running(passes[0]) as both, running(passes[1]) as again, running(scout.stream(web.url, "two.gpkg")) as other:
        eventually(lambda: len(both) >= 2 and again and other)
    assert merge_surveys(["one.gpkg", "two.gpkg"], "all.gpkg").rows == 4
    assert {row.source for row in both} == {web.url, f"{web.url}2"}
    assert {row.time_source for row in stored("all.gpkg")} == {"system_clock"}


def test_a_stuck_disk_stalls_no_camera_and_costs_only_frames_which_a_gap_records(scout, web, monkeypatch, caplog):
    monkeypatch.setattr("edgekit.runtime.live.MAX_BACKLOG_ROWS", 8)
    show(web, leaf_picture())
    scouting = scout.stream(web.url, every_frame=True)
    with running(scouting) as rows:
        eventually(lambda: rows)
        with closing(sqlite3.connect("survey.gpkg", timeout=60)) as lock:
            lock.execute("BEGIN EXCLUSIVE")
            eventually(lambda: "Frames are dropped" in caplog.text)
            dropped = scouting.summary.dropped_frames
            eventually(lambda: scouting.summary.dropped_frames > dropped + 15)
            assert scouting.summary.live_frames - len(rows) <= 16
        more_frames(scouting, 2)
    assert len(rows) == len(stored()) == scouting.summary.live_frames
    assert {(gap["cause"], gap["duration_s"] > 0) for gap in table("gaps")} >= {("backlog", True)}


def test_a_full_disk_stops_the_run_and_keeps_what_was_acknowledged(scout, web, monkeypatch):
    begin_run = SurveyWriter.begin_run

    def on_a_small_disk(writer, version):
        begin_run(writer, version)
        writer.sql.execute(f"PRAGMA max_page_count = {writer.sql.execute('PRAGMA page_count').fetchone()[0] + 40}")

    monkeypatch.setattr(SurveyWriter, "begin_run", on_a_small_disk)
    show(web, leaf_picture())
    rows = []
    with pytest.raises(SurveyError, match="disk is full"):
        rows.extend(scout.stream(web.url, every_frame=True))
    assert rows == stored()


def test_a_row_whose_fix_is_late_is_saved_at_once_and_placed_when_it_comes(scout, web, receiver, here):
    show(web, blank_picture())
    with driving(receiver), running(scout.stream(web.url, gps=receiver.path, max_gap_s=200)) as rows:
        eventually(lambda: (here / "survey.gpkg").exists() and table("track"))
        receiver.is_silent = True
        time.sleep(0.3)
        show(web, leaf_picture())
        [saved] = eventually(stored)
        assert (saved.lat, rows) == (None, [])
        receiver.is_silent = False
        eventually(lambda: rows)
    assert rows == stored()
    assert rows[0].lat is not None


def test_stopping_does_not_wait_for_ever_for_a_silent_receiver(scout, web, receiver, here, monkeypatch):
    monkeypatch.setattr("edgekit.runtime.live.LAST_FIX_WAIT_S", 0.2)
    show(web, blank_picture())
    with driving(receiver), running(scout.stream(web.url, gps=receiver.path, max_gap_s=float("inf"))) as rows:
        eventually(lambda: (here / "survey.gpkg").exists() and table("track"))
        receiver.is_silent = True
        time.sleep(0.3)
        show(web, leaf_picture())
        eventually(stored)
    assert rows == stored()
    assert [row.lat for row in rows] == [None]


@pytest.mark.parametrize(
    "words",
    [
        "inspect rtsp://me:Kw9z@127.0.0.1/1",
        "scout rtsp//me:Kw9z@127.0.0.1/1",
        "scout a.jpg --camera rtsp://me:Kw9z@127.0.0.1/1",
        "scout a.jpg --gps rtsp://me:Kw9z@127.0.0.1/1",
        "scout a.jpg --gps gpsd://me:Kw9z@127.0.0.1",
        "scout /dev/video99 --gps gpsd://me:Kw9z@127.0.0.1",
    ],
)
def test_a_url_in_the_wrong_place_is_refused_without_its_password(words, here):
    result = CliRunner().invoke(main, words.split())
    assert "Error: " in result.output
    assert "Kw9z" not in result.output
    assert not (here / "survey.gpkg").exists()


def test_a_log_that_gives_way_to_subtitles_is_named_with_its_times(scout, here, caplog):
    write_video(here / "clip.mp4")
    write_track(here / "track.nmea")
    (here / "clip.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\n[latitude: 0.5] [longitude: 32.5]\n")
    scout.stream("clip.mp4", gps="track.nmea").finish()
    assert "track.nmea is not used: it covers 20" in caplog.text
    assert "--video-start" in caplog.text


@pytest.mark.parametrize("is_noisy", [True, False])
def test_each_root_slice_shown_gives_one_row_also_if_the_stream_repeats_a_still_picture(web, is_noisy):
    def hold(picture):
        web.picture = lambda: picture
        if is_noisy:
            show(web, picture)

    with edgekit.Scout("cassava-root") as roots:
        photos = (render_root_photo(np.random.default_rng(seed), 384, 288, [30]).image for seed in range(40))
        plain = (photo for photo in photos if [row.status for row in roots.assess(photo, bgr=True)] == ["measured"])
        # Each lies on the same table, so that the scene goes on.
        table_top = cv2.resize(render_soil(np.random.default_rng(0), 288, 384), (640, 480))
        shown = [table_top.copy(), table_top.copy()]
        for picture in shown:
            picture[96:384, 128:512] = next(plain)
        hold(shown[0])
        with running(roots.stream(web.url)) as rows:
            eventually(lambda: rows)
            hold(shown[1])
            eventually(lambda: len(rows) > 1)
    assert [row.status for row in rows] == ["measured"] * 2


def command(*arguments):
    # A test runner that was started in the background passes on an ignored SIGINT.
    code = "import signal, edgekit.cli; signal.signal(signal.SIGINT, signal.default_int_handler); edgekit.cli.main()"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", code, "scout", "--jsonl", *arguments], text=True, **pipes)


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_signal_finishes_the_leaf_in_view_and_ends_cleanly(web, stop):
    # It never rests, so only the end of the run finishes it.
    web.picture = lambda: np.roll(leaf_picture(), round(55 * np.sin(web.number / 4)), axis=1)
    with command(web.url, "--view", "--port", "0") as process:
        try:
            url = next(line for line in process.stderr if line.startswith("Live view")).split()[-1]

            def is_measured():
                with urllib.request.urlopen(f"{url}state") as answer:
                    return any(mark["label"] for each in json.load(answer)["cameras"] for mark in each["marks"])

            eventually(is_measured)
            process.send_signal(getattr(signal, stop))
            printed, message = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, "dropped; 0 gaps" in message) == (0, True)
    assert [json.loads(line) for line in printed.splitlines()] == [row.to_dict() for row in stored()] != []


def test_an_rtsp_camera_survives_a_restart_beside_one_that_is_refused_and_no_password_is_kept(scout, rtsp, here):
    urls = [f"rtsp://{user}:{test_cameras.PASSWORD}@127.0.0.1:{rtsp.port}/leaves" for user in ("scout", "other")]
    scouting = scout.stream(urls)
    with running(scouting):
        more_frames(scouting, 1)
        eventually(lambda: scouting.summary.failures)
        rtsp.stop()
        eventually(lambda: table("gaps"))
        rtsp.start()
        eventually(lambda: all(gap["end_utc"] for gap in table("gaps")))
    [failure] = scouting.summary.failures
    assert "other:***" in failure
    assert {gap["source"] for gap in table("gaps")} == {urls[0].replace(test_cameras.PASSWORD, "***")}
    assert b"Kw9z" not in (here / "survey.gpkg").read_bytes()


def test_a_camera_that_never_answers_fails_the_run_when_its_time_is_up():
    result = run("scout", f"http://127.0.0.1:{free_port()}/video", "--duration", "0.5", code=1)
    assert "never gave a picture" in result.stderr
    assert stored() == []


def test_watched_folders_are_scouted_as_they_fill(scout, here):
    write_photo(here / "a/0101/there.jpg", leaf_picture())
    (here / "b").mkdir()
    with running(scout.stream(["watch:a", "watch:b"], pattern="{plot}/*")) as rows:
        write_photo(here / "b/0102/new.jpg", leaf_picture(1))
        eventually(lambda: len({row.source for row in rows}) == 2)
    assert {row.plot_id for row in stored()} == {"0101", "0102"}


def test_files_are_published_over_tls_with_a_client_certificate(broker, keys, here):
    url = broker.url.replace("mqtt:", "mqtts:").replace(str(broker.port), str(broker.tls_port))
    tls = "--mqtt-ca", keys / "ca.pem", "--mqtt-cert", keys / "rover.pem", "--mqtt-key", keys / "rover.key"
    with test_mqtt.subscribed(broker) as messages:
        result = run("scout", write_photo(here / "leaf.jpg", leaf_picture()), "--jsonl", "--mqtt", url, *tls)
        assert test_mqtt.payloads(messages, 1) == result.stdout.encode().splitlines()
    assert "MQTT: published" in result.stderr
