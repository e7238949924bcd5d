"""`edgekit bench`."""

from pathlib import Path
from typing import Literal

import click

from edgekit.cli.options import json_option, precision_option
from edgekit.cli.tables import figure, table


@click.group()
def bench() -> None:
    """Benchmark a model on this machine."""


@bench.command()
@click.argument("model")
@click.argument("data", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--frames", type=click.IntRange(min=1), default=100, help="How many frames to time.")
@precision_option
@json_option
def latency(
    model: str, data: Path | None, frames: int, precision: Literal["auto", "int8", "float"], as_json: bool
) -> None:
    """Time MODEL stage by stage, on a video or photos in DATA, or else on a synthetic 1080p video."""
    import msgspec

    from edgekit.evaluation.latency import measure_latency

    result = measure_latency(model, data, frames=frames, precision=precision)
    if as_json:
        click.echo(msgspec.json.encode(result))
        return
    spreads = {**result.stages, "end to end": result.end_to_end}
    rows = [[name, *(figure(ms, ".2f") for ms in msgspec.structs.astuple(each))] for name, each in spreads.items()]
    click.echo(f"{result.model} on {result.source}: {result.frames} frames, {result.organs_per_frame} organs each\n")
    click.echo(table([["ms a frame", "p50", "p95", "p99"], *rows]))
    click.echo(f"\nStages ran on one core; end to end, on {result.cores}.")
    click.echo(f"Scouting: {result.frames_per_second} frames a second. Peak memory: {result.peak_memory_mb:.0f} MB.")
