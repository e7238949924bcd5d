import itertools
import json
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from datetime import timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import quote

import cv2
import numpy as np
import psutil
import pytest
from field_files import START
from hypothesis import given, settings
from hypothesis import strategies as st
from servers import Server, eventually, free_port
from tools import require_tool

from edgekit.errors import InputError
from edgekit.sources.live import is_live, next_frame, open_camera, watched_path
from edgekit.sources.live.capture import StreamClock
from edgekit.sources.live.spec import parse_camera
from edgekit.survey.database import Database
from edgekit.survey.gaps import store_gap

SYSTEM_PYTHON = "/usr/bin/python3"
PASSWORD = "Kw9z@q7/Vb#x"
PATIENCE_S = 60


@cache
def system_runs(code):
    return Path(SYSTEM_PYTHON).exists() and not subprocess.run([SYSTEM_PYTHON, "-c", code], check=False).returncode


@pytest.fixture
def rtsp():
    require_tool(system_runs("import gi; gi.require_version('GstRtspServer', '1.0')"), "GStreamer's RTSP server")
    port = free_port()
    command = [SYSTEM_PYTHON, Path(__file__).with_name("rtsp_server.py"), str(port), "scout", PASSWORD]
    with Server(command, port) as server:
        yield server


class WebCamera(ThreadingHTTPServer):
    """Motion JPEG at 30 frames a second. A picture's grey level tells its number."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), WebCameraHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/video"
        self.state, self.number, self.connections = "running", 0, []

    def picture(self):
        return np.full((48, 64, 3), self.number * 4 % 256, np.uint8)


class WebCameraHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        camera = self.server
        camera.connections.append(time.monotonic())
        if camera.state == "unplugged":
            self.send_error(503)
            return
        self.send_response(200)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        self.end_headers()
        with suppress(OSError):
            while camera.state != "unplugged":
                camera.number += camera.state == "running"
                jpeg = cv2.imencode(".jpg", camera.picture())[1].tobytes()
                head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                if camera.state != "silent":
                    self.wfile.write(head.encode() + jpeg + b"\r\n")
                time.sleep(1 / 30)

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    with WebCamera() as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.state = "unplugged"
        server.shutdown()


def frame_of(*cameras):
    frame = next_frame(cameras, PATIENCE_S)
    assert frame
    return frame


def gap_of(camera, *, ended):
    return eventually(lambda: [gap for gap in camera.take_gaps() if (gap.end is not None) == ended])[0]


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("/dev/video2?width=1280&height=720", "/dev/video2"),
        ("v4l2:///dev/video2", "/dev/video2"),
        ("/dev/v4l/by-id/usb-C920-video-index0", "/dev/v4l/by-id/usb-C920-video-index0"),
        ("2", "/dev/video2" if sys.platform == "linux" else "usb://2"),
        ("CSI://1?flip=2", "csi://1"),
        ("csi:0", "csi://0"),
        ("RTSP://cam:554/a", "rtsp://cam:554/a"),
        (f"rtsp://me@farm.org:{PASSWORD}@cam:554/a", "rtsp://me@farm.org:***@cam:554/a"),
        ("rtsp://admin:12/a=b@cam/a", "rtsp://admin:***@cam/a"),
        ("rtsp://admin:two words@cam/a", "rtsp://admin:***@cam/a"),
        ("http://cam:88/cgi?usr=a&pwd=b&c@d&size=2", "http://cam:88/cgi?usr=a&pwd=***&size=2"),
        ("rtsp://cam/user=admin_password=tlJw_channel=1", "rtsp://cam/user=admin_password=***"),
        ('rtspsrc user-pw = "a ! b" latency=0 ! decodebin', "gst:rtspsrc user-pw = *** latency=0 ! decodebin"),
        ("gst:rtspsrc location=rtsp://a:b@cam/1 ! decodebin", "gst:rtspsrc location=rtsp://a:***@cam/1 ! decodebin"),
        ("gst-launch-1.0 -v v4l2src ! \\\n  xvimagesink", "gst:v4l2src ! xvimagesink"),
    ],
)
def test_a_camera_is_known_as_people_type_it_and_named_without_its_password(typed, name):
    assert is_live(typed)
    assert parse_camera(typed).name == name


def test_files_are_not_cameras(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("1", "wow ! leaves"):
        Path(name).mkdir()
    assert not any(
        map(is_live, ["1", "wow ! leaves", "2026", "a.jpg", r"C:\a@b.jpg", "C://a.jpg", "csi.jpg", "my a!.jpg"])
    )
    assert is_live("watch:in box")
    assert (watched_path("watch:in box"), watched_path("csi://0")) == (Path("in box"), None)


@pytest.mark.parametrize(
    "typed",
    [
        *("rtps://a:Kw9z@cam/1", "me:Kw9z@cam/1", "rtsp:/a:Kw9z@cam/1", "csi://0?pw=Kw9z", "rtsp//me:Kw9z@cam/1"),
        *("rtsp;//me:Kw9z@cam/1", "me@farm.org:Kw9z@cam/1", "me:a:/Kw9z@cam/1", "rtps://a:Kw9zkey=1@cam/1"),
    ],
)
def test_a_mistyped_camera_is_refused_without_its_password(typed):
    assert is_live(typed)
    with pytest.raises(InputError) as refusal:
        open_camera(typed)
    assert "Kw9z" not in str(refusal.value)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.text("ab1@:/#?&%!= ", max_size=8))
def test_no_password_survives_in_a_name(middle):
    password = f"Kw9z{middle}Vb7x"
    for typed in (f"rtsp://scout:{password}@cam/1", f'rtspsrc user-pw="{password}" ! decodebin'):
        shown = repr(parse_camera(typed))
        assert "Kw9z" not in shown
        assert "Vb7x" not in shown


def test_a_slow_scorer_gets_the_newest_frame_and_the_rest_are_counted(rtsp):
    with open_camera(f"rtsp://scout:{PASSWORD}@127.0.0.1:{rtsp.port}/leaves") as camera:
        taken = [frame_of(camera)]
        for _ in range(2):
            eventually(lambda: camera.frames > taken[-1].index + 15)  # as long as scoring for 500 ms
            arrived = camera.frames
            taken.append(frame_of(camera))
            assert taken[-1].index >= arrived - 1
            assert taken[-2].captured_at < taken[-1].captured_at <= time.monotonic()
    assert taken[0].image.shape == (120, 160, 3)
    assert camera.dropped + len(taken) + bool(next_frame([camera], 0)) == camera.frames
    assert camera.ended


def test_a_frame_that_waited_in_the_network_keeps_its_capture_time():
    clock = StreamClock()
    arrivals = [100.3, 100.3, 100.3, 100.3, 100.4, 102.0, 102.0, 102.0]
    stamps = [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 1.5, 2.0]
    times = [clock.capture_time(*pair) for pair in zip(stamps, arrivals, strict=True)]
    assert times == pytest.approx([None, None, None, None, 100.4, None, 101.5, 102.0], abs=0.005)


def test_a_restarted_stream_resumes_and_its_gap_is_stored(rtsp, tmp_path, caplog, capfd):
    caplog.set_level(logging.INFO)
    survey = Database(tmp_path / "survey.gpkg", writing=True)

    def stored(gap):
        store_gap(survey.sql, "run-1", gap, lambda moment: START + timedelta(seconds=moment - gap.start))
        return [tuple(row) for row in survey.sql.execute("SELECT source, start_utc, duration_s, cause FROM gaps")]

    with closing(survey.sql), open_camera(f"rtsp://scout:{quote(PASSWORD, '')}@127.0.0.1:{rtsp.port}/leaves") as camera:
        before = frame_of(camera)
        rtsp.stop()
        opened = (camera.name, "2026-03-18T10:00:00.000Z", None, "disconnected")
        assert stored(gap_of(camera, ended=False)) == [opened]
        rtsp.start()
        gap = gap_of(camera, ended=True)
        after = frame_of(camera)
        assert stored(gap) == [(*opened[:2], pytest.approx(gap.end - gap.start, abs=0.001), "disconnected")]
    assert before.captured_at <= gap.start < gap.end <= after.captured_at
    assert after.index > before.index
    assert "pictures again" in caplog.text
    assert "Kw9z" not in caplog.text + str(capfd.readouterr()) + str(survey.path.read_bytes())


def test_a_refused_camera_says_so_once_and_the_others_go_on(rtsp, web, capfd):
    with open_camera(f"rtsp://scout:Wr0ng@127.0.0.1:{rtsp.port}/leaves") as refused, open_camera(web.url) as working:
        with pytest.raises(InputError, match=r"scout:\*\*\*@.*refused the user name or password"):
            eventually(lambda: not frame_of(refused, working))
        assert frame_of(refused, working).source == web.url
        eventually(lambda: refused.ended)
    assert capfd.readouterr() == ("", "")


def test_cameras_take_turns(web):
    with open_camera(web.url + "1") as left, open_camera(web.url + "2") as right:
        sources = []
        for _ in range(4):
            counts = left.frames, right.frames
            eventually(lambda counts=counts: left.frames > counts[0] and right.frames > counts[1])
            sources.append(frame_of(left, right).source)
    assert sources == [left.name, right.name] * 2


@pytest.mark.parametrize(("state", "cause"), [("silent", "stalled"), ("frozen", "frozen")])
def test_a_silent_or_frozen_camera_gives_no_frames_and_is_reopened(web, state, cause):
    with open_camera(web.url, timeout_s=1) as camera:
        frame_of(camera)
        camera.take_gaps()
        web.state, connections = state, len(web.connections)
        assert gap_of(camera, ended=False).cause == cause
        assert camera.frames <= web.number
        next_frame([camera], 0)
        eventually(lambda: len(web.connections) > connections)
        assert next_frame([camera], 0.2) is None
        web.state = "running"
        assert gap_of(camera, ended=True).cause == cause


def test_an_absent_camera_is_tried_at_growing_intervals_and_reported_once(web, caplog):
    web.state = "unplugged"
    with open_camera(f"{web.url}?password=Kw9z") as camera:
        eventually(lambda: len(web.connections) == 3)
    first, second = (later - earlier for earlier, later in itertools.pairwise(web.connections[:3]))
    assert first >= 0.5
    assert second >= 1
    (gap,) = camera.take_gaps()
    assert (gap.cause, gap.end is None, "503" in gap.detail) == ("disconnected", False, True)
    assert len(caplog.records) == 1
    assert "Kw9z" not in caplog.text


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals")
@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL"])
def test_a_hanging_read_does_not_outlive_ctrl_c_or_a_kill(web, ending):
    web.state = "silent"
    code = "from edgekit.sources.live import *\nwith open_camera(input(), 600) as camera: next_frame([camera], 600)"
    with psutil.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as scout:
        scout.stdin.write(f"{web.url}?token=Kw9z\n".encode())
        scout.stdin.flush()
        eventually(lambda: web.connections)
        (child,) = scout.children()
        assert "Kw9z" not in str(child.cmdline())
        scout.send_signal(getattr(signal, ending))
        scout.wait(20)
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: child.status() == psutil.STATUS_ZOMBIE, 20)


@pytest.mark.skipif("GStreamer:                   YES" in cv2.getBuildInformation(), reason="this OpenCV has it")
def test_an_opencv_without_gstreamer_says_so():
    with open_camera("csi://0") as camera, pytest.raises(InputError, match=r"csi://0: .* without GStreamer"):
        frame_of(camera)


def test_pipelines_with_the_systems_opencv(rtsp):
    require_tool(system_runs("import cv2"), "Debian's python3-opencv")
    code = """
import json, sys
from edgekit.errors import InputError
from edgekit.sources.live import next_frame, open_camera
for source in json.load(sys.stdin):
    with open_camera(source, 20) as camera:
        try:
            frame = next_frame([camera], 60)
            while "num-buffers" in source and not camera.ended:
                next_frame([camera], 60)
            print(frame.image.shape, camera.take_gaps())
        except InputError as error:
            print(error)
"""
    stream = f"rtspsrc location=rtsp://127.0.0.1:{rtsp.port}/leaves latency=0 protocols=tcp user-id=scout user-pw="
    expected = {
        "videotestsrc num-buffers=3 ! video/x-raw,format=NV12,width=64,height=48 ! appsink": "(48, 64, 3) []",
        f'gst:{stream}"{PASSWORD}" ! rtph264depay ! avdec_h264': "(120, 160, 3) []",
        f"{stream}Kw9z ! rtph264depay ! avdec_h264": "refused the user name or password",
        "videotestsrc pattern=rtsp://scout:Kw9z/Vb7x@cam ! appsink": 'to "rtsp://scout:***@cam"',
        "csi://0": 'no element "nvarguscamerasrc"',
    }
    result = subprocess.run(
        [SYSTEM_PYTHON, "-c", code],
        input=json.dumps(list(expected)),
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
        check=True,
    )
    for line, words in zip(result.stdout.splitlines(), expected.values(), strict=True):
        assert words in line
    # GStreamer now and then drops an attempt without its reason, and edgekit's warning is all that may show of that.
    assert all(line.endswith("Trying again until it answers.") for line in result.stderr.splitlines())
    assert not any(secret in result.stderr for secret in (PASSWORD, "Kw9z"))
    assert not any(piece in result.stdout for piece in ("Kw9z", "Vb7x"))
