"""Plot maps: named polygons in WGS 84. Shapely is imported only when one is read."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from edgekit.errors import InputError
from edgekit.geo.plot_names import PLOT_COLUMNS
from edgekit.records import Array

if TYPE_CHECKING:
    from shapely import MultiPolygon
    from shapely.geometry.base import BaseGeometry

_SUFFIXES = (".geojson", ".shp", ".gpkg", ".kml", ".kmz")
_PLOT_FIELDS = [(name.replace("_", ""),) for name in PLOT_COLUMNS]
_OTHER_FIELDS = [
    *[(block, "plot") for block in ("rep", "replicate", "block")],
    *[("name",), ("id",), ("label",), ("row", "col"), ("row", "column"), ("range", "row"), ("range", "column")],
]


class Plot(NamedTuple):
    plot_id: str
    outline: "MultiPolygon"
    """Longitude and latitude. `outline.__geo_interface__` is its GeoJSON."""


@dataclass(frozen=True)
class PlotMap:
    plots: Sequence[Plot]
    """Polygons with the same ID are parts of one plot."""
    id_fields: tuple[str, ...] = ()
    """The attributes that gave the IDs. Without any, the IDs are polygon-1, polygon-2 and so on."""

    def __len__(self) -> int:
        return len(self.plots)


def is_plot_map(path: str | PathLike[str]) -> bool:
    """Whether the file is of a kind that `read_plots` takes."""
    path = Path(path)
    if path.suffix.lower() == ".zip" and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any(name.lower().endswith((".shp", ".kml")) for name in archive.namelist())
    if path.suffix.lower() == ".json" and path.is_file():
        with path.open("rb") as file:
            return bool(re.search(rb'"(Feature|FeatureCollection|Polygon|MultiPolygon)"', file.read(1 << 16)))
    return path.suffix.lower() in _SUFFIXES


def read_plots(
    path: str | PathLike[str], *, id_fields: Sequence[str] = (), crs: str | None = None, layer: str | None = None
) -> PlotMap:
    """Reads GeoJSON, a Shapefile or its zip, a GeoPackage, KML or KMZ. Points and lines are passed over.

    `id_fields` names the attributes that make a plot's ID, `crs` overrides the file's coordinate system, and `layer`
    chooses among several layers of polygons.
    """
    from edgekit.geo.plot_files import read_layers

    try:
        layers = {
            name: (polygons, each.crs)
            for name, each in read_layers(Path(path)).items()
            if (polygons := [(outline, row) for shape, row in each.features if (outline := _polygons(shape))])
        }
        if not layers:
            raise ValueError("holds no polygons")
        if layer is None and len(layers) == 1:
            (layer,) = layers
        if (layer := layer or "plots") not in layers:
            raise ValueError(f"its layers of polygons are {', '.join(layers)}; choose one with --layer")
        features, stated_crs = layers[layer]
        outlines = _in_degrees([outline for outline, _ in features], crs or stated_crs)
        fields, ids = _identified([attributes for _, attributes in features], id_fields)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: its text is not UTF-8; export it again with that encoding") from error
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    except Exception as error:  # four parsers, which between them raise nearly every type on a bad file
        raise InputError(f"{path}: cannot be read as a plot map ({error})") from error
    return PlotMap(list(map(Plot, ids, outlines)), fields)


def _polygons(geometry: "BaseGeometry") -> "MultiPolygon":
    import shapely

    # Corners clicked in the wrong order give an outline that crosses itself.
    whole = shapely.force_2d(geometry if geometry.is_valid else shapely.make_valid(geometry))
    parts = shapely.get_parts(shapely.get_parts(whole))
    return shapely.MultiPolygon([part for part in parts if isinstance(part, shapely.Polygon)])


def _in_degrees(outlines: "list[MultiPolygon]", crs: str | None) -> "list[MultiPolygon]":
    import shapely

    if crs and not crs.endswith((":4326", "CRS84")):
        from pyproj import Transformer

        transformer = Transformer.from_crs(crs, "EPSG:4326", always_xy=True)

        def transformed(corners: Array) -> Array:
            return np.column_stack(transformer.transform(corners[:, 0], corners[:, 1]))

        outlines = list(shapely.transform(outlines, transformed))
    if not (np.abs(shapely.get_coordinates(outlines)) <= (180, 90)).all():
        stated = "do not fit its coordinate system" if crs else "are not degrees, and it names no coordinate system"
        raise ValueError(f"its coordinates {stated}; give the right one, as in --crs EPSG:32636")
    return outlines


def _identified(rows: Sequence[Mapping[str, Any]], wanted: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    names = {_bare(name): name for row in rows for name, value in row.items() if _text(value)}

    def ids(fields: Sequence[str]) -> list[str]:
        parts = ([_text(row.get(names[field])) for field in fields] for row in rows)
        return ["_".join(each) if all(each) else f"polygon-{number}" for number, each in enumerate(parts, 1)]

    if missing := [name for name in wanted if _bare(name) not in names]:
        raise ValueError(f"has no attribute {missing[0]}; it has {', '.join(names.values()) or 'none'}")
    present = [fields for fields in (*_PLOT_FIELDS, *_OTHER_FIELDS) if set(fields) <= set(names)]
    choices = [tuple(map(_bare, wanted))] if wanted else []
    choices += [fields for fields in present if len(set(ids(fields))) == len(rows)]
    choices += [fields for fields in present if fields in _PLOT_FIELDS and len(set(ids(fields))) > 1]
    if not choices:
        return (), [f"polygon-{number}" for number in range(1, len(rows) + 1)]
    return tuple(names[field] for field in choices[0]), ids(choices[0])


def _bare(name: str) -> str:
    return re.sub(r"[\s_.-]", "", name.lower())


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip()
