"""Work done on every core, and committed in the order in which it was handed in."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

T = TypeVar("T")
Change = Callable[[], T]
"""Runs on the writing thread, inside a transaction."""
Job = Callable[[], Change[T]]
"""Runs on a worker: the slow part, which ends by saying what to write."""

COMMIT_EVERY_S = 0.25  # a commit waits for the disk several times, so frames share one
_MAX_UNCOMMITTED = 256
_SPARE_JOBS = 4  # queued beyond one per worker, so that none idles; each may hold a whole frame
_POLL_S = 0.02


class Conveyor(Generic[T]):
    """Leaving the `with` block, for whatever reason, finishes and commits every job that was submitted.

    Ctrl-C only ever interrupts the submitting thread, so it can neither tear a transaction nor skip a job.
    """

    def __init__(
        self, workers: int, transaction: Callable[[], AbstractContextManager[None]], on_commit: Callable[[T], None]
    ) -> None:
        self._limit = workers + _SPARE_JOBS
        self._transaction = transaction
        self._on_commit = on_commit
        self._running: set[Future[Change[T]]] = set()
        self._uncommitted: deque[Future[Change[T]]] = deque()
        self._closing = threading.Event()
        self._written = threading.Event()  # unlike Thread.join, safe to wait for again after Ctrl-C
        self._pool = ThreadPoolExecutor(workers, "edgekit-score")
        self._fault: BaseException | None = None
        self._writing = threading.Thread(target=self._write, name="edgekit-write")

    def __enter__(self) -> "Conveyor[T]":
        self._writing.start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._finish()
        except KeyboardInterrupt:  # the wait is short, and the caller is about to close what the threads are using
            self._finish()
            raise
        self.raise_fault()

    def submit(self, job: Job[T]) -> None:
        """Waits while the workers or the disk are behind, which is what bounds memory."""
        while len(self._running) >= self._limit:
            self._running = wait(self._running, return_when=FIRST_COMPLETED).not_done
        while len(self._uncommitted) >= _MAX_UNCOMMITTED and not self._fault:
            self._written.wait(_POLL_S)
        self.raise_fault()
        future = self._pool.submit(job)
        self._uncommitted.append(future)
        self._running.add(future)

    def _finish(self) -> None:
        self._closing.set()
        self._written.wait()
        self._pool.shutdown()

    def raise_fault(self) -> None:
        if self._fault:
            raise self._fault

    def _write(self) -> None:
        try:
            # A program may end without closing us, by leaving an iterator half read.
            while not self._closing.wait(COMMIT_EVERY_S) and threading.main_thread().is_alive():
                self._commit_finished()
            wait(list(self._uncommitted))
            self._commit_finished()
        except BaseException as fault:
            self._fault = fault
        finally:
            self._written.set()

    def _commit_finished(self) -> None:
        changes, fault = [], None
        while self._uncommitted and self._uncommitted[0].done() and not fault:
            future = self._uncommitted.popleft()
            if not (fault := future.exception()):
                changes.append(future.result())
        if changes:
            with self._transaction():
                results = [change() for change in changes]
            for result in results:
                self._on_commit(result)
        if fault:
            raise fault
