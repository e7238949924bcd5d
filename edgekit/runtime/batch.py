"""One pass over photos, videos and watched folders, from finding the files to the last commit."""

from collections.abc import Iterator, Sequence
from itertools import cycle, takewhile
from pathlib import Path

from edgekit import __version__
from edgekit.errors import InputError
from edgekit.geo.logs import read_track
from edgekit.geo.plot_finder import PlotFinder
from edgekit.records import Observation
from edgekit.runtime.alignment import track_warning
from edgekit.runtime.conveyor import Conveyor
from edgekit.runtime.gallery import Gallery
from edgekit.runtime.jobs import Jobs
from edgekit.runtime.options import Options
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.recorder import Recorder
from edgekit.runtime.scouting import Scouting
from edgekit.runtime.siting import Sites
from edgekit.runtime.summary import Outcome, Summary
from edgekit.sources.discovery import InputFile, find_inputs
from edgekit.sources.live import watched_path
from edgekit.sources.watched import WatchedFolder
from edgekit.survey.database import prepare_folder
from edgekit.survey.runs import Run
from edgekit.survey.writer import SurveyWriter
from edgekit.vision.cores import usable_cores

MAX_WORKERS = 6  # each adds about 22 MB on 1080p video, and the whole must stay under 400 MB


class Batch(Scouting):
    def __init__(self, pipeline: Pipeline, run: Run, sources: Sequence[str], options: Options) -> None:
        super().__init__(pipeline, run, options)
        self._files = find_inputs(Path(source) for source in sources if watched_path(source) is None)
        self._folders = [WatchedFolder(path) for path in map(watched_path, sources) if path]
        self.is_endless = bool(self._folders)
        self._track = None if options.gps is None else read_track(Path(options.gps))
        if (videos := sum(file.is_video for file in self._files)) > 1 or self._folders:
            many = "a watched folder's videos" if self._folders else f"{videos} videos"
            if options.clock.video_start:
                raise InputError(f"one start time cannot fit {many}; scout them one by one into the same survey")
            if self._track and self._track.video_span_s:
                raise InputError(
                    f"{options.gps}: one file of subtitles cannot fit {many}. Leave out --gps, and each video takes "
                    "the SRT file of its own name"
                )
        self._steps_done, self._steps = 0, len(self._files)

    def _scout(self) -> Iterator[Observation]:
        if self._options.annotated:
            prepare_folder(self._options.annotated)
        kinds = [False, True] if self._folders else sorted({file.is_video for file in self._files})
        with self._surveying() as (writer, plots):
            with writer.transaction():
                by_kind = {is_video: self._run if is_video else self._photo_run(writer) for is_video in kinds}
                runs = {run.run_id: run for run in by_kind.values()}
                by_run = {run_id: self._jobs(writer.for_run(run), run_id, plots) for run_id, run in runs.items()}
                self.run_ids = sorted(by_run)
                self.summary.other_runs = max(len(writer.run_ids()) - 1, 0)
            if self._track and (warning := track_warning(self._track)):
                self._tally(Summary(warnings=[warning]))
            try:
                with Conveyor(min(usable_cores(), MAX_WORKERS), writer.transaction, self._on_commit) as conveyor:
                    for file in self._inputs():
                        for job in by_run[by_kind[file.is_video].run_id].for_file(file) if file else ():
                            conveyor.submit(job)
                            yield from self._new_rows()
                            if self._stopping.is_set():
                                return
                        conveyor.raise_fault()
                        yield from self._new_rows()
            finally:
                for jobs in by_run.values():
                    self._tally(Summary(warnings=jobs.recorder.sites.warnings()))

    def _inputs(self) -> Iterator[InputFile | None]:
        """None now and then, while the watched folders have nothing new."""
        yield from self._files
        for arrivals in cycle([folder.files(self._stopping) for folder in self._folders]):
            if self._stopping.is_set():
                return
            for file in takewhile(bool, arrivals):
                self._steps += 1
                yield file
            yield None

    def _photo_run(self, writer: SurveyWriter) -> Run:
        """Tracking changes nothing in a photo, so photos join those that the survey holds, with it or without."""
        sibling = self._run.with_tracking(self._options.every_frame)
        return sibling if not writer.has_photos() and writer.for_run(sibling).has_photos() else self._run

    def _jobs(self, writer: SurveyWriter, run_id: str, plots: PlotFinder) -> Jobs:
        writer.begin_run(__version__)
        gallery = None if self._options.annotated is None else Gallery(self._options.annotated, run_id)
        return Jobs(
            pipeline=self._pipeline,
            recorder=Recorder(writer, run_id, Sites(writer, self._options, self._track, plots), gallery),
            gallery=gallery,
            options=self._options,
            plots=plots,
            known={stored.sha256: stored for stored in writer.inputs()},
            checkpoints=writer.checkpoints(),
            track=self._track,
            on_more_steps=self._add_steps,
        )

    def _add_steps(self, steps: int) -> None:
        self._steps += steps

    def _on_commit(self, outcome: Outcome) -> None:
        super()._on_commit(outcome)
        self._steps_done += outcome.steps
        if self._options.on_progress:
            self._options.on_progress(self._steps_done, max(self._steps, self._steps_done))
