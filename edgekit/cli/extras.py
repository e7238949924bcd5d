"""Telling the user which extra a command needs."""

from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise click.ClickException(
            f'{error.name} is not installed. In the edgekit folder, run: pip install ".[{extra}]"'
        ) from error
