"""Plant-disease models from PyTorch to the field. Start with `edgekit.Scout("leaf").assess(image)`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from edgekit.errors import EdgekitError
    from edgekit.records import Observation
    from edgekit.runtime.scout import Scout

__version__ = "0.3.0"
__all__ = ["EdgekitError", "Observation", "Scout"]

# Loaded on first use, so that `edgekit --help` does not wait for OpenCV and ONNX Runtime.
_HOMES = {"EdgekitError": "errors", "Observation": "records", "Scout": "runtime.scout"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'edgekit' has no attribute {name!r}")
    return getattr(import_module(f"edgekit.{_HOMES[name]}"), name)
