import json
import sqlite3
import struct
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from click.testing import CliRunner
from field_files import START, blank_picture, gps_tags, leaf_picture, patch_box, write_photo, write_video
from PIL.ExifTags import GPS
from surveys import correct, failed, organ, run, write_survey

from edgekit.bundle import SHIPPED
from edgekit.cli import main
from edgekit.geo.camera import profile_text
from edgekit.scenes.rover import CAMERA
from edgekit.sources.clock import Clock
from edgekit.sources.inspection import inspect_file
from edgekit.sources.photo_tags import PhotoTags
from edgekit.sources.video import Video


def inspect(path):
    result = CliRunner().invoke(main, ["inspect", str(path), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def place(facts):
    return facts["lat"], facts["lon"]


def add_box(path, kind, content):
    """To the movie box, which OpenCV writes last."""
    video = path.read_bytes() + struct.pack(">I", len(content) + 8) + kind + content
    start = video.rindex(b"moov") - 4
    path.write_bytes(video[:start] + struct.pack(">I", len(video) - start) + video[start + 4 :])


def test_real_logs(field_samples):
    for path, expected in field_samples("nmea/*", "gpx/*"):
        facts = inspect(path)
        assert facts["fixes"] == expected.get("valid_fixes", expected.get("track_points")), path.name
        for end in ("first", "last"):
            if (fix := expected[end]) is None:
                assert facts[end] is None
                continue
            time = f"{fix['date']}T{fix['time_of_day_utc']}Z" if fix.get("date") else fix.get("utc")
            assert place(facts[end]) == pytest.approx(place(fix), abs=1e-7), path.name
            assert facts[end]["time_utc"] == time, path.name
            assert facts[end]["altitude_m"] == pytest.approx(fix.get("alt_msl_m", fix.get("ele_m"))), path.name


def test_real_subtitles(field_samples):
    for path, expected in field_samples("srt/*"):
        facts = inspect(path)
        assert facts["fixes"] == expected["cues_with_position"], path.name
        for found, cue in ((facts[end], expected[end]) for end in ("first", "last")):
            if cue is None:
                assert found is None
                continue
            assert (*place(found), found["video_s"], found["time_utc"]) == (*place(cue), cue["start_s"], None)
            assert found["height_m"] == cue.get("rel_alt_m"), path.name
            assert found["altitude_m"] == cue.get("abs_alt_m", cue.get("altitude_field_m")), path.name
            assert (found["logger_clock"] and found["logger_clock"][:19]) == cue["clock_no_zone"], path.name
            angles = found["gimbal"] and [found["gimbal"][f"{name}_deg"] for name in ("pitch", "roll", "yaw")]
            assert angles == cue.get("gimbal_pitch_roll_yaw"), path.name


def test_real_flight_logs(field_samples):
    for path, expected in field_samples("flightlog/*"):
        facts = inspect(path)
        assert facts["fixes"] == expected["valid_fixes"], path.name
        for found, fix in ((facts[end], expected[end]) for end in ("first", "last")):
            if fix is None:
                assert found is None
                continue
            assert (*place(found), found["altitude_m"]) == (
                *(pytest.approx(degrees, abs=1e-7) for degrees in place(fix)),
                pytest.approx(fix["alt_msl_m"], abs=1e-3),
            )
            assert found["fix_quality"] == {3: 1, 6: 4}[fix["fix"]], path.name
            if "utc" in fix:
                assert found["time_utc"] == fix["utc"], path.name
                continue
            assert found["logger_clock"].replace("+00:00", "Z") == fix["ground_station_utc"], path.name
            vehicle = expected["first_system_time"]["vehicle_utc"]
            if found is facts["first"]:
                assert found["time_utc"][:19] == (vehicle or fix["ground_station_utc"])[:19], path.name


def test_real_drone_tags(field_samples):
    for path, expected in field_samples("drone/*"):
        facts, xmp = inspect(path), {name.partition(":")[2]: value for name, value in expected["xmp"].items()}
        assert facts["altitude_m"] == pytest.approx(expected["gps_altitude_m"]), path.name
        assert facts["height_m"] == pytest.approx(xmp.get("RelativeAltitude", xmp.get("Height"))), path.name
        gimbal = [xmp[name] for name in (f"Gimbal{a}Degree" for a in ("Roll", "Pitch", "Yaw")) if name in xmp]
        assert list((facts["gimbal"] or {}).values()) == pytest.approx(gimbal), path.name
        yaw = xmp.get("FlightYawDegree", xmp.get("Heading", expected["xmp"].get("XMP-Camera:Yaw")))
        assert facts["heading_deg"] == pytest.approx(yaw and yaw % 360), path.name


def test_real_plot_maps(field_samples):
    for path, expected in field_samples("plots/*"):
        assert inspect(path)["plots"] == expected["plot_count"], path.name


def test_real_field_book_sheets(field_samples):
    for path, expected in field_samples("fieldbook/*"):
        facts = inspect(path)
        assert facts["columns"] == [name.lower().replace(" ", "_") for name in expected["columns"]], path.name
        assert (facts["rows"], facts["plots"]) == (expected["rows"], expected["distinct_first_column"]), path.name


def test_a_sheet_shows_what_its_columns_are_taken_for(tmp_path):
    (sheet := tmp_path / "trial.txt").write_text(
        "Trial 7\nPlot;Accession name;Rep;Scorer;Grade\n1;A;1;Ann;2\n1;A;1;Bo;3"
    )
    keys = ("kind", "rows", "plots", "plot_columns", "genotype_column", "replicate_column", "rating_columns")
    assert [inspect(sheet)[key] for key in keys] == ["sheet", 2, 1, ["plot"], "accession_name", "rep", ["grade"]]
    assert "replicate_column  rep" in run("inspect", sheet).stdout
    (sheet := tmp_path / "unusual.csv").write_text("parcela,variedad\n1,A")
    assert (inspect(sheet)["columns"], inspect(sheet)["plots"]) == (["parcela", "variedad"], None)
    sheet.write_text("plot,rep\n1,1,1")
    assert "line 2: more cells" in run("inspect", sheet, code=1).stderr


def test_a_survey_shows_what_it_holds(tmp_path):
    path = write_survey(tmp_path / "survey.gpkg", [organ("a", 5, "A", lat=1, lon=2), organ("a"), failed("b")])
    correct(path, "o0")
    assert inspect(path) == {
        "kind": "survey",
        "runs": [{"run_id": "run-1", "model": "leaf", "rows": 3}],
        "inputs": {"photo": 1},
        "rows": 3,
        "statuses": {"measured": 1, "unknown": 1, "failed": 1},
        "with_position": 1,
        "with_plot": 1,
        "first_time_utc": "2026-03-18T12:00:00.000Z",
        "last_time_utc": "2026-03-18T12:00:00.000Z",
        "plots": 0,
        "layout_plots": 0,
        "reviewed": 1,
    }
    assert "failed 1, measured 1, unknown 1" in run("inspect", path).stdout


def test_a_survey_of_the_first_release(tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "old.gpkg")) as sql:
        sql.executescript(Path(__file__).with_name("survey_v1.sql").read_text())
    assert inspect(path)["kind"] == "survey"


def test_a_camera_profile_and_a_model(tmp_path):
    (profile := tmp_path / "rover.toml").write_text(profile_text(CAMERA))
    assert inspect(profile)["mount"]["height_m"] == CAMERA.mount.height_m
    assert inspect(SHIPPED / "coffee.edgekit")["name"] == "coffee"


def test_real_photos_and_videos(field_samples):
    zoned = {
        "pixel_field.jpg": "2018-07-25T14:34:23.000Z",
        "iphone11_flower.HEIC": "2021-04-11T20:47:53.054Z",
        "sensefly_canon.jpg": "2013-06-04T17:38:03.000Z",
    }
    for path, expected in field_samples("phone/*", "drone/*", "orientation/*", "pixelformat/*"):
        facts = inspect(path)
        assert [facts["width"], facts["height"]] == expected["upright_size"], path.name
        assert place(facts) == (
            pytest.approx(place(expected), abs=1e-7) if expected.get("has_position") else (None, None)
        )
        assert facts["time_utc"] == zoned.get(path.name), path.name


def test_real_videos_give_upright_frames_at_their_true_times(field_samples):
    for path, expected in field_samples("orientation/*.mp4"):
        frames = [(frame.time_s, list(frame.image.shape[1::-1])) for frame in Video(path).frames()]
        assert frames == [
            (pytest.approx(time_s, abs=1e-4), expected["upright_size"]) for time_s in expected["frame_times_s"]
        ]


@pytest.mark.parametrize(
    ("gps", "expected"),
    [
        (gps_tags(-1.25, -36.5), (-1.25, -36.5)),
        (gps_tags(0, 34.5), (0, 34.5)),
        (gps_tags(0, 0), (None, None)),
        ({GPS.GPSVersionID: b"\2\2\0\0"}, (None, None)),
        (gps_tags(95, 10), (None, None)),
        (gps_tags(1, 2) | {GPS.GPSStatus: "V"}, (None, None)),
        (gps_tags(1, 2) | {GPS.GPSLatitudeRef: ""}, (None, None)),
    ],
)
def test_exif_positions(tmp_path, gps, expected):
    assert place(inspect(write_photo(tmp_path / "photo.jpg", blank_picture(), gps=gps))) == expected


@pytest.mark.parametrize(
    ("clock", "zone", "expected"),
    [
        ("2026:03:18 13:00:00", "+03:00", "2026-03-18T10:00:00.000Z"),
        ("2026:03:18 13:00:00", None, None),
        ("2026:03:18 13:00:00", "   :  ", None),
        ("0000:00:00 00:00:00", "+03:00", None),
    ],
)
def test_a_photo_has_a_time_only_with_its_zone(tmp_path, clock, zone, expected):
    assert inspect(write_photo(tmp_path / "photo.jpg", blank_picture(), clock=clock, zone=zone))["time_utc"] == expected


def test_the_hour_that_daylight_saving_repeats_is_not_guessed():
    def in_berlin(clock):
        tags = PhotoTags(None, None, datetime.fromisoformat(clock), None)
        return Clock(zone=ZoneInfo("Europe/Berlin")).photo_capture(tags).start_utc

    assert in_berlin("2025-10-26T02:30") is None
    assert in_berlin("2025-10-26T04:30") == datetime(2025, 10, 26, 3, 30, tzinfo=timezone.utc)


def test_a_rotation_tag_turns_the_frames(tmp_path):
    path = write_video(tmp_path / "clip.mp4", 2)
    patch_box(path, b"tkhd", 40, struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0))
    assert (inspect(path)["width"], inspect(path)["height"]) == (288, 384)
    clockwise = leaf_picture().transpose(1, 0, 2)[:, ::-1]
    assert abs(next(Video(path).frames()).image - clockwise.astype(int)).mean() < 8


@pytest.mark.parametrize(
    ("labels", "start", "source"),
    [
        (b"", "10:00:02", "video_tag"),
        (b"com.android.version", "10:00:00", "video_end_tag"),
        (b"com.apple.quicktime.creationdate..data\0\0\0\1\0\0\0\0002026-03-18T12:30:00+0300", "09:30:00", "video_tag"),
    ],
)
def test_video_start_follows_each_makers_habit(tmp_path, labels, start, source):
    path = write_video(tmp_path / "clip.mp4", 20, picture=blank_picture(), created=START + timedelta(seconds=2))
    add_box(path, b"udta", bytes(8) + labels + b"-01.2500+036.8000/")
    facts = inspect(path.rename(tmp_path / "no suffix"))
    assert (facts["time_utc"], facts["time_source"]) == (f"2026-03-18T{start}.000Z", source)
    assert place(facts) == (-1.25, 36.8)


@pytest.mark.parametrize(
    ("name", "cause"),
    [("notes.txt", "not a photo, video, position"), ("a.jpg", "not a JPEG"), ("a.mp4", "not a readable video")],
)
def test_other_files_are_refused_by_name(tmp_path, name, cause):
    (tmp_path / name).write_text("plot 12 was lodged")
    result = CliRunner().invoke(main, ["inspect", str(tmp_path / name)])
    assert (result.exit_code, result.stdout) == (1, "")
    assert f"{name}: {cause}" in result.stderr


def test_a_path_may_be_text(tmp_path):
    assert inspect_file(str(write_photo(tmp_path / "photo.jpg", blank_picture())))["width"] == 384
