"""`edgekit bench`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from edgekit.cli.options import backend_option, json_option, precision_option
from edgekit.cli.robustness import robustness
from edgekit.cli.terminal import figure, table

if TYPE_CHECKING:
    from edgekit.evaluation.latency import Latency


@click.group()
def bench() -> None:
    """Benchmark a model on this machine."""


bench.add_command(robustness)


@bench.command()
@click.argument("model")
@click.argument("data", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--frames", type=click.IntRange(min=1), default=100, help="How many frames to time.")
@click.option("--budget-ms", type=click.FloatRange(min=0, min_open=True), help="Fail if p99, end to end, is over this.")
@precision_option
@backend_option
@json_option
def latency(
    model: str,
    data: Path | None,
    frames: int,
    budget_ms: float | None,
    precision: Literal["auto", "int8", "float"],
    backend: Literal["auto", "cpu", "tensorrt"],
    as_json: bool,
) -> None:
    """Time MODEL stage by stage, on a video or photos in DATA, or else on a synthetic 1080p video."""
    import msgspec

    from edgekit.cli.progress import library_messages
    from edgekit.evaluation.latency import measure_latency

    with library_messages():
        result = measure_latency(model, data, frames=frames, precision=precision, backend=backend)
    if as_json:
        click.echo(msgspec.json.encode(result))
    else:
        _print_latency(result)
    if budget_ms is not None and not result.end_to_end.p99_ms <= budget_ms:
        raise click.ClickException(f"p99 is {result.end_to_end.p99_ms:.2f} ms, over the budget of {budget_ms:g} ms")


def _print_latency(result: "Latency") -> None:
    import msgspec

    spreads = {**result.stages, "end to end": result.end_to_end}
    rows = [[name, *(figure(ms, ".2f") for ms in msgspec.structs.astuple(each))] for name, each in spreads.items()]
    click.echo(f"{result.model} on {result.source}: {result.frames} frames, {result.organs_per_frame} organs each\n")
    click.echo(table([["ms a frame", "p50", "p95", "p99"], *rows]))
    click.echo(f"\n{result.machine}: {', '.join(f'{key} {value}' for key, value in result.settings.items())}.")
    click.echo(f"Stages ran on one core; end to end, on {result.cores}.")
    click.echo(f"Scouting: {result.frames_per_second} frames a second. Peak memory: {result.peak_memory_mb:.0f} MB.")
    if result.power_mode or result.watts or result.temperature_c:
        click.echo(
            f"Power mode {result.power_mode or '-'}: {figure(result.watts, '.1f')} W, "
            f"{figure(result.joules_per_frame)} J a frame, at most {figure(result.temperature_c, '.0f')} C."
        )
