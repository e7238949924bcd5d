"""The scouting progress bar."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm import tqdm


class _AboveTheBar(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(record.getMessage(), file=sys.stderr)


@contextmanager
def scouting_progress() -> Iterator[Callable[[int, int], None]]:
    """An `on_progress` for `Scout.stream` that draws a bar on stderr, with the library's messages above it."""
    pace_s = 0.1 if sys.stderr.isatty() else 5  # in a log file, a bar redrawn often would bury the messages
    bar = tqdm(desc="Scouting", unit=" frames", leave=False, mininterval=pace_s, miniters=1)

    def show(done: int, total: int) -> None:
        bar.total = total
        bar.update(done - bar.n)

    logger, handler = logging.getLogger("edgekit"), _AboveTheBar()
    level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield show
    finally:
        bar.close()
        logger.removeHandler(handler)
        logger.setLevel(level)
