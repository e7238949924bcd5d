"""Reading label files, with a size limit and faults that name the file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import msgspec

from edgekit.errors import DatasetError

T = TypeVar("T")

MAX_LABEL_MB = 256
MAX_SETTINGS_MB = 1


@contextmanager
def parsing(path: Path, *faults: type[Exception], limit_mb: int = MAX_LABEL_MB) -> Iterator[str]:
    """Gives the file's text. A ValueError in the block, or one of `faults`, is reported as the file's fault."""
    reported: tuple[type[Exception], ...] = (OSError, ValueError, msgspec.MsgspecError, *faults)
    try:
        if path.stat().st_size > limit_mb << 20:
            raise DatasetError(f"{path}: larger than the limit of {limit_mb} MB")
        yield path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise DatasetError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except RecursionError as error:
        raise DatasetError(f"{path}: nested too deeply for a label file") from error
    except reported as error:
        raise DatasetError(f"{path}: {error}") from error


def read_json(path: Path, shape: type[T]) -> T:
    with parsing(path) as text:
        return msgspec.json.decode(text, type=shape, strict=False)
