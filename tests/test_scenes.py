"""The renderer's truth must agree with its pixels, because models and benchmarks are held to it."""

import math
from datetime import timedelta
from typing import get_args

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgekit.scenes.blades import Shape
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.field import PIXELS_PER_M, lat_lon_at, render_field
from edgekit.scenes.leaves import Cutout, render_leaf
from edgekit.scenes.lesions import Disease, paint_lesions
from edgekit.scenes.recording import write_nmea, write_video
from edgekit.scenes.rover import RoverPass
from edgekit.scenes.soil import render_soil

GREEN, BROWN = (50, 130, 70), (40, 70, 140)
seeds = st.integers(0, 2**32 - 1)
quick = settings(max_examples=40, deadline=None, derandomize=True)


def plain(height, width, colour):
    return np.full((height, width, 3), colour, np.uint8)


def tile():
    """An opaque 80 x 40 cutout whose top right quarter is lesion."""
    image, lesion = plain(40, 80, GREEN), np.zeros((40, 80), bool)
    lesion[:20, 40:] = True
    image[lesion] = BROWN
    return Cutout(image, np.full((40, 80), 255, np.uint8), lesion)


@pytest.fixture(scope="module")
def field():
    return render_field(seed=0)


@quick
@given(seeds, st.sampled_from(get_args(Shape)), st.integers(64, 220), st.floats(0, 95))
def test_a_leaf_fills_its_canvas_and_has_the_severity_asked_for(seed, shape, length_px, severity_pct):
    cutout = render_leaf(np.random.default_rng(seed), length_px, severity_pct, shape=shape)
    leaf = cutout.alpha >= 128
    assert cutout.image.shape == (leaf.shape[0], length_px, 3)
    assert leaf.any(axis=0).mean() > 0.8
    assert not (cutout.lesion & ~leaf).any()
    assert 100 * cutout.lesion.sum() / leaf.sum() == pytest.approx(severity_pct, abs=1)


def test_the_seed_decides_the_leaf():
    first, again, other = (render_leaf(np.random.default_rng(seed), 90, 10).image for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("disease", get_args(Disease))
def test_lesions_show_where_the_mask_says_and_only_on_the_leaf(disease):
    photo = plain(140, 180, GREEN)
    leaf = cv2.ellipse(np.zeros((140, 180), np.uint8), (90, 70), (80, 55), 0, 0, 360, 1, -1) > 0
    painted, lesion = paint_lesions(np.random.default_rng(0), photo, leaf, 20, disease=disease)
    change = np.abs(painted.astype(int) - GREEN).sum(axis=2)
    assert (photo == GREEN).all()
    assert not change[~leaf].any()
    assert change[lesion].mean() > 3 * change[leaf & ~lesion].mean()


def test_a_photos_shading_shows_through_its_lesions():
    photo = plain(100, 200, GREEN)
    photo[::2] //= 2
    painted, lesion = paint_lesions(np.random.default_rng(0), photo, np.ones((100, 200), bool), 60, disease="blight")
    assert painted[::2][lesion[::2]].mean() < 0.7 * painted[1::2][lesion[1::2]].mean()


@pytest.mark.parametrize(("has_leaf", "severity_pct"), [(True, 0), (False, 50)])
def test_nothing_to_paint_leaves_the_photo_alone(has_leaf, severity_pct):
    leaf = np.full((20, 20), has_leaf)
    painted, lesion = paint_lesions(np.random.default_rng(0), plain(20, 20, GREEN), leaf, severity_pct)
    assert (painted == GREEN).all()
    assert not lesion.any()


@quick
@given(seeds, st.integers(32, 120), st.integers(32, 120))
def test_soil_is_textured_and_redder_than_it_is_blue(seed, height, width):
    soil = render_soil(np.random.default_rng(seed), height, width)
    assert (soil.shape, soil.dtype) == ((height, width, 3), np.uint8)
    assert soil[..., 1].std() > 3
    assert soil[..., 2].mean() > soil[..., 0].mean()


@pytest.mark.parametrize(
    ("angle_deg", "mirror", "lesion_xy"),
    [(0, False, (70, 40)), (0, True, (70, 60)), (90, False, (60, 70)), (180, False, (30, 60))],
)
def test_picture_and_truth_turn_clockwise_together(angle_deg, mirror, lesion_xy):
    canvas = Canvas(plain(100, 100, 200))
    canvas.place(tile(), (49.5, 49.5), 80, angle_deg, mirror=mirror)
    assert canvas.lesion[lesion_xy[::-1]]
    assert np.array_equal(canvas.lesion, (canvas.image == BROWN).all(axis=2))


@quick
@given(st.floats(24, 150), st.floats(-360, 360))
def test_scaling_and_turning_keep_area_and_severity(length_px, angle_deg):
    canvas = Canvas(plain(200, 200, 200))
    canvas.place(tile(), (100.3, 99.8), length_px, angle_deg)
    area = np.count_nonzero(canvas.instances)
    assert area == pytest.approx(length_px**2 / 2, rel=0.1)
    assert canvas.lesion.sum() / area == pytest.approx(0.25, abs=0.04)


def test_later_leaves_cover_earlier_ones_and_borders_clip():
    background = plain(100, 100, 200)
    canvas = Canvas(background)
    places = [((49.5, 49.5), 0), ((-500, 900), 0), ((99.5, 39.5), 0)]
    assert [canvas.place(tile(), centre, 80, angle) for centre, angle in places] == [1, 2, 3]
    assert canvas.instances[40, [5, 30, 55, 70, 99]].tolist() == [0, 1, 1, 3, 3]
    assert canvas.lesion[40, [55, 70]].tolist() == [True, False]
    assert (background == 200).all()


def test_a_shadow_falls_to_the_lower_right_only():
    canvas = Canvas(plain(100, 120, 200))
    canvas.place(tile(), (49.5, 49.5), 80, 0)
    assert canvas.image[71, 50, 0] < 170
    assert (canvas.image[:29] == 200).all()
    assert (canvas.image[80:] == 200).all()


def test_shrinking_averages_fine_detail():
    stripes = plain(200, 400, 0)
    stripes[:, ::2] = 200
    canvas = Canvas(plain(100, 100, 100))
    canvas.place(Cutout(stripes, np.full((200, 400), 255, np.uint8), stripes[..., 0] < 0), (50, 50), 57, 20, shadow=0)
    assert np.abs(canvas.image.astype(int) - 100).max() <= 2


def test_disease_rises_from_plot_to_plot(field):
    views = [field.leaves_in(plot.box_xyxy) for plot in field.plots]
    means = [np.mean([view.severity_pct for view in plot]) for plot in views]
    assert len(means) == 4
    assert (np.diff(means) > 1).all()
    assert len(field.leaves) >= 50


def test_the_seed_decides_the_field():
    first, again = (render_field(3, [10], plants_per_plot=1) for _ in range(2))
    assert np.array_equal(first.image, again.image)
    assert first.leaves == again.leaves


@pytest.mark.parametrize("frame", [0, 77, 9999])
def test_a_frames_truth_is_what_its_pixels_show(field, frame):
    drive = RoverPass(field, frame_count=10_000)
    left, _, right, _ = drive.pose(frame).window_xyxy
    instances, lesion = field.instances[:, left:right], field.lesion[:, left:right]
    image, views = drive.image(frame), drive.truth(frame)
    assert image.shape == (1080, 1920, 3)
    assert 12 <= len(views) <= 22
    assert {view.leaf.leaf_id for view in views} == set(np.unique(instances)) - {0}
    for view in views:
        rows, columns = np.nonzero(instances == view.leaf.leaf_id)
        assert view.box_xyxy == (columns.min(), rows.min(), columns.max() + 1, rows.max() + 1)
        assert view.severity_pct == pytest.approx(100 * lesion[rows, columns].mean())
    assert max(view.visible_share for view in views) > 0.99
    green = image[..., 1] > image[..., 2]
    assert green[(instances > 0) & ~lesion].mean() > 0.97
    assert green[instances == 0].mean() < 0.02


def test_the_rover_turns_back_without_a_jump(field):
    drive = RoverPass(field, frame_count=1000, speed_m_s=0.6, fps=30)
    steps = np.diff([drive.pose(frame).window_xyxy[0] for frame in range(len(drive))])
    assert (steps.min(), steps.max()) == (-40, 40)
    assert drive.pose(60).time_utc - drive.pose(0).time_utc == timedelta(seconds=2)


@pytest.mark.parametrize("options", [{"fps": 0}, {"speed_m_s": -1}, {"speed_m_s": 0}])
def test_an_impossible_pass_is_refused(field, options):
    with pytest.raises(ValueError, match=r"frame.(rate|count)"):
        RoverPass(field, **options)


def test_a_metre_of_pixels_is_a_metre_of_ground():
    (lat, lon), (south, east) = lat_lon_at(0, 0), lat_lon_at(PIXELS_PER_M, PIXELS_PER_M)
    # The usual series for the length of a degree on WGS 84.
    phi = math.radians(lat)
    assert (lat - south) * (111132.92 - 559.82 * math.cos(2 * phi)) == pytest.approx(1, abs=1e-4)
    assert (east - lon) * (111412.84 * math.cos(phi) - 93.5 * math.cos(3 * phi)) == pytest.approx(1, abs=1e-4)


def test_the_video_holds_the_frames(field, tmp_path):
    drive = RoverPass(field, frame_count=3, fps=5)
    write_video(drive, tmp_path / "pass.mp4")
    video = cv2.VideoCapture(str(tmp_path / "pass.mp4"))
    assert video.get(cv2.CAP_PROP_FPS) == 5
    assert all(cv2.PSNR(video.read()[1], image) > 30 for image in drive)
    assert not video.read()[0]


def test_a_video_that_cannot_be_written_is_an_error(field, tmp_path):
    with pytest.raises(OSError, match=r"pass\.mp4"):
        write_video(RoverPass(field, frame_count=1), tmp_path / "absent" / "pass.mp4")


def test_the_track_has_valid_checksums_and_the_rovers_positions(field, tmp_path):
    drive = RoverPass(field, frame_count=11, fps=10)
    write_nmea(drive, tmp_path / "pass.nmea")
    lines = (tmp_path / "pass.nmea").read_text().splitlines()
    for line in lines:
        assert np.bitwise_xor.reduce(list(line[1:-3].encode())) == int(line[-2:], 16)
    _, clock, lat, north, lon, west, *_ = [line for line in lines if "GGA" in line][10].split(",")
    assert (clock, north, west) == ("153001.000", "N", "W")
    assert int(lat[:2]) + float(lat[2:]) / 60 == pytest.approx(drive.pose(10).lat, abs=1e-8)
    assert int(lon[:3]) + float(lon[3:]) / 60 == pytest.approx(-drive.pose(10).lon, abs=1e-8)
