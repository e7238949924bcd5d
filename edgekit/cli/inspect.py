"""`edgekit inspect`."""

from pathlib import Path

import click


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def inspect(file: Path, as_json: bool) -> None:
    """Show what edgekit reads from a photo, video, position log or plot map."""
    import msgspec

    from edgekit.sources.inspection import inspect_file

    facts = inspect_file(file)
    if as_json:
        click.echo(msgspec.json.encode(facts).decode())  # unlike json, it writes a logger's NaN as null
        return
    for key, value in facts.items():
        if key in ("first", "last") and value:
            click.echo("\n".join([key, *(f"  {name:<14}{_spelled(inner)}" for name, inner in value.items())]))
        else:
            click.echo(f"{key:<16}{_spelled(value)}")


def _spelled(value: object) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_spelled(inner)}" for key, inner in value.items())
    if value is None:
        return "unknown"
    return str(round(value, 8) if isinstance(value, float) else value)
