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
            f'{error.name} is not installed. Add it with: pip install "edgekit-scout[{extra}]"'
        ) from error
