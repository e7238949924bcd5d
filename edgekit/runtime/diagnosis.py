"""What this machine offers edgekit, and the fix for each fault. It must work where OpenCV or CUDA is broken."""

import importlib
import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from edgekit import __version__
from edgekit.backends import board
from edgekit.backends.executor import GpuError
from edgekit.backends.tensorrt.library import import_tensorrt

_SYSTEM_OPENCV = 'pip uninstall opencv-python opencv-python-headless; pip install "numpy<2"'


class Check(msgspec.Struct, frozen=True):
    subject: str
    status: Literal["ok", "note", "fault"]
    """A fault stops scouting, or keeps it off a GPU that is there. A note does neither."""
    found: str
    fix: str | None = None


def diagnose() -> list[Check]:
    machine = board.board_model() or f"{platform.system()} {platform.machine()}"
    opencv = list(_opencv())
    return [
        Check("edgekit", "ok", f"{__version__} on Python {platform.python_version()}"),
        Check("board", "ok", machine),
        *(_jetson() if board.is_jetson() else ()),
        *opencv,
        *_gpu(opencv_works=opencv[0].status == "ok"),
        _devices("camera", ("video*",), "edgekit scout {}"),
        _devices("GPS", ("ttyACM*", "ttyUSB*"), "--gps {}"),
    ]


def _jetson() -> Iterator[Check]:
    release = board.jetson_linux()
    if release is None:
        yield Check("JetPack", "note", "unknown: /etc/nv_tegra_release is missing")
    else:
        found = f"{board.jetpack() or 'unknown'} (Jetson Linux {release})"
        if tuple(map(int, release.split(".")[:2])) < (36, 4):
            yield Check("JetPack", "fault", found, "Install JetPack 6.1 or newer")
        else:
            yield Check("JetPack", "ok", found)
    mode = board.power_mode()
    if mode and mode.startswith("MAXN"):
        yield Check("power mode", "ok", mode)
    else:
        fix = "For more speed, choose a mode from /etc/nvpmodel.conf: sudo nvpmodel -m ID"
        yield Check("power mode", "note", mode or "unknown", fix)


def _gpu(*, opencv_works: bool) -> Iterator[Check]:
    if not board.has_nvidia_gpu():
        yield Check("GPU", "note", "no NVIDIA GPU, so CUDA and TensorRT are not needed and scouting runs on the CPU")
        return
    try:
        yield Check("TensorRT", "ok", import_tensorrt().__version__)
    except GpuError as error:
        yield _fault("TensorRT", error)
    if opencv_works:
        yield from _cuda()
    else:
        yield Check("CUDA", "note", "not checked, as the GPU backend needs OpenCV")


def _cuda() -> Iterator[Check]:
    from edgekit.backends.cuda.device import find_nvcc
    from edgekit.backends.tensorrt.trials import describe_gpu

    try:
        gpu = describe_gpu()
        yield Check("CUDA", "ok", f"{gpu['cuda']} on {gpu['name']} (compute capability {gpu['compute_capability']})")
    except GpuError as error:
        yield _fault("CUDA", error)
    if nvcc := find_nvcc():
        yield Check("nvcc", "ok", nvcc)
    else:
        fix = "Run: sudo apt install nvidia-jetpack" if board.is_jetson() else "Install the CUDA toolkit"
        yield Check("nvcc", "fault", "not found, and the CUDA kernels are compiled with it", fix)
    try:
        importlib.import_module("cuda.bindings.driver")
    except ImportError:
        yield Check("CUDA graphs", "note", "cuda-bindings is missing, so launches are slower", 'pip install ".[gpu]"')


def _fault(subject: str, error: GpuError) -> Check:
    """An error from loading a library ends with its fix, as a sentence of its own. The driver's do not."""
    found, _, fix = str(error).rpartition(". ")
    if found:
        return Check(subject, "fault", found, fix)
    on_jetson = "Run: sudo usermod -aG video,render $USER, and log in again"
    return Check(subject, "fault", str(error), on_jetson if board.is_jetson() else "Check the driver with nvidia-smi")


def _opencv() -> Iterator[Check]:
    try:
        cv2 = importlib.import_module("cv2")
    except (ImportError, AttributeError) as error:  # the second, from an OpenCV built against another NumPy
        fix = "pip install --force-reinstall opencv-python-headless"
        if board.is_jetson():
            fix = f"Create the environment with --system-site-packages, then: {_SYSTEM_OPENCV}"
        yield Check("OpenCV", "fault", f"cannot be imported ({error})", fix)
        return
    yield Check("OpenCV", "ok", f"{cv2.__version__} with NumPy {importlib.import_module('numpy').__version__}")
    if re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
        yield Check("GStreamer", "ok", "built into OpenCV")
    else:
        fix_on_jetson = f"To get JetPack's OpenCV back: {_SYSTEM_OPENCV}" if board.is_jetson() else None
        yield Check("GStreamer", "note", "not built into OpenCV; photos and video files do not need it", fix_on_jetson)


def _devices(subject: str, patterns: tuple[str, ...], usage: str) -> Check:
    """Listed, never opened: opening a serial port can reset whatever is on it."""
    paths = sorted(path for pattern in patterns for path in (board.ROOT / "dev").glob(pattern))
    names = [f"/dev/{path.name}" for path in paths]
    found = f"{', '.join(names)}; as in `{usage.format(names[0])}`" if names else "no device"
    locked = next((path for path in paths if not os.access(path, os.R_OK)), None)
    return Check(subject, "note", found, f"To read it: sudo usermod -aG {_group(locked)} $USER" if locked else None)


def _group(device: Path) -> str:
    return "video" if device.name.startswith("video") else "dialout"
