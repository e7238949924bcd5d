"""What kind of machine this is, from its files alone, so that asking loads no driver."""

import os
import re
from pathlib import Path

ROOT = Path("/")

_DRIVER_FILES = ("dev/nvidiactl", "dev/nvgpu", "dev/nvhost-gpu", "usr/lib/wsl/lib/libcuda.so.1")
_JETPACKS = {"35": "5", "36": "6", "38": "7", "39": "7"}


def read_text(path: Path) -> str | None:
    """None where the file is absent or, like a sensor that is powered down, refuses to be read."""
    try:
        return path.read_bytes().decode(errors="replace").strip("\0\n ")
    except (OSError, AttributeError):  # a read that the driver answers with EAGAIN gives None, not bytes
        return None


def board_model() -> str | None:
    return read_text(ROOT / "sys/firmware/devicetree/base/model")


def jetson_linux() -> str | None:
    """Its version, such as 36.4.3; None off a Jetson."""
    found = re.search(r"R(\d+) \(release\), REVISION: ([\d.]+)", read_text(ROOT / "etc/nv_tegra_release") or "")
    return f"{found[1]}.{found[2]}" if found else None


def jetpack() -> str | None:
    """The major version that goes with this Jetson Linux."""
    return _JETPACKS.get((jetson_linux() or "").partition(".")[0])


def is_jetson() -> bool:
    return jetson_linux() is not None or "jetson" in (board_model() or "").lower()


def has_nvidia_gpu() -> bool:
    """Whether there is one that the user has not hidden. It may still be unusable."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if os.name == "nt":
        return Path(os.environ.get("SYSTEMROOT", "C:/Windows"), "System32", "nvcuda.dll").exists()
    return is_jetson() or any((ROOT / name).exists() for name in _DRIVER_FILES)


def power_mode() -> str | None:
    """The name of a Jetson's nvpmodel mode, such as 15W. The numbers mean different things on each board."""
    chosen = re.search(r"pmode:(\d+)", read_text(ROOT / "var/lib/nvpmodel/status") or "")
    modes = re.findall(r"^<\s*POWER_MODEL ID=(\d+) NAME=(\S+)\s*>", read_text(ROOT / "etc/nvpmodel.conf") or "", re.M)
    return next((str(name) for number, name in modes if chosen and int(number) == int(chosen[1])), None)
