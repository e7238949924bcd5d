"""Finding copies of one photo, also re-saved or resized, in time linear in the number of photos."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import PIL.Image

from edgekit.datasets.photos import open_photo
from edgekit.errors import InputError
from edgekit.records import Array, Image
from edgekit.vision.cores import usable_cores
from edgekit.vision.decode import from_pillow

_SIDE_PX = 32
_FREQUENCIES = 8
_KEY_BITS = 24
_UNSURE_BITS = 7
_COMPARED_PER_KEY = 32
_BLANK_BELOW = 1.0
"""A picture with less contrast shows nothing that could leak."""
_MAX_MEAN_DIFFERENCE = 5
_MAX_BRIGHTNESS_DIFFERENCE = 20
"""At any one pixel of the thumbnails, so that the same leaf with a new lesion is another photo."""
_MAX_SHARE_OF_CONTRAST = 0.15


def find_copies(photos: Sequence[Path]) -> Iterator[tuple[int, int]]:
    """Pairs of positions in `photos`, enough to link all copies of each photo."""
    with ThreadPoolExecutor(usable_cores()) as pool:
        thumbnails = list(pool.map(_thumbnail, photos))
    identical: dict[bytes, int] = {}
    by_key: dict[int, deque[tuple[int, Image]]] = defaultdict(lambda: deque(maxlen=_COMPARED_PER_KEY))
    for position, thumbnail in enumerate(thumbnails):
        if thumbnail is None:
            continue
        if (first := identical.setdefault(thumbnail.tobytes(), position)) != position:
            yield first, position
            continue
        keys = _keys(thumbnail)
        yield from ((other, position) for key in keys for other, its in by_key.get(key, ()) if _alike(its, thumbnail))
        by_key[keys[0]].append((position, thumbnail))


def _thumbnail(path: Path) -> Image | None:
    """Brightness and two channels of colour. None for a blank photo, or a damaged one, which loading reports."""
    try:
        picture = open_photo(path).header
        _, whole = picture.draft("RGB", (4 * _SIDE_PX,) * 2) or (None, None)  # JPEG decodes faster at a smaller size
        small = picture.convert("RGB").resize((_SIDE_PX,) * 2, PIL.Image.Resampling.BILINEAR, whole)
        thumbnail = cv2.cvtColor(from_pillow(small, path), cv2.COLOR_BGR2YCrCb)
    except (InputError, OSError, ValueError, SyntaxError):
        return None
    return thumbnail if thumbnail[..., 0].std() >= _BLANK_BELOW else None


@cache
def _directions() -> Array:
    """Random mixtures of the low frequencies, each weighted to count about equally in a photo."""
    weights = np.hypot(*np.indices((_FREQUENCIES,) * 2)).ravel() ** 1.5
    return np.asarray(np.random.default_rng(0).standard_normal((_KEY_BITS, len(weights))) * weights)


def _keys(thumbnail: Image) -> list[int]:
    """Its hash, then those that a copy may have instead: noise flips only the bits that were close calls."""
    spectrum = cv2.dct(thumbnail[..., 0].astype(np.float32))[:_FREQUENCIES, :_FREQUENCIES]
    leanings = _directions() @ spectrum.ravel()
    keys = [sum(1 << int(bit) for bit in np.flatnonzero(leanings > 0))]
    for bit in np.argsort(np.abs(leanings))[:_UNSURE_BITS].tolist():
        keys += [key ^ 1 << bit for key in keys]
    return keys


def _alike(first: Image, second: Image) -> bool:
    difference = cv2.absdiff(first, second)
    return bool(
        difference[..., 0].max() <= _MAX_BRIGHTNESS_DIFFERENCE
        and difference.mean(axis=(0, 1)).max() <= _MAX_MEAN_DIFFERENCE
        and difference[..., 0].mean() <= _MAX_SHARE_OF_CONTRAST * first[..., 0].std()
    )
