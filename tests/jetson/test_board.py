"""`doctor`, the sensors in `bench latency`, and the install script."""

import configparser
import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from tools import require_tool

from edgekit.cli.scout import scout
from edgekit.evaluation.telemetry import power_watts

INSTALLER = Path(__file__).parents[2] / "export" / "install-jetson.sh"


@pytest.fixture
def doctor(command):
    def examine():
        result = command("doctor", "--json")
        checks = {check["subject"]: check for check in json.loads(result.stdout)["checks"]}
        faults = {subject: check["fix"] for subject, check in checks.items() if check["status"] == "fault"}
        assert result.exit_code == bool(faults)
        assert all(faults.values())
        return {subject: check["found"] for subject, check in checks.items()}, faults

    return examine


@pytest.fixture
def bench(command, tmp_path):
    cv2.imwrite(str(tmp_path / "grey.png"), np.full((96, 96, 3), 90, np.uint8))
    return lambda *options: command("bench", "latency", "leaf", tmp_path / "grey.png", "--frames", 2, *options)


def test_doctor_describes_a_healthy_jetson(jetson, doctor):
    (jetson.root / "dev").mkdir()
    for name in ("video0", "ttyACM0"):
        (jetson.root / "dev" / name).touch()
    found, faults = doctor()
    assert faults == {}
    assert found["board"] == "NVIDIA Jetson Orin Nano Developer Kit"
    assert (found["JetPack"], found["TensorRT"], found["power mode"]) == ("6 (Jetson Linux 36.4.3)", "10.3.0", "25W")
    assert found["CUDA"] == "12.6 on Fake GPU (compute capability 8.7)"
    assert found["camera"].startswith("/dev/video0; as in `edgekit scout /dev/video0`")
    assert found["GPS"].startswith("/dev/ttyACM0; as in `--gps /dev/ttyACM0`")
    assert "GStreamer" in found


def test_doctor_gives_a_fix_for_each_fault(jetson, doctor, command, monkeypatch):
    (jetson.root / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 3.0,")
    monkeypatch.setattr("edgekit.backends.cuda.device.find_nvcc", lambda: None)
    for name in ("tensorrt", "pycuda.driver"):
        monkeypatch.setitem(sys.modules, name, None)
    _, faults = doctor()
    assert set(faults) == {"JetPack", "TensorRT", "CUDA", "nvcc"}
    assert "--system-site-packages" in faults["TensorRT"]
    assert "[gpu]" in faults["CUDA"]
    assert faults["JetPack"] in command("doctor").stdout


def test_doctor_works_where_opencv_does_not(tmp_path):
    (tmp_path / "cv2.py").write_text("raise ImportError('numpy.core.multiarray failed to import')")
    code = "from edgekit.cli import main; main(['doctor'])"
    result = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (1, "")
    assert "numpy.core.multiarray" in result.stdout


def test_having_no_gpu_is_no_fault(machine, doctor):
    found, faults = doctor()
    assert faults == {}
    assert "runs on the CPU" in found["GPU"]


def test_bench_records_power_and_temperature(jetson, bench):
    result = json.loads(bench("--backend", "cpu", "--json").stdout)
    assert (result["power_mode"], result["watts"], result["temperature_c"]) == ("25W", 8, 51.5)
    assert result["joules_per_frame"] == pytest.approx(8 / result["frames_per_second"], rel=0.5)
    assert "Power mode 25W: 8.0 W" in bench("--backend", "cpu").stdout


def test_bench_invents_no_readings_and_fails_only_over_its_budget(machine, bench):
    within, over = bench("--budget-ms", 1e9), bench("--budget-ms", 1e-6, "--json")
    assert (within.exit_code, over.exit_code) == (0, 1)
    assert "over the budget" in over.stderr
    result = json.loads(over.stdout)
    assert [result[key] for key in ("power_mode", "watts", "joules_per_frame", "temperature_c")] == [None] * 4


def test_rails_are_summed_where_there_is_no_total(machine):
    monitors = {"1-0040": ["VDD_GPU_SOC", "VDD_CPU_CV", "VIN_SYS_5V0"], "1-0041": ["NC", "VDDQ_VDD2_1V8AO"]}
    for address, rails in monitors.items():
        files = {"name": "ina3221"}
        for channel, rail in enumerate(rails, 1):
            files |= {f"in{channel}_label": rail, f"in{channel}_input": "5000", f"curr{channel}_input": "400"}
        machine({f"sys/bus/i2c/devices/{address}/hwmon/hwmon0/{name}": text for name, text in files.items()})
    assert power_watts() == pytest.approx(6)


def test_the_installed_service_runs_a_command_that_scout_accepts(tmp_path):
    require_tool(bool(shutil.which("bash")), "bash")
    home = tmp_path / "my & home"
    arguments = ["bash", INSTALLER, "--dry-run", "--service", "--model", "coffee"]
    printed = subprocess.check_output(arguments, env=os.environ | {"HOME": str(home)}, text=True)
    assert "venv --system-site-packages" in printed
    assert not home.exists()

    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read_string(printed[printed.index("[Unit]") : printed.index("+ sudo systemctl")])
    program, name, *options, more = shlex.split(unit["Service"]["ExecStart"])
    assert (program, name, more) == (f"{home}/edgekit-env/bin/edgekit", "scout", "$EDGEKIT_OPTIONS")
    given = scout.make_context("scout", options).params
    assert (given["model"], given["backend"], given["sources"]) == ("coffee", "tensorrt", ("$EDGEKIT_SOURCES",))
    assert "\nEnvironment=EDGEKIT_SOURCES=csi://0\n" in printed
    assert not any("@" in value for value in unit["Service"].values())
