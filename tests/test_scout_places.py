"""Positions, plots and notes of scouted files, as a user gets them."""

import json
import shutil
from datetime import timedelta

import cv2
import msgspec
import numpy as np
import PIL.Image
import pytest
import scout_setup
from field_files import START, lat_at, leaf_picture, write_photo, write_track, write_video
from flight_files import dataflash, write_drone_photo
from scout_setup import stored
from surveys import csv_rows, run

from edgekit.bundle import Bundle, write_bundle
from edgekit.geo.camera import CameraProfile, Lens, Mount, profile_text
from edgekit.geo.fix import metres_per_degree
from edgekit.manifest import Card
from edgekit.sources.clock import Clock

LENS = Lens(384, 288, 400, 400, 191.5, 143.5)
NORTH_M, _ = metres_per_degree(0.5)
DRONE = CameraProfile(LENS, Mount("drone", forward_m=3, stabilised=True))
FIELD_BOOK = "in/{}_Root1_image{}_1_2026-03-18-13-00-0{}.jpg"
here = scout_setup.here


def write_map(path, **seconds):
    """Each plot spans the stretch that the tracks cover between two of their seconds."""
    features = [
        {"type": "Feature", "properties": {"plot": name}, "geometry": {"type": "Polygon", "coordinates": [ring]}}
        for name, (start, end) in seconds.items()
        for south, north in [(lat_at(start), lat_at(end))]
        for ring in [[[32.499, south], [32.501, south], [32.501, north], [32.499, north], [32.499, south]]]
    ]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def write_subtitles(path, lat):
    cue = "{0}\n00:00:0{0},000 --> 00:00:0{1},000\n[latitude: {2:.6f}] [longitude: 32.500000] [rel_alt: 8.0 abs_alt: 9]"
    angles = " [gb_yaw: 0.0 gb_pitch: -90.0 gb_roll: 0.0] \n\n"
    path.write_text("".join(cue.format(second, second + 1, lat) + angles for second in range(2)))


def test_options_given_one_run_at_a_time_end_as_if_given_together(scout, here):
    clip = write_video(here / "clip.mp4", 3, created=START + timedelta(seconds=1))
    (log := here / "flight.bin").write_bytes(dataflash([6] * 20))
    options = {"gps": log, "camera": DRONE, "plots": write_map(here / "map.geojson", a=(-20, 8), b=(8, 40))}
    [early] = scout.stream(clip, "early.gpkg", **options)
    [late] = scout.stream(clip, "late.gpkg", **options, clock=Clock(offset_s=12))
    assert [(row.position_kind, row.plot_id) for row in (early, late)] == [("organ", "a"), ("organ", "b")]
    assert (early.lat - lat_at(1 + early.frame_time_s)) * NORTH_M == pytest.approx(3, abs=1)
    assert early.area_cm2 == pytest.approx(early.area_px * (1200 / 400) ** 2, rel=0.01)

    for order in (list(options), list(options)[::-1]):
        survey = f"{order[0]}.gpkg"
        for name in order:
            scout.stream(clip, survey, **{name: options[name]}).finish()
        assert stored(survey) == [early]
        summary = scout.stream(clip, survey, clock=Clock(offset_s=12)).finish()
        assert (stored(survey), summary.regeotagged, summary.replotted) == ([late], 1, 1)
        before = (here / survey).read_bytes()
        scout.stream(clip, survey).finish()
        scout.stream(clip, survey, **options, clock=Clock(offset_s=12)).finish()
        assert (here / survey).read_bytes() == before


def test_each_video_takes_the_subtitles_beside_it_unless_a_given_log_covers_it(here):
    for frames, name in enumerate("abc", 2):
        write_video(here / f"{name}.mp4", frames, created=START + timedelta(days=name != "a"))
    write_subtitles(here / "a.SRT", 1.25)
    write_subtitles(here / "b.srt", 2.25)
    (here / "c.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nPlot 7, with rust\n")
    (here / "drone.toml").write_text(profile_text(DRONE))

    assert "cannot fit 3 videos" in run("scout", ".", "--gps", "a.SRT", code=1).stderr
    assert "Warning" not in run("scout", ".", "--camera", "drone.toml").stderr
    assert [(row.lat and round(row.lat, 2), row.position_kind) for row in stored()] == [
        (1.25, "organ"),
        (2.25, "organ"),
        (None, None),
    ]
    run("scout", ".", "--gps", write_track(here / "track.nmea"))
    run("scout", ".")
    assert [row.lat and round(row.lat, 2) for row in stored()] == [0.5, 2.25, None]


def test_a_drone_photo_projects_by_itself_and_a_profile_of_another_shape_is_left_out(scout, here):
    with PIL.Image.open(write_drone_photo(here / "tags.jpg")) as tags:
        PIL.Image.fromarray(leaf_picture()[..., ::-1]).save("dji.jpg", exif=tags.info["exif"], xmp=tags.info["xmp"])
    [assessed] = scout.assess("dji.jpg")
    wide = CameraProfile(Lens(1920, 1080, 900, 900, 960, 540), Mount("drone"))
    scouting = scout.stream("dji.jpg", camera=wide)
    assert list(scouting) == [assessed]
    assert (assessed.position_kind, assessed.area_cm2 > 0) == ("organ", True)
    assert "1920x1080" in scouting.summary.warnings[0]


def test_field_book_photos_reach_breedbase_in_two_commands_and_failed_ones_keep_their_plot(here):
    for number, plot in enumerate(("2339223", "2339223", "2339224")):
        write_photo(here / FIELD_BOOK.format(plot, number + 1, number), leaf_picture(number))
    (here / FIELD_BOOK.format("2339225", 1, 9)).touch()
    shutil.copy(FIELD_BOOK.format("2339224", 3, 2), FIELD_BOOK.format("2339226", 1, 1))

    for _ in range(2):
        run("scout", "in", code=1)
        assert {(row.plot_id, row.root_id, row.slice_id, row.status == "failed") for row in stored()} == {
            ("2339223", "1", "1", False),
            ("2339223", "1", "2", False),
            ("2339224", "1", "3", False),
            ("2339225", "1", "1", True),
        }
    upload = run("table", "survey.gpkg", "--format", "breedbase", "--trait", "rust|CO_1:1", "--rule", "worst-slice")
    worst = [max(row.severity_pct or 0 for row in stored() if row.plot_id == plot) for plot in ("2339223", "2339224")]
    *values, lacking = (list(row.values())[1] for row in csv_rows(upload))
    assert ([*map(float, values)], lacking) == (pytest.approx(worst, abs=1e-3), ".")


def test_a_forgotten_pattern_or_qr_option_labels_the_rows_and_stays(here):
    picture, code = leaf_picture().copy(), cv2.QRCodeEncoder.create().encode("0207")
    picture[: 5 * len(code), : 5 * len(code)] = np.kron(code, np.ones((5, 5), np.uint8))[..., None]
    write_photo(here / "in/loose.jpg", picture)
    write_photo(here / "in/plot_0101/a.jpg", leaf_picture())
    for options in ([], ["--qr"], ["--pattern", "plot_{plot}/*"], []):
        run("scout", "in", *options)
    assert "have no label" in run("scout", "in", "-o", "other.gpkg", "--pattern", "row_{plot}/*").stderr
    run("scout", "in", "-o", "direct.gpkg", "--qr", "--pattern", "plot_{plot}/*")
    assert stored() == stored("direct.gpkg")
    assert {(row.plot_id, row.plot_source) for row in stored()} == {("0207", "qr"), ("0101", "pattern")}


def test_a_stored_map_serves_later_runs_and_a_new_one_replaces_only_its_own_ground(here):
    track = write_track(here / "track.nmea", range(60))
    for second in (5, 45):
        write_photo(here / f"{second}.jpg", leaf_picture(), clock=f"2026:03:18 10:00:{second:02}", zone="Z")
    run("scout", "5.jpg", "--gps", track, "--plots", write_map(here / "1.geojson", near=(0, 20), far=(30, 60)))
    assert "1 in a plot" in run("scout", "45.jpg", "--gps", track).stderr
    assert [row.plot_id for row in stored()] == ["near", "far"]
    run("scout", "45.jpg", "--plots", write_map(here / "2.geojson", renamed=(0, 21)))
    assert [row.plot_id for row in stored()] == ["renamed", "far"]
    assert {row["plot_id"] for row in csv_rows(run("table", "survey.gpkg"))} == {"renamed", "far"}


def test_a_models_caveat_goes_with_every_run_table_and_report(here):
    bundle, caveat = Bundle.open("leaf"), "Checked on three photos only."
    manifest = msgspec.structs.replace(bundle.manifest, card=Card(caveat=caveat))
    write_bundle(here / "mine.edgekit", manifest, {name: bundle.read(name) for name in manifest.sha256})
    write_photo(here / "leaf.jpg", leaf_picture())
    assert all(caveat in run("scout", "leaf.jpg", "-m", "mine.edgekit").stderr for _ in range(2))
    assert caveat in run("table", "survey.gpkg").stderr
    run("report", "survey.gpkg")
    assert caveat in (here / "survey.html").read_text(encoding="utf-8")


def test_the_explanation_index_is_a_run_of_its_own_and_the_default_named_is_not(here):
    write_photo(here / "leaf.jpg", leaf_picture())
    run("scout", "leaf.jpg")
    assert "Already in the survey" in run("scout", "leaf.jpg", "--severity", "area").stderr
    assert "not an area" in run("scout", "leaf.jpg", "--severity", "explanation").stderr
    assert [row.severity_method for row in stored()] == ["lesion_area", "explanation"]
    assert len(csv_rows(run("table", "survey.gpkg"))) == 2


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        ("a.jpg csi://0", 2, "a command each"),
        ("a.jpg --gps gpsd://", 2, "cannot place files"),
        ("a.jpg --view", 2, "for live cameras"),
        ("a.jpg --duration 5", 2, "watched folders"),
        ("a.jpg --mqtt-ca ca.pem", 2, "need --mqtt"),
        ("a.jpg --crs EPSG:32636", 2, "need --plots"),
        ("a.jpg --pattern {row}", 1, "must name {plot}"),
        ("a.jpg --camera missing.toml", 1, "missing.toml"),
        ("csi://0 csi:0", 2, "named twice"),
        ("csi://0 --gps track.nmea", 2, "needs a live receiver"),
        ("csi://0 --gps gpsd://a/b", 1, "not a live position source"),
        ("csi://0 --annotated marked", 2, "not for a live camera"),
        ("watch:missing", 1, "no such folder"),
    ],
)
def test_what_cannot_work_is_refused_before_a_survey_is_made(here, arguments, code, message):
    assert message in run("scout", *arguments.split(), code=code).stderr
    assert not (here / "survey.gpkg").exists()


def test_every_command_counts_rows_without_a_plot_alike(here):
    for name, seed in (("plot_A", 0), ("stray", 1)):
        write_photo(here / "in" / f"{name}.jpg", np.roll(leaf_picture(), seed, axis=1))
    (here / "in" / "broken.jpg").write_bytes(b"no photo")
    scouted = run("scout", "in", "--pattern", "plot_{plot}", code=1)
    for result in (scouted, run("table", "survey.gpkg"), run("plots", "survey.gpkg")):
        assert "Unassigned: 1 of the rows have no label" in result.stderr
        assert result is scouted or "Unassigned: 1 of the failed files have no label" in result.stderr
