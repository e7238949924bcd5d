"""Where benchmarks keep their current results."""

import json
import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import Any

from edgekit.vision.cores import usable_cores

ROOT = Path(__file__).resolve().parents[1]


def save_result(name: str, result: dict[str, Any]) -> None:
    cpuinfo = Path("/proc/cpuinfo")
    processor = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    machine = {
        "processor": processor[1] if processor else platform.machine(),
        "cores": usable_cores(),
        "versions": {package: version(package) for package in ("edgekit-scout", "onnxruntime", "numpy")},
    }
    rounded = json.loads(json.dumps({"machine": machine, **result}), parse_float=lambda text: round(float(text), 3))
    text = json.dumps(rounded, indent=2) + "\n"
    (ROOT / "benchmarks" / "results").mkdir(exist_ok=True)
    (ROOT / "benchmarks" / "results" / f"{name}.json").write_text(text)
    print(text)
