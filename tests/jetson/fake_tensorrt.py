"""The part of TensorRT that edgekit calls, on ONNX Runtime and the fake CUDA driver.

It refuses any other name and any argument of another type, and test_signatures.py holds it to NVIDIA's bindings. So a
call that works here has the signature that TensorRT 10.3 and 11 expect.
"""

import enum
import functools
import hashlib
import inspect
from collections import Counter
from dataclasses import dataclass, field

import onnx
import onnxruntime
from fake_cuda import host_array

from edgekit.graphs.half import with_float_pairs

__version__ = "10.3.0"


@dataclass
class _World:
    """What a test arranges, and what it then observes."""

    cuda: object = None
    run_ms: dict = field(default_factory=lambda: {"fp16": 600, "int8": 500})
    unbuildable: set = field(default_factory=set)
    spoil: object = None
    """Called with an engine's precision and its outputs, which it may change."""
    unloadable_plans: int = 0
    on_step: object = None
    builds: list = field(default_factory=list)
    timings_given: list = field(default_factory=list)
    workspaces: set = field(default_factory=set)
    alive: Counter = field(default_factory=Counter)
    clock_s: float = 0


_world = _World()
_answers = {}


def _typed(method):
    @functools.wraps(method)
    def checked(*arguments):
        for name, value in inspect.signature(method).bind(*arguments).arguments.items():
            assert isinstance(value, method.__annotations__.get(name, object)), f"{method.__name__}: {name}"
        return method(*arguments)

    return checked


class _Api:
    def __init_subclass__(cls):
        for name, member in vars(cls).items():
            if inspect.isfunction(member) and cls.__module__ == __name__:
                setattr(cls, name, _typed(member))

    def __setattr__(self, name, value):
        assert name.startswith("_") or hasattr(type(self), name) or type(self).__module__ != __name__, name
        object.__setattr__(self, name, value)


NetworkDefinitionCreationFlag = enum.IntEnum("NetworkDefinitionCreationFlag", {"STRONGLY_TYPED": 1})
MemoryPoolType = enum.Enum("MemoryPoolType", "WORKSPACE")
TensorIOMode = enum.Enum("TensorIOMode", "INPUT OUTPUT")
DataType = enum.Enum("DataType", {"HALF": onnx.TensorProto.FLOAT16, "UINT8": onnx.TensorProto.UINT8})


def nptype(trt_type):
    return onnx.helper.tensor_dtype_to_np_dtype(trt_type.value).type


class ILogger(_Api):
    Severity = enum.Enum("Severity", "INTERNAL_ERROR ERROR WARNING")

    def __init__(self) -> None: ...

    def log(self, severity: Severity, msg: str) -> None: ...


class IProgressMonitor(_Api):
    def __init__(self) -> None: ...

    def phase_start(self, phase_name: str, parent_phase: str, num_steps: int) -> None: ...

    def step_complete(self, phase_name: str, step: int) -> bool: ...

    def phase_finish(self, phase_name: str) -> None: ...


class IHostMemory(bytearray): ...


class ITimingCache(_Api):
    def serialize(self) -> IHostMemory:
        return IHostMemory(self._content + b"+")


class INetworkDefinition(_Api): ...


class IBuilderConfig(_Api):
    progress_monitor = None

    def set_memory_pool_limit(self, pool: MemoryPoolType, pool_size: int) -> None:
        _world.workspaces.add(pool_size)

    def create_timing_cache(self, serialized_timing_cache: bytes) -> ITimingCache:
        cache = ITimingCache()
        cache._content = serialized_timing_cache
        return cache

    def set_timing_cache(self, cache: ITimingCache, ignore_mismatch: bool) -> bool:
        _world.timings_given.append(cache._content)
        return not cache._content.strip(b"+")


class OnnxParser(_Api):
    num_errors = 0

    def __init__(self, network: INetworkDefinition, logger: ILogger) -> None:
        self._network = network

    def parse(self, model: bytes) -> bool:
        self._network._graph = model
        self.num_errors = int(not model)
        return bool(model)

    def get_error(self, index: int):
        return "the graph is empty"


class Builder(_Api):
    def __init__(self, logger: ILogger) -> None:
        self._logger = logger

    def create_network(self, flags: int) -> INetworkDefinition:
        assert flags == 1 << NetworkDefinitionCreationFlag.STRONGLY_TYPED
        return INetworkDefinition()

    def create_builder_config(self) -> IBuilderConfig:
        return IBuilderConfig()

    def build_serialized_network(self, network: INetworkDefinition, config: IBuilderConfig) -> IHostMemory:
        precision = _precision(network._graph)
        _world.builds.append(precision)
        config.progress_monitor.phase_start("Timing tactics", None, 2)
        for step in range(2):
            if _world.on_step:
                _world.on_step(config.progress_monitor)
            if config.progress_monitor.step_complete("Timing tactics", step) is not True:
                return None
        config.progress_monitor.phase_finish("Timing tactics")
        if precision in _world.unbuildable:
            self._logger.log(ILogger.Severity.WARNING, "a passing remark")
            self._logger.log(ILogger.Severity.ERROR, "no implementation for a node")
            return None
        return IHostMemory(network._graph)


class IExecutionContext(_Api):
    def set_tensor_address(self, name: str, memory: int) -> bool:
        self._addresses[name] = memory
        return memory % 256 == 0

    def execute_async_v3(self, stream_handle: int) -> bool:
        _world.cuda.submit("engine", functools.partial(self._run, self._engine, dict(self._addresses)))
        return True

    @staticmethod
    def _run(engine, addresses):
        source, *results = (host_array(addresses[name], *engine._layout(name)) for name in engine._tensors)
        key = hashlib.sha1(engine._plan + source.tobytes()).digest()
        if key not in _answers:
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads, options.log_severity_level = 1, 3
            options.add_session_config_entry("session.disable_quant_qdq", "1")
            graph = with_float_pairs(onnx.load_from_string(engine._plan))
            session = onnxruntime.InferenceSession(graph.SerializeToString(), options)
            _answers[key] = session.run(None, {engine.get_tensor_name(0): source})
        for result, answer in zip(results, _answers[key], strict=True):
            result[...] = answer
        if _world.spoil:
            _world.spoil(_precision(engine._plan), results)
        _world.clock_s += _world.run_ms[_precision(engine._plan)] / 1000

    def __del__(self):
        self._alive["contexts"] -= 1


class ICudaEngine(_Api):
    num_io_tensors = 0

    def get_tensor_name(self, index: int) -> str:
        return list(self._tensors)[index]

    def get_tensor_mode(self, name: str) -> TensorIOMode:
        return TensorIOMode.INPUT if name == self.get_tensor_name(0) else TensorIOMode.OUTPUT

    def get_tensor_shape(self, name: str):
        return [size.dim_value for size in self._tensors[name].shape.dim]

    def get_tensor_dtype(self, name: str) -> DataType:
        return DataType(self._tensors[name].elem_type)

    def create_execution_context(self) -> IExecutionContext:
        context = IExecutionContext()
        context._engine, context._addresses, context._alive = self, {}, _world.alive
        _world.alive["contexts"] += 1
        return context

    def _layout(self, name):
        return self.get_tensor_shape(name), nptype(self.get_tensor_dtype(name))


class Runtime(_Api):
    def __init__(self, logger: ILogger) -> None:
        self._logger = logger

    def deserialize_cuda_engine(self, serialized_engine: bytes) -> ICudaEngine:
        if _world.unloadable_plans:
            _world.unloadable_plans -= 1
            self._logger.log(ILogger.Severity.ERROR, "the plan is for another device")
            return None
        engine, graph = ICudaEngine(), onnx.load_from_string(serialized_engine).graph
        engine._plan = serialized_engine
        engine._tensors = {each.name: each.type.tensor_type for each in (*graph.input, *graph.output)}
        engine.num_io_tensors = len(engine._tensors)
        return engine


def _precision(graph):
    return "int8" if b"QuantizeLinear" in graph else "fp16"
