import json

import cv2
import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from onnx import TensorProto, helper

from edgekit import Scout
from edgekit.bundle import SEEN_FILE, Bundle, graph_file, write_bundle
from edgekit.cli import main
from edgekit.evaluation.accuracy import evaluate
from edgekit.manifest import AssessorSpec, Explanation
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


def test_photos_without_labels_say_that_nothing_was_compared(folder, tmp_path_factory):
    bare = tmp_path_factory.mktemp("bare")
    (bare / "0.png").write_bytes((folder / "images" / "0.png").read_bytes())
    assert "nothing to compare" in run("evaluate", "leaf", bare).stderr
    assert "nothing to compare" not in run("evaluate", "leaf", folder).stderr


def leaf_as(path, files=None, **changes):
    leaf = Bundle.open("leaf")
    files = files or {name: leaf.read(name) for name in leaf.manifest.sha256}
    write_bundle(path, msgspec.structs.replace(leaf.manifest, **changes), files)
    return path


def test_a_severity_from_the_explanation_is_called_an_index(folder):
    model = leaf_as(folder / "index.edgekit", severity_method="explanation")
    index, area = run("evaluate", model, folder), run("evaluate", "leaf", folder)
    assert "severity index CCC" in index.stdout
    assert "an index, not an area" in index.stderr
    assert "index" not in area.output


def test_a_model_without_a_finder_claims_no_boxes_or_camera_height(folder):
    types = [("levels", TensorProto.UINT8), ("scores", TensorProto.FLOAT)]
    pixels, scores = (helper.make_tensor_value_info(*each, ["batch", "height", "width", 3]) for each in types)
    cast = helper.make_node("Cast", ["levels"], ["scores"], to=TensorProto.FLOAT)
    graph = helper.make_graph([cast], "brightest channel", [pixels], [scores])
    unet = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9)
    model = leaf_as(
        folder / "unet.edgekit",
        {graph_file("unet", "float"): unet.SerializeToString(), SEEN_FILE: b""},
        preset="unet",
        classes=(),
        healthy_class=None,
        other_class=None,
        assessor=AssessorSpec(64, 0, 32, Explanation((), ())),
        validation={"float": {"mean_iou": 0.9, "box_ap50": 0.1}},
    )
    card = run("models", model).stdout
    assert [words in card for words in ("mean IoU", "AP50", "camera within")] == [True, False, False]
    assert json.loads(run("models", model, "--json").stdout)[0]["max_height_m"] is None
    assert evaluate(model, folder).box_ap50 is None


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
