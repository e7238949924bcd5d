"""Tiles for small leaves, half-size decoding for large ones, and pictures that only seem to be in colour."""

import cv2
import numpy as np
import PIL.Image
import pytest
from field_files import leaf_picture, write_photo

from edgekit.errors import InputError
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil
from edgekit.vision.boxes import box_iou, instance_boxes, long_sides
from edgekit.vision.decode import read_image


def test_a_drone_photo_gives_small_and_large_leaves_once_each(scout, tmp_path):
    rng = np.random.default_rng(0)
    canvas = Canvas(np.tile(render_soil(rng, 456, 684), (8, 8, 1)))
    cutouts = [render_leaf(rng, 300, 5, shape="ovate") for _ in range(4)]
    canvas.place(cutouts[0], (1850, 2700), 1300, 20)
    # So close together, and on such a slant, that every seam cuts some.
    for number in range(44):
        canvas.place(cutouts[number % 4], (150 + 120 * number, 200 + 170 * (number % 2) + 45 * number), 90, 37 * number)
    rows = scout.assess(write_photo(tmp_path / "drone.jpg", canvas.image))
    boxes = np.array([row.box_xyxy for row in rows if row.status == "measured"])
    matches = box_iou(instance_boxes(canvas.instances)[1], boxes) > 0.4
    assert matches[0].sum() == matches.sum(axis=1).max() == 1
    assert matches.sum() >= 42
    assert np.count_nonzero(long_sides(boxes) > 50) <= matches.sum() + 3


@pytest.mark.parametrize(("orientation", "length_px"), [(1, 1400), (6, 1400), (3, 240)])
def test_a_large_jpeg_measures_as_its_full_decode_does(scout, tmp_path, orientation, length_px):
    rng = np.random.default_rng(1)
    canvas = Canvas(cv2.resize(render_soil(rng, 300, 400), (2001, 1503)))
    canvas.place(render_leaf(rng, min(length_px, 600), 8, shape="ovate", disease="spots"), (900, 800), length_px, 25)
    path = write_photo(tmp_path / "leaf.jpg", canvas.image, orientation=orientation)
    [quick], [full] = scout.assess(path), scout.assess(read_image(path), bgr=True)
    assert quick.severity_pct == pytest.approx(full.severity_pct, abs=0.3)
    assert quick.area_px == pytest.approx(full.area_px, rel=0.03)
    assert quick.box_xyxy == pytest.approx(full.box_xyxy, abs=0.03 * length_px)


@pytest.mark.parametrize(("mode", "suffix"), [("CMYK", ".jpg"), ("P", ".png"), ("RGBA", ".png"), ("RGB", ".tif")])
def test_other_pixel_formats_measure_alike(scout, tmp_path, mode, suffix):
    picture = PIL.Image.fromarray(leaf_picture()[..., ::-1])
    picture.convert(mode, palette=PIL.Image.Palette.ADAPTIVE).save(tmp_path / f"leaf{suffix}", quality=95)
    assert scout.assess(tmp_path / f"leaf{suffix}")[0].severity_pct == pytest.approx(
        scout.assess(picture)[0].severity_pct, abs=2
    )


def test_a_large_jpeg_with_a_preview_is_scored_once_from_the_main_picture(scout, tmp_path):
    main = PIL.Image.fromarray(leaf_picture()[..., ::-1]).resize((1920, 1440))
    main.save(tmp_path / "dji.jpg", "MPO", save_all=True, append_images=[main.resize((160, 120))])
    [row] = scout.stream(tmp_path / "dji.jpg", tmp_path / "survey.gpkg")
    assert row.box_xyxy[2] - row.box_xyxy[0] > 1000


def test_grey_in_three_bands_and_thermal_in_false_colours_are_refused(scout, tmp_path):
    grey = write_photo(tmp_path / "grey.jpg", leaf_picture()[..., [1, 1, 1]])
    jpeg = write_photo(tmp_path / "flir.jpg", leaf_picture()).read_bytes()
    (tmp_path / "flir.jpg").write_bytes(jpeg[:2] + b"\xff\xe1\0\x0aFLIR\0\1\0\0" + jpeg[2:])
    for path in (grey, tmp_path / "flir.jpg"):
        with pytest.raises(InputError, match="not a colour photo"):
            scout.assess(path)


def test_a_real_heic_and_its_annotated_copy_are_upright(scout, field_samples, tmp_path):
    [(path, _)] = field_samples("orientation/*.heic")
    scout.stream(path, tmp_path / "survey.gpkg", annotated=tmp_path / "marked").finish()
    [copy] = (tmp_path / "marked").iterdir()
    assert read_image(copy).shape[:2] == (2400, 1800)
