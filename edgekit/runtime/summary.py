"""What one pass over some sources did."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from edgekit.records import Observation

if TYPE_CHECKING:
    from edgekit.runtime.mqtt import Delivery


@dataclass(slots=True, kw_only=True)
class Summary:
    """Counts only what this pass committed, not what the survey held before."""

    photos: int = 0
    video_frames: int = 0
    live_frames: int = 0
    """Taken from cameras."""
    dropped_frames: int = 0
    """That a camera gave while scoring was busy."""
    gaps: int = 0
    gap_s: float = 0.0
    measured: int = 0
    unknown: int = 0
    located: int = 0
    """Measured and unknown rows that have a position."""
    projected: int = 0
    """Of those, the ones whose position is the organ's own."""
    in_plots: int = 0
    unassigned: Counter[str] = field(default_factory=Counter)
    """Rows that a map or a label could give no plot, by their `plot_source`."""
    severity_sum_pct: float = 0.0
    indexed: int = 0
    """Measured rows whose severity is an index, not an area."""
    capped_frames: int = 0
    already_scouted: int = 0
    """Files that the survey held in full, under the same path."""
    regeotagged: int = 0
    """Earlier rows that were given a new time or position."""
    replotted: int = 0
    """Changes of plot to earlier rows."""
    other_runs: int = 0
    """Runs in the survey by another model or with other settings."""
    failures: list[str] = field(default_factory=list)
    copies: list[tuple[str, str]] = field(default_factory=list)
    """Each file that was not counted again, with the file whose content it repeats."""
    changed: list[str] = field(default_factory=list)
    """Files that were scouted before with other content. The survey holds both results."""
    warnings: list[str] = field(default_factory=list)
    """Why times or positions are missing."""
    delivery: "Delivery | None" = None
    """To the MQTT broker."""
    seconds: float = 0.0

    @property
    def mean_severity_pct(self) -> float | None:
        return self.severity_sum_pct / self.measured if self.measured else None

    def count_frame(self, rows: Sequence[Observation]) -> None:
        self.measured += sum(row.status == "measured" for row in rows)
        self.unknown += sum(row.status == "unknown" for row in rows)
        self.located += sum(row.lat is not None for row in rows)
        self.projected += sum(row.position_kind == "organ" for row in rows)
        self.in_plots += sum(row.plot_id is not None for row in rows)
        self.unassigned.update(row.plot_source for row in rows if row.plot_source and row.plot_id is None)
        self.severity_sum_pct += sum(row.severity_pct or 0 for row in rows)
        self.indexed += sum(row.severity_method == "explanation" for row in rows)
        self.capped_frames += any(row.capped for row in rows)

    def add(self, other: "Summary") -> None:
        for key in fields(self):
            if more := getattr(other, key.name):
                setattr(self, key.name, getattr(self, key.name) + more)


@dataclass(slots=True)
class Outcome:
    """What one change added. It counts only once its transaction has committed."""

    rows: list[Observation] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    steps: int = 1
    """How far it moves the progress bar."""
