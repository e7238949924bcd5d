import sys
from datetime import timedelta
from zoneinfo import ZoneInfo

import pytest
from field_files import START, lat_at
from flight_files import MAVIC_3, dataflash, subtitles, telemetry, tlog, ulog

from edgekit.errors import InputError
from edgekit.geo.logs import read_track, subtitles_beside
from edgekit.runtime.alignment import track_warning, video_warning
from edgekit.sources.clock import Clock
from edgekit.sources.mp4 import VideoTags
from edgekit.sources.photo_tags import PhotoTags

FIX_TYPES = [1, 6, 6, 2, 6]


@pytest.fixture
def read(tmp_path):
    def track_of(content):
        (tmp_path / "log").write_bytes(content)
        return read_track(tmp_path / "log")

    return track_of


def at(seconds):
    return START + timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("text", "position", "height_m", "altitude_m"),
    [
        ("HOME(9.1,9.2) 2017.08.05 14:11:51\nGPS(12.5001,-20.2533,16) BAROMETER:1.9", (-20.2533, 12.5001), 1.9, None),
        ("GPS(36.6146,-6.1120,0.0M) BAROMETER:0.3M", (36.6146, -6.112), 0.3, None),
        (
            "GPS (-58.8517, -34.2379, 15), HOME (-58.1, -34.1, -57.9m), H 85.80m, H.S 1m/s",
            (-34.2379, -58.8517),
            85.8,
            None,
        ),
        ("RTK (8.5, 47.5, 15), D 10.0ft, H 100.0ft", (47.5, 8.5), 30.48, None),
        ("[latitude : -34.86995] [longtitude : -57.8233] [altitude: 74.7] </font>", (-34.86995, -57.8233), None, 74.7),
        (MAVIC_3, (3.41531, -3.3744), -2.4, 0.401),
        ("[latitude: 0.0] [longitude: 34.4] [rel_alt: 0.000 abs_alt: 0.000]", (0, 34.4), 0, 0),
    ],
)
def test_every_subtitle_layout_gives_its_position_and_keeps_the_two_heights_apart(
    read, text, position, height_m, altitude_m
):
    for content in (subtitles(text), b"\xef\xbb\xbf" + subtitles(text).replace(b"\n", b"\r\n")):
        [fix] = read(content).fixes
        assert (fix.position, fix.height_m, fix.altitude_m) == (position, pytest.approx(height_m), altitude_m)


@pytest.mark.parametrize(
    "text", ["[iso : 100]", "HOME(1.5,2.5) GPS(N/A,N/A,7)", "GPS(0.0000,0.0000,0)", "[latitude: 3.41] [longitude: -3.3"]
)
def test_subtitles_without_positions_say_so(read, text):
    assert "no subtitle in it holds a position" in track_warning(read(subtitles(text)))


def test_rounded_coordinates_are_less_accurate(read):
    coarse, fine = read(subtitles("GPS(8.5001,47.5001,9)", "GPS(8.500100,47.500100,9)")).fixes
    assert coarse.accuracy_m > 5 > fine.accuracy_m


def test_cues_place_frames_whatever_the_clocks_say(read):
    cue = "2026-03-18 13:00:0{0}.000\n[latitude: 1.0{0}] [longitude: 2.0] [gb_yaw: {1} gb_pitch: -90.0 gb_roll: 0.0]"
    track = read(subtitles(cue.format(0, 170), cue.format(1, -150), "GPS(N/A,N/A,0)", cue.format(3, 0)))
    for tags in (VideoTags(), VideoTags(at(-9000), "video_tag")):
        video = Clock().video_capture(tags, track)
        assert video.geotag(0.5, track).lat == pytest.approx(1.005)
        assert video.pose(0.5, track).gimbal == pytest.approx((0, -90, -170))
        assert video.geotag(2, track).lat is None
    assert Clock(zone=ZoneInfo("Africa/Kampala")).video_capture(VideoTags(), track).start_utc == START
    assert Clock().photo_capture(PhotoTags(None, None, START, None)).geotag(0, track).lat is None
    assert (track_warning(track), video_warning("a.mp4", video, 4, track)) == (None, None)
    assert "lasts 60.0 s" in video_warning("b.mp4", video, 60, track)


@pytest.mark.parametrize("name", ["DJI_0001.SRT", "DJI_0001.srt", "dji_0001.Srt"])
def test_subtitles_are_found_beside_their_video(tmp_path, name):
    (tmp_path / name).touch()
    assert subtitles_beside(tmp_path / "DJI_0001.MP4") == tmp_path / name
    assert subtitles_beside(tmp_path / "DJI_000.MP4") is None


@pytest.mark.parametrize(
    ("content", "yaw_deg"),
    [
        pytest.param(dataflash(FIX_TYPES), 1, id="bin"),
        pytest.param(ulog(FIX_TYPES), 90, id="ulog"),
        pytest.param(ulog(FIX_TYPES, renamed=False), 90, id="ulog before its fields were renamed"),
        pytest.param(tlog(*((n + 16, telemetry(n, kind)) for n, kind in enumerate(FIX_TYPES))), 90, id="tlog"),
    ],
)
def test_flight_logs_give_poses_in_utc_and_none_without_a_fix(read, content, yaw_deg):
    track = read(content)
    assert [fix.time_utc for fix in track.fixes] == [at(1), at(2), at(4)]
    pose = track.pose_at(at(1.5))
    assert pose.position == pytest.approx((lat_at(1.5), 32.5), abs=1e-9)
    assert (pose.quality, pose.altitude_m, pose.height_m, pose.attitude.yaw_deg) == pytest.approx((4, 56, 12, yaw_deg))
    assert track.pose_at(at(3)) is None
    assert read(content[:-5]).fixes[:2] == track.fixes[:2]


def test_a_ground_stations_clock_serves_only_where_the_vehicle_has_none(read):
    early = [(16, telemetry(0, knows_time=False)), (16.5, telemetry(50, system=2))]
    assert read(tlog(*early)).span == (at(16), at(16))
    assert read(tlog(*early, (17, telemetry(1)))).span == (at(0), at(1))


def test_a_missing_extra_gives_its_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyulog", None)
    with pytest.raises(InputError, match=r"edgekit-scout\[flight\]"):
        read(ulog([3]))
