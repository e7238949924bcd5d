import cv2
import numpy as np
import pytest

from edgekit.errors import DatasetError
from edgekit.evaluation.otsu import compare_with_otsu, otsu_mask, severity_fit
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil
from edgekit.vision.masks import severity_pct


@pytest.mark.parametrize(
    ("cue", "sound", "dead"), [("dark", (230, 230, 230), (40, 80, 120)), ("red", (30, 110, 40), (90, 140, 200))]
)
def test_otsu_parts_lesion_from_tissue_within_the_outline(cue, sound, dead):
    image, organ = np.full((120, 120, 3), dead, np.uint8), np.zeros((120, 120), bool)
    organ[10:110, 10:110] = True
    image[organ] = sound
    assert severity_pct(otsu_mask(image, organ, cue)) == 0
    image[20:30, 20:70] = image[90, 90] = dead
    assert severity_pct(otsu_mask(image, organ, cue)) == 5
    assert severity_pct(otsu_mask(image, organ & False, cue)) is None


def test_r_forgives_a_bias_and_r_squared_does_not():
    true = np.array([0.0, 2, 4, 6])
    fit = severity_fit(true + 3, true)
    assert (fit.mse, fit.r_squared, fit.r) == pytest.approx((9, 1 - 9 / 5, 1))
    measured, true = np.random.default_rng(0).uniform(0, 50, (2, 30))
    fit = severity_fit(measured, true)
    assert fit.r == pytest.approx(np.corrcoef(measured, true)[0, 1])
    assert fit.intervals["mse"][0] < fit.mse < fit.intervals["mse"][1]


def test_a_figure_that_the_photos_cannot_define_is_none():
    fit = severity_fit(np.array([1.0, 2, 3]), np.full(3, 0.1))
    assert (fit.r_squared, fit.r, fit.intervals["r"]) == (None, None, None)
    assert severity_fit(np.array([]), np.array([])).mse is None


def test_a_model_and_otsu_are_scored_on_the_same_photos(tmp_path):
    for kind in ("images", "masks"):
        (tmp_path / kind).mkdir()
    for index, severity in enumerate((5, 15, 30, None)):
        rng = np.random.default_rng(index)
        canvas = Canvas(render_soil(rng, 240, 320))
        if severity:
            leaf = render_leaf(rng, 260, severity, shape="ovate", colour=(44, 132, 60), disease="rust")
            canvas.place(leaf, (160, 120), 260, 0)
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), canvas.image)
        cv2.imwrite(str(tmp_path / "masks" / f"{index}.png"), (canvas.instances + canvas.lesion).astype(np.uint8))
    result = compare_with_otsu("leaf", tmp_path)
    assert (result.model.photos, result.otsu.photos, result.unmeasured) == (3, 3, 0)
    assert min(result.model.r, result.otsu.r) > 0.9
    assert compare_with_otsu("leaf", tmp_path, cue="dark").otsu.mse > result.otsu.mse


def test_photos_without_masks_are_refused(tmp_path):
    (tmp_path / "rust").mkdir()
    cv2.imwrite(str(tmp_path / "rust" / "a.png"), render_soil(np.random.default_rng(0), 64, 64))
    with pytest.raises(DatasetError, match="masks of both outline and lesions"):
        compare_with_otsu("leaf", tmp_path)
