import math
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from field_files import START, write_photo
from flight_files import write_drone_photo
from PIL.ExifTags import Base
from pyproj import Geod

from edgekit.cli import main
from edgekit.errors import InputError
from edgekit.geo.camera import CameraProfile, Lens, Mount, profile_text, read_camera
from edgekit.geo.fix import Attitude, Fix, Position
from edgekit.geo.geotag import Capture
from edgekit.geo.logs import read_track
from edgekit.geo.projection import project
from edgekit.geo.track import Track
from edgekit.scenes.field import PIXELS_PER_M, lat_lon_at, render_field
from edgekit.scenes.recording import write_nmea
from edgekit.scenes.rover import FRAME_WH, RoverPass
from edgekit.sources.clock import Clock
from edgekit.sources.photo_tags import read_photo_tags
from edgekit.vision.decode import PhotoFile

EARTH = Geod(ellps="WGS84")
LENS = Lens(1000, 800, 1000, 1000, 499.5, 399.5)
HERE = Fix(Position(-35, 149), None, accuracy_m=0.02, height_m=10, attitude=Attitude(0, 0, 0))
CENTRE, DRONE, ROVER = (500, 400), Mount("drone"), Mount("rover", height_m=1)
TAN_30 = math.tan(math.radians(30))


def place(mount=DRONE, pixel=CENTRE, lens=LENS, **pose):
    return project(CameraProfile(lens, mount), replace(HERE, **pose), (1000, 800), [pixel], [100])[0]


def north_east_m(point, origin=HERE.position):
    bearing, _, distance = EARTH.inv(origin[1], origin[0], point.lon, point.lat)
    return distance * math.cos(math.radians(bearing)), distance * math.sin(math.radians(bearing))


@pytest.mark.parametrize(
    ("setting", "expected_m"),
    [
        ({"pixel": (600, 200)}, (2, 1)),
        ({"pixel": (600, 200), "attitude": Attitude(0, 0, 90)}, (-1, 2)),
        ({"attitude": Attitude(30, 0, 0)}, (0, -10 * TAN_30)),
        ({"attitude": Attitude(0, 30, 90)}, (0, 10 * TAN_30)),
        ({"attitude": Attitude(9, 9, 9), "gimbal": Attitude(0, -45, 180)}, (-10, 0)),
        ({"attitude": Attitude(9, 9, 0), "mount": Mount("drone", stabilised=True)}, (0, 0)),
        ({"mount": Mount("drone", canopy_height_m=2, pitch_deg=-45, yaw_deg=90)}, (0, 8)),
        ({"mount": Mount("rover", height_m=1, forward_m=2, right_m=1), "attitude": Attitude(0, 0, 90)}, (-1, 2)),
        ({"mount": Mount("rover", height_m=1, down_m=1), "attitude": Attitude(0, 30, 0)}, (1, 0)),
        ({"mount": ROVER, "pixel": (500, 0), "attitude": None, "course_deg": 180, "speed_m_s": 0}, (-0.4, 0)),
    ],
)
def test_positions_agree_with_plain_trigonometry(setting, expected_m):
    assert north_east_m(place(**setting)) == pytest.approx(expected_m, abs=1e-3)


def test_area_grows_with_the_square_of_height_and_the_cube_of_slant():
    assert place().area_cm2 == pytest.approx(100)
    assert place(height_m=20).area_cm2 == pytest.approx(400)
    assert place(gimbal=Attitude(0, -30, 0)).area_cm2 == pytest.approx(800, rel=1e-3)


def test_distortion_and_frame_scale_are_undone():
    lens = Lens(1000, 800, 1000, 1000, 499.5, 399.5, (-0.3, 0, 0, 0, 0))
    shrink = 1 - 0.3 * (0.4**2 + 0.3**2)
    pixel = np.array([500 + 400 * shrink, 400 - 300 * shrink])
    [point] = project(CameraProfile(lens, DRONE), HERE, (2000, 1600), [2 * pixel], [None])
    assert (north_east_m(point), point.area_cm2) == (pytest.approx((3, 4), abs=1e-3), None)
    with pytest.raises(InputError, match=r"1000x800.*1920x1080"):
        project(CameraProfile(lens, DRONE), HERE, (1920, 1080), [pixel], [1])


def test_a_point_may_lie_across_the_antimeridian():
    point = place(pixel=(900, 400), position=Position(-17, 179.99999))
    assert -180 < point.lon < 0
    assert north_east_m(point, (-17, 179.99999)) == pytest.approx((0, 4), abs=1e-3)


@pytest.mark.parametrize(
    "setting",
    [
        {"height_m": None},
        {"height_m": -2.4},
        {"attitude": None},
        {"attitude": None, "course_deg": 90, "speed_m_s": 0.1},
        {"mount": ROVER, "attitude": None, "course_deg": 90, "turned_about": True},
        {"gimbal": Attitude(0, -5, 0)},
        {"gimbal": Attitude(0, 60, 0)},
        {"lens": Lens(1000, 800, 400, 400, 499.5, 399.5, (-0.5, 0, 0, 0, 0)), "pixel": (0, 0)},
    ],
)
def test_nothing_is_placed_without_height_heading_or_ground(setting):
    assert place(**setting) is None


def test_the_stated_accuracy_matches_the_scatter_that_the_documented_errors_cause():
    rng, pixel = np.random.default_rng(0), (900, 100)
    truth = place(pixel=pixel)
    trials = [
        place(pixel=pixel, height_m=rng.normal(10, 0.5), attitude=Attitude(*rng.normal(0, (1.5, 1.5, 3))))
        for _ in range(200)
    ]
    scatter_m = np.sqrt(np.mean([math.hypot(*north_east_m(trial, truth)) ** 2 for trial in trials]))
    assert truth.accuracy_m == pytest.approx(scatter_m, rel=0.15)
    assert place(accuracy_m=None).accuracy_m is None


@pytest.fixture(scope="module")
def field():
    return render_field(seed=1, plot_severities_pct=[5], plants_per_plot=4)


@pytest.mark.parametrize("states_course", [True, False])
def test_leaves_of_a_rendered_pass_land_within_centimetres_also_in_reverse(tmp_path, field, states_course):
    drive = RoverPass(field, frame_count=150, speed_m_s=0.3)
    write_nmea(drive, tmp_path / "pass.nmea")
    track = read_track(tmp_path / "pass.nmea")
    if not states_course:
        track = Track([replace(fix, course_deg=None, speed_m_s=None) for fix in track.fixes])
    lens = Lens(*FRAME_WH, PIXELS_PER_M, PIXELS_PER_M, 959.5, 539.5)
    camera = CameraProfile(lens, Mount("rover", height_m=1, yaw_deg=-90, about_turn="reverses"))
    capture, errors_m = Capture(drive.start_utc, "given"), []
    assert {drive.pose(frame).course_deg for frame in range(150)} == {90, 270}
    for frame in range(16, 150, 3):
        centres = [np.reshape(view.box_xyxy, (2, 2)).mean(axis=0) for view in drive.truth(frame)]
        points = project(camera, capture.pose(frame / 30, track), FRAME_WH, centres, [4000] * len(centres))
        for point, centre in zip(points, centres, strict=True):
            errors_m.append(math.hypot(*north_east_m(point, lat_lon_at(*(centre + drive.pose(frame).window_xyxy[:2])))))
            assert point.area_cm2 == pytest.approx(10)
    assert max(errors_m) < 0.02
    assert points[0].tag(capture.geotag(1, track))[2:7] == (*points[0][:2], "track", "organ", 4)


def test_a_standing_receivers_noise_is_no_course():
    rng = np.random.default_rng(0)
    fixes = [
        Fix(Position(*rng.normal(1, 3e-6, 2)), START + timedelta(seconds=second), course_deg=7, speed_m_s=0.2)
        for second in range(30)
    ]
    assert Track(fixes).pose_at(START + timedelta(seconds=28.5)).course_deg is None


def capture_of(path):
    return Clock().photo_capture(read_photo_tags(PhotoFile(path, path.read_bytes())))


@pytest.mark.parametrize(
    ("tags", "focal_px"),
    [
        ({}, 24 * 500 / 43.267),
        ({"exif_tags": {Base.FocalLength: 4.0, Base.FocalPlaneXResolution: 25400.0}}, 400),
        ({"DewarpData": "2026-01-01;3000,3000,0,0,-0.2,0,0,0,0", "DewarpFlag": 1}, 300),
    ],
)
def test_a_drone_photo_projects_without_a_profile(tmp_path, tags, focal_px):
    capture = capture_of(write_drone_photo(tmp_path / "a.jpg", RtkFlag=50, RtkStdLat=0.03, RtkStdLon=0.04, **tags))
    [point] = project(capture.camera, capture.pose(), (400, 300), [(200, 50)], [1])
    assert north_east_m(point, (0.5, 32.5)) == pytest.approx((0, 1000 / focal_px), abs=1e-3)
    assert capture.geotag()[-3:] == ("vehicle", 4, 0.05)


@pytest.mark.parametrize(
    "tags",
    [
        {"orientation": 3},
        {"size": (300, 300)},
        {"exif_tags": {Base.DigitalZoomRatio: 2.0}},
        {"exif_tags": {Base.FocalLengthIn35mmFilm: 0}},
        {"GimbalPitchDegree": "0", "GimbalYawDegree": "0"},
        {"RelativeAltitude": "nan"},
    ],
)
def test_a_drone_photo_with_doubtful_tags_keeps_the_vehicles_position(tmp_path, tags):
    capture = capture_of(write_drone_photo(tmp_path / "a.jpg", **tags))
    assert project(capture.camera, capture.pose(), (400, 300), [(200, 299)], [1]) == [None]
    assert capture.geotag().lat == 0.5


@pytest.mark.parametrize(("name", "vehicle"), [("rover", "rover"), ("drone-nadir", "drone")])
def test_the_example_profiles_load(name, vehicle):
    assert read_camera(Path(__file__).parents[1] / "calibration" / "cameras" / f"{name}.toml").mount.vehicle == vehicle


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("yaw_deg", "yaw", "yaw"),
        ("height_m = 1\n", "", "height_m"),
        ("fx_px = 1000", "fx_px = nan", "fx_px"),
        ("=", ":", "line"),
    ],
)
def test_a_faulty_profile_is_refused_with_its_cause(tmp_path, old, new, cause):
    (tmp_path / "camera.toml").write_text(profile_text(CameraProfile(LENS, ROVER)).replace(old, new))
    with pytest.raises(InputError, match=f"camera.toml.*{cause}"):
        read_camera(tmp_path / "camera.toml")


def render_boards(folder, tilt):
    """9 x 7 squares, through a lens with a focal length of 500 px and barrel distortion."""
    y, x = (np.mgrid[:720, :960] + 0.5) * 2 / 3 - 0.5
    seen = np.dstack([x - 325, y - 235]).astype(np.float32) / 500
    flat = seen
    for _ in range(8):
        flat = seen / (1 - 0.1 * (flat**2).sum(axis=2, keepdims=True))
    for index in range(8):
        across, down = math.cos(index * math.pi / 4), math.sin(index * math.pi / 4)
        turn = cv2.Rodrigues(np.array([tilt * down, -tilt * across, 0.1]))[0]
        to_picture = np.column_stack([turn[:, :2], (4.6 * across, 4 * down, 18)])
        u, v = cv2.split(cv2.perspectiveTransform(flat, np.linalg.inv(to_picture)) + np.float32([4.5, 3.5]))
        is_dark = (u > 0) & (u < 9) & (v > 0) & (v < 7) & ((u.astype(int) + v.astype(int)) % 2 == 0)
        grey = cv2.resize(np.where(is_dark, 30, 220).astype(np.uint8), (640, 480), interpolation=cv2.INTER_AREA)
        write_photo(folder / f"{index}.jpg", cv2.cvtColor(cv2.GaussianBlur(grey, (0, 0), 0.8), cv2.COLOR_GRAY2BGR))


def calibrate(folder, *options):
    return CliRunner().invoke(main, ["calibrate", str(folder), "-o", str(folder / "camera.toml"), *options])


def test_calibrate_recovers_the_lens_of_rendered_boards(tmp_path):
    render_boards(tmp_path, tilt=0.5)
    (tmp_path / "broken.jpg").write_text("no photo")
    result = calibrate(tmp_path, "--vehicle", "rover", "--height", "1.2")
    assert (result.exit_code, result.stdout) == (0, ""), result.output
    assert "broken.jpg" in result.stderr
    profile = read_camera(tmp_path / "camera.toml")
    lens = profile.lens
    assert (lens.fx_px, lens.fy_px, lens.cx_px, lens.cy_px) == pytest.approx((500, 500, 325, 235), abs=3)
    assert lens.distortion == pytest.approx((-0.1, 0, 0, 0, 0), abs=0.01)
    assert profile.mount == Mount("rover", height_m=1.2)
    assert "exists already" in calibrate(tmp_path, "--vehicle", "drone").stderr
    assert calibrate(tmp_path, "--vehicle", "rover").exit_code == 2


def test_calibrate_refuses_boards_that_all_face_the_camera(tmp_path):
    render_boards(tmp_path, tilt=0)
    assert "tilt the board" in calibrate(tmp_path, "--vehicle", "drone").stderr
    assert not (tmp_path / "camera.toml").exists()
