"""What export measured and decided."""

from pathlib import Path

import msgspec

from edgekit.evaluation.accuracy import Accuracy
from edgekit.files import write_atomically


class Variant(msgspec.Struct, frozen=True):
    """One precision, on the val split."""

    precision: str
    accuracy: Accuracy
    size_mb: float | None = None
    finder_ms: float | None = None
    """One 16:9 frame at the close look's size, on one core. TensorRT's graphs are timed by `edgekit build`."""
    assessor_ms: float | None = None
    """One organ through every other network, on one core."""


class Report(msgspec.Struct, frozen=True, kw_only=True):
    model: str
    sha256: str
    variants: list[Variant]
    float_layers: dict[str, tuple[str, ...] | None]
    """By network: the layers that its INT8 graph leaves in float; None where it has no INT8 graph."""
    tensorrt_float_layers: dict[str, tuple[str, ...] | None] = {}
    """The same for TensorRT's INT8 graphs; empty without a target."""
    notes: list[str]
    finder_min_score: float
    lesion_threshold: float
    calibration_photos: list[str]

    def save(self, folder: Path) -> None:
        summary = msgspec.to_builtins(self)
        photos = "".join(f"{name}\n" for name in summary.pop("calibration_photos"))
        write_atomically(folder / f"{self.model}.photos.txt", photos.encode(errors="replace"))
        write_atomically(
            folder / f"{self.model}.report.json", msgspec.json.format(msgspec.json.encode(summary)) + b"\n"
        )
