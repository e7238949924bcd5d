"""Executors that run a bundle's float graphs without TensorRT."""

import numpy as np
import onnxruntime
from fake_cuda import host_array

from edgekit.backends.executor import TensorSpec
from edgekit.graphs.cut import cut_graph, find_cut, with_any_batch
from edgekit.graphs.weights import float_graph


def requested_graph(bundle, request):
    model = float_graph(bundle.graph(request.network, "float"))
    return cut_graph(model, find_cut(model)) if request.cut else with_any_batch(model)


class OnnxExecutors:
    """ONNX Runtime on `FakeCuda`'s stream. `tamper` may change a run's outputs, by name, in place."""

    def __init__(self, bundle, cuda, dtype=np.float32):
        self.bundle, self.cuda, self.dtype = bundle, cuda, np.dtype(dtype)
        self.description = {"backend": "fake", **dict.fromkeys(bundle.manifest.networks, "float")}
        self.tamper = lambda outputs: None
        self.requests, self.open, self.is_closed = [], set(), False

    def load(self, request):
        self.requests.append(request)
        self.open.add(executor := OnnxExecutor(self, request))
        return executor

    def close(self):
        assert not self.open
        self.is_closed = True


class OnnxExecutor:
    def __init__(self, owner, request):
        self._owner, self._input = owner, request.input
        model = requested_graph(owner.bundle, request)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        batch, *shape = request.input.shape
        samples = self._session.run(None, {request.input.name: np.zeros((1, *shape), request.input.dtype)})
        self.outputs = {
            output.name: TensorSpec(output.name, (batch, *sample.shape[1:]), owner.dtype)
            for output, sample in zip(model.graph.output, samples, strict=True)
        }

    def enqueue(self, addresses, stream):
        given, *targets = (
            host_array(addresses[each.name], each.shape, each.dtype) for each in (self._input, *self.outputs.values())
        )

        def run():
            outputs = dict(zip(self.outputs, self._session.run(None, {self._input.name: given}), strict=True))
            self._owner.tamper(outputs)
            for target, values in zip(targets, outputs.values(), strict=True):
                target[...] = values

        self._owner.cuda.submit("network", run)

    def close(self):
        self._owner.open.remove(self)
