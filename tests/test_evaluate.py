import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from edgekit import Scout
from edgekit.cli import main
from edgekit.evaluation.accuracy import evaluate
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf


def run(*arguments):
    return CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)


@pytest.fixture
def folder(tmp_path):
    rng = np.random.default_rng(1)
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
    lines = ["file,class,severity_pct"]
    for index, severity in enumerate((0, 8, 25)):
        canvas = Canvas(np.full((240, 320, 3), 230, np.uint8))
        canvas.place(render_leaf(rng, 260, severity, shape="ovate"), (160, 120), 260, 0)
        cv2.imwrite(str(tmp_path / "images" / f"{index}.png"), canvas.image)
        cv2.imwrite(str(tmp_path / "masks" / f"{index}.png"), (canvas.instances + canvas.lesion).astype(np.uint8))
        lines.append(f"{index}.png,{'rust' if severity else 'Healthy'},{severity}")
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    return tmp_path


def test_evaluate_scores_what_scout_measures(folder):
    with Scout("leaf") as scout:
        measured = [scout.assess(folder / "images" / f"{index}.png")[0].severity_pct for index in range(3)]
    result = json.loads(run("evaluate", "leaf", folder, "--json").stdout)
    assert result["severity_mae"] == pytest.approx(np.abs(np.subtract(measured, (0, 8, 25))).mean(), abs=0.01)
    assert result["confusion"] == [[1, 0, 0], [0, 2, 0]]
    assert result["mean_iou"] > 0.85
    for name, (low, high) in result["intervals"].items():
        assert low <= result[name] <= high
    low, high = result["intervals"]["mean_iou"]
    assert f"{result['mean_iou']:.3f} {low:.3f} to {high:.3f}" in " ".join(
        run("evaluate", "leaf", folder).stdout.split()
    )


def test_a_missed_leaf_counts_against_the_model_and_a_broken_photo_fails(folder):
    cv2.imwrite(str(folder / "images" / "1.png"), np.full((240, 320, 3), 230, np.uint8))
    (folder / "images" / "2.png").write_bytes(b"not a photo")
    outcome = run("evaluate", "leaf", folder, "--json")
    result = json.loads(outcome.stdout)
    assert outcome.exit_code == 1
    assert "2.png" in outcome.stderr
    assert (result["no_organ_share"], result["accuracy"], result["severity_photos"]) == (0.5, 0.5, 1)
    assert result["severity_ccc"] is None


def test_bench_latency_reports_every_stage(folder):
    result = json.loads(run("bench", "latency", "leaf", folder / "images", "--frames", 5, "--json").stdout)
    assert {"decode", "resize", "finder", "crop", "assessor", "explanation"} <= set(result["stages"])
    assert all(0 < each["p50_ms"] <= each["p95_ms"] <= each["p99_ms"] for each in result["stages"].values())
    assert result["organs_per_frame"] == 1
    assert min(result["frames_per_second"], result["peak_memory_mb"]) > 0


def test_coffee_on_its_test_split(data_dir):
    result = evaluate("coffee", data_dir / "lesions" / "coffee-lesions", precision="int8")
    assert (result.photos, result.no_organ_share) == (50, 0)
    assert result.mean_iou >= 0.91
    assert result.severity_ccc >= 0.93


def test_the_finder_on_its_test_split(data_dir):
    assert evaluate("leaf", data_dir / "canopy" / "strawberry-canopy", precision="int8").box_ap50 >= 0.72
