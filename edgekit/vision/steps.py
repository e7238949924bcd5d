"""How a byte stands for a real number."""

from dataclasses import dataclass

import numpy as np

from edgekit.records import Array


@dataclass(frozen=True)
class Steps:
    """value = (byte - zero) * scale"""

    scale: float
    zero: int

    @classmethod
    def covering(cls, low: float, high: float) -> "Steps":
        low, high = min(low, 0.0), max(high, 0.0)
        scale = float(np.float32(max(high - low, 1e-3) / 255))
        return cls(scale, round(-low / scale))

    def to_bytes(self, values: Array) -> Array:
        return np.asarray((np.rint(values / self.scale) + self.zero).clip(0, 255), np.uint8)

    def to_values(self, steps: Array) -> Array:
        return (steps.astype(np.float64) - self.zero) * self.scale
