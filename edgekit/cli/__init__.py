"""The `edgekit` command. Each subcommand is a thin module that imports the library only when it runs."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

from edgekit import __version__
from edgekit.errors import EdgekitError

_COMMANDS = (
    *("demo", "scout", "inspect", "models", "plots", "table", "report", "review", "validate", "merge"),
    *("label", "train", "export", "evaluate", "bench", "build", "calibrate", "doctor"),
)
_HEAVY_ARITHMETIC = ("train", "export", "build")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(f"edgekit.cli.{cmd_name}"), cmd_name) if cmd_name in _COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a reader such as `head` has had enough
        except (EdgekitError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__, prog_name="edgekit")
@click.pass_context
def main(context: click.Context) -> None:
    """Measure plant disease in photos and video, and train the models that do it."""
    if context.invoked_subcommand not in _HEAVY_ARITHMETIC:
        # Our matrices are small, and OpenBLAS's idle threads spin on the cores that the work needs.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        # Collecting every module's objects on the way out takes a tenth of a short command's time.
        atexit.register(gc.freeze)
