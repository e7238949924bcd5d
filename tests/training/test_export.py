import json

import numpy as np
import pytest

from edgekit.backends.onnx_runtime import bundle_network, float_network
from edgekit.bundle import Bundle, Calibration
from edgekit.evaluation.accuracy import evaluate
from edgekit.exporting import export as exporting
from edgekit.exporting.calibration import measure_ranges
from edgekit.exporting.verification import Quantizer, relative_error
from edgekit.graphs.quantize import quantizable_layers
from edgekit.graphs.weights import float_graph
from edgekit.training.runs import Run
from edgekit.training.validation import as_host_network


@pytest.fixture(scope="module")
def exported(tiny_run, edgekit_command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    result = edgekit_command("export", tiny_run, "-o", folder / "mine.edgekit", "--report", folder)
    assert result.exit_code == 0, result.output
    return folder, result


def test_export_prints_a_table_and_saves_what_it_calibrated_on(exported):
    folder, result = exported
    assert [line.split()[0] for line in result.stdout.splitlines()][:3] == ["precision", "pytorch", "float"]
    report = json.loads((folder / "mine.report.json").read_text())
    assert report["sha256"] == Bundle.open(folder / "mine.edgekit").sha256
    assert {variant["accuracy"]["photos"] for variant in report["variants"]} == {6}
    numbers = {
        int(name.split("/")[-1].removesuffix(".jpg")) for name in (folder / "mine.photos.txt").read_text().split()
    }
    assert numbers == set(range(10))


@pytest.mark.parametrize("network", ["finder", "assessor"])
def test_the_float_graph_matches_pytorch_at_a_size_it_was_not_traced_at(exported, tiny_run, network):
    bundle = Bundle.open(exported[0] / "mine.edgekit")
    levels = np.tile(bundle.reference(network)["levels"][:1], (2, 2, 1, 1))
    expected = as_host_network(Run.open(tiny_run).best(network)).run(levels)
    for truth, given in zip(expected, bundle_network(bundle, network, "float").run(levels), strict=False):
        np.testing.assert_allclose(given, truth, atol=0.15, rtol=0.02)


def test_the_bundle_measures_unseen_photos_and_names_no_folder(exported, masked_photos):
    path = exported[0] / "mine.edgekit"
    result = evaluate(path, masked_photos)
    assert (result.photos, result.no_organ_share) == (6, 0)
    assert result.severity_ccc > 0.85
    assert "trained or tuned on 6 of the 6" in evaluate(path, masked_photos, split="val").notes[-1]
    assert b"site-packages" not in path.read_bytes()
    assert str(masked_photos).encode() not in path.read_bytes()


def test_export_does_not_replace_a_file_unasked(exported, tiny_run, edgekit_command):
    result = edgekit_command("export", tiny_run, "-o", exported[0] / "mine.edgekit")
    assert result.exit_code == 1
    assert "mine.edgekit: already exists" in result.stderr


def test_repair_finds_the_layer_that_int8_ruins():
    bundle = Bundle.open("leaf")
    stored, probes = bundle.graph("finder", "float"), list(bundle.reference("finder")["levels"])
    model, truth = float_graph(stored), float_network(stored, "finder")
    ranges = measure_ranges(model, probes)
    culprit = quantizable_layers(model)[-1].output[0]
    quantizer = Quantizer("finder", model, Calibration(ranges | {culprit: (-0.01, 0.01)}), probes)
    float_layers = quantizer.repair(lambda candidate: relative_error(truth, candidate, probes, 2) < 0.2)
    assert float_layers[0] == culprit
    assert len(float_layers) == 2


def test_int8_that_cannot_be_repaired_is_not_used(tiny_run, tmp_path, monkeypatch):
    def useless_ranges(model, inputs, unclipped):
        return dict.fromkeys(measure_ranges(model, inputs), (0.0, 1e6))

    monkeypatch.setattr(exporting, "measure_ranges", useless_ranges)
    monkeypatch.setattr(Quantizer, "by_sensitivity", lambda self: [quantizable_layers(self.model)[0].output[0]])
    report = exporting.export(tiny_run, tmp_path / "mine.edgekit")
    bundle = Bundle.open(tmp_path / "mine.edgekit")
    assert [variant.precision for variant in report.variants] == ["pytorch", "float"]
    assert "The assessor could not be repaired, so it runs in float." in report.notes
    assert bundle_network(bundle, "assessor", "auto").name == "float"
