import os
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from datetime import datetime, timedelta, timezone

import pytest
from field_files import START, lat_at, sentence
from flight_files import mavlink, packet, telemetry
from tools import require_tool

from edgekit.errors import InputError
from edgekit.geo import feed as feed_module
from edgekit.geo.decoders import GpsdDecoder, NmeaDecoder
from edgekit.geo.history import KEPT_FIXES, History
from edgekit.geo.live import is_feed, open_feed


def at(seconds):
    return START + timedelta(seconds=seconds)


def epoch(second, quality=4):
    clock, place = f"{at(second):%H%M%S}.00", f"00{lat_at(second) * 60:09.6f},N,03230.0,E"
    gga = sentence(f"GNGGA,{clock},{place},{quality},08,1.0,56.0,M,37.0,M,,")
    return (gga + sentence(f"GNRMC,{clock},{'A' if quality else 'V'},{place},,,{at(second):%d%m%y},,")).encode()


def until(condition, meanwhile=lambda: None):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        meanwhile()
        time.sleep(0.02)


def free_port(kind):
    with socket.socket(socket.AF_INET, kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Receiver:
    """A pseudo-terminal behind a link, as udev makes for a USB receiver."""

    def __init__(self, path):
        self.path = path
        self.plug()

    def plug(self):
        self._near, self._far = os.openpty()
        pytest.importorskip("tty").setraw(self._far)
        os.set_blocking(self._near, False)
        self.path.symlink_to(os.ttyname(self._far))

    def unplug(self):
        self.path.unlink()
        os.close(self._near)
        os.close(self._far)

    def send(self, content):
        with suppress(BlockingIOError):  # a wire loses what nobody reads
            os.write(self._near, content)


@pytest.fixture
def receiver(tmp_path):
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pseudo-terminal")
    device = Receiver(tmp_path / "gps0")
    yield device
    device.unplug()


def between_two_fixes(feed, send):
    """Sends seconds 0 and 1, and gives a moment between their arrivals."""
    until(lambda: (fix := feed.status().fix) and fix.time_utc == at(0), lambda: send(0))
    time.sleep(0.05)
    capture_s = time.monotonic()
    assert (feed.is_settled(capture_s), feed.pose(capture_s)) == (False, None)
    time.sleep(0.05)
    send(1)
    feed.wait(capture_s)
    until(lambda: feed.status().fix.time_utc == at(1))
    return capture_s


def assert_placed(geotag):
    elapsed_s = (geotag.time_utc - START).total_seconds()
    assert 0 < elapsed_s < 1
    assert (geotag.lat, geotag.lon) == pytest.approx((lat_at(elapsed_s), 32.5), abs=1e-8)
    assert (geotag.time_source, geotag.position_kind, geotag.fix_quality) == ("gps", "vehicle", 4)


def test_a_serial_receiver_places_frames_and_is_found_again_after_unplugging(receiver):
    with open_feed(str(receiver.path), max_gap_s=100) as feed:
        assert_placed(feed.geotag(between_two_fixes(feed, lambda second: receiver.send(epoch(second)))))
        receiver.unplug()
        until(lambda: feed.status().error)
        time.sleep(0.05)  # past the moment of the last fix
        unplugged_s = time.monotonic()
        assert (feed.status().state, feed.is_settled(unplugged_s)) == ("connecting", True)
        time.sleep(0.05)
        receiver.plug()
        until(lambda: feed.status().state == "fix", lambda: receiver.send(epoch(9)))
        assert feed.geotag(unplugged_s)[1:3] == ("gps", None)
    assert [(fix.time_utc, fix.segment) for fix in feed.drain()] == [(at(0), 0), (at(1), 0), (at(9), 1)]
    assert (feed.drain(), feed.status().state) == ([], "closed")


def test_a_step_of_the_boards_clock_changes_no_pairing(receiver, monkeypatch):
    class Jumping(datetime):
        year_shown = 1970

        @classmethod
        def now(cls, tz):
            return datetime(cls.year_shown, 6, 1, tzinfo=timezone.utc)

    monkeypatch.setattr(feed_module, "datetime", Jumping)
    with open_feed(f"{receiver.path}?baud=9600", max_gap_s=100) as feed:
        assert feed.geotag(time.monotonic())[:3] == (None, None, None)
        Jumping.year_shown = 2031
        assert feed.geotag(time.monotonic())[1:3] == ("system_clock", None)
        capture_s = between_two_fixes(feed, lambda second: receiver.send(epoch(second)))
        before = feed.geotag(capture_s)
        Jumping.year_shown = 2019
        assert feed.geotag(capture_s) == before
    assert_placed(before)


def test_a_receiver_without_a_fix_says_so_once_and_again_when_it_has_one(receiver, monkeypatch, caplog):
    monkeypatch.setattr(feed_module, "SILENCE_S", 0.1)
    caplog.set_level("INFO", "edgekit")
    with open_feed(str(receiver.path), max_gap_s=100):
        until(lambda: "has no fix" in caplog.text, lambda: receiver.send(epoch(0, quality=0)))
        until(lambda: "has a fix" in caplog.text, lambda: receiver.send(epoch(1, quality=0) + epoch(2)))
    assert caplog.text.count("has no fix") == 1


def test_a_baud_rate_that_has_worked_gets_every_other_try(monkeypatch):
    monkeypatch.setattr(feed_module, "FIRST_RETRY_S", 0)
    tried, unread = [], [epoch(0)]

    class Port:
        def __init__(self, baud):
            tried.append(baud)
            self.write = self.close = lambda *_: None

        def read(self):
            if tried[-1] == 9600 and unread:
                return unread.pop()
            raise TimeoutError

    ports = [lambda baud=baud: Port(baud) for baud in (4800, 9600, 19200, 38400)]
    with feed_module.Feed("gps", "nmea", ports, lambda _: NmeaDecoder(), 5):
        until(lambda: len(tried) >= 7)
    assert tried[:7] == [4800, 9600, 9600, 19200, 9600, 38400, 9600]


def test_retries_are_spaced_out():
    with open_feed("/dev/edgekit-absent") as feed:
        started_s = time.monotonic()
        until(lambda: feed.status().reconnects >= 2)
        assert feed.status().reconnects <= 2 + (time.monotonic() - started_s) / 0.25
        assert "edgekit-absent" in feed.status().error


def heard(*arrivals, decoder=None):
    history, decoder = History(max_gap_s=5), decoder or NmeaDecoder()
    for now_s, content in arrivals:
        for report in decoder.decode(content, now_s):
            history.add(report, now_s)
    return history


def test_the_last_position_is_not_repeated_after_the_fix_is_lost_or_the_receiver_falls_silent():
    history = heard((0, epoch(0)), (1, epoch(1)), (2, epoch(2, quality=0)), (3, epoch(3)), (20, epoch(20)))
    assert [history.pose_at(second) is not None for second in (0.5, 1.5, 2.5, 10, 21)] == [True] + [False] * 4
    assert (history.is_settled(21, now_s=24), history.is_settled(21, now_s=26)) == (False, True)
    assert not heard((0, epoch(0)), (9, epoch(0))).has_fix(9)


def test_sentences_may_arrive_in_any_pieces():
    content = b"\xb5b\1\n\xff" + epoch(0) + epoch(1)
    history = heard(*((index / 100, content[index : index + 1]) for index in range(len(content))))
    assert [(fix.time_utc, fix.quality) for fix in history.drain(now_s=99)] == [(at(0), 4), (at(1), 4)]


def test_a_backlog_is_stored_but_not_taken_for_now():
    history = heard((0, epoch(0)), (3, epoch(1) + epoch(2) + epoch(3)))
    assert history.pose_at(1.5).position.lat == pytest.approx(lat_at(1.5), abs=1e-9)
    assert len(history.drain(now_s=99)) == 4


def test_old_fixes_are_forgotten():
    history = heard(*((second, epoch(second)) for second in range(KEPT_FIXES + 10)))
    assert (history.pose_at(5), len(history.drain(now_s=1e6))) == (None, KEPT_FIXES)


@pytest.mark.parametrize("flaw", ['"mode":2', '"mode":3,"status":5', '"mode":3,"status":8', '"mode":3,"device":"b"'])
def test_gpsd_reports_that_are_not_this_receivers_satellite_fix_are_not_used(flaw):
    lines = [f'{{"class":"TPV","lat":1,"lon":2,{keys}}}\n'.encode() for keys in ('"mode":3', flaw)]
    history = heard(*enumerate(lines), decoder=GpsdDecoder(send=len))
    assert (history.count, history.pose_at(0.5)) == (1, None)


def test_the_real_gpsd_is_waited_for_and_read(receiver):
    gpsd = shutil.which("gpsd", path=f"{os.environ['PATH']}:/usr/sbin")
    require_tool(gpsd is not None, "gpsd")
    port, seconds = free_port(socket.SOCK_STREAM), iter(range(10**4))
    device = receiver.path.resolve()
    device.chmod(0o666)  # gpsd gives up root
    with open_feed(f"gpsd://127.0.0.1:{port}", max_gap_s=100) as feed:
        until(lambda: feed.status().error)
        with subprocess.Popen([gpsd, "-N", "-n", "-b", "-S", str(port), device], stderr=subprocess.DEVNULL) as server:
            try:
                until(lambda: feed.status().state != "connecting", lambda: receiver.send(epoch(next(seconds))))
                until(lambda: feed.status().fixes > 3, lambda: receiver.send(epoch(next(seconds))))
                capture_s = time.monotonic()
                until(lambda: feed.is_settled(capture_s), lambda: receiver.send(epoch(next(seconds))))
            finally:
                server.terminate()
        until(lambda: feed.status().state == "connecting")
        geotag = feed.geotag(capture_s)
    assert geotag.lat == pytest.approx(lat_at((geotag.time_utc - START).total_seconds()), abs=1e-7)
    assert (geotag.time_source, geotag.fix_quality) == ("gps", 4)


def test_mavlink_over_udp_asks_a_quiet_autopilot_for_its_streams():
    port = free_port(socket.SOCK_DGRAM)
    heartbeat = packet(mavlink.MAVLink_heartbeat_message(2, 3, 0, 0, 0, 3))
    asked = set()
    with open_feed(f"mavlink://127.0.0.1:{port}", 100) as feed, socket.socket(type=socket.SOCK_DGRAM) as vehicle:
        vehicle.settimeout(0.05)

        def beat():
            vehicle.sendto(heartbeat, ("127.0.0.1", port))
            try:
                asked.add(mavlink.MAVLink(None).decode(bytearray(vehicle.recv(999))).param1)
            except (TimeoutError, ConnectionResetError):
                return

        def fly(second):
            vehicle.sendto(b"".join(telemetry(second) + telemetry(50, system=2)), ("127.0.0.1", port))

        until(lambda: asked == {2, 24, 30, 33}, beat)
        capture_s = between_two_fixes(feed, fly)
        assert_placed(feed.geotag(capture_s))
        assert (feed.pose(capture_s).height_m, feed.pose(capture_s).attitude.yaw_deg) == pytest.approx((12, 90))


def test_mavlink_over_serial(receiver):
    with open_feed(f"mavlink://{receiver.path}?baud=115200", max_gap_s=100) as feed:
        assert_placed(feed.geotag(between_two_fixes(feed, lambda second: receiver.send(b"".join(telemetry(second))))))


def test_feeds_are_told_from_files(tmp_path):
    feeds = ["/dev/ttyUSB7", "com3", "COM12?baud=4800", "gpsd://", "GPSD://pi:2947", "mavlink://:14550", "udp::14550"]
    assert all(map(is_feed, feeds))
    assert not any(map(is_feed, ["track.nmea", "COM3.nmea", "C:\\gpsd.log", "/dev/shm/track.nmea", str(tmp_path)]))


@pytest.mark.parametrize(
    "spec", ["gpsd://127.0.0.1:many", "mavlink://14550", "COM3?speed=9600", "COM3?baud=0", "a.gpx"]
)
def test_a_wrong_spec_is_refused_with_the_right_forms(spec):
    with pytest.raises(InputError, match="such as /dev/ttyUSB0"):
        open_feed(spec)
