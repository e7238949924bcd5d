"""What the backend asks of the driver, and how it fails. These watch the fake driver, so never use a real one."""

import sys
from contextlib import closing

import numpy as np
import pytest
from fake_cuda import Error
from field_files import leaf_picture
from graph_executors import OnnxExecutors

from edgekit.backends.cuda.backend import MAX_FINDER_SIZES, CudaBackend
from edgekit.backends.executor import ASSESSOR_BATCHES, GpuError
from edgekit.bundle import Bundle
from edgekit.stopwatch import Stopwatch

WINDOW = (100, 80, 200, 170)


@pytest.fixture
def executors(cuda, toys):
    """Whatever a test does with them, nothing may be left on the device."""
    executors = OnnxExecutors(toys["wide"], cuda)
    yield executors
    assert executors.is_closed
    assert cuda.is_clean


def start(executors):
    return closing(CudaBackend(executors.bundle, executors))


def scout(backend, leaves=1):
    with backend.hold(leaf_picture(), Stopwatch()) as frame:
        frame.look(64, 0.5, Stopwatch())
        frame.look(96, 0.5, Stopwatch())
        return frame.assess([WINDOW] * leaves, Stopwatch())


def test_a_frame_is_one_upload_and_a_graph_for_each_look_and_batch(cuda, executors):
    with start(executors) as backend:
        scout(backend)
        cuda.calls.clear()
        assert len(scout(backend, 16 + 3)) == 19
        del cuda.calls["synchronize"]
        assert cuda.calls == {"upload": 1, "graph": 2 + 2}


@pytest.mark.parametrize("fault", ["capture", "bindings"])
def test_without_graphs_it_says_so_and_launches_two_kernels_a_batch(cuda, executors, monkeypatch, caplog, fault):
    if fault == "capture":
        cuda.can_capture = False
    else:
        monkeypatch.setitem(sys.modules, "cuda.bindings.driver", None)
    with start(executors) as backend, backend.hold(leaf_picture(), Stopwatch()) as frame:
        cuda.calls.clear()
        assert frame.assess([WINDOW], Stopwatch())[0].tissue_px
        assert (cuda.calls["graph"], cuda.calls["kernel"], cuda.calls["network"]) == (0, 2, 1)
    assert "without a CUDA graph" in caplog.text


def test_old_finder_sizes_give_way(executors):
    with start(executors) as backend:
        for columns in range(1, MAX_FINDER_SIZES + 3):
            with backend.hold(np.zeros((32, 32 * columns, 3), np.uint8), Stopwatch()) as frame:
                frame.look(32 * columns, 0.5, Stopwatch())
        assert len(executors.open) == MAX_FINDER_SIZES + len(ASSESSOR_BATCHES)


@pytest.mark.parametrize(
    ("right", "wrong", "step"),
    [
        ("- PAD + index", "+ index", "first layer"),
        ("ranking.importance[rank] - ranking.importance[TOP_K]", "1", "explanation"),
    ],
)
def test_a_wrong_kernel_is_refused(cuda, executors, right, wrong, step):
    cuda.edit_source = lambda source: source.replace(right, wrong)
    with pytest.raises(GpuError, match=f"self-check: the assessor's {step}"):
        start(executors)


@pytest.mark.parametrize(("output", "network"), [("lesion", "assessor"), ("edges", "finder")])
def test_a_wrong_network_is_refused(executors, output, network):
    executors.tamper = lambda outputs: outputs.get(output, np.zeros(1)).fill(3)
    with pytest.raises(GpuError, match=f"self-check: the {network}'s output"):
        start(executors)


def test_outputs_of_an_unknown_type_are_refused(executors):
    executors.dtype = np.dtype(np.int8)
    with pytest.raises(GpuError, match="organ should be"):
        start(executors)


@pytest.mark.parametrize("output", ["centres", "lesion", "classes"])
def test_an_overflow_is_an_error_and_not_a_healthy_leaf(executors, output):
    with start(executors) as backend:
        scout(backend)
        executors.tamper = lambda outputs: outputs.get(output, np.zeros(1)).put(0, np.nan)
        with pytest.raises(GpuError, match="overflowed"):
            scout(backend)


def fail_with(fault):
    def tamper(outputs):
        raise fault

    return tamper


@pytest.mark.parametrize(("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (Error("lost"), GpuError)])
def test_a_fault_at_the_start_frees_everything(executors, fault, raised):
    executors.tamper = fail_with(fault)
    with pytest.raises(raised):
        start(executors)


def test_it_works_on_after_ctrl_c(executors):
    with start(executors) as backend:
        [before] = scout(backend)
        working, executors.tamper = executors.tamper, fail_with(KeyboardInterrupt)
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                scout(backend)
        executors.tamper = working
        assert np.array_equal(scout(backend)[0].explanation, before.explanation)


def test_closing_under_a_held_frame_is_an_error_for_its_holder(executors):
    with start(executors) as backend, backend.hold(leaf_picture(), Stopwatch()) as frame:
        backend.close()
        with pytest.raises(GpuError, match="closed"):
            frame.assess([WINDOW], Stopwatch())


def test_without_pycuda_it_names_the_extra(executors, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    with pytest.raises(GpuError, match=r"\[gpu\]"):
        start(executors)


def test_the_pytorch_stand_in_passes_the_self_check(fake_driver):
    pytest.importorskip("torch")  # first, as it imports the real cuda-bindings
    from torch_executors import TorchExecutors

    bundle = Bundle.open("leaf")
    with fake_driver() as cuda, start(TorchExecutors(bundle, half=False, fake=cuda)) as backend:
        assert backend.description["backend"] == "pytorch"
