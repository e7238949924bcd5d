"""Options that several commands share."""

import click

precision_option = click.option(
    "--precision", type=click.Choice(["auto", "int8", "float"]), default="auto", help="Which graphs to run."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
