"""Bundles of small random networks, for first layers that no shipped model has."""

import io

import cv2
import msgspec
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from edgekit.bundle import Bundle, graph_file, reference_file, write_bundle
from edgekit.manifest import Explanation, XplnetSpec
from edgekit.vision.crops import INPUT_SCALE, INPUT_ZERO
from edgekit.vision.masks import CELL


class GraphBuilder:
    def __init__(self, rng):
        self._rng, self._nodes, self._constants = rng, [], []

    def add(self, operator, *inputs, name=None, **attributes):
        """Inputs are tensors' names, or arrays."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self._nodes.append(helper.make_node(operator, names, [name or f"t{len(self._nodes)}"], **attributes))
        return self._nodes[-1].output[0]

    def normalised(self):
        centred = self.add("Sub", self.add("Cast", "levels", to=TensorProto.FLOAT), np.float32(INPUT_ZERO))
        return self.add("Transpose", self.add("Mul", centred, np.float32(INPUT_SCALE)), perm=[0, 3, 1, 2])

    def convolution(self, given, inputs, outputs, taps=1, stride=1, bias=0.0, tied=False):
        """`tied` makes the outputs nearly equal, so that a mask has patches rather than a checkerboard."""
        kernel = self._rng.normal(0, (inputs * taps * taps) ** -0.5, (outputs, inputs, taps, taps))
        kernel = 0.3 * kernel[:1] + 0.03 * kernel if tied else kernel
        weights = kernel.astype(np.float32), self._rng.normal(bias, 0.05, outputs).astype(np.float32)
        return self.add("Conv", given, *weights, strides=[stride] * 2, pads=[taps // 2] * 4)

    def dense(self, given, inputs, outputs, name=None):
        kernel = self._rng.normal(0, (2 / inputs) ** 0.5, (outputs, inputs)).astype(np.float32)
        return self.add("Gemm", given, kernel, np.zeros(outputs, np.float32), name=name, transB=1)

    def pooled(self, given):
        return self.add("MaxPool", given, kernel_shape=[2, 2], strides=[2, 2])

    def graph(self, outputs):
        given = helper.make_tensor_value_info("levels", TensorProto.UINT8, ["batch", "height", "width", 3])
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self._nodes, "toy", [given], results, self._constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 19)], ir_version=9).SerializeToString()

    def _constant(self, value):
        self._constants.append(numpy_helper.from_array(np.asarray(value), f"c{len(self._constants)}"))
        return self._constants[-1].name


def toy_bundle(path, *, size_px=64, maps=128, taps=3, stride=1, pool=True, activation="Relu"):
    """By default its assessor's first layer has the shape of xPLNet's."""
    rng, leaf, classes = np.random.default_rng(0), Bundle.open("leaf"), ("a", "b", "c")
    net = GraphBuilder(rng)
    fine = net.add(activation, net.convolution(net.normalised(), 3, maps, taps, stride))
    fine = net.pooled(fine) if pool else fine
    fine = net.add("Relu", net.convolution(fine, maps, 8, 1, CELL // stride // (1 + pool)))
    for name, bias in (("organ", 0.35), ("lesion", -0.25)):
        packed = net.convolution(fine, 8, CELL * CELL, bias=bias, tied=True)
        net.add("Transpose", packed, name=name, perm=[0, 2, 3, 1])
    axes = np.array([2, 3])
    net.add("Squeeze", net.convolution(net.add("ReduceMean", fine, axes), 8, len(classes)), axes, name="classes")
    assessor = net.graph(["organ", "lesion", "classes"])

    net = GraphBuilder(rng)
    cells = net.convolution(net.normalised(), 3, 4, 1, CELL)
    for name, depth in (("centres", 1), ("edges", 4)):
        net.add("Transpose", net.convolution(cells, 4, depth), name=name, perm=[0, 2, 3, 1])

    levels = np.stack([cv2.resize(each, (size_px, size_px)) for each in leaf.reference("assessor")["levels"]])
    reference = io.BytesIO()
    np.savez(reference, levels=levels)
    thresholds, gains = rng.uniform(0.1, 0.8, maps), rng.uniform(0.2, 1.5, (len(classes), maps))
    explanation = Explanation(tuple(thresholds.tolist()), tuple(map(tuple, gains.tolist())))
    replace = msgspec.structs.replace
    manifest = replace(
        leaf.manifest,
        classes=classes,
        finder=replace(leaf.manifest.finder, size_px=96),
        assessor=replace(leaf.manifest.assessor, size_px=size_px, lesion_threshold=-0.25, explanation=explanation),
    )
    files = {
        graph_file("assessor", "float"): assessor,
        graph_file("finder", "float"): net.graph(["centres", "edges"]),
        reference_file("assessor"): reference.getvalue(),
    }
    write_bundle(path, manifest, files)
    return Bundle.open(path)


def xplnet_bundle(path, *, start="leaf", width=128, size_px=64, activation="Relu"):
    """A shipped model, with the paper's xPLNet in random weights. Like a stored one, it flattens to one row."""
    start, net = Bundle.open(start), GraphBuilder(np.random.default_rng(0))
    pixels = net.add("Transpose", net.add("Cast", "levels", to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    maps = net.add(activation, net.convolution(net.add("Div", pixels, np.float32(255)), 3, width, 3))
    for _ in range(4):
        maps = net.add("Relu", net.convolution(net.pooled(maps), width, width, 3))
    values = width * (size_px // 16) ** 2
    hidden = net.add("Relu", net.dense(net.add("Reshape", maps, np.array([1, values])), values, 500))
    net.dense(net.add("Relu", net.dense(hidden, 500, 100)), 100, 3, name="classes")
    manifest = msgspec.structs.replace(
        start.manifest,
        classes=("a", "b", "c"),
        preset="xplnet",
        xplnet=XplnetSpec(size_px, threshold=0.1, full_scale=1),
        severity_method="explanation",
    )
    files = {name: start.read(name) for name in start.manifest.sha256}
    write_bundle(path, manifest, files | {graph_file("xplnet", "float"): net.graph(["classes"])})
    return Bundle.open(path)
