"""Figures and aligned columns for the terminal."""

from collections.abc import Sequence


def figure(value: float | None, form: str = ".3f") -> str:
    """A dash stands for a figure that could not be measured, which is not the same as zero."""
    return "-" if value is None else format(value, form)


def span(interval: tuple[float, float] | None, form: str = ".3f") -> str:
    return "-" if interval is None else " to ".join(format(end, form) for end in interval)


def table(rows: Sequence[Sequence[object]]) -> str:
    """The first column flush left, the others flush right."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip() for first, *rest in cells
    )
