"""Where the peers are installed, and how they are started."""

import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from measuring import ENVIRONMENT
from packaging.utils import canonicalize_name
from reporting import ROOT

WORK = ROOT / "build" / "side-by-side"
# A peer must neither phone home nor install anything while it is measured.
PEER_ENVIRONMENT = ENVIRONMENT | {
    "YOLO_CONFIG_DIR": str(WORK),
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "CI": "true",
    "NNCF_CI": "1",
    "PYTHONPATH": str(ROOT),
}


@dataclass(frozen=True)
class Environment:
    folder: Path
    packages: tuple[str, ...] = ()

    def installed(self) -> dict[str, Distribution]:
        site = sysconfig.get_path("purelib", vars={"base": str(self.folder)})
        return {canonicalize_name(each.name): each for each in distributions(path=[site])}

    def versions(self, names: Iterable[str]) -> dict[str, str]:
        installed = self.installed()
        return {name: installed[name].version for name in names}

    def command(self, script: str, *arguments: object) -> list[str]:
        """For a script in benchmarks/peers. Whatever the environment lacks is installed first."""
        python = self.folder / "bin" / "python"
        if missing := set(self.packages) - self.installed().keys():
            subprocess.run([sys.executable, "-m", "venv", self.folder], check=True)
            subprocess.run([python, "-m", "pip", "install", *missing], check=True, stdout=sys.stderr)
        (WORK / "Ultralytics").mkdir(parents=True, exist_ok=True)
        (WORK / "Ultralytics" / "Arial.ttf").touch()  # or it downloads a font for plots that are never drawn
        return [*map(str, (python, ROOT / "benchmarks" / "peers" / f"{script}.py", *arguments))]

    def run(self, script: str, *arguments: object) -> None:
        subprocess.run(self.command(script, *arguments), env=PEER_ENVIRONMENT, check=True, stdout=sys.stderr, cwd=WORK)


OURS = Environment(Path(sys.prefix))
ULTRALYTICS = Environment(
    ROOT / ".venv-peers", ("ultralytics", "openvino", "nncf", "onnx", "onnxruntime", "onnxslim", "lap")
)
PLANTCV = Environment(ROOT / ".venv-plantcv", ("plantcv",))
