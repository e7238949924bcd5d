"""One pass over photos and videos, from finding the files to the last commit."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

from edgekit import __version__
from edgekit.errors import InputError
from edgekit.geo.logs import read_track
from edgekit.records import Observation
from edgekit.runtime.alignment import track_warning
from edgekit.runtime.conveyor import Conveyor
from edgekit.runtime.gallery import Gallery
from edgekit.runtime.jobs import Jobs
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.recorder import Outcome, Recorder
from edgekit.runtime.summary import Summary
from edgekit.sources.clock import Clock
from edgekit.sources.discovery import find_inputs
from edgekit.survey.database import prepare_folder
from edgekit.survey.runs import Run
from edgekit.survey.writer import SurveyWriter
from edgekit.vision.cores import opencv_on_one_thread, usable_cores

MAX_WORKERS = 6  # each adds about 22 MB on 1080p video, and the whole must stay under 400 MB

Progress = Callable[[int, int], None]
"""Takes the steps done and the steps known of. A step is a file or a video frame."""

log = logging.getLogger(__name__)


class Batch:
    """Made by `Scout.stream`. Iterate for each new row once it is committed, or call `finish`."""

    def __init__(
        self,
        pipeline: Pipeline,
        run: Run,
        sources: Sequence[Path],
        survey: Path,
        *,
        gps: Path | None,
        clock: Clock,
        max_gap_s: float,
        annotated: Path | None,
        pictures: bool,
        every_frame: bool,
        on_progress: Progress | None,
    ) -> None:
        self.summary = Summary()
        self.run_ids = [run.with_tracking(not every_frame).run_id]
        """The runs that the rows go into. Once the work has begun, it allows for the survey's earlier photos."""
        self._pipeline = pipeline
        self._run = run.with_tracking(not every_frame)
        self._every_frame = every_frame
        self._survey = survey
        self._clock = clock
        self._max_gap_s = max_gap_s
        self._annotated = annotated
        self._pictures = pictures
        self._on_progress = on_progress
        self._files = find_inputs(sources)
        self._track = None if gps is None else read_track(gps)
        if clock.video_start == "track" and gps is None:
            raise InputError("the video cannot start with the track, because no position log was given")
        if clock.video_start and (videos := sum(file.is_video for file in self._files)) > 1:
            raise InputError(f"one start time cannot fit {videos} videos; scout them one by one into the same survey")
        self._steps_done, self._steps = 0, len(self._files)
        self._committed: deque[Observation] = deque()

    def __iter__(self) -> Generator[Observation, None, None]:
        """Stopping early, by Ctrl-C or `break`, commits what has been scored."""
        started = time.perf_counter()
        try:
            if self._annotated:
                prepare_folder(self._annotated)
            with closing(SurveyWriter(self._survey, self._run)) as writer, opencv_on_one_thread():
                yield from self._scout(writer)
        except (Exception, KeyboardInterrupt):
            yield from self._new_rows()
            raise
        finally:
            self.summary.seconds += time.perf_counter() - started
        yield from self._new_rows()

    def finish(self) -> Summary:
        """Scout everything, for a caller who needs no rows."""
        deque(self, maxlen=0)
        return self.summary

    def _scout(self, writer: SurveyWriter) -> Iterator[Observation]:
        if self._survey.suffix.lower() != ".gpkg":
            log.warning("Warning: %s is a GeoPackage, whatever its name. A GIS expects the suffix .gpkg.", self._survey)
        kinds = sorted({file.is_video for file in self._files})
        with writer.transaction():
            by_kind = {is_video: self._run if is_video else self._photo_run(writer) for is_video in kinds}
            by_run = {run.run_id: self._jobs(writer.for_run(run), run.run_id) for run in by_kind.values()}
            self.run_ids = sorted(by_run)
            self.summary.other_runs = max(len(writer.run_ids()) - 1, 0)
        if self._track and (warning := track_warning(self._track)):
            self._tally(Summary(warnings=[warning]))
        with Conveyor(min(usable_cores(), MAX_WORKERS), writer.transaction, self._on_commit) as conveyor:
            for file in self._files:
                for job in by_run[by_kind[file.is_video].run_id].for_file(file):
                    conveyor.submit(job)
                    yield from self._new_rows()
        for jobs in by_run.values():
            self._tally(Summary(warnings=jobs.recorder.closing_warnings()))

    def _photo_run(self, writer: SurveyWriter) -> Run:
        """Tracking changes nothing in a photo, so photos join those that the survey holds, with it or without."""
        sibling = self._run.with_tracking(self._every_frame)
        return sibling if not writer.has_photos() and writer.for_run(sibling).has_photos() else self._run

    def _jobs(self, writer: SurveyWriter, run_id: str) -> Jobs:
        writer.begin_run(__version__)
        gallery = None if self._annotated is None else Gallery(self._annotated, run_id)
        return Jobs(
            pipeline=self._pipeline,
            recorder=Recorder(writer, run_id, self._track, self._max_gap_s, gallery),
            gallery=gallery,
            keeps_pictures=self._pictures,
            every_frame=self._every_frame,
            known={stored.sha256: stored for stored in writer.inputs()},
            checkpoints=writer.checkpoints(),
            track=self._track,
            clock=self._clock,
            max_gap_s=self._max_gap_s,
            on_more_steps=self._add_steps,
        )

    def _new_rows(self) -> Iterator[Observation]:
        while self._committed:
            yield self._committed.popleft()

    def _add_steps(self, steps: int) -> None:
        self._steps += steps

    def _on_commit(self, outcome: Outcome) -> None:
        self._committed.extend(outcome.rows)
        self._tally(outcome.summary)
        self._steps_done += outcome.steps
        if self._on_progress:
            self._on_progress(self._steps_done, max(self._steps, self._steps_done))

    def _tally(self, more: Summary) -> None:
        self.summary.add(more)
        for failure in more.failures:
            log.warning("Failed: %s", failure)
        for warning in more.warnings:
            log.warning("Warning: %s", warning)
