import time
from datetime import timedelta, timezone

import pytest
from field_files import START, lat_at, sentence, write_track
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.errors import InputError
from edgekit.geo.fix import Attitude, Fix, Position
from edgekit.geo.logs import read_track
from edgekit.geo.nmea import read_nmea
from edgekit.geo.track import MAX_GAP_S, Track
from edgekit.records import utc_text
from edgekit.runtime.alignment import video_warning
from edgekit.sources.clock import Clock
from edgekit.sources.mp4 import VideoTags
from edgekit.sources.photo_tags import PhotoTags

seeded = settings(derandomize=True, deadline=None, max_examples=60)


def at(seconds):
    return START + timedelta(seconds=seconds)


def position_at(track, time, max_gap_s=MAX_GAP_S):
    pose = track.pose_at(time, max_gap_s)
    return pose and pose.position


def gga(clock, quality=1, place="0030.0,N,03230.0,E"):
    return sentence(f"GPGGA,{clock},{place},{quality},08,1.0,56.0,M,37.0,M,,")


def rmc(clock, date, status="A", mode="A"):
    return sentence(f"GPRMC,{clock},{status},0030.0,N,03230.0,E,,,{date},,,{mode}")


def nmea(*sentences):
    return read_nmea("".join(sentences).encode())


def write_gpx(path, *segments, encoding="utf-8"):
    body = "".join(f"<trkseg>{points}</trkseg>" for points in segments)
    head = f'<?xml version="1.0" encoding="{encoding}"?><gpx xmlns="http://www.topografix.com/GPX/1/1">'
    path.write_text(f'{head}<wpt lat="9" lon="9"/><trk><name>Parcelle é</name>{body}</trk></gpx>', encoding=encoding)
    return path


def point(moment, lat="1"):
    return f'<trkpt lat="{lat}" lon="2"><time>{moment}</time></trkpt>'


def test_positions_are_interpolated_but_never_extrapolated_or_carried_over_a_gap(tmp_path):
    track = read_track(write_track(tmp_path / "any.suffix", [0, 1, 2, 20, 21]))
    for seconds in (0, 0.25, 2, 20.5, 21):
        assert position_at(track, at(seconds)) == pytest.approx((lat_at(seconds), 32.5), abs=1e-9)
    assert [position_at(track, at(seconds)) for seconds in (-0.5, 2.5, 11, 19.5, 21.5)] == [None] * 5
    assert position_at(track, at(11), max_gap_s=30) == pytest.approx((lat_at(11), 32.5), abs=1e-9)


def test_a_reported_loss_of_fix_is_a_gap_however_short():
    track = Track(nmea(rmc("100000", "180326"), rmc("100001", "180326", "V"), rmc("100002", "180326")))
    assert len(track.fixes) == 2
    assert position_at(track, at(1)) is None


@seeded
@given(st.floats(-180, 180), st.floats(-0.001, 0.001), st.floats(0, 1))
def test_interpolation_takes_the_short_way_round(lon, step, share):
    fixes = [Fix(Position(-16, lon), at(0)), Fix(Position(-16, (lon + step + 180) % 360 - 180), at(1))]
    found = position_at(Track(fixes), at(share))
    assert abs(found.lon) <= 180
    assert (found.lon - lon - share * step + 180) % 360 - 180 == pytest.approx(0, abs=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        gga("100000", quality=0),
        gga("100000", quality=6),
        gga("100000", place="0000.0,N,00000.0,E"),
        gga("100000", place="9130.0,N,03230.0,E"),
        gga("100000", place="0030.0,,03230.0,"),
        gga("100000").replace("0030", "0031"),
        gga("100000") + rmc("100000", "180326", "V"),
        rmc("100000", "180326", mode="E"),
    ],
)
def test_what_is_not_a_satellite_fix_is_dropped(text):
    assert nmea(text) == []


def test_the_equator_is_a_place():
    assert nmea(gga("100000", place="0000.0,N,03424.0,E"))[0].position == pytest.approx((0, 34.4))


@pytest.mark.parametrize(
    "sentences",
    [
        [rmc("235959", "311225"), gga("000000")],
        [gga("235959"), rmc("000000", "010126")],
        [gga("235959"), gga("000000"), sentence("GPZDA,000000,01,01,2026,00,00")],
    ],
)
def test_a_borrowed_date_is_right_across_midnight(sentences):
    times = [utc_text(fix.time_utc) for fix in nmea(*sentences)]
    assert times == ["2025-12-31T23:59:59.000Z", "2026-01-01T00:00:00.000Z"]


def test_a_cold_start_lends_no_date():
    assert nmea(rmc("100000", "060180", "V"), gga("100001"))[0].time_utc is None
    assert nmea(rmc("100000", "060180"))[0].time_utc is None
    assert nmea(gga("100000", quality=0, place="9000.0,N,00000.0,E")) == []


@pytest.mark.parametrize("talker", ["GP", "GN", "GA", "GL", "BD"])
def test_every_constellation_is_understood(talker):
    [fix] = nmea(sentence(f"{talker}GGA,100000,4530.0,S,17030.0,E,4,08,1.0,56.0,M,37.0,M,,"))
    assert (fix.position, fix.quality, fix.accuracy_m) == ((-45.5, 170.5), 4, 0.02)


def test_a_receivers_own_error_and_heading_are_used():
    [fix] = nmea(gga("100000"), sentence("GNHDT,271.5,T"), sentence("GNGST,100000,1,,,,0.3,0.4,1"))
    assert (fix.accuracy_m, fix.heading_deg) == (0.5, 271.5)


def test_between_fixes_angles_wrap_and_the_worse_quality_counts():
    down, flipped = Attitude(0, -90, 10), Attitude(180, -90, -170)
    start = Fix(Position(1, 2), at(0), quality=4, accuracy_m=0.02, heading_deg=350, gimbal=down, height_m=2)
    end = Fix(Position(1, 2), at(1), quality=5, accuracy_m=0.5, heading_deg=20, gimbal=flipped)
    pose = Track([start, end]).pose_at(at(0.25))
    assert (pose.quality, pose.accuracy_m, pose.heading_deg, pose.gimbal, pose.height_m) == (5, 0.5, 357.5, down, None)


@pytest.fixture(params=["UTC0", "NZST-12"])
def any_computer_zone(request):
    if not hasattr(time, "tzset"):
        pytest.skip("the time zone cannot be changed here")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


def test_a_local_camera_time_is_matched_by_the_stated_zone_and_offset_alone(tmp_path, any_computer_zone):
    track, zone = read_track(write_track(tmp_path / "log")), timezone(timedelta(hours=3))
    tags = PhotoTags(None, None, at(3 * 3600 + 5).replace(tzinfo=None), None)
    clocks = Clock(zone=zone), Clock(zone=zone, offset_s=7.5), Clock(zone=zone, offset_s=60), Clock()
    lats = [clock.photo_capture(tags).geotag(0, track).lat for clock in clocks]
    assert lats == pytest.approx([lat_at(5), lat_at(12.5), None, None], abs=1e-9)


def test_a_video_that_misses_its_track_shows_both_ranges_and_can_be_moved(tmp_path):
    track, tags = read_track(write_track(tmp_path / "log")), VideoTags(at(100), "video_tag")
    warning = video_warning("clip.mp4", Clock().video_capture(tags, track), 10, track)
    for part in ("10:01:40.000Z to", "10:01:50.000Z (video_tag)", "09:59:58.000Z to", "10:00:29.000Z", "--video-start"):
        assert part in warning
    given = Clock(video_start=at(1)).video_capture(tags, track)
    assert (given.time_source, video_warning("clip.mp4", given, 10, track)) == ("given", None)
    by_tag = Clock(offset_s=-99).video_capture(tags, track).geotag(9, track)
    assert by_tag.lat == given.geotag(9, track).lat
    assert by_tag.accuracy_m > given.geotag(9, track).accuracy_m  # a tag is exact only to the second


@seeded
@given(
    st.sampled_from([gga("100000"), rmc("100000", "180326"), sentence("GPZDA,100000,18,03,2026,00,00")]),
    st.integers(1, 12),
    st.text("0123456789.-e", max_size=12) | st.sampled_from(["nan", "inf", "N", "A"]),
)
def test_any_value_in_any_field_gives_a_real_place_or_nothing(line, index, value):
    fields = line[1 : line.index("*")].split(",")
    fields[index % len(fields) or 1] = value
    for fix in nmea(sentence(",".join(fields))):
        assert abs(fix.position.lat) <= 90
        assert abs(fix.position.lon) <= 180


@pytest.mark.parametrize("encoding", ["utf-8", "iso-8859-1"])
def test_gpx_times_become_utc_and_segments_are_not_joined(tmp_path, encoding):
    first = point("2026-03-18T13:00:00+03:00") + point("2026-03-18T10:00:02Z", lat="1.0002")
    track = read_track(write_gpx(tmp_path / "log.txt", first, point("2026-03-18T10:00:04"), encoding=encoding))
    assert track.span == (at(0), at(4))
    assert position_at(track, at(1)) == pytest.approx((1.0001, 2))
    assert position_at(track, at(3)) is None


@pytest.mark.parametrize(
    ("points", "cause"), [(point("18/03/2026"), "time='18/03/2026'"), (point("", "1,5"), "lat='1,5'"), ("<", "damaged")]
)
def test_bad_gpx_is_refused_with_its_cause(tmp_path, points, cause):
    with pytest.raises(InputError, match=f"log.gpx.*{cause}"):
        read_track(write_gpx(tmp_path / "log.gpx", points))


def test_a_real_log_gives_no_position_while_its_fix_is_lost(field_samples):
    [(path, _)] = field_samples("nmea/quectel_fix_lost.nmea")
    track = read_track(path)
    placed = [position_at(track, track.span[0] + timedelta(seconds=second), 60) is not None for second in range(42)]
    assert placed == [True] * 18 + [False] * 8 + [True] * 16
