"""Options that several commands share."""

from collections.abc import Callable
from datetime import datetime, timezone, tzinfo
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path)

precision_option = click.option(
    "--precision", type=click.Choice(["auto", "int8", "float"]), default="auto", help="Which graphs to run."
)
backend_option = click.option(
    "--backend", type=click.Choice(["auto", "cpu", "tensorrt"]), default="auto", help="auto takes a GPU that works."
)
split_option = click.option(
    "--split", type=click.Choice(["test", "val", "train", "all"]), help="[default: test, or else all unseen]"
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace FILE even if edgekit did not write it.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def together(*options: Decorator) -> Decorator:
    """Several options as one decorator. Help lists them in this order."""

    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def parse_zone(_context: click.Context, _option: click.Parameter, text: str | None) -> tzinfo | None:
    from zoneinfo import ZoneInfo

    if text is None:
        return None
    if text.upper() in ("UTC", "Z"):
        return timezone.utc
    try:
        return datetime.strptime(text, "%z").tzinfo if text.startswith(("+", "-")) else ZoneInfo(text)
    except (ValueError, KeyError, OSError):
        raise click.BadParameter(f"{text!r} is not a time zone such as +03:00, UTC or Africa/Kampala") from None
