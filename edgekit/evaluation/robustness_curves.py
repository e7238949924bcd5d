"""The robustness figures against strength: a row of plots for each perturbation."""

import io

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgekit.evaluation.robustness_figures import Figures, Robustness

_COLUMNS = {
    "accuracy": ("Accuracy", (-0.03, 1.03)),
    "severity_ccc": ("Severity CCC", (None, 1.03)),
    "severity_drift": ("Severity drift, points", (0, None)),
    "explanation_stability": ("Explanation stability", (None, 1.03)),
    "declined_share": ("Share declined", (-0.03, 1.03)),
}
_PLOT_INCHES, _HEADING_INCHES = (2.7, 1.7), 0.9


def draw_curves(result: Robustness) -> bytes:
    """A PNG. A figure that the labels cannot give has no column."""
    first = next(iter(result.precisions.values()))
    keys = [key for key in _COLUMNS if getattr(first.clean, key) is not None]
    rows = len(first.perturbations)
    height = rows * _PLOT_INCHES[1] + _HEADING_INCHES
    picture = Figure(figsize=(max(len(keys), 3) * _PLOT_INCHES[0], height), dpi=90)
    # Fixed margins, since a layout engine takes many seconds over this many plots.
    margins = {"left": 0.09, "right": 0.98, "top": 1 - _HEADING_INCHES / height, "bottom": 0.5 / height, "hspace": 0.75}
    grid = picture.subplots(rows, len(keys), sharey="col", squeeze=False, gridspec_kw=margins)
    for row, (name, curve) in zip(grid, first.perturbations.items(), strict=True):
        row[0].set_ylabel(name.replace("_", " ") + "\n(unseen)" * curve.unseen, fontweight="bold")
        for plot, key in zip(row, keys, strict=True):
            for precision, run in result.precisions.items():
                _draw(plot, [run.clean, *run.perturbations[name].strengths], key, precision, banded=run is first)
            plot.set_xticks(range(len(curve.strengths) + 1), ["clean", *(f"{x.amount:g}" for x in curve.strengths)])
            plot.set_xlabel(curve.unit, fontsize=8, labelpad=1)
            plot.set_title(_COLUMNS[key][0], fontsize=9, pad=3)
    for plot, key in zip(grid[0], keys, strict=True):
        plot.set_ylim(*_COLUMNS[key][1])
    grid[0, -1].legend(fontsize=8, frameon=False)
    heading = f"{result.model} on {result.source}: {result.photos} photos, with 95% intervals"
    picture.suptitle(heading, y=1 - 0.2 / height)
    png = io.BytesIO()
    picture.savefig(png, format="png")
    return png.getvalue()


def _draw(plot: Axes, points: list[Figures], key: str, precision: str, banded: bool) -> None:
    strengths, values = [each.strength for each in points], np.array([getattr(each, key) for each in points], float)
    plot.plot(strengths, values, "o-" if banded else "--", markersize=3, linewidth=1.3, label=precision)
    if banded:
        low, high = np.array([each.intervals[key] or (np.nan, np.nan) for each in points]).T
        plot.fill_between(strengths, low, high, alpha=0.18, linewidth=0)
    plot.grid(axis="y", alpha=0.3)
    plot.tick_params(labelsize=8)
