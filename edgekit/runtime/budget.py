"""A limit on how much of something the workers hold at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Budget:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._held = 0
        self._turn = threading.Lock()  # so that small claims cannot keep a large one waiting
        self._released = threading.Condition()

    @contextmanager
    def claim(self, amount: int) -> Iterator[None]:
        """Waits until the amount fits. One that is over the limit by itself waits until it is alone."""
        with self._turn, self._released:
            self._released.wait_for(lambda: not self._held or self._held + amount <= self._limit)
            self._held += amount
        try:
            yield
        finally:
            with self._released:
                self._held -= amount
                self._released.notify()
