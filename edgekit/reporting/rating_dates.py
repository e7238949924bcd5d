"""Dates as people write them in a column."""

import re
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import date

_DAY_FIRST, _MONTH_FIRST = "%d %m %Y", "%m %d %Y"
_FORMS = ("%Y %m %d", _DAY_FIRST, _MONTH_FIRST, "%d %b %Y", "%d %B %Y", "%d %b %y", "%b %d %Y", "%B %d %Y")


def possible_days(texts: Iterable[str]) -> dict[str, frozenset[date]]:
    """The days that each text may mean. One 22/03/2026 shows that the column's 08/03/2026 is in March too."""
    readings = {text: _readings(text) for text in set(texts)}
    proven = {form for days in readings.values() if len(days) == 1 for form in days}
    ruled_out = {_DAY_FIRST, _MONTH_FIRST} - proven if proven & {_DAY_FIRST, _MONTH_FIRST} else set()
    return {text: frozenset(days[form] for form in days.keys() - ruled_out) for text, days in readings.items()}


def _readings(text: str) -> dict[str, date]:
    words, days = " ".join(re.findall(r"\d+|[^\W\d_]+", text)[:3]), {}
    for form in _FORMS:
        with suppress(ValueError):
            days[form] = date(*time.strptime(words, form)[:3])
    if re.match(r"\d+\.", text):  # where dates have dots, the day comes first
        days.pop(_MONTH_FIRST, None)
    return days
