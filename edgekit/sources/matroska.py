"""Whether a Matroska or WebM file is whole. Its duration cannot tell, because that covers the sound too."""

from typing import BinaryIO

MAGIC = b"\x1a\x45\xdf\xa3"
_SEGMENT, _CLUSTER = b"\x18\x53\x80\x67", b"\x1f\x43\xb6\x75"
_MAX_ELEMENTS = 1_000_000


def is_cut_short(file: BinaryIO, size: int) -> bool:
    """Follows the elements down to the frames. Each states its length, and so where the next must begin."""
    start, end = 0, size
    for _ in range(_MAX_ELEMENTS):
        if start >= end:
            break
        file.seek(start)
        kind, length_field = _field(file), _field(file)
        if not kind or not length_field:
            return True
        unknown = (1 << 7 * len(length_field)) - 1
        length = int.from_bytes(length_field, "big") & unknown
        start = file.tell()
        if length == unknown:  # from a live recorder; the children follow, and state theirs
            continue
        if start + length > size:
            return True
        if kind == _SEGMENT:
            end = start + length
        elif kind != _CLUSTER:
            start += length
    return False


def _field(file: BinaryIO) -> bytes:
    """A number whose leading zero bits count its further bytes. Empty where there is no such number."""
    first = file.read(1)
    if first in (b"", b"\0"):
        return b""
    width = 9 - first[0].bit_length()
    field = first + file.read(width - 1)
    return field if len(field) == width else b""
