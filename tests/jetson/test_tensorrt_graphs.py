import json
import sys
from contextlib import closing
from importlib.util import find_spec

import cv2
import numpy as np
import onnx
import pytest
from tools import require_tool

from edgekit.backends.executor import GpuError
from edgekit.backends.host import HostNetwork
from edgekit.backends.onnx_runtime import bundle_network
from edgekit.backends.papers import host_backend
from edgekit.backends.tensorrt.emulation import emulated_network
from edgekit.backends.tensorrt.graphs import BundleGraphs
from edgekit.backends.tensorrt.library import import_tensorrt_rtx
from edgekit.backends.tensorrt.offline import build_without_gpu
from edgekit.backends.tensorrt.probes import worst_error
from edgekit.bundle import Bundle
from edgekit.graphs.editing import constants, consumers
from edgekit.graphs.quantize import quantizable_layers
from edgekit.graphs.tensorrt import DERIVATION, tensorrt_graph
from edgekit.manifest import NETWORKS
from edgekit.runtime.engines import finder_sizes
from edgekit.runtime.photos import Photo
from edgekit.runtime.pipeline import Examiner
from edgekit.vision.decode import PhotoFile
from edgekit.vision.masks import CELL


@pytest.fixture(scope="module")
def graphs(verified):
    return BundleGraphs(verified)


def int8_layers(model):
    return {node.output[0] for node in model.graph.node if node.op_type == "Conv" and node.input[1].endswith(":dq")}


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(("precision", "limit"), [("fp16", 0.01), ("int8", 0.25)])
def test_each_graph_gives_pytorchs_answers(graphs, network, precision, limit):
    expected = graphs.bundle.reference(network)
    emulated = emulated_network(graphs.floats[network], network, graphs.calibration(network, precision))
    outputs = emulated.run(expected.pop("levels"))
    assert worst_error(expected, dict(zip(expected, outputs, strict=False))) < limit


@pytest.mark.parametrize("network", NETWORKS)
def test_pairs_are_symmetric_and_leave_layers_free_to_fuse(graphs, network):
    model = graphs.graph(graphs.typical_request(network), "int8")
    graph, values, readers = model.graph, constants(model.graph), consumers(model.graph)
    makers = {node.output[0]: node for node in graph.node}
    assert len(int8_layers(model)) > 40
    for node in graph.node:
        sources = [makers[name].op_type if name in makers else None for name in node.input]
        if node.op_type == "QuantizeLinear":
            scale, zero = (values[name] for name in node.input[1:])
            assert (scale.dtype, zero.dtype, scale.min() > 0, zero.any()) == (np.float16, np.int8, True, False)
        elif node.output[0] in int8_layers(model):
            assert sources == ["DequantizeLinear", "DequantizeLinear", None]
        elif node.op_type == "Relu":
            assert sources == ["Conv"]
        elif node.op_type == "Add":
            assert sorted(sources) == ["Conv", "DequantizeLinear"]
        elif node.op_type == "Resize":
            (after,) = readers[node.output[0]]
            assert values[after.input[1]] == values[makers[node.input[0]].input[1]]


def test_whole_and_cut_assessors_quantize_the_same_layers_and_spare_those_in_the_verdict(graphs, with_verdict):
    first, *layers = (layer.output[0] for layer in quantizable_layers(graphs.floats["assessor"]))
    repaired = BundleGraphs(with_verdict({"finder": None, "assessor": tuple(layers[3:6])}))
    model, calibration = repaired.floats["assessor"], repaired.calibration("assessor", "int8")
    whole, cut = (int8_layers(tensorrt_graph(model, "assessor", calibration, cut=each)) for each in (False, True))
    assert whole == cut == {*layers[:3], *layers[6:]}
    assert first not in whole


@pytest.mark.parametrize(
    ("float_layers", "derivation"),
    [(None, DERIVATION), ({"finder": None}, DERIVATION), ({"finder": (), "assessor": ()}, DERIVATION + 1)],
)
def test_an_int8_graph_that_was_not_verified_is_not_offered(with_verdict, float_layers, derivation):
    graphs = BundleGraphs(with_verdict(float_layers, derivation))
    assert [graphs.precisions(network) for network in NETWORKS] == [["fp16"], ["fp16"]]
    with pytest.raises(ValueError, match="not verified"):
        graphs.graph(graphs.typical_request("finder"), "int8")


def test_saved_graphs_are_valid_static_onnx(verified, command, tmp_path):
    result = command("build", verified.path, "--save-onnx", tmp_path, "--frame", "480x640")
    assert result.exit_code == 0
    assert sorted(result.stdout.split("\n")[:-1]) == sorted(map(str, tmp_path.iterdir()))
    assert (tmp_path / "finder-1x320x256x3-int8.onnx").exists()
    for path in tmp_path.glob("*-1x*.onnx"):
        model = onnx.load(path)
        onnx.checker.check_model(model, full_check=True)
        assert model.opset_import[0].version == 19
        for tensor in (*model.graph.input, *model.graph.output):
            assert min(size.dim_value for size in tensor.type.tensor_type.shape.dim) > 0


@pytest.mark.parametrize(("width", "height"), [(4032, 3024), (3001, 6003), (1920, 1080)])
@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_photos_tiles_are_among_the_sizes_built_for_it(tmp_path, width, height, suffix):
    asked, bundle = set(), Bundle.open("leaf")

    def find_nothing(levels):
        asked.add(levels.shape[2:0:-1])
        cells = 1, levels.shape[1] // CELL, levels.shape[2] // CELL
        return np.full((*cells, 1), -9, np.float32), np.zeros((*cells, 4), np.float32)

    networks = {"finder": HostNetwork(find_nothing, "none"), "assessor": bundle_network(bundle, "assessor", "auto")}
    cv2.imwrite(str(path := tmp_path / f"soil.{suffix}"), np.full((height, width, 3), (40, 70, 90), np.uint8))
    with closing(Examiner(bundle.manifest, host_backend(bundle.manifest, networks))) as examiner:
        examiner.examine_photo(Photo.of_file(PhotoFile(path, path.read_bytes())))
    assert (max(map(max, asked)) > bundle.manifest.finder.size_px) == (width > 1920)
    assert asked <= set(finder_sizes(bundle, [(width, height)]))


@pytest.mark.parametrize("frame", ["0x10", "1080p", "-1x5", "99999999x1"])
def test_a_frame_size_must_be_two_numbers(command, frame):
    assert command("build", "leaf", "--frame", frame).exit_code == 2


def test_tensorrt_rtx_compiles_int8_and_explains_a_refusal(graphs):
    require_tool(bool(find_spec("tensorrt_rtx")), "tensorrt-rtx")
    rtx = import_tensorrt_rtx()
    assert (
        len(build_without_gpu(rtx, graphs.graph(graphs.crop_request("assessor", 1), "int8").SerializeToString())) > 1e6
    )
    with pytest.raises(GpuError, match=r"could not read the graph: .*operator"):
        build_without_gpu(rtx, graphs.bundle.graph("finder", "int8"))


def test_check_names_each_graph_that_fails(verified, command, monkeypatch):
    def refuse_int8(rtx, graph):
        if b"QuantizeLinear" in graph:
            raise GpuError("no tactic")
        return graph

    monkeypatch.setitem(sys.modules, "tensorrt_rtx", sys)
    monkeypatch.setattr("edgekit.runtime.engines.build_without_gpu", refuse_int8)
    result = command("build", verified.path, "--check", "--json")
    assert result.exit_code == 1
    outcomes = {(each["graph"][-4:], each["fault"]) for each in json.loads(result.stdout)["graphs"]}
    assert outcomes == {("fp16", None), ("int8", "no tactic")}
    assert "finder-1x192x320x3-int8: no tactic" in result.stderr


def test_check_says_what_to_install(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    result = command("build", "leaf", "--check")
    assert result.exit_code == 1
    assert "pip install tensorrt-rtx" in result.stderr
