"""nvcc accepts the kernels for Orin, H100 and Thor."""

import subprocess

import pytest
from tools import require_tool
from toy_bundles import xplnet_bundle

from edgekit.backends.cuda.device import find_nvcc
from edgekit.backends.cuda.source import NVCC_OPTIONS, kernel_source, xplnet_source
from edgekit.backends.tensorrt.graphs import xplnet_cut
from edgekit.bundle import Bundle
from edgekit.graphs.cut import find_cut
from edgekit.graphs.weights import float_graph


def compiled(source, architecture, folder):
    nvcc = find_nvcc()
    codes = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split() if nvcc else []
    require_tool(f"sm_{architecture}" in codes, f"an nvcc that knows sm_{architecture}")
    (folder / "kernels.cu").write_text(source, encoding="utf-8")
    command = [nvcc, "--cubin", *NVCC_OPTIONS, "-arch", f"sm_{architecture}", "kernels.cu"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    return (folder / "kernels.cubin").read_bytes()


@pytest.mark.parametrize(
    ("name", "architecture"), [("leaf", "87"), ("leaf", "90"), ("leaf", "110"), ("xplnet", "87"), ("hardswish", "87")]
)
def test_the_kernels_compile_without_warnings(toys, tmp_path, name, architecture):
    bundle = toys.get(name) or Bundle.open(name)
    source = kernel_source(bundle.manifest.assessor, find_cut(float_graph(bundle.graph("assessor", "float"))))
    assert b"crop_to_levels" in compiled(source, architecture, tmp_path)


@pytest.mark.parametrize("architecture", ["87", "90", "110"])
def test_xplnets_kernels_compile_without_warnings(tmp_path, architecture):
    bundle = xplnet_bundle(tmp_path / "xplnet.edgekit")
    source = xplnet_source(bundle.manifest.xplnet, xplnet_cut(bundle), bundle.manifest.assessor.size_px)
    assert b"leaf_to_stem" in compiled(source, architecture, tmp_path)
