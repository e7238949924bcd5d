"""Scouting live cameras. One thread scores frames, another writes, and the caller's only collects the rows.

So neither a slow disk, a late fix, a slow reader of rows nor Ctrl-C ever lands in the middle of a frame.
"""

import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from edgekit import __version__
from edgekit.errors import InputError
from edgekit.geo.feed import Feed
from edgekit.geo.live import open_feed
from edgekit.records import Observation
from edgekit.runtime.conveyor import COMMIT_EVERY_S
from edgekit.runtime.live_log import LiveLog
from edgekit.runtime.lookout import Lookout
from edgekit.runtime.monitor import LiveState, gps_words
from edgekit.runtime.options import OptionError, Options
from edgekit.runtime.pipeline import Pipeline
from edgekit.runtime.scouting import Scouting
from edgekit.runtime.summary import Summary
from edgekit.sources.live import Camera, Gap, LiveFrame, next_frame, open_camera
from edgekit.sources.live.spec import parse_camera
from edgekit.survey.runs import Run

MAX_BACKLOG_ROWS = 10_000
"""About 80 MB, with their pictures. Frames are dropped while more wait for the disk or for the caller."""
LAST_FIX_WAIT_S = 5.0
"""After stopping, for the fix that follows the last row, however large `max_gap_s` is."""
_POLL_S = 0.1
_RATE_OVER_S = 2.0

log = logging.getLogger(__name__)


class LiveScouting(Scouting):
    is_endless = True

    def __init__(self, pipeline: Pipeline, run: Run, sources: Sequence[str], options: Options) -> None:
        super().__init__(pipeline, run, options)
        names = [parse_camera(source).name for source in sources]
        if twice := [name for name in names if names.count(name) > 1]:
            raise OptionError(f"{twice[0]} is named twice, which would count its leaves twice")
        self._sources = sources
        self._faults: list[BaseException] = []
        self._taken_at: deque[float] = deque()
        self._passed_over = 0
        self._backlog: dict[str, Gap] = {}

    def _scout(self) -> Iterator[Observation]:
        options = self._options
        with ExitStack() as stack:
            feed = stack.enter_context(open_feed(options.gps, options.max_gap_s)) if options.gps else None
            writer, plots = stack.enter_context(self._surveying())
            with writer.transaction():
                writer.begin_run(__version__)
                self.summary.other_runs = len(writer.run_ids()) - 1
            book = LiveLog(writer, self._run.run_id, feed, options.camera, plots)
            cameras = [stack.enter_context(open_camera(source)) for source in self._sources]
            scored = self._start("edgekit-frames", lambda: self._score(cameras, feed, book))
            written = self._start("edgekit-write", lambda: self._write(book, scored))
            try:
                while not written.wait(_POLL_S):
                    yield from self._new_rows()
            finally:
                self._wait_for(scored, written)
        if self._faults:
            raise self._faults[0]

    def _start(self, name: str, work: Callable[[], None]) -> threading.Event:
        """Gives an event for the end of the work. Unlike a thread, it is safe to wait for again after Ctrl-C."""
        done = threading.Event()

        def run() -> None:
            try:
                work()
            except BaseException as fault:
                self._faults.append(fault)
                self.stop()
            finally:
                done.set()

        threading.Thread(target=run, name=name).start()
        return done

    def _wait_for(self, *threads: threading.Event) -> None:
        try:
            self.stop()
            for done in threads:
                done.wait()
        except KeyboardInterrupt:  # the wait is short, and the caller is about to close what the threads are using
            self._wait_for(*threads)
            raise

    def _write(self, book: LiveLog, scored: threading.Event) -> None:
        is_last, deadline = False, math.inf
        while not is_last:
            if deadline < math.inf:
                time.sleep(_POLL_S)
            elif scored.wait(COMMIT_EVERY_S):
                deadline = time.monotonic() + LAST_FIX_WAIT_S
            is_last = deadline < math.inf and (not book.waiting or time.monotonic() > deadline)
            self._on_commit(book.commit(is_last=is_last))
            if self._options.on_progress:
                self._options.on_progress(self.summary.live_frames, 0)

    def _score(self, cameras: list[Camera], feed: Feed | None, book: LiveLog) -> None:
        lookouts = {camera.name: Lookout(self._pipeline, self._run.run_id, self._options, book) for camera in cameras}
        refusals: list[str] = []
        try:
            # A program may end without closing us, by leaving an iterator half read.
            while not self._stopping.is_set() and threading.main_thread().is_alive():
                if all(camera.ended for camera in cameras):
                    break
                try:
                    frame = next_frame(cameras, _POLL_S)
                except InputError as error:
                    refusals.append(str(error))
                    self._tally(Summary(failures=[str(error)]))
                    continue
                if frame and self._has_room(frame, book):
                    lookouts[frame.source].push(frame)
                    self.summary.live_frames += 1
                for camera in cameras:
                    lookouts[camera.name].wait(camera)
                    book.add_gaps(camera.take_gaps())
                self._report(cameras, feed, frame)
        finally:
            for camera in cameras:
                camera.close()
                book.add_gaps(camera.take_gaps())
            book.add_gaps([replace(gap, end=time.monotonic()) for gap in self._backlog.values()])
            for lookout in lookouts.values():
                lookout.flush()
        self._report(cameras, feed, None)
        silent = [each.name for each in cameras if not each.frames]
        silent = [name for name in silent if not any(text.startswith(f"{name}: ") for text in refusals)]
        self._tally(Summary(failures=[f"{name}: the camera never gave a picture" for name in silent]))

    def _has_room(self, frame: LiveFrame, book: LiveLog) -> bool:
        gap = self._backlog.get(frame.source)
        if book.waiting + len(self._committed) < (MAX_BACKLOG_ROWS / 2 if gap else MAX_BACKLOG_ROWS):
            if gap:
                book.add_gaps([replace(self._backlog.pop(frame.source), end=frame.captured_at)])
            return True
        if gap is None:
            detail = "rows come faster than the disk, or the program that reads them, takes them"
            self._backlog[frame.source] = Gap(frame.source, frame.captured_at, None, "backlog", detail)
            book.add_gaps([self._backlog[frame.source]])
            log.warning("%s: %s. Frames are dropped until it has caught up.", frame.source, detail)
        self._passed_over += 1
        return False

    def _report(self, cameras: list[Camera], feed: Feed | None, frame: LiveFrame | None) -> None:
        summary, now = self.summary, time.monotonic()
        summary.dropped_frames = self._passed_over + sum(camera.dropped for camera in cameras)
        if self._options.view is None:
            return
        if frame:
            self._taken_at.append(now)
        while self._taken_at and now - self._taken_at[0] > _RATE_OVER_S:
            self._taken_at.popleft()
        status = feed.status() if feed else None
        state = LiveState(
            frames_per_s=len(self._taken_at) / _RATE_OVER_S,
            dropped_frames=summary.dropped_frames,
            delay_s=now - frame.captured_at if frame else None,
            gps=gps_words(status),
            has_position=bool(status and status.fix),
            counts={"measured": summary.measured, "unknown": summary.unknown, "gaps": summary.gaps},
        )
        self._options.view.update(state)
