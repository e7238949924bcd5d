"""`edgekit evaluate`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from edgekit.cli.options import backend_option, json_option, precision_option, split_option
from edgekit.cli.terminal import figure, span, table

if TYPE_CHECKING:
    from edgekit.evaluation.accuracy import Accuracy


@click.command()
@click.argument("model")
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@split_option
@precision_option
@backend_option
@json_option
def evaluate(
    model: str,
    data: Path,
    split: Literal["test", "val", "train", "all"] | None,
    precision: Literal["auto", "int8", "float"],
    backend: Literal["auto", "cpu", "tensorrt"],
    as_json: bool,
) -> None:
    """Score MODEL on the labelled photos in DATA, through the same runtime that scouts."""
    import msgspec

    from edgekit.cli.progress import library_messages
    from edgekit.evaluation import accuracy

    with library_messages():
        result = accuracy.evaluate(
            model, data, split=split, precision=precision, backend=backend, progress=sys.stderr.isatty()
        )
    click.echo(msgspec.json.encode(result) if as_json else "\n\n".join(_sections(result)))
    for line in (*result.notes, *result.failed):
        click.echo(line, err=True)
    has_figure = result.labelled_photos or result.severity_photos or result.box_ap50 is not None
    if not has_figure and all(iou is None for iou in result.iou.values()):
        click.echo(
            "There was nothing to compare. DATA needs masks, boxes, severities or this model's classes; "
            "`edgekit label` drafts masks for you to correct.",
            err=True,
        )
    if result.failed:
        sys.exit(1)


def _sections(result: "Accuracy") -> Iterator[str]:
    severity = "severity index" if result.severity_method == "explanation" else "severity"

    def with_interval(name: str, form: str = ".3f") -> list[str]:
        return [figure(getattr(result, name), form), span(result.intervals[name], form)]

    yield table(
        [
            ["", "", "95% interval"],
            ["photos", result.photos, ""],
            ["with no organ measured", figure(result.no_organ_share, ".1%"), ""],
            [f"accuracy ({result.labelled_photos} photos)", *with_interval("accuracy", ".1%")],
            ["unfamiliar", figure(result.unfamiliar_share, ".1%"), ""],
            ["confidence error", figure(result.calibration_error, ".1%"), ""],
            [f"{severity} CCC ({result.severity_photos} photos)", *with_interval("severity_ccc")],
            [f"{severity} error, points", *with_interval("severity_mae", ".2f")],
            ["the same, on organs under 10%", *with_interval("mild_severity_mae", ".2f")],
            [f"{severity} bias, points", figure(result.severity_bias, "+.2f"), ""],
            ["mean IoU", *with_interval("mean_iou")],
            ["box AP50", *with_interval("box_ap50")],
        ]
    )
    if any(iou is not None for iou in result.iou.values()):
        regions = [[region, figure(iou), figure(result.dice[region])] for region, iou in result.iou.items()]
        yield table([["", "IoU", "Dice"], *regions, ["mean", figure(result.mean_iou), figure(result.mean_dice)]])
    if result.labelled_photos:
        rows = [[name, *row] for name, row in zip(result.classes, result.confusion, strict=True)]
        yield table([["true \\ given", *result.classes, "no label"], *rows])
