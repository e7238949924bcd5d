"""The scouting progress bar."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

_LOG_LINE_EVERY_S = 3  # in a log file, plain lines stand in for the bar, which would garble the messages
_LIVE_LINE_EVERY_S = 60


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


@contextmanager
def library_messages() -> Iterator[None]:
    """Print what the library says on stderr, such as the progress of an engine's build."""
    logger, handler = logging.getLogger("edgekit"), _AboveTheBar()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def scouting_progress() -> Iterator[Callable[[int, int], None]]:
    """An `on_progress` for `Scout.stream` that draws a bar on stderr, with the library's messages above it."""
    bar = tqdm(desc="Scouting", unit=" frames", leave=False, miniters=1, disable=not sys.stderr.isatty())
    last_line = time.monotonic()

    def show(done: int, total: int) -> None:
        nonlocal last_line
        bar.total = total or None
        bar.update(done - bar.n)
        if bar.disable and time.monotonic() - last_line >= (_LOG_LINE_EVERY_S if total else _LIVE_LINE_EVERY_S):
            last_line = time.monotonic()
            print(f"Scouting: {done}/{total}" if total else f"Scouting: {done} frames", file=sys.stderr)

    with library_messages(), bar:
        yield show
