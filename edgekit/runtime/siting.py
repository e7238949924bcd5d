"""Where the rows of photos and videos lie. The survey keeps each file's start, track and camera profile, so that rows
which are added or moved later need only the option that is new.
"""

from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path

from edgekit.geo.geotag import Capture
from edgekit.geo.plot_finder import POSITION_SOURCES, PlotFinder
from edgekit.geo.plot_names import PlotKeys
from edgekit.geo.track import Track
from edgekit.records import Observation
from edgekit.runtime.alignment import Unplaced
from edgekit.runtime.options import Options
from edgekit.runtime.placing import in_plots, keys_of, misfit_warning, positioned
from edgekit.sources.clock import Clock
from edgekit.survey.inputs import Input, Setup, StoredInput
from edgekit.survey.tracks import store_track, stored_track
from edgekit.survey.writer import SurveyWriter


@dataclass(frozen=True, slots=True)
class Shot:
    """A photo or video, with what it says of itself."""

    file: Input
    capture: Capture
    label: PlotKeys
    subtitles: Track | None = None
    """From beside a video, where no given track covers it."""


def settled(capture: Capture, stored: StoredInput | None) -> Capture:
    """An input keeps the time that it has in the survey, unless the user now states another."""
    if stored is None or stored.setup.start_utc is None or capture.by_option:
        return capture
    return _timed(capture, stored.setup)


class Sites:
    """Every method but `warnings` runs inside a transaction."""

    def __init__(self, writer: SurveyWriter, options: Options, track: Track | None, plots: PlotFinder) -> None:
        self._writer, self._options, self.plots = writer, options, plots
        self._given = track
        self._given_id = store_track(writer.sql, track) if track else None
        self._unplaced = Unplaced(track) if track else None
        self._stored_track = lru_cache(4)(partial(stored_track, writer.sql))
        self._misfits: dict[tuple[int, int], str] = {}

    def register(self, shot: Shot, stored: StoredInput) -> tuple[StoredInput, bool]:
        """Stores what is now known of the input. Also says whether the track on offer was taken up."""
        file, old = shot.file, stored.setup
        capture = settled(shot.capture, stored)
        track_id = store_track(self._writer.sql, shot.subtitles) if shot.subtitles else self._given_id
        is_taken = track_id is not None
        if is_taken and old.track_id not in (None, track_id) and self._writer.is_placed_by_track(stored.input_id):
            # Subtitles that were merely found do not replace a log that the user chose.
            is_taken = not shot.subtitles and self._covers(capture, stored)
            # The clock options that came with today's track are not meant for yesterday's photos.
            if not is_taken and (self._given or self._options.clock == Clock()):
                capture = _timed(capture, old)
        given = self._options.camera
        if given and not given.lens.fits(file.width, file.height):
            self._misfits.setdefault((file.width, file.height), misfit_warning(file.source, given, *file.size_wh))
            given = None
        camera = given or old.camera or capture.camera
        new = Setup(capture.start_utc, capture.time_source, track_id if is_taken else old.track_id, camera)
        return self._writer.set_setup(stored, new), is_taken

    def place(self, shot: Shot, stored: StoredInput, rows: list[Observation]) -> list[Observation]:
        """New rows, with their times, positions and plots."""
        placed = []
        for _, of_frame in groupby(rows, lambda row: row.frame):
            placed += self._positioned(shot, stored, list(of_frame))
            self._note(shot, stored, placed[-1])
        return in_plots(placed, self.plots, [shot.label] * len(placed))

    def revisit(self, shot: Shot, stored: StoredInput, is_changed: bool) -> tuple[int, int]:
        """Applies what is new to earlier rows. Gives how many got another time or position, and another plot."""
        may_fill = self._given_id is not None and stored.setup.track_id == self._given_id
        moved = replotted = 0
        only_unplaced = not (is_changed or any(shot.label) or self._options.accuracy_m is not None)
        if only_unplaced and not may_fill:
            return moved, replotted
        for before in self._writer.rows_by_frame(stored.input_id, only_unplaced=only_unplaced):
            after = before
            if is_changed or (may_fill and before[0].lat is None):
                after = self._positioned(shot, stored, before)
                # A position is dropped only with the time that it was looked up for.
                if after[0].lat is None and after[0].time_utc == before[0].time_utc:
                    after = before
                self._note(shot, stored, after[0])
            for old, placed, new in zip(before, after, self._replotted(shot, before, after), strict=True):
                moved, replotted = moved + (placed != old), replotted + (keys_of(new) != keys_of(old))
                if new != old:
                    self._writer.set_place(new)
        return moved, replotted

    def warnings(self) -> list[str]:
        return [*(self._unplaced.warnings() if self._unplaced else []), *self._misfits.values()]

    def _replotted(self, shot: Shot, before: list[Observation], after: list[Observation]) -> list[Observation]:
        """What the position decided stands, unless the row moved or there is a new accuracy or label."""
        labels = [keys_of(row) for row in before]
        is_moved = after != before or self._options.accuracy_m is not None
        if is_moved:
            labels = [
                old._replace(plot_id=None, plot_source=None) if old.plot_source in POSITION_SOURCES else old
                for old in labels
            ]
        if any(shot.label):
            labels = [self.plots.relabel(old, shot.label, Path(shot.file.source)) for old in labels]
        return in_plots(after, self.plots, labels) if is_moved or labels != [*map(keys_of, before)] else after

    def _positioned(self, shot: Shot, stored: StoredInput, rows: list[Observation]) -> list[Observation]:
        capture, track_id = _timed(shot.capture, stored.setup), stored.setup.track_id
        track = self._given if track_id == self._given_id else self._stored_track(track_id) if track_id else None
        moment = rows[0].frame_time_s, track, self._options.max_gap_s
        return positioned(rows, capture.geotag(*moment), capture.pose(*moment), stored.setup.camera, shot.file.size_wh)

    def _covers(self, capture: Capture, stored: StoredInput) -> bool:
        times_s = (rows[0].frame_time_s for rows in self._writer.rows_by_frame(stored.input_id))
        return any(capture.pose(time_s, self._given, self._options.max_gap_s) for time_s in times_s)

    def _note(self, shot: Shot, stored: StoredInput, row: Observation) -> None:
        if self._unplaced and row.lat is None and stored.setup.track_id == self._given_id:
            self._unplaced.note(row.time_utc, is_photo=shot.file.kind == "photo")


def _timed(capture: Capture, setup: Setup) -> Capture:
    return replace(capture, start_utc=setup.start_utc, time_source=setup.time_source)
