"""Whether a file has been written to its end. A copy over a poor link pauses for longer than any fair wait."""

import os
from pathlib import Path
from typing import BinaryIO

from edgekit.sources import matroska
from edgekit.sources.mp4 import FIRST_BOXES, read_boxes

_JPEG_END, _JPEG_SCAN = b"\xff\xd9", b"\xff\xda"
_BLOCK_BYTES = 1 << 20
_MAX_SEGMENTS = 10_000


def is_whole(path: Path) -> bool | None:
    """None for a format that does not mark its end."""
    if not path.is_file():  # opening a pipe would wait for ever
        return None
    with path.open("rb") as file:
        head, size = file.read(12), file.seek(0, os.SEEK_END)
        if len(head) < 12 or not any(head):  # some programs reserve the space first
            return False
        if head[:2] == b"\xff\xd8":
            return _jpeg_ends(file)
        if head[:4] == b"\x89PNG":
            file.seek(max(size - 4096, 0))
            return b"IEND\xaeB`\x82" in file.read()
        if head[:4] == b"RIFF":
            return 0 < int.from_bytes(head[4:8], "little") <= size - 8
        if head[:4] == matroska.MAGIC:
            return False if matroska.is_cut_short(file, size) else None  # while it is recorded, it states no length
        if head[4:8] in FIRST_BOXES:
            ends = {kind: end for kind, _, end in read_boxes(file, 0, size)}
            if b"mdat" not in ends or not ends.keys() & {b"moov", b"meta"} or ends[b"mdat"] > size:
                return False
            return None if b"moof" in ends or max(ends.values()) > size else True  # more fragments may follow
    return None


def _jpeg_ends(file: BinaryIO) -> bool:
    """Passes over the header, whose thumbnail has an end of its own. Phones add more after the picture's end."""
    file.seek(2)
    for _ in range(_MAX_SEGMENTS):
        segment = file.read(4)
        if segment[:1] != b"\xff" or segment[:2] == _JPEG_SCAN:
            break
        file.seek(int.from_bytes(segment[2:], "big") - 2, os.SEEK_CUR)
    block = b""
    while more := file.read(_BLOCK_BYTES):
        if _JPEG_END in (block := block[-1:] + more):
            return True
    return False
