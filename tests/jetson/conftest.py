"""A Jetson made of files, a fake driver and a fake TensorRT."""

import shutil
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import fake_tensorrt
import msgspec
import pytest
from click.testing import CliRunner
from fake_cuda import FakeCuda

from edgekit.backends.tensorrt.executors import TensorRtExecutors
from edgekit.bundle import Bundle, write_bundle
from edgekit.cli import main
from edgekit.graphs.tensorrt import DERIVATION, VERDICT_FILE, Verdict

_MONITOR = "sys/bus/i2c/devices/1-0040/hwmon/hwmon1"
ORIN_NANO = {
    "sys/firmware/devicetree/base/model": "NVIDIA Jetson Orin Nano Developer Kit\0",
    "etc/nv_tegra_release": "# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic, EABI: aarch64\n",
    "etc/nvpmodel.conf": "# < POWER_MODEL ID=1 NAME=EXAMPLE >\n"
    "< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=1 NAME=25W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER >\n",
    "var/lib/nvpmodel/status": "pmode:0001 fmode:quiet\n",
    f"{_MONITOR}/name": "ina3221\n",
    f"{_MONITOR}/in1_label": "VDD_IN\n",
    f"{_MONITOR}/in1_input": "5000\n",
    f"{_MONITOR}/curr1_input": "1600\n",
    f"{_MONITOR}/in2_label": "VDD_CPU_GPU_CV\n",
    f"{_MONITOR}/in2_input": "5000\n",
    f"{_MONITOR}/curr2_input": "600\n",
    "sys/devices/virtual/thermal/thermal_zone0/temp": "51500\n",
    "sys/devices/virtual/thermal/thermal_zone1/temp": "-256000\n",
    "sys/devices/virtual/thermal/thermal_zone2/temp": "48000\n",
    "sys/devices/virtual/thermal/thermal_zone3/temp": "",
}


class FakeOrin(FakeCuda):
    device_attribute = SimpleNamespace(MULTIPROCESSOR_COUNT=16)
    multiprocessors, driver_version = 8, 12060

    def get_driver_version(self):
        return self.driver_version

    def Device(self, ordinal):
        device = super().Device(ordinal)
        device.compute_capability = lambda: (8, 7)
        device.get_attribute = {16: self.multiprocessors}.get
        device.total_memory = lambda: 7_990_000_000
        return device


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


@contextmanager
def fake_jetson(folder, kernels):
    world = fake_tensorrt._World(FakeOrin(kernels))
    world.root, world.cache = folder / "root", folder / "cache"
    write_files(world.root, ORIN_NANO)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("edgekit.backends.board.ROOT", world.root)
        patch.setattr("edgekit.backends.cuda.device.find_nvcc", lambda: "nvcc")
        patch.setattr("edgekit.backends.tensorrt.trials.perf_counter", lambda: world.clock_s)
        patch.setattr(fake_tensorrt, "_world", world)
        patch.setenv("EDGEKIT_CACHE", str(world.cache))
        patch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        patch.delenv("EDGEKIT_BACKEND", raising=False)
        for name, module in (world.cuda.modules() | {"tensorrt": fake_tensorrt}).items():
            patch.setitem(sys.modules, name, module)
        yield world
    assert world.cuda.is_clean


@pytest.fixture(scope="session")
def kernels(tmp_path_factory):
    return tmp_path_factory.mktemp("kernels")


@pytest.fixture
def jetson(tmp_path, kernels):
    with fake_jetson(tmp_path, kernels) as world:
        yield world


@pytest.fixture(scope="session")
def filled_cache(tmp_path_factory, kernels, verified):
    with fake_jetson(tmp_path_factory.mktemp("built"), kernels) as world:
        assert TensorRtExecutors(verified).description
    return world.cache


@pytest.fixture
def built_jetson(jetson, filled_cache):
    """One that has raced the `verified` bundle's engines."""
    shutil.copytree(filled_cache, jetson.cache)
    return jetson


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Adds files to a machine that has none, and so no GPU."""
    monkeypatch.setattr("edgekit.backends.board.ROOT", tmp_path / "root")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda files: write_files(tmp_path / "root", files)


@pytest.fixture(scope="session")
def with_verdict(tmp_path_factory):
    """The shipped model with a small finder, for speed, and the given float layers as its verdict."""

    def make(float_layers, derivation=DERIVATION):
        leaf, path = Bundle.open("leaf"), tmp_path_factory.mktemp("bundle") / "small.edgekit"
        files = {name: leaf.read(name) for name in leaf.manifest.sha256 if name != VERDICT_FILE}
        if float_layers is not None:
            files[VERDICT_FILE] = msgspec.json.encode(Verdict("desktop", derivation, float_layers))
        finder = msgspec.structs.replace(leaf.manifest.finder, size_px=320)
        write_bundle(path, msgspec.structs.replace(leaf.manifest, finder=finder), files)
        return Bundle.open(path)

    return make


@pytest.fixture(scope="session")
def verified(with_verdict):
    return with_verdict({"finder": (), "assessor": ()})


@pytest.fixture(scope="session")
def command():
    return lambda *arguments: CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False)
