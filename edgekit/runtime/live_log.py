"""Writing what live cameras and a live receiver give. Adding never waits; `commit` does, on a thread of its own."""

import secrets
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from edgekit.geo.camera import CameraProfile
from edgekit.geo.feed import Feed, system_geotag
from edgekit.geo.fix import Fix
from edgekit.geo.plot_finder import PlotFinder
from edgekit.geo.plot_names import PlotKeys
from edgekit.geo.track import Track
from edgekit.records import Observation
from edgekit.runtime.placing import in_plots, misfit_warning, positioned
from edgekit.runtime.summary import Outcome, Summary
from edgekit.sources.live import Gap
from edgekit.survey.gaps import store_gap
from edgekit.survey.inputs import Input, Setup, StoredInput
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.tracks import add_fixes, store_track
from edgekit.survey.writer import SurveyWriter

T = TypeVar("T")

FIX_OVERDUE_S = 1.25
"""After a frame. Its row is then saved without a position, and gets one if the fix still comes."""


@dataclass(slots=True)
class Spell:
    """One camera's time in one run, at one size."""

    camera: Input
    started_at: float
    frames_done: int = 0
    stored: StoredInput | None = None


@dataclass(slots=True)
class Sighting:
    """A finished row that has no time or place yet."""

    spell: Spell
    row: Observation
    pictures: EncodedPictures | None
    is_saved: bool = False

    @property
    def captured_at(self) -> float:
        return self.spell.started_at + (self.row.frame_time_s or 0)


class LiveLog:
    def __init__(
        self, writer: SurveyWriter, run_id: str, feed: Feed | None, camera: CameraProfile | None, plots: PlotFinder
    ) -> None:
        self._writer, self._run_id, self._feed, self._camera, self._plots = writer, run_id, feed, camera, plots
        self._geotag = feed.geotag if feed else system_geotag
        self._new: deque[Sighting] = deque()
        self._gaps: deque[Gap] = deque()
        self._held: list[Sighting] = []
        self._spells: dict[str, Spell] = {}
        self._open_gaps: set[str] = set()
        self._track_id: int | None = None

    @property
    def waiting(self) -> int:
        """Rows that are not yet committed with their positions."""
        return len(self._new) + len(self._held)

    def add(self, sighting: Sighting) -> None:
        self._new.append(sighting)

    def add_gaps(self, gaps: Iterable[Gap]) -> None:
        self._gaps.extend(gaps)

    def commit(self, *, is_last: bool) -> Outcome:
        """The last one closes the receiver, and so gives up on the fixes that have not come."""
        self._held += _drained(self._new)
        feed, outcome, gaps = self._feed, Outcome(), _drained(self._gaps)
        if feed and is_last:
            feed.close()
        settled: list[Sighting] = []
        unsettled: list[Sighting] = []
        for each in self._held:
            (unsettled if feed and not is_last and not feed.is_settled(each.captured_at) else settled).append(each)
        overdue = [each for each in unsettled if time.monotonic() - each.captured_at > FIX_OVERDUE_S]
        due = settled + [each for each in overdue if not each.is_saved]
        fixes, rows = feed.drain() if feed else [], self._placed(due)
        if due or gaps or fixes or is_last:
            with self._writer.transaction():
                self._save_fixes(fixes)
                for each, row in zip(due, rows, strict=True):
                    self._save_row(each, row, outcome.summary)
                for gap in gaps:
                    self._save_gap(gap, outcome.summary)
                self._save_spells(is_last)
        self._held, outcome.rows = unsettled, rows[: len(settled)]
        outcome.summary.count_frame(outcome.rows)
        return outcome

    def _placed(self, sightings: list[Sighting]) -> list[Observation]:
        rows = []
        for each in sightings:
            pose = self._feed.pose(each.captured_at) if self._feed else None
            geotag, size_wh = self._geotag(each.captured_at), each.spell.camera.size_wh
            rows += positioned([each.row], geotag, pose, self._profile(each.spell), size_wh)
        return in_plots(rows, self._plots, [PlotKeys()] * len(rows)) if rows else []

    def _profile(self, spell: Spell) -> CameraProfile | None:
        return self._camera if self._camera and self._camera.lens.fits(*spell.camera.size_wh) else None

    def _save_fixes(self, fixes: list[Fix]) -> None:
        if self._track_id is not None:
            add_fixes(self._writer.sql, self._track_id, fixes)
        elif fixes and self._feed:
            track = Track(fixes, source=self._feed.source, kind=self._feed.kind, sha256=secrets.token_hex(32))
            self._track_id = store_track(self._writer.sql, track)

    def _save_row(self, sighting: Sighting, row: Observation, summary: Summary) -> None:
        spell, camera = sighting.spell, sighting.spell.camera
        if spell.stored is None:
            spell.stored, self._spells[camera.sha256] = self._writer.add_input(camera), spell
            if self._camera and not self._profile(spell):
                summary.warnings.append(misfit_warning(camera.source, self._camera, *camera.size_wh))
        if sighting.is_saved:
            self._writer.set_place(row)
        else:
            self._writer.add_row(spell.stored.input_id, row, sighting.pictures)
            sighting.is_saved = True

    def _save_gap(self, gap: Gap, summary: Summary) -> None:
        store_gap(self._writer.sql, self._run_id, gap, lambda moment: self._geotag(moment).time_utc)
        summary.gaps += gap.gap_id not in self._open_gaps
        if gap.end is None:
            self._open_gaps.add(gap.gap_id)
        else:
            self._open_gaps.discard(gap.gap_id)
            summary.gap_s += gap.end - gap.start

    def _save_spells(self, is_last: bool) -> None:
        for spell in self._spells.values():
            assert spell.stored
            start, old = self._geotag(spell.started_at), spell.stored.setup
            # The receiver's date replaces the system's once it is known.
            if old.time_source != start.time_source or old.track_id != self._track_id:
                setup = Setup(start.time_utc, start.time_source, self._track_id, self._profile(spell))
                spell.stored = self._writer.set_setup(spell.stored, setup)
            self._writer.set_frames_done(spell.stored.input_id, spell.frames_done)
            if is_last:
                self._writer.mark_complete(spell.stored.input_id)


def _drained(queue: deque[T]) -> list[T]:
    return [queue.popleft() for _ in range(len(queue))]
