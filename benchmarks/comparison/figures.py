"""One line of the results, and the table of them all."""

from collections.abc import Iterable, Iterator
from statistics import median
from typing import Any

import msgspec


class Figure(msgspec.Struct, kw_only=True):
    """`ours` and `theirs` hold a value for each round."""

    work: str
    against: str
    unit: str
    ours: list[float]
    theirs: list[float]
    at_least: float | None = None
    """The target for their cost over ours."""
    at_most: float | None = None
    """The target for our cost over theirs."""
    note: str = ""
    versions: dict[str, str] = {}
    details: dict[str, Any] = {}

    def verdict(self) -> tuple[str, str]:
        pairs = list(zip(self.ours, self.theirs, strict=False))
        if self.at_least:
            ratios = [theirs / ours for ours, theirs in pairs]
            met, words, target = median(ratios) >= self.at_least, "times better", f"{self.at_least:g}"
        elif self.at_most:
            ratios = [ours / theirs for ours, theirs in pairs]
            met, words, target = median(ratios) <= self.at_most, "of its cost", f"at most {self.at_most:.2g}"
        else:
            return "", ""
        return f"{_spread(ratios)} {words}", f"{target}: {'met' if met else 'MISSED'}"


def _spread(values: list[float]) -> str:
    if not values:
        return "not measured"
    middle, low, high = (f"{each:.0f}" if each >= 100 else f"{each:.3g}" for each in (median(values), *_ends(values)))
    return middle if low == high else f"{middle} ({low} to {high})"


def _ends(values: list[float]) -> tuple[float, float]:
    return min(values), max(values)


def table(figures: Iterable[Figure]) -> Iterator[str]:
    """Markdown. Each figure is the median of the rounds, with their range."""
    notes: dict[str, int] = {}
    yield "| Work | Against | Unit | edgekit | Peer | Ratio | Target |"
    yield "|---" * 7 + "|"
    for each in figures:
        versions = ", ".join(f"{name} {version}" for name, version in each.versions.items())
        note = f"{each.note} {versions and f'Versions: {versions}.'}".strip()
        mark = f" [{notes.setdefault(note, len(notes) + 1)}]" if note else ""
        cells = each.work, each.against + mark, each.unit, _spread(each.ours), _spread(each.theirs), *each.verdict()
        yield f"| {' | '.join(cells)} |"
    yield ""
    yield from (f"{number}. {note}" for note, number in notes.items())
