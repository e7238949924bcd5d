import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from field_files import START, blank_picture, gps_tags, leaf_picture, write_photo, write_track

from edgekit.errors import SurveyError
from edgekit.survey import Survey

VERSION_1 = Path(__file__).with_name("survey_v1.sql")


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    write_photo(folder / "a.jpg", leaf_picture(), gps=gps_tags(-1.25, 36.5), clock="2026:03:18 10:00:00", zone="Z")
    write_photo(folder / "b.jpg", blank_picture())
    return folder


@pytest.fixture
def survey_path(scout, photos, tmp_path):
    scout.stream(photos, tmp_path / "survey.gpkg", gps=write_track(tmp_path / "track.nmea")).finish()
    return tmp_path / "survey.gpkg"


def execute(path, script):
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script)
    return path


def test_a_survey_returns_the_rows_and_pictures_that_assess_gives(scout, photos, survey_path):
    expected = scout.assess(photos / "a.jpg") + scout.assess(photos / "b.jpg")
    with Survey(survey_path) as survey:
        assert survey.runs() == [scout.run]
        rows = list(survey.observations())
        pictures = survey.pictures(rows[0])
        assert survey.pictures(rows[-1]) is None
    assert rows == expected
    assert pictures.window_xyxy == expected[0].organ.window_xyxy
    assert np.array_equal(pictures.mask, expected[0].organ.mask)
    assert cv2.absdiff(pictures.crop, expected[0].organ.crop).mean() < 8
    assert pictures.explanation.shape == expected[0].organ.explanation.shape


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's ogrinfo and ogr2ogr are not installed")
def test_gdal_reads_the_survey_without_a_warning(survey_path):
    listing = subprocess.run(["ogrinfo", "-ro", "-al", "-so", survey_path], capture_output=True, text=True, check=True)
    assert listing.stderr == ""
    assert "Layer name: track" in listing.stdout
    assert 'ID["EPSG",4326]' in listing.stdout

    export = ["ogr2ogr", "-f", "GeoJSON", "/vsistdout/", survey_path, "observations"]
    features = json.loads(subprocess.run(export, capture_output=True, check=True).stdout)["features"]
    assert features[0]["geometry"] == {"type": "Point", "coordinates": [36.5, -1.25]}
    assert features[0]["properties"]["time_utc"].startswith("2026-03-18T10:00:00")
    assert features[-1]["geometry"] is None


def test_a_copy_of_the_file_alone_holds_every_acknowledged_row(scout, photos, survey_path, tmp_path):
    execute(survey_path, "PRAGMA journal_mode = WAL")
    new = write_photo(tmp_path / "new.jpg", leaf_picture(1))
    copy = tmp_path / "copy.gpkg"
    [row, *_] = scout.stream(new, survey_path, on_progress=lambda done, total: shutil.copy(survey_path, copy))
    with Survey(copy) as survey:
        assert row in survey.observations()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: execute(path, "UPDATE edgekit_survey SET format_version = 2"), "format 2 is newer"),
        (lambda path: execute(path, "DROP TABLE edgekit_survey; PRAGMA journal_mode = WAL"), "not an edgekit survey"),
        (lambda path: path.write_text("plot,severity\n" * 100), "not an edgekit survey"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "malformed"),
    ],
    ids=["newer", "foreign", "text", "cut short"],
)
def test_other_files_are_refused_by_name_and_left_untouched(scout, photos, survey_path, spoil, cause):
    spoil(survey_path)
    before = {path: path.read_bytes() for path in survey_path.parent.iterdir()}
    with pytest.raises(SurveyError, match=f"survey.gpkg.*{cause}"):
        scout.stream(photos, survey_path).finish()
    with pytest.raises(SurveyError, match=f"survey.gpkg.*{cause}"):
        Survey(survey_path)
    assert {path: path.read_bytes() for path in survey_path.parent.iterdir()} == before


def test_a_write_that_fails_stops_the_run_and_acknowledges_nothing(scout, survey_path, tmp_path):
    execute(survey_path, "CREATE TRIGGER full BEFORE INSERT ON pictures BEGIN SELECT RAISE(ABORT, 'disk is full'); END")
    before = survey_path.read_bytes()
    acknowledged = []
    with pytest.raises(SurveyError, match=r"survey\.gpkg: disk is full"):
        acknowledged.extend(scout.stream(write_photo(tmp_path / "new.jpg", leaf_picture(1)), survey_path))
    assert acknowledged == []
    assert survey_path.read_bytes() == before


def test_a_version_1_survey_opens_and_takes_more_rows(scout, photos, tmp_path):
    path = execute(tmp_path / "old.gpkg", VERSION_1.read_text(encoding="utf-8"))
    added = list(scout.stream(photos, path))
    with Survey(path) as survey:
        measured, small, failed, *rest = survey.observations()
        assert survey.runs()[0].classes == ["healthy", "stressed"]
        assert np.bincount(survey.pictures(measured).mask.ravel()).tolist() == [32, 24, 8]
    assert (measured.severity_pct, measured.box_xyxy, measured.time_utc) == (25, (10, 20, 110, 70), START)
    assert (measured.lat, measured.lon, measured.position_source) == (0.5, 32.5, "track")
    assert (small.reason, failed.status) == ("too_small", "failed")
    assert rest == added


@pytest.mark.skipif(not shutil.which("ogrinfo"), reason="GDAL's ogrinfo and ogr2ogr are not installed")
def test_a_survey_that_a_gis_has_indexed_takes_more_rows_and_maps_them(scout, survey_path, tmp_path):
    for change in ("SELECT CreateSpatialIndex('observations', 'geom')", "RECOMPUTE EXTENT ON observations"):
        subprocess.run(["ogrinfo", survey_path, "-sql", change], capture_output=True, check=True)
    scout.stream(write_photo(tmp_path / "new.jpg", leaf_picture(1), gps=gps_tags(5, 40)), survey_path).finish()

    def listing(*options):
        return subprocess.check_output(["ogrinfo", "-ro", *options, survey_path, "observations"], text=True)

    assert "- (40.000000, 5.000000)" in listing("-so")
    assert "new.jpg" in listing("-spat", "39", "4", "41", "6")


def test_a_survey_that_is_open_in_a_gis_takes_more_rows(scout, survey_path, tmp_path):
    with closing(sqlite3.connect(survey_path)) as gis:
        gis.executescript("PRAGMA journal_mode = WAL; SELECT * FROM observations")
        [row, *_] = scout.stream(write_photo(tmp_path / "new.jpg", leaf_picture(1)), survey_path)
        copy = shutil.copy(survey_path, tmp_path / "copy.gpkg")
    with Survey(copy) as survey:
        assert row in survey.observations()


def test_a_survey_keeps_the_grades_and_a_clock_without_a_zone(scout, tmp_path):
    photo = write_photo(tmp_path / "new.jpg", blank_picture(), clock="2026:03:18 13:00:05")
    scout.stream(photo, tmp_path / "survey.gpkg").finish()
    with closing(sqlite3.connect(tmp_path / "survey.gpkg")) as database:
        clock, grades = database.execute("SELECT camera_clock, grades FROM inputs JOIN runs USING (run_id)").fetchone()
    assert clock == "2026-03-18T13:00:05"
    assert json.loads(grades)[-1]["up_to_pct"] == 100
