"""`edgekit demo`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from edgekit.evaluation.pass_score import PassScore


@click.command()
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default="edgekit-demo",
    metavar="DIR",
    help="Where to write the video, the survey, the report and all that goes with them.",
)
def demo(folder: Path) -> None:
    """Scout a synthetic rover pass, and print measured against true severity."""
    from edgekit.cli.progress import scouting_progress
    from edgekit.evaluation.demo import CAVEAT, run_demo

    click.echo("Rendering a rover pass over a synthetic field, and scouting it with the leaf model...", err=True)
    with scouting_progress() as on_progress:
        result = run_demo(folder, on_progress=on_progress)
    click.echo("\n".join(["", *_score_lines(result.score), "", CAVEAT, ""]))
    for name in ("video", "track", "plots", "camera", "survey", "annotated"):
        click.echo(f"{name.capitalize() + ':':<11}{click.format_filename(getattr(result, name))}", err=True)
    click.echo(f"{'Report:':<11}{click.format_filename(result.report)}")


def _score_lines(score: "PassScore") -> Iterator[str]:
    yield "Plot  Leaves  True severity  Measured"
    for plot in score.plots:
        true, measured = (_figure(value, "{:.1f}%") for value in (plot.true_pct, plot.measured_pct))
        yield f"{plot.plot_id:<4}  {plot.leaves:>6}  {true:>13}  {measured:>8}"
    yield ""
    found = _figure(score.found_share, "{:.1%}")
    yield f"Leaves found         {found} of the {score.leaves} that are at least half in view"
    others = f"{score.double_rows} repeat one, {score.stray_rows} match none"
    yield f"Rows                 {score.matched_rows} match a leaf, {others}"
    yield f"Concordance (CCC)    {_figure(score.concordance, '{:.3f}')}"
    yield f"Mean absolute error  {_figure(score.mean_absolute_error_pct, '{:.1f} points of severity')}"
    yield f"Position error       {_figure(score.median_position_error_m, '{:.3f} m, the median, with exact GPS')}"


def _figure(value: float | None, pattern: str) -> str:
    return "unknown" if value is None else pattern.format(value)
