"""`edgekit export`."""

from pathlib import Path

import click

from edgekit.backends.tensorrt.targets import TARGETS
from edgekit.cli.build import engine_table
from edgekit.cli.extras import needs_extra
from edgekit.cli.terminal import figure, table

_FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("run", type=_FOLDER)
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), metavar="NAME.edgekit")
@click.option("--target", type=click.Choice(TARGETS), help="Also verify TensorRT's graphs, so that a GPU may use INT8.")
@click.option("--calibration", type=_FOLDER, help="Photos from your camera to set the INT8 ranges on.")
@click.option("--report", type=click.Path(file_okay=False, path_type=Path), help="Where to save the report.  [RUN]")
@click.option("--overwrite", is_flag=True, help="Replace the bundle if it exists.")
def export(
    run: Path, output: Path, target: str | None, calibration: Path | None, report: Path | None, overwrite: bool
) -> None:
    """Turn a training run into a bundle: write ONNX, calibrate, quantize to INT8 and verify against PyTorch."""
    with needs_extra("train"):
        from edgekit.exporting import export as exporting

    result = exporting.export(
        run,
        output,
        target=target,
        calibration=calibration,
        overwrite=overwrite,
        say=lambda stage: click.echo(stage, err=True),
    )
    result.save(report or run)
    header = ["precision", "accuracy", "mean IoU", "CCC", "error", "AP50", "MB", "finder ms", "assessor ms"]
    rows = [
        [
            each.precision,
            figure(each.accuracy.accuracy, ".1%"),
            figure(each.accuracy.mean_iou),
            figure(each.accuracy.severity_ccc),
            figure(each.accuracy.severity_mae, ".2f"),
            figure(each.accuracy.box_ap50),
            figure(each.size_mb, ".1f"),
            figure(each.finder_ms, ".1f"),
            figure(each.assessor_ms, ".2f"),
        ]
        for each in result.variants
    ]
    click.echo(table([header, *rows]))
    photos = result.variants[0].accuracy.photos
    for line in (f"On {photos} validation photos; times are for one core.", *result.notes, f"Wrote {output}"):
        click.echo(line, err=True)
    if target:
        _build_if_possible(output)


def _build_if_possible(bundle: Path) -> None:
    """The bundle is whole either way, so a GPU that cannot be used here is no failure."""
    from edgekit.backends.board import has_nvidia_gpu
    from edgekit.backends.executor import GpuError
    from edgekit.cli.progress import library_messages
    from edgekit.runtime.engines import build_engines

    if has_nvidia_gpu():
        try:
            with library_messages():
                click.echo(f"\n{engine_table(build_engines(bundle))}")
        except GpuError as error:
            click.echo(f"Built no engines for this machine: {error}", err=True)
    click.echo(f"On the target, run: edgekit build {bundle.name}", err=True)
