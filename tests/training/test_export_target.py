import json

import pytest

from edgekit.backends.tensorrt.graphs import BundleGraphs
from edgekit.backends.tensorrt.probes import worst_error
from edgekit.bundle import Bundle, Calibration
from edgekit.errors import ExportError
from edgekit.exporting.export import export
from edgekit.exporting.tensorrt import TensorRtRepairer
from edgekit.exporting.verification import Quantizer
from edgekit.graphs.quantize import quantizable_layers
from edgekit.graphs.weights import float_graph


def test_a_target_verifies_tensorrts_graphs_and_the_bundle_keeps_the_verdict(
    tiny_run, edgekit_command, tmp_path, monkeypatch
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    path = tmp_path / "mine.edgekit"
    result = edgekit_command("export", tiny_run, "--target", "jetson-orin-nano", "-o", path, "--report", tmp_path)
    assert result.exit_code == 0, result.output
    assert "tensorrt-fp16" in result.stdout
    assert "edgekit build mine.edgekit" in result.stderr

    graphs = BundleGraphs(Bundle.open(path))
    figures = graphs.bundle.manifest.validation
    for precision in ("tensorrt-fp16", "tensorrt-int8"):
        assert figures[precision]["mean_iou"] >= figures["pytorch"]["mean_iou"] - 0.01
    verdicts = json.loads((tmp_path / "mine.report.json").read_text())["tensorrt_float_layers"]
    assert {name: "int8" in graphs.precisions(name) for name in ("finder", "assessor")} == {
        name: layers is not None for name, layers in verdicts.items()
    }


def test_a_layer_that_int8_ruins_is_left_in_fp16():
    bundle = Bundle.open("leaf")
    model, expected = float_graph(bundle.graph("finder", "float")), bundle.reference("finder")
    levels, victim = expected.pop("levels"), quantizable_layers(model)[-1]
    ranges = bundle.calibration("finder").ranges | {victim.input[0]: (0.0, 1e4)}
    repairer = TensorRtRepairer(Quantizer("finder", model, Calibration(ranges), list(levels)))

    def is_right(candidate):
        return worst_error(expected, dict(zip(expected, candidate.run(levels), strict=True))) < 0.25

    assert victim.output[0] in repairer.repair(is_right)


def test_an_unknown_target_is_refused(tmp_path):
    with pytest.raises(ExportError, match="jetson-orin-nano"):
        export(tmp_path, tmp_path / "mine.edgekit", target="raspberry-pi")
