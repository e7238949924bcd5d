"""The polygons and attributes in a GeoJSON, Shapefile, GeoPackage or KML file, in the file's own coordinates."""

import io
import json
import sqlite3
import zipfile
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

import shapely
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

MAX_MAP_MB = 256
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)

Feature = tuple[BaseGeometry, Mapping[str, Any]]


class Layer(NamedTuple):
    features: list[Feature]
    crs: str | None
    """None where the file does not say."""


def read_layers(path: Path) -> dict[str, Layer]:
    """By name. Raises whatever the format's parser raises."""
    with path.open("rb") as file:
        start = file.read(1024).removeprefix(b"\xef\xbb\xbf").lstrip()
    if start.startswith(b"SQLite format 3"):
        return _geopackage(path)
    _check_size(path.stat().st_size)
    if start.startswith(b"PK"):
        return _archive(path)
    if path.suffix.lower() in (".shp", ".dbf", ".shx", ".prj"):
        parts = {each.suffix.lower(): each.name for each in path.parent.iterdir() if each.stem == path.stem}
        return {path.stem: _shapefile(parts, lambda name: path.with_name(name).read_bytes())}
    if start.startswith(b"<"):
        return {path.stem: _kml(path.read_bytes())}
    if start.startswith(b"{"):
        return {path.stem: _geojson(path.read_bytes())}
    raise ValueError("not a GeoJSON, Shapefile, GeoPackage or KML file")


def geopackage_geometry(blob: bytes) -> BaseGeometry:
    return shapely.from_wkb(blob[8 + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :])


def _check_size(size_bytes: int) -> None:
    if size_bytes > MAX_MAP_MB << 20:
        raise ValueError(f"larger than the limit of {MAX_MAP_MB} MB")


def _geojson(content: bytes) -> Layer:
    document = json.loads(content)
    features = document.get("features", [document if "geometry" in document else {"geometry": document}])
    return Layer(
        [
            (shape(each["geometry"]), {"id": each.get("id"), **(each.get("properties") or {})})
            for each in features
            if each.get("geometry")
        ],
        (document.get("crs") or {}).get("properties", {}).get("name"),
    )


def _archive(path: Path) -> dict[str, Layer]:
    with zipfile.ZipFile(path) as archive:
        _check_size(sum(entry.file_size for entry in archive.infolist()))
        stems: dict[PurePosixPath, dict[str, str]] = {}
        for name in archive.namelist():
            if not (member := PurePosixPath(name)).name.startswith("."):  # macOS adds a hidden twin of each file
                stems.setdefault(member.parent / member.stem, {})[member.suffix.lower()] = name
        return {
            str(stem): _shapefile(parts, archive.read) if ".shp" in parts else _kml(archive.read(parts[".kml"]))
            for stem, parts in stems.items()
            if ".shp" in parts or ".kml" in parts
        }


def _shapefile(parts: Mapping[str, str], read: Callable[[str], bytes]) -> Layer:
    import shapefile  # type: ignore[import-untyped]

    if missing := [suffix for suffix in (".shp", ".dbf") if suffix not in parts]:
        raise ValueError(f"the Shapefile's {missing[0]} file is missing; keep all its files together")
    files: dict[str, Any] = {suffix[1:]: io.BytesIO(read(parts[suffix])) for suffix in (".shp", ".dbf")}
    encoding = read(parts[".cpg"]).decode().strip().removeprefix("ANSI ") if ".cpg" in parts else "utf-8"
    with shapefile.Reader(encoding=encoding, **files) as reader:
        pairs = zip(reader.iterShapes(), reader.iterRecords(deleted_as_None=True), strict=True)
        features: list[Feature] = [
            (shape(outline), record.as_dict()) for outline, record in pairs if outline and outline.points and record
        ]
    return Layer(features, read(parts[".prj"]).decode("utf-8-sig") if ".prj" in parts else None)


def _geopackage(path: Path) -> dict[str, Layer]:
    layers = {}
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as sql:
        sql.row_factory = sqlite3.Row
        for table, column, crs in sql.execute(
            "SELECT table_name, column_name, CASE WHEN upper(organization) = 'EPSG' "
            "THEN 'EPSG:' || organization_coordsys_id WHEN srs_id > 0 THEN definition END "
            "FROM gpkg_geometry_columns JOIN gpkg_spatial_ref_sys USING (srs_id) "
            "WHERE geometry_type_name NOT LIKE '%POINT'"
        ).fetchall():
            rows = map(dict, sql.execute('SELECT * FROM "{}"'.format(table.replace('"', '""'))))
            layers[table] = Layer([(geopackage_geometry(row.pop(column)), row) for row in rows if row[column]], crs)
    return layers


def _kml(content: bytes) -> Layer:
    features: list[Feature] = []
    for mark in ElementTree.fromstring(content).iterfind(".//{*}Placemark"):
        attributes = {"name": mark.findtext("{*}name")}
        attributes |= {data.get("name", ""): data.text for data in mark.iterfind(".//{*}SimpleData")}
        attributes |= {data.get("name", ""): data.findtext("{*}value") for data in mark.iterfind(".//{*}Data")}
        polygons = [
            shapely.Polygon(_rings(polygon, "outer")[0], _rings(polygon, "inner"))
            for polygon in mark.iterfind(".//{*}Polygon")
        ]
        features.append((shapely.MultiPolygon(polygons), attributes))
    return Layer(features, "EPSG:4326")


def _rings(polygon: ElementTree.Element, side: str) -> list[list[list[float]]]:
    texts = (ring.text or "" for ring in polygon.iterfind(f"{{*}}{side}BoundaryIs//{{*}}coordinates"))
    return [[[*map(float, corner.split(",")[:2])] for corner in text.replace(", ", ",").split()] for text in texts]
