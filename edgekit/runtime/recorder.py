"""The rules by which results enter a survey: nothing twice, and nothing lost to a later run."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edgekit.geo.plot_names import PlotKeys
from edgekit.records import Observation
from edgekit.runtime.gallery import Gallery
from edgekit.runtime.placing import keys_of
from edgekit.runtime.rows import FrameOrigin, failure_id
from edgekit.runtime.siting import Shot, Sites
from edgekit.runtime.summary import Outcome, Summary
from edgekit.survey.inputs import FailedFile, Input, StoredInput
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.writer import SurveyWriter


@dataclass(frozen=True, slots=True)
class Scored:
    """The rows that an input gave since the last of these. They have no time or place yet."""

    frames_done: int
    rows: list[Observation]
    pictures: dict[str, EncodedPictures]
    """By organ_id."""
    annotated_jpeg: bytes | None = None
    """Of the last of the frames."""
    checkpoint: bytes | None = None


class Recorder:
    """Every method runs inside a transaction, and decides from the survey itself, which others may be writing to."""

    def __init__(self, writer: SurveyWriter, run_id: str, sites: Sites, gallery: Gallery | None) -> None:
        self._writer, self._gallery = writer, gallery
        self.run_id, self.sites = run_id, sites

    def photo(self, photo: Shot, scored: Scored | None) -> Outcome:
        outcome = Outcome()
        stored, _ = self._register(photo, outcome.summary)
        if scored:
            outcome.summary.photos = self._add(photo, stored, scored, outcome)
        self._complete(photo.file, stored)
        return outcome

    def begin_video(self, video: Shot, track_warning: str | None) -> Outcome:
        outcome = Outcome(steps=0)
        _, takes_track = self._register(video, outcome.summary)
        if track_warning and takes_track:
            outcome.summary.warnings.append(track_warning)
        return outcome

    def video_frames(self, video: Shot, scored: Scored, *, is_last: bool = False) -> Outcome:
        """The last rows of a tracked video may come with no further frame."""
        outcome = Outcome()
        stored = self._stored(video.file)
        outcome.steps = outcome.summary.video_frames = self._add(video, stored, scored, outcome, is_last)
        return outcome

    def drawing(self, video: Input, frame: int, jpeg: bytes) -> Outcome:
        if self._gallery:
            self._gallery.save(self._stored(video), frame, jpeg)
        return Outcome(steps=0)

    def end_video(self, video: Shot) -> Outcome:
        outcome = Outcome()
        stored = self._stored(video.file)
        if not self._writer.has_rows(stored.input_id):
            row = FrameOrigin(self.run_id, video.file.source, video.file.sha256).no_organ()
            outcome.rows = self.sites.place(video, stored, [row])
            self._writer.add_row(stored.input_id, outcome.rows[0])
            outcome.summary.count_frame(outcome.rows)
        self._complete(video.file, stored)
        return outcome

    def failure(self, source: str, path: str, size_bytes: int | None, reason: str, label: PlotKeys) -> Outcome:
        file = FailedFile(failure_id(path), path, Path(path).name, size_bytes)
        if old := self._writer.find_row(file.organ_id):
            label = self.sites.plots.relabel(keys_of(old), label, Path(source))
        row = Observation(run_id=self.run_id, organ_id=file.organ_id, source=source, status="failed", reason=reason)
        row = replace(row, **label._asdict())
        is_new = self._writer.set_failure(row, file)
        if is_new and (moved := [old for old in self._writer.failures_like(file) if not os.path.lexists(old.path)]):
            self._writer.clear_failure(moved[0].organ_id)
            is_new = False
        return Outcome([row] if is_new else [], Summary(failures=[reason]))

    def _stored(self, known: Input) -> StoredInput:
        return self._writer.find_input(known.sha256) or self._writer.add_input(known)

    def _register(self, shot: Shot, summary: Summary) -> tuple[StoredInput, bool]:
        new = shot.file
        before = self._writer.find_input(new.sha256)
        if before is None:
            if self._writer.has_input_at(new.path):
                summary.changed.append(new.source)
            return self.sites.register(shot, self._writer.add_input(new))
        if before.path != new.path:
            self._writer.add_copy(before.input_id, new.path)
            summary.copies.append((new.source, before.source))
            if os.path.lexists(before.path):  # a copy's name does not move the original to another plot
                shot = replace(shot, label=PlotKeys())
        elif before.complete:
            summary.already_scouted = 1
        stored, takes_track = self.sites.register(shot, before)
        summary.regeotagged, summary.replotted = self.sites.revisit(shot, stored, stored != before)
        return stored, takes_track

    def _add(self, shot: Shot, stored: StoredInput, scored: Scored, outcome: Outcome, is_last: bool = False) -> int:
        """Returns how many of the frames are new. The others are being replayed, or another scout was quicker."""
        if self._gallery and scored.annotated_jpeg:
            self._gallery.save(stored, scored.frames_done - 1, scored.annotated_jpeg)
        new_frames = max(scored.frames_done - stored.frames_done, 0)
        if stored.complete or not (new_frames or is_last):
            return 0
        if new_frames:
            self._writer.set_frames_done(stored.input_id, scored.frames_done)
        if scored.checkpoint:
            self._writer.set_checkpoint(stored.input_id, scored.checkpoint)
        if scored.rows:
            add = partial(self._writer.add_row, stored.input_id)
            placed = self.sites.place(shot, stored, scored.rows)
            outcome.rows = [row for row in placed if add(row, scored.pictures.get(row.organ_id))]
            outcome.summary.count_frame(outcome.rows)
        return new_frames

    def _complete(self, known: Input, stored: StoredInput) -> None:
        self._writer.mark_complete(stored.input_id)
        # Its folder too, which may have been missing or locked.
        for path in (known.path, *Path(known.path).parents):
            self._writer.clear_failure(failure_id(str(path)))
