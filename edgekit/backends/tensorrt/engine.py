"""A TensorRT plan, loaded, as an `Executor`."""

from collections.abc import Mapping

import numpy as np

from edgekit.backends.executor import TensorSpec
from edgekit.backends.tensorrt.library import TensorRt, create, failure


class Engine:
    """Create, use and close it with the device's primary context current."""

    def __init__(self, trt: TensorRt, plan: bytes) -> None:
        self._trt = trt
        self._runtime = create(trt, trt.Runtime)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        self._context = None if self._engine is None else self._engine.create_execution_context()
        if self._context is None:
            self.close()
            raise failure(trt, "load the engine")
        engine = self._engine
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        self.outputs = {
            name: TensorSpec(
                name, tuple(engine.get_tensor_shape(name)), np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
            )
            for name in names
            if engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT
        }

    def enqueue(self, addresses: Mapping[str, int], stream: int) -> None:
        assert self._context is not None, "the engine is closed"
        for name, address in addresses.items():
            if not self._context.set_tensor_address(name, address):
                raise failure(self._trt, f"bind {name}")
        if not self._context.execute_async_v3(stream):
            raise failure(self._trt, "run the engine")

    def close(self) -> None:
        # In this order: freeing a runtime before its engine, or an engine before its context, is undefined.
        self._context = None
        self._engine = None
        self._runtime = None
