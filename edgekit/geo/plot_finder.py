"""Which plot, plant, root and slice a row belongs to."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL.ExifTags import IFD
from PIL.ExifTags import Base as Tag

from edgekit.geo.plot_names import NamePattern, PlotKeys, from_field_book_comment, from_field_book_name
from edgekit.geo.plots import PlotMap
from edgekit.records import Image
from edgekit.vision.decode import PhotoFile

POSITION_SOURCES = ("polygon", "outside", "uncertain", "misplaced")
_SETTLED_SOURCES = ("fieldbook_exif", "pattern", "qr", "conflict")

Place = tuple[float | None, float | None, float | None]
"""A row's lat, lon and accuracy_m."""


class PlotFinder:
    """Call `read_label` once for a file, then `place` for each of its rows. It may serve several threads at once.

    With no arguments it knows Field Book's photos. `known` lists plots besides those of the map. `accuracy_m` is
    taken for positions that state none.
    """

    def __init__(
        self,
        plot_map: PlotMap | None = None,
        *,
        pattern: str | None = None,
        qr: bool = False,
        known: Iterable[str] = (),
        accuracy_m: float = 0,
    ) -> None:
        self._pattern = NamePattern(pattern) if pattern else None
        self._qr = qr
        self._accuracy_m = accuracy_m
        self._locator = None
        if plot_map:
            from edgekit.geo.plot_locator import PlotLocator

            self._locator = PlotLocator(plot_map)
        self._mapped = frozenset(self._locator.plot_ids if self._locator else ())
        self._known = self._mapped.union(known)

    def read_label(self, path: Path, photo: PhotoFile | None = None, pixels: Image | None = None) -> PlotKeys:
        """What the file itself says. A video, or a file that failed, gives its path alone."""
        path = path.absolute()
        by_name = from_field_book_name(path, self._known)
        label = _overlaid(by_name, from_field_book_comment(_user_comment(photo)))
        if self._qr and pixels is not None and (codes := _qr_texts(pixels)):
            codes = codes & self._known or codes
            if len(codes) > 1:
                label = label if label.plot_id else label._replace(plot_source="several_codes")
            elif self._contradict(code := codes.pop(), label.plot_id):
                label = label._replace(plot_id=None, plot_source="conflict")
            else:
                label = label._replace(plot_id=code, plot_source="qr")
        return self.with_pattern(label, path)

    def relabel(self, old: PlotKeys, new: PlotKeys, path: Path) -> PlotKeys:
        """What a row has is kept unless its file now says better, since the photo or the option may be missing."""
        better = new.plot_id is not None or (new.plot_source is not None and old.plot_source is None)
        if new.plot_source in ("qr", "conflict") or (better and not is_settled(old)):
            old = PlotKeys(*new[:2], *(kept or found for kept, found in zip(old[2:], new[2:], strict=True)))
        return self.with_pattern(old, path.absolute())

    def with_pattern(self, label: PlotKeys, path: Path) -> PlotKeys:
        """The user's pattern comes before any other label."""
        return _overlaid(label, self._pattern.read(path)) if self._pattern else label

    def place(self, label: PlotKeys, lat: float | None, lon: float | None, accuracy_m: float | None) -> PlotKeys:
        """A row's keys: `Observation(..., **keys._asdict())`."""
        return self.place_all([label], [(lat, lon, accuracy_m)])[0]

    def place_all(self, labels: Sequence[PlotKeys], places: Sequence[Place]) -> list[PlotKeys]:
        """`place` for many rows, at a fraction of the cost."""
        keys = list(labels)
        if self._locator is None:
            return keys
        from edgekit.geo.plot_locator import OUTSIDE

        values = np.array(places, float).reshape(-1, 3)
        placed = np.flatnonzero(np.isfinite(values[:, :2]).all(axis=1))
        found = self._locator.locate(values[placed][:, [1, 0]], np.nan_to_num(values[placed, 2], nan=self._accuracy_m))
        for row, number in zip(placed.tolist(), found.tolist(), strict=True):
            plot_id, source, *levels = labels[row]
            holder = self._locator.plot_ids[number] if number >= 0 else None
            if plot_id is None and source != "conflict":
                source = "polygon" if holder else "outside" if number == OUTSIDE else "uncertain"
                keys[row] = PlotKeys(holder, source, *levels)
            elif holder and plot_id in self._mapped and plot_id != holder:
                keys[row] = PlotKeys(None, "misplaced", *levels)
        return keys

    def _contradict(self, code: str, plot_id: str | None) -> bool:
        """A name and a database number may well mean the same plot."""
        if plot_id is None or plot_id == code:
            return False
        return {code, plot_id} <= self._known or code.isdecimal() == plot_id.isdecimal()


def is_settled(keys: PlotKeys) -> bool:
    """Whether only a QR code or a pattern could change this label."""
    return keys.plot_source in _SETTLED_SOURCES or (keys.plot_id is not None and keys.plot_source is None)


def _overlaid(lower: PlotKeys, upper: PlotKeys) -> PlotKeys:
    return PlotKeys(*(new or old for old, new in zip(lower, upper, strict=True)))


def _user_comment(photo: PhotoFile | None) -> object:
    if photo is None:
        return None
    try:
        exif = photo.exif()
        return exif.get_ifd(IFD.Exif).get(Tag.UserComment) or exif.get(Tag.UserComment)
    except Exception:  # Pillow raises nearly every type on damaged tags
        return None


def _qr_texts(pixels: Image) -> set[str]:
    import zxingcpp

    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    codes = zxingcpp.read_barcodes(grey, formats=zxingcpp.BarcodeFormats(zxingcpp.BarcodeFormat.QRCode))
    return {code.text.strip() for code in codes} - {""}
