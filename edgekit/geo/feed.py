"""A live receiver, read on a thread of its own."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from itertools import cycle
from typing import Literal

from edgekit.geo.decoders import Decoder, Send
from edgekit.geo.fix import Fix, is_believable
from edgekit.geo.geotag import Geotag
from edgekit.geo.history import History
from edgekit.geo.links import POLL_S, Link

SILENCE_S = 5.0
FIRST_RETRY_S, LONGEST_RETRY_S = 0.25, 4.0

State = Literal["connecting", "no_fix", "fix", "closed"]

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class FeedStatus:
    state: State
    fix: Fix | None
    """The newest, unless it is stale."""
    fix_age_s: float | None
    fixes: int
    reconnects: int
    error: str | None
    """Why the link last failed, until the receiver is heard again."""


def system_geotag(capture_s: float, pose: Fix | None = None) -> Geotag:
    """Dated by the computer's own clock, unless that was plainly never set."""
    system_time = datetime.now(timezone.utc) - timedelta(seconds=time.monotonic() - capture_s)
    return Geotag.of(system_time if is_believable(system_time) else None, "system_clock", pose, "track")


class Feed:
    """Made by `open_feed`. Each `capture_s` is a reading of `time.monotonic()`. Any thread may call any method."""

    def __init__(
        self,
        source: str,
        kind: str,
        openers: Sequence[Callable[[], Link]],
        new_decoder: Callable[[Send], Decoder],
        max_gap_s: float,
    ) -> None:
        """`openers` are tried in turn, one for each baud rate, until the receiver is understood."""
        self.source, self.kind = source, kind
        self._openers, self._new_decoder = openers, new_decoder
        self._silence_s = max(SILENCE_S, max_gap_s)
        self._history = History(max_gap_s)
        self._changed = threading.Condition()
        self._closed = threading.Event()
        self._is_heard = False
        self._told: State = "fix"
        self._reconnects = 0
        self._error: str | None = None
        self._thread = threading.Thread(target=self._run, name="edgekit-gps", daemon=True)
        self._thread.start()

    def __enter__(self) -> "Feed":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._closed.set()
        self._thread.join(timeout=SILENCE_S)  # looking up a host's name cannot be interrupted

    def is_settled(self, capture_s: float) -> bool:
        """False for a frame newer than the newest fix, while the next may still come. Ask again, or `wait`."""
        with self._changed:
            return self._history.is_settled(capture_s, time.monotonic())

    def wait(self, capture_s: float) -> None:
        """Until the frame is settled: one period of the receiver, or `max_gap_s` if it falls silent just now."""
        with self._changed:
            while not self.is_settled(capture_s):
                self._changed.wait(POLL_S)

    def pose(self, capture_s: float) -> Fix | None:
        """Interpolated between the fixes on either side, so None until the frame is settled."""
        with self._changed:
            return self._history.pose_at(capture_s)

    def geotag(self, capture_s: float) -> Geotag:
        with self._changed:
            pose, gps_time = self._history.pose_at(capture_s), self._history.gps_time_at(capture_s)
        if gps_time:
            return Geotag.of((pose and pose.time_utc) or gps_time, "gps", pose, "track")
        return system_geotag(capture_s, pose)

    def drain(self) -> list[Fix]:
        """The fixes since the last call, to store as the track. Call it once more after `close`."""
        with self._changed:
            return self._history.drain(time.monotonic())

    def status(self) -> FeedStatus:
        with self._changed:
            history, now_s = self._history, time.monotonic()
            fix = history.newest if history.has_fix(now_s) else None
            state: State = "fix" if fix else "no_fix" if self._is_heard else "connecting"
            return FeedStatus(
                state if self._thread.is_alive() else "closed",
                fix,
                now_s - history.newest_s if history.count else None,
                history.count,
                self._reconnects,
                self._error,
            )

    def _run(self) -> None:
        untried, understood = cycle(self._openers), None
        opener, retry_s = next(untried), FIRST_RETRY_S
        while not self._closed.is_set():
            try:
                with closing(opener()) as link:
                    self._listen(link)
            except OSError as error:
                has_waited = isinstance(error, TimeoutError)
                if self._is_heard:
                    understood = opener
                elif has_waited:  # a rate that has worked gets every other try
                    opener = understood if understood and understood is not opener else next(untried)
                retry_s = FIRST_RETRY_S if has_waited or self._is_heard else min(2 * retry_s, LONGEST_RETRY_S)
                self._lose(error)
            self._closed.wait(retry_s)
        with self._changed:
            self._history.interrupt()

    def _listen(self, link: Link) -> None:
        decoder = self._new_decoder(link.write)
        heard_s = fixed_s = time.monotonic()
        while not self._closed.is_set():
            content, now_s = link.read(), time.monotonic()
            if reports := list(decoder.decode(content, now_s)):
                heard_s = now_s
                with self._changed:
                    self._is_heard, self._error = True, None
                    for report in reports:
                        self._history.add(report, now_s)
                    self._changed.notify_all()
                fixed_s = now_s if reports[-1].fix else fixed_s
                self._tell_of_fix(reports[-1].fix, now_s - fixed_s)
            elif now_s - heard_s > self._silence_s:
                raise TimeoutError(f"no position report for {self._silence_s:g} s")

    def _tell_of_fix(self, fix: Fix | None, lacking_s: float) -> None:
        if lacking_s > SILENCE_S and self._told != "no_fix":
            log.warning("%s: the receiver has no fix. Rows get no position until it has one.", self.source)
            self._told = "no_fix"
        elif fix and self._told != "fix":
            log.info("%s: the receiver has a fix.", self.source)
            self._told = "fix"

    def _lose(self, error: OSError) -> None:
        if str(error) != self._error:
            log.warning("%s: %s. Rows get no position until it answers.", self.source, error)
        self._told = "connecting"
        with self._changed:
            self._is_heard, self._error = False, str(error)
            self._reconnects += 1
            self._history.interrupt()
            self._changed.notify_all()
