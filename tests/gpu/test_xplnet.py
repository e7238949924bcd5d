"""The paper's xPLNet on the GPU's backend."""

from contextlib import closing

import numpy as np
import pytest
from field_files import leaf_picture
from graph_executors import OnnxExecutors
from toy_bundles import xplnet_bundle

from edgekit.backends.cuda.backend import CudaBackend
from edgekit.backends.executor import GpuError
from edgekit.backends.onnx_runtime import cpu_backend
from edgekit.runtime.pipeline import Examiner


@pytest.mark.parametrize(
    ("options", "runs_on"),
    [({"width": 40}, "float"), ({"width": 8, "activation": "HardSwish"}, "cpu float")],
    ids=["fused", "a layer that the kernel lacks"],
)
def test_rows_match_the_cpus(gpu, tmp_path, options, runs_on):
    bundle = xplnet_bundle(tmp_path / "xplnet.edgekit", **options)
    picture = np.hstack([leaf_picture(each) for each in range(3)])
    on_gpu, on_cpu = (
        sorted(Examiner(bundle.manifest, backend).examine(picture).organs, key=lambda organ: organ.box_xyxy)
        for backend in (gpu(bundle), cpu_backend(bundle, "float"))
    )
    assert gpu(bundle).description["xplnet"] == runs_on
    assert len(on_cpu) >= 3
    for seen, expected in zip(on_gpu, on_cpu, strict=True):
        assert (seen.label, seen.severity_method) == (expected.label, "explanation")
        assert seen.confidence == pytest.approx(expected.confidence, abs=0.01)
        assert seen.severity_pct == pytest.approx(expected.severity_pct, abs=0.1)
        assert np.abs(seen.explanation.astype(int) - expected.explanation).mean() < 0.1
        assert expected.severity_pct > 1


def test_a_wrong_kernel_is_refused(cuda, tmp_path):
    bundle = xplnet_bundle(tmp_path / "xplnet.edgekit", width=8)
    cuda.edit_source = lambda source: source.replace("sum / fmaxf(count, 1.0f)", "count")
    with pytest.raises(GpuError, match="self-check: the xplnet's explanation"):
        CudaBackend(bundle, OnnxExecutors(bundle, cuda))
    assert cuda.is_clean


def test_the_pytorch_stand_in_runs_it(fake_driver, tmp_path):
    pytest.importorskip("torch")  # first, as it imports the real cuda-bindings
    from torch_executors import TorchExecutors

    bundle = xplnet_bundle(tmp_path / "xplnet.edgekit", width=8)
    with fake_driver() as cuda, closing(CudaBackend(bundle, TorchExecutors(bundle, half=False, fake=cuda))) as backend:
        assert backend.description["xplnet"] == "float"
