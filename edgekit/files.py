"""Reading a file with errors that name it, and writing one so that it is either whole or absent."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgekit.errors import InputError


@contextmanager
def reading(path: Path) -> Iterator[int]:
    """Gives the size of a file that is worth reading, and turns the system's faults into InputError."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InputError(f"{path}: not a regular file")
        if status.st_size == 0:
            raise InputError(f"{path}: the file is empty")
        yield status.st_size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def read_whole(path: Path, limit_bytes: int, kind: str) -> bytes:
    with reading(path) as size:
        if size > limit_bytes:
            limit = f"{limit_bytes // 10**6} MB" if limit_bytes >= 10**6 else f"{limit_bytes // 1000} kB"
            raise InputError(f"{path}: larger than the limit of {limit} for {kind}")
        return path.read_bytes()


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
