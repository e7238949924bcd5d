"""Tests that take `gpu` run twice: on a fake driver over the CPU shim, and, marked `gpu`, on a real one."""

import sys
from contextlib import ExitStack, closing, contextmanager
from importlib.util import find_spec

import numpy as np
import pytest
from fake_cuda import COMPILER, FakeCuda
from graph_executors import OnnxExecutors
from tools import require_tool
from toy_bundles import toy_bundle

from edgekit.backends.board import has_nvidia_gpu
from edgekit.backends.cuda.backend import CudaBackend


@pytest.fixture(scope="session")
def fake_driver(tmp_path_factory):
    """Within this context manager, a new `FakeCuda` stands for the driver's modules."""
    folder = tmp_path_factory.mktemp("kernels")

    @contextmanager
    def installed():
        require_tool(COMPILER is not None and sys.platform == "linux", "a C++ compiler for Linux")
        cuda = FakeCuda(folder)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("edgekit.backends.cuda.device.find_nvcc", lambda: "nvcc")
            for name, module in cuda.modules().items():
                patch.setitem(sys.modules, name, module)
            yield cuda

    return installed


@pytest.fixture
def cuda(fake_driver):
    with fake_driver() as cuda:
        yield cuda


@pytest.fixture(scope="module", params=["shim", pytest.param("real", marks=pytest.mark.gpu)])
def gpu(request, fake_driver):
    """Opens a bundle's backend, once for a module, with its networks in float32 unless `half`."""
    backends = {}
    with ExitStack() as stack:
        if request.param == "shim":
            cuda = stack.enter_context(fake_driver())
        elif not has_nvidia_gpu():
            pytest.skip("no NVIDIA GPU")
        elif not find_spec("torch"):
            pytest.skip("PyTorch, which runs the networks in these tests, is not installed")

        def executors(bundle, half):
            if request.param == "shim":
                return OnnxExecutors(bundle, cuda, np.float16 if half else np.float32)
            from torch_executors import TorchExecutors

            return TorchExecutors(bundle, half=half)

        def open_backend(bundle, *, half=False):
            if (key := (bundle.sha256, half)) not in backends:
                backends[key] = stack.enter_context(closing(CudaBackend(bundle, executors(bundle, half))))
            return backends[key]

        yield open_backend


@pytest.fixture(scope="session")
def toys(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toys")
    return {
        "xplnet": toy_bundle(folder / "xplnet.edgekit"),
        "wide": toy_bundle(folder / "wide.edgekit", maps=24, taps=5, stride=2, pool=False),
        "hardswish": toy_bundle(folder / "hardswish.edgekit", size_px=32, maps=16, activation="HardSwish"),
    }
