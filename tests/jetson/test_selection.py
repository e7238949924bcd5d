"""Which backend scouts, and the whole TensorRT path from `edgekit build` to rows."""

import json
import subprocess
import sys
from importlib.util import find_spec

import cv2
import fake_tensorrt
import numpy as np
import pytest
from fake_cuda import COMPILER
from tools import require_tool
from toy_bundles import xplnet_bundle

from edgekit import Scout
from edgekit.backends.board import has_nvidia_gpu
from edgekit.errors import EdgekitError
from edgekit.scenes.canvas import Canvas
from edgekit.scenes.leaves import render_leaf
from edgekit.scenes.soil import render_soil


@pytest.fixture(scope="module")
def photo(tmp_path_factory):
    rng, path = np.random.default_rng(3), tmp_path_factory.mktemp("photo") / "leaves.png"
    canvas = Canvas(render_soil(rng, 360, 640))
    for centre_x, severity_pct in ((170, 4), (470, 20)):
        canvas.place(render_leaf(rng, 260, severity_pct, shape="ovate"), (centre_x, 180), 260, 20)
    cv2.imwrite(str(path), canvas.image)
    return path


def assert_scores_as_the_cpu_does(model, photo):
    rows = {}
    for backend in ("cpu", "auto"):
        with Scout(model, backend=backend) as scout:
            rows[scout.run.settings["backend"]] = sorted(scout.assess(photo), key=lambda row: row.box_xyxy)
    assert len(rows["cpu"]) >= 2
    for on_cpu, on_gpu in zip(rows["cpu"], rows["tensorrt"], strict=True):
        assert on_gpu.box_xyxy == pytest.approx(on_cpu.box_xyxy, abs=20)
        assert on_gpu.severity_pct == pytest.approx(on_cpu.severity_pct, abs=2)


def test_build_prepares_all_that_scouting_needs(built_jetson, verified, command, photo):
    require_tool(COMPILER is not None and sys.platform == "linux", "a C++ compiler for Linux")
    result = command("build", verified.path)
    assert result.exit_code == 0, result.output
    rows = [line.split() for line in result.stdout.splitlines()[1:]]
    assert sorted((row[1], row[-1]) for row in rows) == [("fp16", "passed")] * 2 + [("int8", "used")] * 6
    assert "finder-1x544x960x3" in result.stdout, "so small a finder searches a 1080p photo in tiles"
    assert "Building finder" in result.stderr
    built_jetson.builds.clear()
    assert_scores_as_the_cpu_does(verified.path, photo)
    assert built_jetson.builds == []
    assert built_jetson.alive["contexts"] == 0


def test_xplnet_gets_engines_of_its_own_in_fp16(jetson, with_verdict, command, photo, tmp_path):
    require_tool(COMPILER is not None and sys.platform == "linux", "a C++ compiler for Linux")
    bundle = xplnet_bundle(tmp_path / "xplnet.edgekit", start=with_verdict(None).path, width=8)
    used = json.loads(command("build", bundle.path, "--json").stdout)["used"]
    engines = [(each["engine"], each["precision"]) for each in used if each["engine"].startswith("xplnet")]
    assert engines == [(f"xplnet-cut-{batch}x32x32x8", "fp16") for batch in (1, 4, 16)]
    jetson.builds.clear()
    assert_scores_as_the_cpu_does(bundle.path, photo)
    assert jetson.builds == []


@pytest.mark.gpu
def test_real_engines_score_as_the_cpu_does(photo, monkeypatch):
    monkeypatch.setenv("EDGEKIT_BACKEND", "tensorrt")
    if not (has_nvidia_gpu() and find_spec("tensorrt")):
        pytest.skip("no NVIDIA GPU with TensorRT")
    assert_scores_as_the_cpu_does("leaf", photo)


def no_tensorrt(jetson, patch):
    patch.setitem(sys.modules, "tensorrt", None)
    return "--system-site-packages"


def old_tensorrt(jetson, patch):
    patch.setattr(fake_tensorrt, "__version__", "8.6.2")
    return "8.6.2 is too old"


def no_driver(jetson, patch):
    def init():
        raise jetson.cuda.Error("cuInit failed")

    patch.setattr(jetson.cuda, "init", init)
    return "cuInit failed"


def wrong_engines(jetson, patch):
    require_tool(COMPILER is not None and sys.platform == "linux", "a C++ compiler for Linux")
    jetson.spoil = lambda precision, outputs: outputs[0].fill(5)
    return "off the reference"


@pytest.mark.parametrize("fault", [no_tensorrt, old_tensorrt, no_driver, wrong_engines])
def test_an_unusable_gpu_is_explained_and_never_scores(jetson, verified, command, photo, tmp_path, monkeypatch, fault):
    reason, survey = fault(jetson, monkeypatch), tmp_path / "survey.gpkg"
    named = command("scout", photo, "-m", verified.path, "-o", survey, "--backend", "tensorrt")
    assert (named.exit_code, survey.exists()) == (1, False)
    assert reason in named.stderr

    auto = command("scout", photo, "-m", verified.path, "-o", survey, "--jsonl")
    assert auto.exit_code == 0
    assert auto.stderr.index(reason) < auto.stderr.index("Using the CPU") < auto.stderr.index("Scored")
    with Scout(verified.path, backend="cpu") as scout:
        assert {json.loads(line)["run_id"] for line in auto.stdout.splitlines()} == {scout.run.run_id}


@pytest.mark.parametrize("setting", [("CUDA_VISIBLE_DEVICES", ""), ("EDGEKIT_BACKEND", "cpu")])
def test_a_gpu_that_the_user_rules_out_is_left_alone(jetson, monkeypatch, caplog, setting):
    monkeypatch.setenv(*setting)
    with Scout() as scout:
        assert scout.run.settings["backend"] == "cpu"
    assert (caplog.text, jetson.cuda.calls) == ("", {})


def test_without_a_gpu_nobody_is_told_to_install_tensorrt(machine, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    result = command("build", "leaf")
    assert result.exit_code == 1
    assert "needs an NVIDIA GPU" in result.stderr


def test_an_unknown_backend_is_refused():
    with pytest.raises(EdgekitError, match="auto, cpu or tensorrt"):
        Scout(backend="cuda")


def test_without_a_gpu_nothing_for_one_is_imported(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKIT_BACKEND", "auto")
    code = (
        "import sys, pathlib, edgekit, edgekit.cli, edgekit.backends.board as board;"
        "board.ROOT = pathlib.Path(sys.argv[1]); edgekit.Scout().close(); print(*sys.modules)"
    )
    modules = set(subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True).split())
    assert "edgekit.backends.selection" in modules
    assert not modules & {"tensorrt", "pycuda", "cuda", "edgekit.backends.cuda", "edgekit.backends.tensorrt.library"}
