"""A Jetson's power and temperature, read from its sensors while something runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from threading import Event, Thread

from edgekit.backends import board

_SAMPLE_EVERY_S = 0.1
_TOTAL_RAIL = "VDD_IN"
_OFFLINE_C = -100
"""A zone that is powered down reads -256."""


def power_watts() -> float | None:
    """The module's input rail where it has one, as Orin Nano and NX do; otherwise the sum of its rails."""
    rails = {}
    for monitor in board.ROOT.glob("sys/bus/i2c/devices/*/hwmon/hwmon*"):
        if board.read_text(monitor / "name") != "ina3221":
            continue
        for channel in (1, 2, 3):
            name = board.read_text(monitor / f"in{channel}_label")
            volts, amperes = (_thousandths(monitor / f"{kind}{channel}_input") for kind in ("in", "curr"))
            # AGX Orin's memory rail is already counted in its 5 V rail.
            if name not in (None, "NC", "VDDQ_VDD2_1V8AO") and volts is not None and amperes is not None:
                rails[name] = volts * amperes
    return rails.get(_TOTAL_RAIL, sum(rails.values())) if rails else None


def temperature_c() -> float | None:
    """Of the hottest thermal zone."""
    readings = map(_thousandths, board.ROOT.glob("sys/devices/virtual/thermal/thermal_zone*/temp"))
    return max((each for each in readings if each is not None and each > _OFFLINE_C), default=None)


@dataclass
class Readings:
    watts: list[float] = field(default_factory=list)
    celsius: list[float] = field(default_factory=list)

    def sample(self) -> None:
        for values, value in ((self.watts, power_watts()), (self.celsius, temperature_c())):
            if value is not None:
                values.append(value)

    @property
    def mean_watts(self) -> float | None:
        return round(fmean(self.watts), 2) if self.watts else None

    @property
    def peak_celsius(self) -> float | None:
        return round(max(self.celsius), 1) if self.celsius else None


@contextmanager
def metered() -> Iterator[Readings]:
    """Sample the sensors in the background until the block ends."""
    readings, done = Readings(), Event()

    def keep_sampling() -> None:
        while not done.wait(_SAMPLE_EVERY_S):
            readings.sample()

    sampler = Thread(target=keep_sampling, name="edgekit-sensors")
    sampler.start()
    try:
        yield readings
    finally:
        done.set()
        sampler.join()
    readings.sample()


def _thousandths(path: Path) -> float | None:
    try:
        return int(board.read_text(path) or "") / 1000
    except ValueError:
        return None
