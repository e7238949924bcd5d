"""pycuda and cuda-bindings on the CPU, as far as the backend uses them, with kernels run under `cuda_shim.h`.

It is strict where a GPU is. Work needs a current context, nothing queued happens before a synchronisation, queued
copies need pinned memory, and a capture forbids allocating and waiting.
"""

import ctypes
import enum
import hashlib
import shutil
import subprocess
import threading
import weakref
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edgekit.backends.cuda.source import kernel_names

COMPILER = shutil.which("c++")
_GUARD = 256
_FILLER = 0xFF  # NaN in every float type


class Error(Exception):
    pass


class Status(enum.IntEnum):
    CUDA_SUCCESS = 0
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900


def host_array(address, shape, dtype):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_char * size).from_address(address), dtype).reshape(shape)


class FakeCuda:
    """Its methods are those of `pycuda.driver` and `cuda.bindings.driver`."""

    Error = Error
    CUstreamCaptureMode = SimpleNamespace(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL=1)

    def __init__(self, build_folder):
        self.calls = Counter()
        self.allocations, self.graphs = {}, {}
        self.retained = self.pushed = 0
        self.can_capture = True
        self.edit_source = lambda source: source
        self._folder, self._thread = build_folder, threading.local()
        self._pinned = weakref.WeakValueDictionary()
        self._queue, self._recording = [], None

    def modules(self):
        """For `sys.modules`."""
        compiler = SimpleNamespace(SourceModule=self.SourceModule)
        return {"pycuda.driver": self, "pycuda.compiler": compiler, "cuda.bindings.driver": self}

    @property
    def is_clean(self):
        return not (self.allocations or self.graphs or self.retained or self.pushed or self._queue)

    def submit(self, name, work):
        self._require_context()
        if self._recording is None:
            self.calls[name] += 1
            self._queue.append(work)
        else:
            self._recording.append(work)

    def init(self):
        pass

    def Device(self, ordinal):
        return SimpleNamespace(name=lambda: "Fake GPU", retain_primary_context=self._retain)

    def Stream(self, flags):
        self._blocking("Stream")
        return SimpleNamespace(handle=1, synchronize=self._synchronize)

    def mem_alloc(self, size):
        self._blocking("mem_alloc")
        memory = np.full(size + 3 * _GUARD, _FILLER, np.uint8)
        start = _GUARD + -memory.ctypes.data % 256
        address = memory.ctypes.data + start
        self.allocations[address] = memory, start, size

        class Allocation:
            def __int__(_):
                return address

            def free(_):
                self._blocking("free")
                assert not self._queue, "memory was freed under queued work"
                del self.allocations[address]
                assert set(memory[:start]) | set(memory[start + size :]) == {_FILLER}, "written out of bounds"

        return Allocation()

    def pagelocked_zeros(self, size, dtype):
        self._blocking("pagelocked_zeros")
        array = np.zeros(size, dtype)
        self._pinned[id(array)] = array
        return array

    def memset_d8_async(self, address, value, size, stream):
        self.submit("memset", lambda: self._device(address, size).fill(value))

    def memcpy_htod_async(self, address, source, stream):
        assert id(source.base) in self._pinned
        self.submit("upload", lambda: np.copyto(self._device(address, source.nbytes), source))

    def memcpy_dtoh_async(self, target, address, stream):
        assert id(target.base) in self._pinned
        self.submit("download", lambda: np.copyto(target, self._device(address, target.nbytes)))

    def memcpy_dtoh(self, target, address):
        self._blocking("memcpy_dtoh")
        target.reshape(-1).view(np.uint8)[:] = self._device(address, target.nbytes)

    def SourceModule(self, source, nvcc, options, no_extern_c):
        self._blocking("SourceModule")
        library = _compiled(self.edit_source(source), self._folder)

        def get_function(name):
            run = getattr(library, f"launch_{name}")
            run.restype = ctypes.c_char_p

            def launch(grid, block, stream, *arguments):
                values = (ctypes.c_size_t * len(arguments))(*arguments)

                def work():
                    if fault := run(grid[0], block[0], values, ctypes.c_size_t(len(values))):
                        raise Error(f"{name}: {fault.decode()}")

                self.submit("kernel", work)

            return SimpleNamespace(prepare=lambda types: SimpleNamespace(prepared_async_call=launch))

        return SimpleNamespace(get_function=get_function)

    def cuStreamBeginCapture(self, stream, mode):
        self._recording = []
        return (Status.CUDA_SUCCESS,)

    def cuStreamEndCapture(self, stream):
        recording, self._recording = self._recording, None
        return self._new_graph(recording) if self.can_capture else (Status.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, None)

    def cuGraphInstantiate(self, graph, flags):
        return self._new_graph(self.graphs[graph])

    def cuGraphLaunch(self, graph, stream):
        self.submit("graph", lambda: [work() for work in self.graphs[graph]])
        return (Status.CUDA_SUCCESS,)

    def cuGraphDestroy(self, graph):
        del self.graphs[graph]
        return (Status.CUDA_SUCCESS,)

    cuGraphExecDestroy = cuGraphDestroy

    def _new_graph(self, recording):
        self.graphs[graph := object()] = recording
        return Status.CUDA_SUCCESS, graph

    def _retain(self):
        def move(step):
            self._thread.depth = getattr(self._thread, "depth", 0) + step
            self.pushed += step

        def detach():
            self.retained -= 1

        self.retained += 1
        return SimpleNamespace(push=lambda: move(1), pop=lambda: move(-1), detach=detach)

    def _require_context(self):
        assert getattr(self._thread, "depth", 0) > 0, "no context is current"
        assert self._thread.depth == self.pushed, "two threads use the stream at once"

    def _blocking(self, name):
        self._require_context()
        assert self._recording is None, f"{name} under capture"
        self.calls[name] += 1

    def _synchronize(self):
        self._blocking("synchronize")
        queue, self._queue = self._queue, []
        for work in queue:
            work()

    def _device(self, address, size):
        assert any(base <= address <= base + each[2] - size for base, each in self.allocations.items())
        return host_array(address, size, np.uint8)


def _compiled(source, folder):
    source += "".join(f"\nSHIM_EXPORT({name})" for name in kernel_names(source))
    library = folder / f"{hashlib.sha256(source.encode()).hexdigest()}.so"
    if not library.exists():
        # Hidden from other builds, as their statics would otherwise be merged.
        flags = ["-std=c++17", "-O1", "-fno-gnu-unique", "-fno-strict-aliasing", "-shared", "-fPIC", "-Wl,-Bsymbolic"]
        command = [COMPILER, *flags, "-include", Path(__file__).with_name("cuda_shim.h"), "-xc++", "-", "-o", library]
        subprocess.run(command, input=source, text=True, check=True)
    return ctypes.CDLL(str(library))
