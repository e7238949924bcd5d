"""`edgekit build`."""

import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from edgekit.cli.options import json_option, precision_option
from edgekit.cli.terminal import figure, table

if TYPE_CHECKING:
    from edgekit.runtime.engines import Compiled, Engines


def _parse_frames(_context: click.Context, _option: click.Parameter, texts: tuple[str, ...]) -> list[tuple[int, int]]:
    sizes = []
    for text in texts:
        if not (found := re.fullmatch(r"([1-9]\d{0,4})[xX]([1-9]\d{0,4})", text)):
            raise click.BadParameter(f"{text!r} is not a width and height such as 1280x720")
        sizes.append((int(found[1]), int(found[2])))
    return sizes


@click.command()
@click.argument("model")
@click.option(
    "--frame",
    "frames",
    multiple=True,
    default=["1920x1080"],
    callback=_parse_frames,
    metavar="WxH",
    help="The upright size of your photos or video. Repeat it for several.",
)
@click.option("--check", is_flag=True, help="Only show that every graph compiles. Needs tensorrt-rtx, and no GPU.")
@click.option(
    "--save-onnx", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Only write the graphs."
)
@precision_option
@json_option
def build(
    model: str,
    frames: list[tuple[int, int]],
    check: bool,
    save_onnx: Path | None,
    precision: Literal["auto", "int8", "float"],
    as_json: bool,
) -> None:
    """Compile MODEL into TensorRT engines for this GPU, check them, and cache the fastest that are right.

    `scout` does the same on first use; this spares you the wait in the field.
    """
    if check + bool(save_onnx) + (precision != "auto") > 1:
        raise click.UsageError("--check, --save-onnx and --precision cannot be combined")
    import msgspec

    from edgekit.cli.progress import library_messages
    from edgekit.runtime import engines

    with library_messages():
        if save_onnx:
            paths = [str(path) for path in engines.save_graphs(model, save_onnx, frames)]
            click.echo(msgspec.json.encode({"graphs": paths}) if as_json else "\n".join(paths))
        elif check:
            compiled = engines.check_graphs(model, frames)
            click.echo(msgspec.json.encode({"graphs": compiled}) if as_json else _compiled_table(compiled))
            if faults := [f"{each.graph}: {each.fault}" for each in compiled if each.fault]:
                click.echo("\n".join(faults), err=True)
                sys.exit(1)
        else:
            built = engines.build_engines(model, frames, precision=precision)
            click.echo(msgspec.json.encode(built, enc_hook=str) if as_json else engine_table(built))
            click.echo(f"Engines: {built.folder}", err=True)


def engine_table(built: "Engines") -> str:
    rows = [
        [
            each.engine,
            each.precision,
            figure(each.run_ms),
            figure(each.error, ".1%"),
            figure(each.error_limit, ".1%"),
            figure(each.build_s, ".0f"),
            "failed" if each.fault else "used" if each in built.used else "passed",
        ]
        for each in built.records
    ]
    return table([["engine", "precision", "ms", "error", "allowed", "build s", ""], *rows])


def _compiled_table(compiled: list["Compiled"]) -> str:
    rows = [
        [each.graph, each.build_s, figure(each.plan_mb, ".1f"), "failed" if each.fault else "ok"] for each in compiled
    ]
    return table([["graph", "build s", "MB", ""], *rows])
