"""Pascal VOC: one XML file of boxes per photo. Roboflow adds polygons to it."""

from pathlib import Path
from xml.etree import ElementTree

from edgekit.datasets.annotations import Annotation, Mark, polygon
from edgekit.datasets.documents import parsing
from edgekit.datasets.formats.index import FileIndex

_MAX_MB = 16


def read_voc(path: Path, index: FileIndex) -> Annotation | None:
    """None for XML of another kind."""
    with parsing(path, ElementTree.ParseError, OverflowError, limit_mb=_MAX_MB) as text:
        root = ElementTree.fromstring(text)
        if root.tag != "annotation":
            return None
        width, height = (int(float(root.findtext(f"size/{side}") or 0)) for side in ("width", "height"))
        marks = [_mark(each) for each in root.findall("object")]
    photo = index.require_photo(path, (root.findtext("filename") or "").strip())
    return Annotation(path, photo, (width, height) if width and height else None, marks)


def _mark(element: ElementTree.Element) -> Mark:
    if not (name := (element.findtext("name") or "").strip()):
        raise ValueError("an object has no name")
    if corners := [float(each.text or "") for each in element.findall("polygon/*") if each.tag[0] in "xy"]:
        return Mark(name, polygons=(polygon(corners),))
    edges = [element.findtext(f"bndbox/{edge}") or "" for edge in ("xmin", "ymin", "xmax", "ymax")]
    if not all(edges):
        raise ValueError(f"{name!r} has no bndbox with xmin, ymin, xmax and ymax")
    return Mark(name, box=tuple(map(float, edges)))
