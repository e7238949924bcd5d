"""Reading whole columns of a large survey into arrays.

Python's sqlite3 takes far longer to hand over a million rows than SQLite takes to find them. So SQLite packs each
column of a page of rows into one text, and NumPy or msgspec unpacks it.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from queue import SimpleQueue
from typing import NamedTuple, TypeVar

import msgspec
import numpy as np

from edgekit.records import Array
from edgekit.survey.reader import Survey

T = TypeVar("T")

PAGE_ROWS = 16_384
_MOST_THREADS = 4
_FEW_TEXTS = 8
_NULL = -999


class Packed(NamedTuple):
    length: int
    columns: dict[str, str]


class ColumnReader:
    """Takes SQL expressions by name. Whole numbers come as floats, NaN for null, and texts as codes, 0 for null."""

    def __init__(self, numbers: Mapping[str, str], texts: Mapping[str, str]) -> None:
        self._packers = {name: f"group_concat(ifnull({sql}, {_NULL}))" for name, sql in numbers.items()}
        self._packers |= {name: f"json_group_array({sql})" for name, sql in texts.items()}
        self._codes: dict[str, dict[str | None, int]] = {
            name: defaultdict(count(1).__next__, {None: 0}) for name in texts
        }

    def texts(self) -> dict[str, list[str | None]]:
        """What each code of each column stands for."""
        return {name: list(codes) for name, codes in self._codes.items()}

    def fetch(self, survey: Survey, rows: str, values: Sequence[object] = ()) -> Packed:
        """`rows` is what follows FROM. Any thread may call this."""
        ((length, *texts),) = survey.query(f"SELECT count(*), {', '.join(self._packers.values())} FROM {rows}", values)
        return Packed(length, dict(zip(self._packers, texts, strict=True)))

    def unpack(self, page: Packed) -> dict[str, Array]:
        return {
            name: self._coded(name, text, page.length) if name in self._codes else unpack_numbers(text)
            for name, text in page.columns.items()
        }

    def _coded(self, name: str, text: str, length: int) -> Array:
        codes = self._codes[name]
        if len(codes) <= _FEW_TEXTS:  # then it is quicker to replace each by its code, which JSON never holds raw
            coded = (text[1:-1] + ",").encode()
            for value, code in reversed(codes.items()):
                coded = coded.replace(msgspec.json.encode(value) + b",", bytes([code]))
            if len(coded) == length:
                return np.frombuffer(coded, np.int8)
        values = np.fromiter(map(codes.__getitem__, msgspec.json.decode(text)), np.int32, length)
        return values.astype(np.min_scalar_type(-len(codes)))


def unpack_numbers(text: str | None) -> Array:
    whole = np.fromstring(text or "", np.int64, sep=",")
    return np.where(whole == _NULL, np.nan, whole)


def in_pages(survey: Survey, read: Callable[[Survey, int], T]) -> Iterator[T]:
    """Calls `read` with the first fid of each page of observations, on several connections at once.

    A page is read in one transaction, and a scout can commit between pages.
    """
    following, starts = "SELECT min(fid) FROM observations WHERE fid >= ?", [-PAGE_ROWS]
    while (start := survey.query(following, (starts[-1] + PAGE_ROWS,))[0][0]) is not None:
        starts.append(start)
    idle: SimpleQueue[Survey] = SimpleQueue()

    def read_page(start: int) -> T:
        connection = idle.get()
        try:
            with connection.unchanging():
                return read(connection, start)
        finally:
            idle.put(connection)

    threads = max(min(os.cpu_count() or 1, _MOST_THREADS, len(starts) - 1), 1)
    try:
        for _ in range(threads):
            idle.put(Survey(survey.path))
        with ThreadPoolExecutor(threads) as pool:
            yield from pool.map(read_page, starts[1:] or [0])
    finally:
        while not idle.empty():
            idle.get().close()
