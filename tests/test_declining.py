import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import edgekit
from edgekit.bundle import Bundle, shipped_names
from edgekit.cli import main
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil
from edgekit.vision.quality import sharpness


def photo(seed, severity_pct=15, centre=(320, 240), length_px=300, disease=None):
    rng = np.random.default_rng(seed)
    canvas = Canvas(render_soil(rng, 480, 640))
    canvas.place(render_leaf(rng, length_px, severity_pct, shape="elliptic", disease=disease), centre, length_px, 0)
    return canvas.image


@pytest.mark.parametrize("severity_pct", [0, 15, 70])
@pytest.mark.parametrize("seed", range(3))
def test_a_clean_leaf_is_measured_however_sick_and_a_spoilt_view_of_it_is_not(scout, seed, severity_pct):
    image = photo(seed, severity_pct)
    assert scout.assess(image, bgr=True)[0].status == "measured"
    spoilt = {"blurred": cv2.GaussianBlur(image, (0, 0), 14), "badly_exposed": image // 24}
    for reason, view in spoilt.items():
        for row in scout.assess(view, bgr=True):
            assert (row.status, row.severity_pct, row.label) == ("unknown", None, None)
            assert row.reason in (reason, "no_organ")


def test_blur_is_named_as_the_reason(scout):
    rows = [scout.assess(cv2.GaussianBlur(photo(seed), (0, 0), 10), bgr=True)[0] for seed in range(4)]
    assert "blurred" in {row.reason for row in rows}


@pytest.mark.parametrize("turns", range(4))
def test_a_leaf_is_measured_at_the_frames_edge_only_if_most_of_it_shows(scout, turns):
    def rows(x):
        return scout.assess(np.rot90(photo(1, 0, (x, 240), 220), turns), bgr=True)

    assert [row.status for row in rows(85)] == ["measured"]
    assert [(row.status, row.reason) for row in rows(-25)] == [("unknown", "cut_off")]


@pytest.mark.parametrize("seed", range(5))
def test_sharpness_falls_with_blur_in_any_direction_but_not_with_the_light(seed):
    crop, window = cv2.resize(photo(seed)[90:390, 170:470], (160, 160), interpolation=cv2.INTER_AREA), (0, 0, 300, 300)
    crisp = sharpness(crop, window)
    assert sharpness(crop // 2, window) == pytest.approx(crisp, abs=0.01)
    for streak in ((9, 1), (1, 9), (5, 5)):
        assert sharpness(cv2.blur(crop, streak), window) < crisp - 0.04


@pytest.mark.parametrize("model", ["coffee", "bean"])
def test_a_plant_of_another_crop_keeps_its_severity_and_gets_no_label(model):
    with edgekit.Scout(model) as scout:
        row = scout.assess(photo(2, 20, disease="spots"), bgr=True)[0]
    assert (row.status, row.reason, row.label, row.confidence) == ("measured", "unfamiliar", None, None)
    assert row.severity_pct == pytest.approx(20, abs=8)


@pytest.mark.parametrize("model", ["coffee", "bean"])
def test_full_size_photos_of_a_models_own_crop_are_measured_and_labelled(data_dir, model):
    with edgekit.Scout(model) as scout:
        rows = [scout.assess(path)[0] for path in sorted((data_dir / "originals" / model).iterdir())]
    assert {row.status for row in rows} == {"measured"}
    assert sum(row.label is None for row in rows) <= 1


def test_every_shipped_model_has_a_whole_card():
    cards = json.loads(CliRunner().invoke(main, ["models", "--json"]).stdout)
    assert [card["name"] for card in cards] == shipped_names() == ["bean", "cassava-root", "coffee", "leaf"]
    for card in cards:
        assert all(card[key] for key in ("data", "credits", "not_for", "figures", "max_height_m"))
        assert card["figures_split"] == "test", "run benchmarks/accuracy.py after changing a bundle"
        assert card["min_organ_px"] == Bundle.open(card["name"]).manifest.assessor.min_organ_px
    assert "three real photos only" in CliRunner().invoke(main, ["models", "cassava-root"]).stdout
