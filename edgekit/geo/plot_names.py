"""Plot IDs in a photo's name, folder or Field Book tags."""

import re
from collections.abc import Callable, Container, Iterable
from datetime import date
from pathlib import PurePath
from typing import NamedTuple

import msgspec

from edgekit.errors import InputError

PLOT_COLUMNS = (
    *("plot_id", "plot_name", "observationunit_name", "observation_unit_name", "observationunitname"),
    *("observationunitdbid", "observation_unit_db_id", "plotid", "plot", "plot_number", "plot_no", "plot_num"),
)
"""What sheets and maps call a plot's ID, the likeliest first."""
WHY_UNASSIGNED = {
    "uncertain": "have a position too uncertain to choose between plots",
    "outside": "lie outside every plot",
    "conflict": "have a QR code and a Field Book label that disagree",
    "misplaced": "are labelled as one plot, and lie in another",
    "several_codes": "show several QR codes",
    "ambiguous_name": "have a Field Book name that only a list of the plots can split (give --layout)",
    None: "have no label, and no position on a plot map",
}
"""By the `plot_source` of a row without a plot."""

_LEVELS = ("plot", "plant", "root", "slice")
_DAY = r"(?P<day>\d{4}-\d\d-\d\d)"
_FIELD_BOOK_NAMES = (
    re.compile(rf"(?P<head>.+)_{_DAY}[ _T]\d\d[_:]\d\d[_:]\d\d\.\d{{3}}(?:Z|[-+]\d\d[_:]?\d\d)"),
    re.compile(rf"(?P<head>.+)_\d{{1,3}}_{_DAY}-\d\d-\d\d-\d\d"),
)
_CAMERA_NAME = re.compile(r"(img|image|dsc[fn]?|dji|pxl|vid|mvimg|photo|screenshot|frame|cam(era)?\d*)_", re.I)
# A numbered plant or root begins the trait, and a Breedbase stock number is a whole ID.
_PLAIN_SPLITS = (
    re.compile(r"(.+?)_((?:plant|root)[ _-]?\d{1,2}(?:_.*)?)", re.I),
    re.compile(r"([^_]+)_([^_]+)"),
    re.compile(r"(\d{5,7})_([^\W\d_][^_]*(?:_[^\W\d_][^_]*)*(?:_\d)?)"),
)


class PlotKeys(NamedTuple):
    """The keys of an observation that say what it belongs to."""

    plot_id: str | None = None
    plot_source: str | None = None
    """Where the ID came from or, without one, why there is none."""
    plant_id: str | None = None
    root_id: str | None = None
    slice_id: str | None = None


class _Unit(msgspec.Struct):
    observation_unit_db_id: str | int


class _Variable(msgspec.Struct):
    observation_variable_name: str | None = None


class _Comment(msgspec.Struct):
    observation_unit: _Unit
    observation_variable: _Variable | None = None


def from_field_book_comment(comment: object) -> PlotKeys:
    """From the JSON that Field Book writes into EXIF's UserComment, after any mark of its character set."""
    content = comment.encode() if isinstance(comment, str) else comment
    if not isinstance(content, bytes):
        return PlotKeys()
    try:
        tags = msgspec.json.decode(content[content.find(b"{") :].rstrip(b"\0"), type=_Comment)
    except (msgspec.MsgspecError, ValueError, RecursionError):
        return PlotKeys()
    plot_id = str(tags.observation_unit.observation_unit_db_id).strip()
    trait = (tags.observation_variable or _Variable()).observation_variable_name or ""
    return PlotKeys(plot_id, "fieldbook_exif", *_levels(trait)) if plot_id else PlotKeys()


def from_field_book_name(path: PurePath, known: Container[str] = ()) -> PlotKeys:
    """IDs and traits both hold underscores, so some names can be split only with the `known` plots."""
    if not (name := _field_book_name(path.stem)) or "_" not in (head := name["head"]):
        return PlotKeys()
    splits = [(head[: mark.start()], head[mark.end() :]) for mark in re.finditer("_", head)]
    choices = [(plot, trait) for plot, trait in reversed(splits) if plot in known]
    if not choices and (_CAMERA_NAME.match(head) or not any(map(str.isalpha, splits[0][1]))):
        return PlotKeys()
    choices += [(plot, trait) for plot, trait in splits if trait == path.parent.name]
    choices += [(match[1], match[2]) for split in _PLAIN_SPLITS if (match := split.fullmatch(head))]
    if not choices or not choices[0][0]:
        return PlotKeys(None, "ambiguous_name")
    return PlotKeys(choices[0][0], "fieldbook_name", *_levels(choices[0][1]))


def field_book_date(source: str) -> date | None:
    """The day on the phone's clock, from the path of a photo that Field Book named."""
    try:
        name = _field_book_name(source.rpartition(".")[0])
        return date.fromisoformat(name["day"]) if name else None
    except ValueError:
        return None


class NamePattern:
    """Such as `{plot}/{plant}_*.jpg`, or a regular expression with groups of those names. It fits a path's end."""

    def __init__(self, pattern: str) -> None:
        self.text = expression = pattern
        if "(?P<" not in pattern:
            pieces = re.split(r"(\{\w*\}|\*+)", pattern.replace("\\", "/"))
            expression = "(?:^|/)" + "".join(map(_piece_expression, pieces)) + "$"
        try:
            self._expression = re.compile(expression, re.IGNORECASE)
        except re.error as error:
            raise InputError(f"the pattern {pattern} cannot be used: {error.msg}") from error
        if not {"plot", "plant", "root"} & (fields := set(self._expression.groupindex)) or fields - set(_LEVELS):
            raise InputError(f"the pattern {pattern} must name {{plot}}, {{plant}} or {{root}}, and may name {{slice}}")

    def read(self, path: PurePath) -> PlotKeys:
        whole = path.as_posix()
        if not (match := self._expression.search(whole.removesuffix(path.suffix)) or self._expression.search(whole)):
            return PlotKeys()
        plot_id, *levels = map(match.groupdict().get, _LEVELS)
        return PlotKeys(plot_id or None, "pattern" if plot_id else None, *levels)


def id_matcher(ids: Iterable[str]) -> Callable[[str], str | None]:
    """Finds the one ID that a text means, even if a spreadsheet dropped its leading zeros or someone its capitals."""
    exact = set(ids)
    loose: dict[str, str | None] = {}
    for each in exact:
        loose[_loosely(each)] = None if _loosely(each) in loose else each
    return lambda text: text if text in exact else loose.get(_loosely(text))


def _loosely(text: str) -> str:
    return text.lstrip("0") if text.isdecimal() else text.casefold()


def _piece_expression(piece: str) -> str:
    if piece.startswith("*"):
        return "[^/]*?"
    return f"(?P<{piece[1:-1].lower()}>[^/]+?)" if re.fullmatch(r"\{\w*\}", piece) else re.escape(piece)


def _field_book_name(stem: str) -> re.Match[str] | None:
    return _FIELD_BOOK_NAMES[0].match(stem) or _FIELD_BOOK_NAMES[1].match(stem)


def _levels(trait: str) -> tuple[str | None, str | None, str | None]:
    """The plant, root and slice that a trait such as Root1_image2 names."""
    plant, root, piece = (
        match[1] if (match := re.search(rf"(?<![a-z])(?:{word})[ _-]?(\d+)", trait, re.IGNORECASE)) else None
        for word in ("plant", "root", "slice|image|disc")
    )
    return plant, root, piece if root else None
