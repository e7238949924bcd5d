"""`edgekit inspect`."""

from pathlib import Path

import click

from edgekit.cli.options import PATH, json_option


@click.command()
@click.argument("file", type=PATH)
@json_option
def inspect(file: Path, as_json: bool) -> None:
    """Show what edgekit reads from a photo, video, position log, plot map, sheet, camera profile, model or survey."""
    import msgspec

    from edgekit.reporting.inspection import inspect_any

    facts = inspect_any(file)
    if as_json:
        click.echo(msgspec.json.encode(facts).decode())  # unlike json, it writes a logger's NaN as null
        return
    for key, value in facts.items():
        if key in ("first", "last") and value:
            click.echo("\n".join([key, *(f"  {name:<16}{_spelled(inner)}" for name, inner in value.items())]))
        else:
            click.echo(f"{key:<18}{_spelled(value)}")


def _spelled(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_spelled(inner)}" for key, inner in value.items()) or "none"
    if isinstance(value, list):
        return "; ".join(map(_spelled, value)) or "none"
    if value is None:
        return "unknown"
    return str(round(value, 8) if isinstance(value, float) else value)
