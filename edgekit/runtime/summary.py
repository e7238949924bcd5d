"""What one pass over some sources did."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

from edgekit.records import Observation


@dataclass(slots=True, kw_only=True)
class Summary:
    """Counts only what this pass committed, not what the survey held before."""

    photos: int = 0
    video_frames: int = 0
    measured: int = 0
    unknown: int = 0
    located: int = 0
    """Measured and unknown rows that have a position."""
    severity_sum_pct: float = 0.0
    capped_frames: int = 0
    already_scouted: int = 0
    """Files that the survey held in full, under the same path."""
    regeotagged: int = 0
    """Earlier rows that were given a new time or position."""
    other_runs: int = 0
    """Runs in the survey by another model or with other settings."""
    failures: list[str] = field(default_factory=list)
    copies: list[tuple[str, str]] = field(default_factory=list)
    """Each file that was not counted again, with the file whose content it repeats."""
    changed: list[str] = field(default_factory=list)
    """Files that were scouted before with other content. The survey holds both results."""
    warnings: list[str] = field(default_factory=list)
    """Why times or positions are missing."""
    seconds: float = 0.0

    @property
    def mean_severity_pct(self) -> float | None:
        return self.severity_sum_pct / self.measured if self.measured else None

    def count_frame(self, rows: Sequence[Observation]) -> None:
        self.measured += sum(row.status == "measured" for row in rows)
        self.unknown += sum(row.status == "unknown" for row in rows)
        self.located += sum(row.lat is not None for row in rows)
        self.severity_sum_pct += sum(row.severity_pct or 0 for row in rows)
        self.capped_frames += any(row.capped for row in rows)

    def add(self, other: "Summary") -> None:
        for key in fields(self):
            if more := getattr(other, key.name):
                setattr(self, key.name, getattr(self, key.name) + more)
