"""The `edgekit` command. Each subcommand is a thin module that imports the library only when it runs."""

from typing import Any

import click

from edgekit import __version__
from edgekit.cli.bench import bench
from edgekit.cli.build import build
from edgekit.cli.demo import demo
from edgekit.cli.doctor import doctor
from edgekit.cli.evaluate import evaluate
from edgekit.cli.export import export
from edgekit.cli.inspect import inspect
from edgekit.cli.scout import scout
from edgekit.cli.train import train
from edgekit.errors import EdgekitError


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except (EdgekitError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="edgekit")
def main() -> None:
    """Measure plant disease in photos and video, and train the models that do it."""


main.add_command(demo)
main.add_command(scout)
main.add_command(inspect)
main.add_command(train)
main.add_command(export)
main.add_command(build)
main.add_command(evaluate)
main.add_command(bench)
main.add_command(doctor)
