"""`edgekit bench robustness`."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from edgekit.cli.extras import needs_extra
from edgekit.cli.options import backend_option, json_option, split_option
from edgekit.cli.terminal import figure, table

if TYPE_CHECKING:
    from edgekit.evaluation.robustness_figures import Figures, Robustness

_COLUMNS: dict[str, tuple[str, str, Callable[[list[float]], float]]] = {
    "accuracy": ("accuracy", ".1%", min),
    "severity_ccc": ("CCC", ".3f", min),
    "severity_drift": ("drift", ".2f", max),
    "explanation_stability": ("explanation", ".2f", min),
    "declined_share": ("declined", ".0%", max),
}
"""Each figure's heading, its format, and which of several values is the worst."""


@click.command()
@click.argument("model")
@click.argument("data", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@split_option
@click.option("--photos", type=click.IntRange(min=1), default=60, help="The most photos to take.")
@click.option("--only", multiple=True, metavar="NAME", help="Run this perturbation alone. May be repeated.")
@click.option("--seed", type=click.IntRange(min=0), default=0, help="Chooses the photos, and where shadows fall.")
@click.option("--precision", type=click.Choice(["int8", "float"]), help="[default: each that the model has]")
@backend_option
@click.option(
    "-o", "--output", type=click.Path(file_okay=False, path_type=Path), help="Write curves and examples here."
)
@click.option("--check", is_flag=True, help="Fail if a figure passes its threshold.")
@click.option(
    "--thresholds",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Check, with the thresholds in this JSON file.",
)
@json_option
def robustness(
    model: str,
    data: Path | None,
    split: Literal["test", "val", "train", "all"] | None,
    photos: int,
    only: tuple[str, ...],
    seed: int,
    precision: Literal["int8", "float"] | None,
    backend: Literal["auto", "cpu", "tensorrt"],
    output: Path | None,
    check: bool,
    thresholds: Path | None,
    as_json: bool,
) -> None:
    """Score MODEL under bad light, blur and other field conditions, on the photos in DATA or on synthetic leaves."""
    import msgspec

    from edgekit.cli.progress import library_messages
    from edgekit.evaluation.robustness import measure_robustness
    from edgekit.evaluation.robustness_thresholds import breaches, read_thresholds

    _check_usage(data, split, only)
    limits = read_thresholds(thresholds) if thresholds else None
    with library_messages(), needs_extra("plots"):
        result = measure_robustness(
            model,
            data,
            split=split,
            photos=photos,
            perturbations=only,
            precision=precision,
            backend=backend,
            seed=seed,
            output=output,
            progress=sys.stderr.isatty(),
        )
    faults = breaches(result, limits) if check or limits else None
    if as_json:
        click.echo(msgspec.json.encode({**msgspec.structs.asdict(result), "breaches": faults}))
    else:
        click.echo("\n\n".join(_sections(result)))
    for line in (*result.notes, *result.failed, *(faults or ())):
        click.echo(line, err=True)
    if faults is not None:
        verdict = f"Thresholds breached: {len(faults)}." if faults else "No threshold is breached."
        click.echo(f"{verdict} Figures that the labels cannot give are not checked.", err=True)
    if faults or result.failed:
        sys.exit(1)


def _check_usage(data: Path | None, split: str | None, only: tuple[str, ...]) -> None:
    from edgekit.datasets.perturbations import check_names
    from edgekit.errors import EdgekitError

    if split and not data:
        raise click.UsageError("--split needs DATA")
    try:
        check_names(only)
    except EdgekitError as error:
        raise click.BadParameter(str(error), param_hint="--only") from error


def _sections(result: "Robustness") -> Iterator[str]:
    yield (
        f"{result.model} on {result.source}: {result.photos} photos, {result.labelled_photos} with a class and "
        f"{result.severity_photos} with a severity."
    )
    for precision, run in result.precisions.items():
        rows = [[precision, "at strength 3", *(heading for heading, _, _ in _COLUMNS.values())]]
        rows.append(["clean", "", *_worst([run.clean])])
        for name, curve in run.perturbations.items():
            mild, harsh = curve.strengths[:3], curve.strengths[3:]
            cells = [f"{first} / {second}" for first, second in zip(_worst(mild), _worst(harsh), strict=True)]
            rows.append([name + " *" * curve.unseen, f"{mild[-1].amount:g} {curve.unit}", *cells])
        yield table(rows)
    yield "Each cell is the worst of strengths 1 to 3 / of 4 and 5. * Training has nothing like it."


def _worst(strengths: Sequence["Figures"]) -> list[str]:
    cells = []
    for key, (_, form, worst) in _COLUMNS.items():
        known = [value for each in strengths if (value := getattr(each, key)) is not None]
        cells.append(figure(worst(known) if known else None, form))
    return cells
