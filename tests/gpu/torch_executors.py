"""PyTorch in TensorRT's place, for GPUs on which TensorRT is not installed."""

from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import torch
from fake_cuda import host_array
from graph_executors import requested_graph
from onnx import numpy_helper
from torch.nn import functional as F

from edgekit.backends.executor import TensorSpec
from edgekit.graphs.editing import attribute, constants

_WARM_UP_RUNS = 3


class TorchGraph:
    """An ONNX graph of the operators that the networks use, as a function of tensors."""

    def __init__(self, model, device, dtype):
        self._device, self._dtype = device, dtype
        self.output_names = [output.name for output in model.graph.output]
        self._input_name = model.graph.input[0].name
        values = constants(model.graph)
        for node in model.graph.node:
            if node.op_type == "Constant":
                value = attribute(node, "value", None)
                values[node.output[0]] = numpy_helper.to_array(value) if value else attribute(node, "value_ints", None)
        self._steps = [
            (node.output[0], self._operator(node, values), [name for name in node.input if name and name not in values])
            for node in model.graph.node
            if node.op_type != "Constant"
        ]

    def __call__(self, given):
        tensors = {self._input_name: given}
        for output, operator, inputs in self._steps:
            tensors[output] = operator(*[tensors[name] for name in inputs])
        return [tensors[name] for name in self.output_names]

    def _tensor(self, value):
        tensor = torch.tensor(value, device=self._device, dtype=self._dtype)
        return tensor.contiguous(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor

    def _operator(self, node, values):
        known = [np.asarray(values[name]) for name in node.input if name in values]
        kind, dtype = node.op_type, self._dtype
        if kind == "Conv":
            kernel, bias = map(self._tensor, known)
            stride, pad = attribute(node, "strides", [1])[0], attribute(node, "pads", [0])[0]
            groups = attribute(node, "group", 1)
            return lambda x: F.conv2d(x, kernel, bias, stride, pad, 1, groups)
        if kind == "Gemm":
            kernel, bias = map(self._tensor, known)
            kernel = kernel if attribute(node, "transB", 0) else kernel.T
            return lambda x: F.linear(x, kernel, bias)
        if kind in ("Add", "Sub", "Mul", "Div"):
            operator = getattr(torch, kind.lower())
            if not known:
                return operator
            constant = self._tensor(known[0])
            return lambda x: operator(x, constant)
        if kind in ("ReduceMean", "ReduceMax", "Squeeze"):
            axes = known[0].tolist()
            return {
                "ReduceMean": lambda x: x.mean(axes, keepdim=True),
                "ReduceMax": lambda x: x.amax(axes, keepdim=True),
                "Squeeze": lambda x: x.squeeze(axes),
            }[kind]
        order, axis = attribute(node, "perm", None), attribute(node, "axis", None)
        return {
            "Cast": lambda x: x.to(dtype),
            "Relu": F.relu,
            "HardSwish": F.hardswish,
            "MaxPool": lambda x: F.max_pool2d(x, 2),
            "Resize": lambda x: F.interpolate(x, scale_factor=2.0),
            "Reshape": lambda x: x.flatten(1),
            "Transpose": lambda x: x.permute(order),
            "Concat": lambda *parts: torch.cat(parts, axis),
        }[kind]


def tensor_at(address, spec, device):
    """A view of memory that the backend owns."""
    if device == "cpu":
        return torch.from_numpy(host_array(address, spec.shape, spec.dtype))
    interface = {"shape": spec.shape, "typestr": spec.dtype.str, "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device=device)


class TorchExecutors:
    """Given a `FakeCuda`, it runs on the CPU, so that all but its use of streams and memory pools is tested."""

    def __init__(self, bundle, *, half=True, compiled=False, fake=None):
        self.bundle, self.half, self.compiled, self.fake = bundle, half, compiled, fake
        precision = "fp16" if half else "float"
        self.description = {"backend": "pytorch", **dict.fromkeys(bundle.manifest.networks, precision)}
        torch.backends.cudnn.allow_tf32 = False

    def load(self, request):
        return TorchExecutor(self, request)

    def close(self):
        pass


class TorchExecutor:
    def __init__(self, owner, request):
        self._input, self._fake = request.input, owner.fake
        self._device = "cpu" if owner.fake else "cuda"
        dtype = np.dtype(np.float16 if owner.half else np.float32)
        graph = TorchGraph(requested_graph(owner.bundle, request), self._device, getattr(torch, dtype.name))
        self._run = torch.compile(graph.__call__, dynamic=False) if owner.compiled else graph
        zeros = torch.from_numpy(np.zeros(request.input.shape, request.input.dtype)).to(self._device)
        self.outputs = {
            name: TensorSpec(name, tuple(sample.shape), dtype)
            for name, sample in zip(graph.output_names, self._run(zeros), strict=True)
        }
        self._views = None
        if not owner.fake:
            # The backend's graph keeps the addresses of intermediate tensors, so nothing else may be given them.
            self._pool = torch.cuda.MemPool()
            torch.cuda.synchronize()

    def enqueue(self, addresses, stream):
        is_first = self._views is None
        if is_first:
            specs = self._input, *self.outputs.values()
            self._views = [tensor_at(addresses[spec.name], spec, self._device) for spec in specs]
        if self._fake:
            return self._fake.submit("network", self._run_once)
        with ExitStack() as scope:
            scope.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(stream)))
            scope.enter_context(torch.cuda.use_mem_pool(self._pool))
            for _ in range(_WARM_UP_RUNS if is_first else 1):
                self._run_once()

    def close(self):
        self._views = self._run = self._pool = None

    def _run_once(self):
        given, *targets = self._views
        for target, values in zip(targets, self._run(given), strict=True):
            target.copy_(values)
