"""`edgekit doctor`."""

import sys

import click

from edgekit.cli.options import json_option


@click.command()
@json_option
def doctor(as_json: bool) -> None:
    """Check this machine's board, GPU and libraries, and give the fix for each fault."""
    import msgspec

    from edgekit.runtime.diagnosis import diagnose

    checks = diagnose()
    if as_json:
        click.echo(msgspec.json.encode({"checks": checks}))
    else:
        for check in checks:
            click.echo(f"{check.status:<7}{check.subject:<12}{check.found}")
            if check.fix:
                click.echo(f"{'':<19}{check.fix}")
    if any(check.status == "fault" for check in checks):
        sys.exit(1)
