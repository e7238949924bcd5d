"""From what the networks found in a frame to the rows of a survey."""

import hashlib
from dataclasses import dataclass
from typing import Any, cast

from edgekit.records import Box, Declined, Findings, Observation, Organ
from edgekit.runtime.following import Followed

_ID_DIGITS = 16


@dataclass(frozen=True, slots=True)
class FrameOrigin:
    """What all the rows of one frame share. `placing` adds their time and place."""

    run_id: str
    source: str
    sha256: str
    frame: int = 0
    frame_time_s: float | None = 0.0

    def rows(self, findings: Findings, *, with_organs: bool = False) -> list[Observation]:
        """One row per organ, so none for a frame without any."""
        seen = [_measured(organ) | {"organ": organ if with_organs else None} for organ in findings.organs]
        seen += map(_unknown, findings.declined)
        return [
            self._row(f"{self.frame}-{number}", views=1, capped=bool(findings.capped), **keys)
            for number, keys in enumerate(seen, 1)
        ]

    def followed_row(self, followed: Followed) -> Observation:
        """The one row of an organ whose best view is in this frame."""
        view = followed.view
        keys = _measured(view.organ) if view.organ else _unknown(cast(Declined, view.declined))
        return self._row(f"t{followed.number}", views=followed.frames, capped=view.capped, **keys)

    def no_organ(self) -> Observation:
        return self._row("none", status="unknown", reason="no_organ")

    def _row(self, suffix: str, **keys: Any) -> Observation:
        return Observation(
            run_id=self.run_id,
            organ_id=f"{self.sha256[:_ID_DIGITS]}-{suffix}",
            source=self.source,
            frame=self.frame,
            frame_time_s=self.frame_time_s,
            **keys,
        )


def failure_id(path: str) -> str:
    """A failure is known by its path: the content may be unreadable, or as empty as that of another failed file."""
    return f"{hashlib.sha256(path.encode()).hexdigest()[:_ID_DIGITS]}-failed"


def _measured(organ: Organ) -> dict[str, Any]:
    # Plain numbers, because SQLite would store a NumPy scalar as a blob.
    return {
        "status": "measured",
        "reason": organ.reason,
        "label": organ.label,
        "confidence": None if organ.confidence is None else float(organ.confidence),
        "severity_pct": float(organ.severity_pct),
        "severity_method": organ.severity_method,
        "score": int(organ.score),
        "lesion_count": int(organ.lesion_count),
        "largest_lesion_pct": organ.largest_lesion_pct,
        "central_lesion_pct": organ.central_lesion_pct,
        "area_px": int(organ.area_px),
        "box_xyxy": _box(organ.box_xyxy),
        "finder_score": float(organ.finder_score),
    }


def _unknown(declined: Declined) -> dict[str, Any]:
    return {"status": "unknown", "reason": declined.reason, "box_xyxy": _box(declined.box_xyxy)}


def _box(box: Box) -> Box:
    left, top, right, bottom = map(int, box)
    return left, top, right, bottom
