"""What a pass over files and a pass over cameras share: the survey, its plots, the broker and the summary."""

import logging
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager

from edgekit.geo.plot_finder import PlotFinder
from edgekit.geo.plot_names import NamePattern
from edgekit.records import Observation
from edgekit.runtime.options import Options
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.summary import Outcome, Summary
from edgekit.survey.plot_assignment import adopt_map
from edgekit.survey.plots import stored_plots
from edgekit.survey.runs import Run
from edgekit.survey.writer import SurveyWriter
from edgekit.vision.cores import opencv_on_one_thread

log = logging.getLogger(__name__)


class Scouting(ABC):
    """Made by `Scout.stream`. Iterate for each new row once it is committed, or call `finish`."""

    is_endless = False
    """Whether it has a camera or a watched folder, so that being stopped is its proper end."""

    def __init__(self, pipeline: Pipeline, run: Run, options: Options) -> None:
        self.summary = Summary()
        self._pipeline, self._options = pipeline, options
        self._run = run.with_tracking(not options.every_frame)
        self.run_ids = [self._run.run_id]
        """The runs that the rows go into. Once the work has begun, it allows for the survey's earlier photos."""
        self._committed: deque[Observation] = deque()
        self._stopping = threading.Event()
        if options.pattern:
            NamePattern(options.pattern)  # a wrong one is refused before there is a survey

    def __iter__(self) -> Generator[Observation, None, None]:
        """Stopping early, by Ctrl-C or `break`, commits what has been scored."""
        started = time.perf_counter()
        if self._run.caveat:
            log.warning("Caution: %s", self._run.caveat)
        try:
            with opencv_on_one_thread():
                yield from self._scout()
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

    def stop(self) -> None:
        """From any thread. The iteration ends once all that was scored is committed."""
        self._stopping.set()

    @abstractmethod
    def _scout(self) -> Iterator[Observation]: ...

    @contextmanager
    def _surveying(self) -> Iterator[tuple[SurveyWriter, PlotFinder]]:
        options = self._options
        with ExitStack() as stack:
            writer = stack.enter_context(closing(SurveyWriter(options.survey, self._run)))
            if options.survey.suffix.lower() != ".gpkg":
                log.warning(
                    "Warning: %s is a GeoPackage, whatever its name. A GIS expects the suffix .gpkg.", options.survey
                )
            plots = self._plot_finder(writer)
            if options.mqtt:
                from edgekit.runtime.mqtt import Publisher

                publisher = Publisher(options.survey, options.mqtt)
                stack.callback(lambda: setattr(self.summary, "delivery", publisher.close()))
            if options.duration_s:
                timer = threading.Timer(min(options.duration_s, threading.TIMEOUT_MAX), self.stop)
                timer.daemon = True
                timer.start()
                stack.callback(timer.cancel)
            yield writer, plots

    def _plot_finder(self, writer: SurveyWriter) -> PlotFinder:
        options, accuracy_m = self._options, self._options.accuracy_m or 0
        if options.plots:
            self.summary.replotted += adopt_map(writer.database, options.plots, accuracy_m)
        with writer.transaction():
            plot_map = stored_plots(writer.sql)
            known = [plot_id for (plot_id,) in writer.sql.execute("SELECT plot_id FROM layout")]
        return PlotFinder(plot_map, pattern=options.pattern, qr=options.qr, known=known, accuracy_m=accuracy_m)

    def _new_rows(self) -> Iterator[Observation]:
        while self._committed:
            yield self._committed.popleft()

    def _on_commit(self, outcome: Outcome) -> None:
        self._tally(outcome.summary)
        self._committed.extend(outcome.rows)

    def _tally(self, more: Summary) -> None:
        self.summary.add(more)
        for failure in more.failures:
            log.warning("Failed: %s", failure)
        for warning in more.warnings:
            log.warning("Warning: %s", warning)
