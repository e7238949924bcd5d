"""nvcc accepts the kernels for Orin, H100 and Thor."""

import subprocess

import pytest
from tools import require_tool

from edgekit.backends.cuda.device import find_nvcc
from edgekit.backends.cuda.source import NVCC_OPTIONS, kernel_source
from edgekit.bundle import Bundle
from edgekit.graphs.cut import find_cut
from edgekit.graphs.weights import float_graph


@pytest.mark.parametrize(
    ("name", "architecture"), [("leaf", "87"), ("leaf", "90"), ("leaf", "110"), ("xplnet", "87"), ("hardswish", "87")]
)
def test_the_kernels_compile_without_warnings(toys, tmp_path, name, architecture):
    nvcc = find_nvcc()
    codes = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split() if nvcc else []
    require_tool(f"sm_{architecture}" in codes, f"an nvcc that knows sm_{architecture}")
    bundle = toys.get(name) or Bundle.open(name)
    source = kernel_source(bundle.manifest.assessor, find_cut(float_graph(bundle.graph("assessor", "float"))))
    (tmp_path / "kernels.cu").write_text(source, encoding="utf-8")
    command = [nvcc, "--cubin", *NVCC_OPTIONS, "-arch", f"sm_{architecture}", "kernels.cu"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    assert b"crop_to_levels" in (tmp_path / "kernels.cubin").read_bytes()
