"""Reading whole columns of a large survey into arrays.

Python's sqlite3 takes far longer to hand over a million rows than SQLite takes to find them. So SQLite packs each
column of a page of rows into one JSON array, and msgspec unpacks it.
"""

from collections import defaultdict
from collections.abc import Mapping
from itertools import count

import msgspec
import numpy as np

from edgekit.records import Array
from edgekit.survey.reader import Survey

_PAGE_ROWS = 20_000


class ColumnReader:
    """Takes SQL expressions by name. Numbers come as floats with NaN for null, and texts as codes with 0 for null."""

    def __init__(self, survey: Survey, numbers: Mapping[str, str], texts: Mapping[str, str]) -> None:
        self._survey = survey
        self._expressions = {**numbers, **texts}
        self._codes: dict[str, dict[str | None, int]] = {
            name: defaultdict(count(1).__next__, {None: 0}) for name in texts
        }

    def texts(self, column: str) -> list[str | None]:
        """What each code of a column stands for."""
        return list(self._codes[column])

    def read(self, rows: str) -> dict[str, Array]:
        return self._page(rows, "1")

    def read_in_pages(self, rows: str, table: str, key: str) -> dict[str, Array]:
        """`rows` is drawn from `table`, whose primary key is `key`. A scout can commit between the pages."""
        pages = [self._page(rows, "0")]
        following = f"SELECT min({key}) FROM {table} WHERE {key} >= ?"
        start = 0
        while (start := self._survey.query(following, (start,))[0][0]) is not None:
            pages.append(self._page(rows, f"{key} >= {start} AND {key} < {start + _PAGE_ROWS}"))
            start += _PAGE_ROWS
        return {name: np.concatenate([page.pop(name) for page in pages]) for name in self._expressions}

    def _page(self, rows: str, condition: str) -> dict[str, Array]:
        packed = ", ".join(f"json_group_array({expression})" for expression in self._expressions.values())
        (page,) = self._survey.query(f"SELECT count(*), {packed} FROM {rows} WHERE {condition}")
        return {
            name: self._unpacked(name, text, page[0]) for name, text in zip(self._expressions, page[1:], strict=True)
        }

    def _unpacked(self, name: str, text: str, length: int) -> Array:
        first = text[1 : text.find(",")]
        if (
            length > 1
            and len(text) == length * (len(first) + 1) + 1
            and text == f"[{f'{first},' * (length - 1)}{first}]"
        ):
            return np.repeat(self._unpacked(name, f"[{first}]", 1), length)  # most columns hold one value for long
        values = msgspec.json.decode(text)
        if name in self._codes:
            return np.fromiter(map(self._codes[name].__getitem__, values), np.int32, length)
        return np.array(values, float)
