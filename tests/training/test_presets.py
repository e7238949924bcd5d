"""Narrow versions of both presets, from `train` to a survey's rows."""

import json
from dataclasses import replace
from importlib.util import find_spec

import cv2
import msgspec
import numpy as np
import pytest
import torch
from tools import require_tool
from toy_bundles import toy_bundle

from edgekit import Scout
from edgekit.backends.executor import GpuError
from edgekit.backends.onnx_runtime import bundle_network
from edgekit.backends.tensorrt.library import import_tensorrt_rtx
from edgekit.backends.tensorrt.offline import build_without_gpu
from edgekit.bundle import Bundle
from edgekit.errors import BundleError, EdgekitError
from edgekit.exporting.export import export
from edgekit.exporting.stress_threshold import calibrate_xplnet
from edgekit.exporting.tracing import to_stored_graph
from edgekit.graphs.cut import find_cut
from edgekit.graphs.weights import float_graph
from edgekit.runtime.engines import save_graphs
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.severity import with_severity
from edgekit.scoring.scales import SCALES, grade
from edgekit.training.corpus import Corpus
from edgekit.training.paper_networks import Xplnet
from edgekit.training.recipe import FinderSchedule, Recipe, UnetPreset, XplnetPreset
from edgekit.training.runs import Run
from edgekit.training.train import train
from edgekit.vision.painting import green_and_red
from edgekit.vision.xplnet import leaf_on_black

SMALL = {
    "xplnet": XplnetPreset(width=8, batch=8, epochs=3),
    "unet": UnetPreset(width=8, size_px=64, batch=5, steps=40, learning_rate=3e-3),
}


@pytest.fixture(scope="module")
def bundles(masked_photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("presets")
    for name, preset in SMALL.items():
        train([masked_photos], folder / name, Recipe(preset=preset))
        export(folder / name, folder / f"{name}.edgekit", target="jetson-orin-nano").save(folder)
    return {name: Bundle.open(folder / f"{name}.edgekit") for name in SMALL}


def photo(masked_photos, index):
    return cv2.imread(str(masked_photos / "images" / f"{index}.jpg"))


@pytest.mark.parametrize("name", SMALL)
def test_a_preset_is_verified_evaluated_and_scouted_like_any_model(
    bundles, name, masked_photos, edgekit_command, tmp_path
):
    bundle = bundles[name]
    assert (bundle.manifest.format_version, bundle.manifest.assessor.limits.min_familiarity) == (2, None)
    assert {"pytorch", "float"} <= set(bundle.manifest.validation)
    assert bundle.has(name, "int8") == ("int8" in bundle.manifest.validation)
    assert ("runs on the CPU" in bundle.path.with_suffix(".report.json").read_text()) == (name == "unet")
    assert ("tensorrt-fp16" in bundle.manifest.validation) == (name == "xplnet")

    scored = json.loads(edgekit_command("evaluate", bundle.path, masked_photos, "--json").stdout)
    assert (scored["photos"], scored["no_organ_share"], scored["accuracy"] is None) == (6, 0, name == "unet")
    arguments = ("scout", masked_photos / "images" / "21.jpg", "-m", bundle.path, "-o", tmp_path / "s.gpkg", "--jsonl")
    row = json.loads(edgekit_command(*arguments).stdout)
    method, scale = {"xplnet": ("explanation", "ghosal"), "unet": ("lesion_area", "tusubira")}[name]
    assert (row["status"], row["severity_method"]) == ("measured", method)
    assert row["score"] == grade(SCALES[scale], row["severity_pct"])
    assert (row["label"] is None, row["confidence"] is None) == (name == "unet",) * 2


def test_xplnet_scouts_by_algorithm_1_on_the_leaf_that_the_general_model_outlines(bundles, masked_photos):
    bundle = bundles["xplnet"]
    spec, net = bundle.manifest.xplnet, Run.open(bundle.path.with_suffix("")).best("xplnet")
    assert bundle.graph("assessor", "float") == Bundle.open("leaf").graph("assessor", "float")

    def see(pipeline, index):
        organ = pipeline.examine(photo(masked_photos, index)).organs[0]
        pixels, leaf = leaf_on_black(organ.crop, organ.mask, 64)
        with torch.no_grad():
            given = torch.from_numpy(pixels[None])
            return organ, net(given)[0][0], net.first_maps(given)[0].numpy()[:, leaf]

    with Pipeline(bundle, "float") as pipeline:
        healthy = [see(pipeline, index)[2].mean(axis=1) for index in range(0, 10, 2)]
        organ, logits, maps = see(pipeline, 21)
    assert spec.threshold == pytest.approx(np.mean(healthy) + 3 * np.std(healthy), rel=0.03)
    assert organ.label == bundle.manifest.classes[logits.argmax()]
    importance = np.array([each[each > spec.threshold].mean() if each.max() > spec.threshold else 0 for each in maps])
    top = importance.argsort()[-3:]
    grey = (np.average(maps[top], axis=0, weights=importance[top]) / spec.full_scale).clip(max=1)
    assert organ.severity_pct == pytest.approx(100 * grey.mean(), abs=1)


def test_without_a_healthy_class_xplnets_threshold_comes_from_healthy_tissue(bundles):
    bundle = bundles["xplnet"]
    recipe = msgspec.structs.replace(Run.open(bundle.path.with_suffix("")).plan.recipe, healthy_class="absent")
    network = bundle_network(bundle, "xplnet", "float")
    spec = calibrate_xplnet(network, Corpus(recipe), recipe.preset, Bundle.open("leaf"))
    assert 0 < abs(spec.threshold / bundle.manifest.xplnet.threshold - 1) < 0.3


def test_the_unet_learns_from_whole_photos_and_gives_the_green_and_red_picture(bundles, masked_photos):
    image, truth = photo(masked_photos, 21), cv2.imread(str(masked_photos / "masks" / "21.png"), cv2.IMREAD_GRAYSCALE)
    with Scout(bundles["unet"].path) as scout:
        [row] = scout.assess(image, bgr=True)
    assert row.box_xyxy == (0, 0, 240, 200)
    assert np.mean(green_and_red(image, [row.organ]).any(axis=2) == (truth > 0)) > 0.85
    square = cv2.resize(truth, (240, 240), interpolation=cv2.INTER_NEAREST_EXACT)
    picture = green_and_red(image, [replace(row.organ, mask=square, window_xyxy=(0, 0, 240, 200))])
    assert np.mean((picture == np.array([(0, 0, 0), (0, 255, 0), (0, 0, 255)])[truth]).all(axis=2)) > 0.99


@pytest.mark.parametrize("name", SMALL)
def test_int8_follows_float(bundles, name, masked_photos):
    if not bundles[name].has(name, "int8"):
        pytest.skip("six validation photos happened to fail its INT8 graph")
    pixels = cv2.resize(photo(masked_photos, 3), (SMALL[name].size_px,) * 2)[None]
    exact, rounded = (bundle_network(bundles[name], name, each).run(pixels)[0] for each in ("float", "int8"))
    assert np.abs(exact - rounded).mean() < 0.1 * np.abs(exact).mean() + 0.02


def test_the_index_is_given_on_request_by_any_model_that_explains(bundles, masked_photos):
    with Pipeline(with_severity(Bundle.open("leaf"), "explanation")) as pipeline:
        healthy, sick = (pipeline.examine(photo(masked_photos, index)).organs[0] for index in (20, 11))
    assert (sick.severity_method, sick.score) == ("explanation", grade(SCALES["ghosal"], sick.severity_pct))
    assert sick.severity_pct > healthy.severity_pct + 1
    inside = cv2.resize(sick.mask, sick.explanation.shape, interpolation=cv2.INTER_NEAREST) > 0
    assert sick.severity_pct == pytest.approx(sick.explanation[inside].mean() / 2.55, rel=0.03)
    with pytest.raises(BundleError, match="no explanation"):
        with_severity(bundles["unet"], "explanation")


def test_a_gpu_is_refused_plainly_for_the_unet(bundles, monkeypatch, caplog):
    with pytest.raises(GpuError, match="runs on the CPU only"):
        Pipeline(bundles["unet"], backend="tensorrt")
    monkeypatch.setenv("EDGEKIT_BACKEND", "auto")
    monkeypatch.setattr("edgekit.backends.selection.has_nvidia_gpu", lambda: True)
    with Pipeline(bundles["unet"]) as pipeline:
        assert pipeline.settings["backend"] == "cpu"
    assert "runs on the CPU only" in caplog.text


@pytest.mark.parametrize("name", SMALL)
def test_tensorrt_compiles_the_papers_network(bundles, name, tmp_path):
    graphs = {path.stem: path for path in save_graphs(bundles[name].path, tmp_path, frames=[])}
    require_tool(bool(find_spec("tensorrt_rtx")), "tensorrt-rtx")
    assert build_without_gpu(import_tensorrt_rtx(), graphs[f"{name}-1x64x64x3-fp16"].read_bytes())


def test_the_fused_kernels_test_network_has_xplnets_first_layer(tmp_path):
    def geometry(stored):
        cut = find_cut(float_graph(stored))
        return cut.layer.kernel.shape, cut.layer.stride, cut.layer.pads, cut.layer.activation, cut.pool

    real = to_stored_graph(Xplnet(128, 64, 9), (64, 64))
    assert geometry(real) == geometry(toy_bundle(tmp_path / "toy.edgekit").graph("assessor", "float"))


def test_training_stops_when_patience_runs_out_and_stays_stopped(masked_photos, tmp_path):
    recipe = Recipe(preset=UnetPreset(width=8, size_px=64, batch=10, patience=2, learning_rate=10.0**-30))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.nn.BatchNorm2d, "train", lambda self, mode: torch.nn.Module.train(self, False))
        for _ in range(2):
            train([masked_photos], tmp_path, recipe)
    run = Run.open(tmp_path)
    assert (run.plan.recipe.steps("unet"), run.progress("unet").step, run.unfinished()) == (100, 3, [])


def test_a_time_budget_ends_a_run_with_a_checkpoint_and_more_time_continues_it(masked_photos, tmp_path):
    recipe = Recipe(preset=UnetPreset(width=8, size_px=64, steps=3))
    for _ in range(2):
        assert train([masked_photos], tmp_path, recipe, minutes=1e-9)["unet"] > 0
    assert "stopped at step 1 of 3" in Run.open(tmp_path).unfinished()[0]
    train([masked_photos], tmp_path, recipe, minutes=600)
    assert Run.open(tmp_path).progress("unet").step == 3


@pytest.mark.parametrize(
    ("recipe", "cause"),
    [
        (Recipe(preset=UnetPreset(), start="leaf"), "takes no `from`"),
        (Recipe(preset=XplnetPreset(), finder=FinderSchedule(5)), "takes no `finder`"),
        (Recipe(preset=XplnetPreset(), classes=("healthy", "rust")), "no training photos of rust"),
    ],
)
def test_what_a_preset_cannot_use_is_refused_before_training(masked_photos, tmp_path, recipe, cause):
    with pytest.raises(EdgekitError, match=cause):
        train([masked_photos], tmp_path / "run", recipe)
    assert not (tmp_path / "run").exists()


def test_the_command_line_trains_a_preset_but_does_not_fine_tune_one(bundles, masked_photos, edgekit_command, tmp_path):
    result = edgekit_command("train", masked_photos, "--preset", "xplnet", "--steps", 1, "-o", tmp_path / "run")
    assert (result.exit_code, Run.open(tmp_path / "run").plan.recipe.preset) == (0, XplnetPreset(steps=1))
    result = edgekit_command("train", masked_photos, "--from", bundles["xplnet"].path, "-o", tmp_path / "other")
    assert (result.exit_code, "not fine-tuned" in result.stderr) == (1, True)
