"""How much of the machine this process may use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import cv2


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` or a container can make fewer than the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def opencv_on_one_thread() -> Iterator[None]:
    """Where every core has a frame of its own, OpenCV's threads only get in the way."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(threads)
