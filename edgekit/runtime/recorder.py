"""The rules by which results enter a survey: nothing twice, and nothing lost to a later run."""

import os
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from edgekit.geo.geotag import Capture, Geotag
from edgekit.geo.track import Track
from edgekit.records import Observation
from edgekit.runtime.alignment import Unplaced
from edgekit.runtime.gallery import Gallery
from edgekit.runtime.rows import FrameOrigin, failure_id
from edgekit.runtime.summary import Summary
from edgekit.survey.pictures import EncodedPictures
from edgekit.survey.writer import FailedFile, Input, StoredInput, SurveyWriter


@dataclass(frozen=True, slots=True)
class Scored:
    """The rows that an input gave since the last of these."""

    frames_done: int
    rows: list[Observation]
    pictures: dict[str, EncodedPictures]
    """By organ_id."""
    annotated_jpeg: bytes | None = None
    """Of the last of the frames."""
    checkpoint: bytes | None = None


@dataclass(slots=True)
class Outcome:
    """What one change added. It counts only once its transaction has committed."""

    rows: list[Observation] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    steps: int = 1
    """How far it moves the progress bar."""


def settled(capture: Capture, stored: StoredInput | None) -> Capture:
    """An input keeps the time that it has in the survey, unless the user now states another."""
    if stored is None or stored.start_utc is None or capture.by_option:
        return capture
    return replace(capture, start_utc=stored.start_utc, time_source=stored.time_source)


class Recorder:
    """Every method runs inside a transaction, and decides from the survey itself, which others may be writing to."""

    def __init__(
        self, writer: SurveyWriter, run_id: str, track: Track | None, max_gap_s: float, gallery: Gallery | None
    ) -> None:
        self._writer = writer
        self._gallery = gallery
        self.run_id = run_id
        self._track = track
        self._max_gap_s = max_gap_s
        self._track_id = writer.add_track(track) if track else None
        self._unplaced = Unplaced(track) if track else None
        self._stored_track = cache(writer.track)

    def photo(self, photo: Input, capture: Capture, scored: Scored | None) -> Outcome:
        outcome = Outcome()
        stored = self._register(photo, capture, outcome.summary)
        if scored:
            outcome.summary.photos = self._add(photo, stored, scored, outcome)
        self._complete(photo, stored)
        return outcome

    def begin_video(self, video: Input, capture: Capture, warning: str | None) -> Outcome:
        outcome = Outcome(steps=0)
        stored = self._register(video, capture, outcome.summary)
        if warning and not self._belongs_to_other_track(stored):
            outcome.summary.warnings.append(warning)
        return outcome

    def video_frames(self, video: Input, scored: Scored, *, is_last: bool = False) -> Outcome:
        """The last rows of a tracked video may come with no further frame."""
        outcome = Outcome()
        outcome.steps = outcome.summary.video_frames = self._add(video, self._stored(video), scored, outcome, is_last)
        return outcome

    def drawing(self, video: Input, frame: int, jpeg: bytes) -> Outcome:
        if self._gallery:
            self._gallery.save(self._stored(video), frame, jpeg)
        return Outcome(steps=0)

    def end_video(self, video: Input, capture: Capture) -> Outcome:
        outcome = Outcome()
        stored = self._stored(video)
        if not self._writer.has_rows(stored.input_id):
            geotag = capture.geotag(0, self._track, self._max_gap_s)
            outcome.rows = [FrameOrigin(self.run_id, video.source, video.sha256, geotag).no_organ()]
            self._writer.add_row(stored.input_id, outcome.rows[0])
            outcome.summary.count_frame(outcome.rows)
        self._complete(video, stored)
        return outcome

    def failure(self, source: str, path: str, size_bytes: int | None, reason: str) -> Outcome:
        file = FailedFile(failure_id(path), path, Path(path).name, size_bytes)
        row = Observation(run_id=self.run_id, organ_id=file.organ_id, source=source, status="failed", reason=reason)
        is_new = self._writer.set_failure(row, file)
        if is_new and (moved := [old for old in self._writer.failures_like(file) if not os.path.lexists(old.path)]):
            self._writer.clear_failure(moved[0].organ_id)
            is_new = False
        return Outcome([row] if is_new else [], Summary(failures=[reason]))

    def closing_warnings(self) -> list[str]:
        return self._unplaced.warnings() if self._unplaced else []

    def _stored(self, known: Input) -> StoredInput:
        return self._writer.find_input(known.sha256) or self._writer.add_input(known)

    def _register(self, new: Input, capture: Capture, summary: Summary) -> StoredInput:
        stored = self._writer.find_input(new.sha256)
        if stored is None:
            if self._writer.has_input_at(new.path):
                summary.changed.append(new.source)
            stored = self._writer.add_input(new)
            self._writer.set_capture(stored.input_id, capture, self._track_id)
            return stored
        if stored.path != new.path:
            self._writer.add_copy(stored.input_id, new.path)
            summary.copies.append((new.source, stored.source))
        elif stored.complete:
            summary.already_scouted = 1
        if self._track or capture.by_option:
            summary.regeotagged = self._regeotag(new, stored, settled(capture, stored))
        return stored

    def _regeotag(self, known: Input, stored: StoredInput, capture: Capture) -> int:
        """Applies a track or a clock option to rows that were scored without it."""
        frames = self._writer.frames(stored.input_id)
        # A clock option alone moves the rows along the track that placed them.
        track = self._track or (self._stored_track(stored.track_id) if stored.track_id else None)
        geotags = [capture.geotag(frame.time_s, track, self._max_gap_s) for frame in frames]
        covered = any(geotag.position_source == "track" for geotag in geotags)
        if not covered and self._belongs_to_other_track(stored):
            return 0  # yesterday's photos, met again along with today's track
        changed = 0
        for frame, geotag in zip(frames, geotags, strict=True):
            # A position is dropped only with the time that it was looked up for.
            if geotag.lat is None and geotag.time_utc == frame.geotag.time_utc:
                geotag = frame.geotag
            if geotag != frame.geotag:
                changed += self._writer.set_geotag(stored.input_id, frame.frame, geotag)
            self._note_if_unplaced(known, geotag)
        self._writer.set_capture(stored.input_id, capture, self._track_id or stored.track_id)
        return changed

    def _belongs_to_other_track(self, stored: StoredInput) -> bool:
        if self._track_id is None or stored.track_id in (None, self._track_id):
            return False
        return any(frame.geotag.position_source == "track" for frame in self._writer.frames(stored.input_id))

    def _add(self, known: Input, stored: StoredInput, scored: Scored, outcome: Outcome, is_last: bool = False) -> int:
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
        add = partial(self._writer.add_row, stored.input_id)
        outcome.rows = [row for row in scored.rows if add(row, scored.pictures.get(row.organ_id))]
        outcome.summary.count_frame(outcome.rows)
        for row in {row.frame: row for row in outcome.rows}.values():
            self._note_if_unplaced(known, row)
        return new_frames

    def _note_if_unplaced(self, known: Input, place: Geotag | Observation) -> None:
        if self._unplaced and place.lat is None:
            self._unplaced.note(place.time_utc, is_photo=known.kind == "photo")

    def _complete(self, known: Input, stored: StoredInput) -> None:
        self._writer.mark_complete(stored.input_id)
        # Its folder too, which may have been missing or locked.
        for path in (known.path, *Path(known.path).parents):
            self._writer.clear_failure(failure_id(str(path)))
