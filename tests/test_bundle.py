import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest

from edgekit.backends.onnx_runtime import bundle_network, onnx_network
from edgekit.bundle import Bundle, Calibration, reference_file, shipped_names, write_bundle
from edgekit.errors import BundleError
from edgekit.graphs.quantize import quantize_for_cpu
from edgekit.graphs.weights import float_graph

LEAF = Bundle.open("leaf")


def rewritten(path, **changes):
    with zipfile.ZipFile(LEAF.path) as source, zipfile.ZipFile(path, "w") as copy:
        for name in source.namelist():
            change = changes.get(name.replace(".", "_"), lambda content: content)
            if change:
                copy.writestr(name, change(source.read(name)))
    return path


def edited(**values):
    return lambda content: json.dumps(json.loads(content) | values)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"manifest_json": edited(format_version=3, classes=7)}, "format 3 is newer"),
        ({"manifest_json": edited(classes=["one", "two", "three"])}, "one gain per class"),
        ({"manifest_json": edited(sha256={})}, "does not match its checksum"),
        ({"manifest_json": lambda content: content[:50]}, "damaged"),
        ({"manifest_json": None}, "not an edgekit bundle"),
        ({"assessor_fp16_onnx": lambda content: content[:-1] + b"!"}, "assessor.fp16.onnx does not match"),
        ({"finder_fp16_onnx": None}, "finder.fp16.onnx"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused_by_name(tmp_path, changes, cause):
    with pytest.raises(BundleError, match=rf"mine\.edgekit: .*{cause}"):
        Bundle.open(rewritten(tmp_path / "mine.edgekit", **changes))


@pytest.mark.parametrize("seed", range(4))
def test_a_flipped_or_missing_byte_is_noticed(tmp_path, seed):
    content = bytearray(LEAF.path.read_bytes())
    place = np.random.default_rng(seed).integers(len(content))
    content[place] ^= 0x10
    for damaged in (content, content[:place]):
        (tmp_path / "mine.edgekit").write_bytes(damaged)
        with pytest.raises(BundleError, match=r"mine\.edgekit"):
            Bundle.open(tmp_path / "mine.edgekit")


def test_an_unknown_name_lists_the_shipped_models():
    with pytest.raises(BundleError, match=r"cofee: .*coffee, leaf"):
        Bundle.open("cofee")


def test_a_pickle_in_a_bundle_is_never_run(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    pickle.loads(pickle.dumps(Trap()))
    (tmp_path / "ran").unlink()
    arrays = io.BytesIO()
    np.savez(arrays, levels=np.array([Trap()], object))
    files = {name: LEAF.read(name) for name in LEAF.manifest.sha256} | {reference_file("finder"): arrays.getvalue()}
    write_bundle(tmp_path / "mine.edgekit", LEAF.manifest, files)
    with pytest.raises(BundleError, match=r"mine\.edgekit"):
        Bundle.open(tmp_path / "mine.edgekit").reference("finder")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", shipped_names())
@pytest.mark.parametrize("network", ["finder", "assessor"])
@pytest.mark.parametrize(("precision", "tolerance"), [("float", 0.01), ("int8", 0.15)])
def test_shipped_graphs_reproduce_what_pytorch_gave_at_export(name, network, precision, tolerance):
    bundle = Bundle.open(name)
    levels, *expected = bundle.reference(network).values()
    for truth, given in zip(expected, bundle_network(bundle, network, precision).run(levels), strict=False):
        assert np.abs(truth.clip(-5, 5) - given.clip(-5, 5)).mean() < tolerance


@pytest.mark.parametrize("name", shipped_names())
def test_each_shipped_bundle_has_its_recipe_and_report(name):
    repository = Path(__file__).parents[1]
    assert (repository / "export" / f"{name}.toml").is_file()
    report = json.loads((repository / "calibration" / f"{name}.report.json").read_text())
    assert report["sha256"] == Bundle.open(name).sha256


@pytest.mark.parametrize("network", ["finder", "assessor"])
def test_the_fast_layout_changes_no_result(network):
    model, calibration = float_graph(LEAF.graph(network, "float")), Calibration(LEAF.calibration(network).ranges)
    plain, fast = (quantize_for_cpu(model, calibration, features=True, fast_layout=each) for each in (False, True))
    assert "Resize" not in {node.op_type for node in fast.graph.node}
    assert any(list(tensor.dims) == [64, 12, 3, 2] for tensor in fast.graph.initializer)
    levels = np.random.default_rng(0).integers(60, 200, (2, 64, 96, 3), np.uint8)
    expected, given = (onnx_network(each.SerializeToString(), "int8").run(levels) for each in (plain, fast))
    for truth, answer in zip(expected, given, strict=True):
        np.testing.assert_array_equal(answer, truth)
