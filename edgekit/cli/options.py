"""Options that several commands share."""

import click

precision_option = click.option(
    "--precision", type=click.Choice(["auto", "int8", "float"]), default="auto", help="Which graphs to run."
)
backend_option = click.option(
    "--backend", type=click.Choice(["auto", "cpu", "tensorrt"]), default="auto", help="auto takes a GPU that works."
)
split_option = click.option(
    "--split", type=click.Choice(["test", "val", "train", "all"]), help="[default: test, or else all unseen]"
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
