"""An xPLNet bundle on the GPU's backend, which leaves xPLNet itself to the CPU."""

import msgspec
import numpy as np
import pytest
from field_files import leaf_picture
from onnx import TensorProto
from toy_bundles import GraphBuilder

from edgekit.backends.onnx_runtime import cpu_backend
from edgekit.bundle import Bundle, graph_file, write_bundle
from edgekit.manifest import XplnetSpec
from edgekit.runtime.pipeline import Examiner


def with_small_xplnet(path):
    leaf, net, axes = Bundle.open("leaf"), GraphBuilder(np.random.default_rng(0)), np.array([2, 3])
    pixels = net.add("Div", net.add("Cast", "levels", to=TensorProto.FLOAT), np.float32(255))
    maps = net.add("Relu", net.convolution(net.add("Transpose", pixels, perm=[0, 3, 1, 2]), 3, 8, 3))
    net.add("Squeeze", net.convolution(net.add("ReduceMean", maps, axes), 8, 3), axes, name="classes")
    manifest = msgspec.structs.replace(
        leaf.manifest,
        classes=("a", "b", "c"),
        preset="xplnet",
        xplnet=XplnetSpec(64, threshold=0.1, full_scale=1),
        severity_method="explanation",
    )
    files = {name: leaf.read(name) for name in leaf.manifest.sha256}
    write_bundle(path, manifest, files | {graph_file("xplnet", "float"): net.graph(["classes"])})
    return Bundle.open(path)


def test_rows_match_the_cpus(gpu, tmp_path):
    bundle = with_small_xplnet(tmp_path / "xplnet.edgekit")
    seen, expected = (
        Examiner(bundle.manifest, backend).examine(leaf_picture()).organs[0]
        for backend in (gpu(bundle), cpu_backend(bundle, "float"))
    )
    assert gpu(bundle).description["xplnet"] == "cpu float"
    assert (seen.label, seen.severity_method) == (expected.label, "explanation")
    assert seen.confidence == pytest.approx(expected.confidence, abs=0.01)
    assert seen.severity_pct == pytest.approx(expected.severity_pct, abs=0.1)
    assert expected.severity_pct > 1
