import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import pyproj
import pytest
import shapefile
from surveys import csv_rows, failed, organ, run, write_survey
from tools import require_tool

from edgekit.errors import InputError
from edgekit.geo.plot_finder import PlotFinder
from edgekit.geo.plot_names import PlotKeys
from edgekit.geo.plots import is_plot_map, read_plots
from edgekit.survey import Survey
from edgekit.vision.decode import PhotoFile

TO_DEGREES = pyproj.Transformer.from_crs(32633, 4326, always_xy=True)
EAST, NORTH = 500_000, 6_650_000  # at 60 degrees north, where a degree of longitude is half as long
STAMP = "2026-08-19 14_03_07.123+03_00"


def square(number):
    """Four metres wide, with alleys of one metre."""
    left = EAST + 5 * number
    return [(left, NORTH), (left, NORTH + 4), (left + 4, NORTH + 4), (left + 4, NORTH), (left, NORTH)]


def at(east_m, accuracy_m=None):
    lon, lat = TO_DEGREES.transform(EAST + east_m, NORTH + 2)
    return {"lat": lat, "lon": lon, "accuracy_m": accuracy_m}


def write_map(path, ids=("0101", "0102", "0103"), crs="EPSG:32633", field="Plot ID"):
    features = [
        {"type": "Feature", "properties": {field: name}, "geometry": {"type": "Polygon", "coordinates": [square(n)]}}
        for n, name in enumerate(ids)
    ]
    stated = crs and {"type": "name", "properties": {"name": crs}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": stated, "features": features}))
    return path


def plots_of(path):
    with Survey(path) as survey:
        return [(row.plot_id, row.plot_source) for row in survey.observations()]


def test_real_maps_give_their_plots_in_degrees(field_samples):
    for path, expected in field_samples("plots/*"):
        assert is_plot_map(path)
        plot_map = read_plots(path)
        assert len({plot.plot_id for plot in plot_map.plots}) == len(plot_map) == expected["plot_count"]
        for plot, known in ((plot_map.plots[0], expected["first"]), (plot_map.plots[-1], expected["last"])):
            assert (
                PlotFinder(plot_map).place(PlotKeys(), known["inside_lat"], known["inside_lon"], 0)[0] == plot.plot_id
            )
            area_m2, _ = pyproj.Geod(ellps="WGS84").geometry_area_perimeter(plot.outline)
            assert abs(area_m2) == pytest.approx(known["area_m2"], rel=0.01, abs=0.01)


def test_a_zipped_shapefile_and_a_kml_agree_with_geojson(tmp_path):
    with shapefile.Writer(tmp_path / "trial") as writer:
        writer.field("PLOT", "C")
        writer.poly([square(0)])
        writer.record("0101")
    (tmp_path / "trial.prj").write_text(pyproj.CRS(32633).to_wkt("WKT1_ESRI"))
    with zipfile.ZipFile(tmp_path / "trial.zip", "w") as archive:
        for suffix in ("shp", "dbf", "prj"):
            archive.write(tmp_path / f"trial.{suffix}", f"folder/trial.{suffix}")
    corners = " ".join("{},{},0".format(*TO_DEGREES.transform(*corner)) for corner in square(0))
    (tmp_path / "trial.kml").write_text(
        '<kml xmlns="http://www.opengis.net/kml/2.2"><Placemark><name>gate</name><Point/></Placemark>'
        "<Placemark><name>0101</name><Polygon><outerBoundaryIs><LinearRing>"
        f"<coordinates>{corners}</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark></kml>"
    )
    expected = read_plots(write_map(tmp_path / "trial.json")).plots[0]
    for suffix in ("shp", "zip", "kml"):
        (plot,) = read_plots(tmp_path / f"trial.{suffix}").plots
        assert plot.plot_id == "0101"
        assert plot.outline.equals_exact(expected.outline, 1e-9)


def test_a_map_that_cannot_be_used_says_why(tmp_path):
    path = write_map(tmp_path / "map.geojson", crs=None)
    with pytest.raises(InputError, match=r"map\.geojson.*--crs"):
        read_plots(path)
    with pytest.raises(InputError, match="it has Plot ID"):
        read_plots(path, crs="EPSG:32633", id_fields=["entry"])
    for content in ("", "{", '{"features": []}', '{"features": [1]}', "<kml>", "PK", "SQLite format 3"):
        path.write_text(content)
        with pytest.raises(InputError, match=r"map\.geojson"):
            read_plots(path)


def test_a_position_must_leave_no_doubt(tmp_path):
    places = [at(2, 2.9), at(2, 3.1), at(7), at(4.5, 0.1), at(4.5, 1), at(12, 900), {}]
    path = write_survey(tmp_path / "s.gpkg", [organ(n, 5, **place) for n, place in enumerate(places)])
    result = run("plots", path, "--plots", write_map(tmp_path / "map.geojson"))
    doubt = (None, "uncertain")
    assert plots_of(path) == [
        ("0101", "polygon"),
        doubt,
        ("0102", "polygon"),
        (None, "outside"),
        doubt,
        doubt,
        (None, None),
    ]
    assert "3 of the rows have a position too uncertain" in result.stderr
    assert [row["reason"] for row in csv_rows(run("table", path))] == ["", "", "not seen"]
    outline = json.loads(run("table", path, "--format", "geojson").stdout)["features"][2]["geometry"]
    assert (outline["type"], len(outline["coordinates"][0])) == ("Polygon", 5)
    run("plots", path, "--accuracy", 5)
    assert plots_of(path)[2] == doubt
    run("plots", path, "--plots", write_map(tmp_path / "map.geojson", ["A"]))
    assert plots_of(path)[:3] == [("A", "polygon"), ("A", "polygon"), (None, "outside")]
    elsewhere = write_map(tmp_path / "other.geojson", crs="EPSG:32634")
    assert "nothing was changed" in run("plots", path, "--plots", elsewhere, code=1).stderr
    assert [plot.plot_id for plot in read_plots(path).plots] == ["A"]
    assert plots_of(path)[0] == ("A", "polygon")
    run("plots", path, "--plots", elsewhere, "--clear")
    assert plots_of(path)[0] == (None, "outside")


def test_a_label_that_the_position_contradicts_is_not_used(tmp_path):
    finder = PlotFinder(read_plots(write_map(tmp_path / "map.geojson")), pattern="{plot}/*")
    label = finder.read_label(Path("0101/a.jpg"))
    assert [finder.place(label, **place)[:2] for place in (at(2), at(7, 5), at(7, 0.1))] == [
        ("0101", "pattern"),
        ("0101", "pattern"),
        (None, "misplaced"),
    ]


def test_gdal_reads_the_plots_and_its_index_is_kept_up(tmp_path):
    require_tool(bool(shutil.which("ogrinfo")), "GDAL's ogrinfo")
    path = write_survey(tmp_path / "s.gpkg", [organ("a", 5, **at(2))])
    subprocess.run(["ogrinfo", path, "-sql", "SELECT CreateSpatialIndex('plots', 'geom')"], check=True)
    run("plots", path, "--plots", write_map(tmp_path / "map.geojson"))
    window = [at(6)["lon"], 59, at(8)["lon"], 61]
    listed = subprocess.check_output(["ogrinfo", "-q", path, "plots", "-spat", *map(str, window)], text=True)
    assert (listed.count("MULTIPOLYGON"), "0102" in listed) == (1, True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("2339223_Root1_image2_1_2021-11-13-04-34-31.jpg", ("2339223", "fieldbook_name", None, "1", "2")),
        ("1063900_Root5_1_2019-04-12-10-50-55.jpg", ("1063900", "fieldbook_name", None, "5", None)),
        (f"P101_root_{STAMP}.jpg", ("P101", "fieldbook_name")),
        (f"23TRN_0101_Plant2_Root3_{STAMP}.JPG", ("23TRN_0101", "fieldbook_name", "2", "3")),
        (f"leaf_photo/23TRN_0101_leaf_photo_{STAMP}.jpg", ("23TRN_0101", "fieldbook_name")),
        (f"listed_7_leaf_photo_{STAMP}.jpg", ("listed_7", "fieldbook_name")),
        (f"23TRN_0101_leaf_photo_{STAMP}.jpg", (None, "ambiguous_name")),
        *[(name, ()) for name in ("IMG_20180725_163423.jpg", "DJI_0001.JPG", "PXL_20240101_101010123.jpg")],
        *[(f"{name}_2021-11-13-04-34-31.jpg", ()) for name in ("IMG_0001_1", "cam0_left_1", "field_3", "a_12_1")],
    ],
)
def test_field_book_names_are_told_from_a_cameras(name, expected):
    assert PlotFinder(known=["listed_7"]).read_label(Path(name)) == PlotKeys(*expected)


def test_a_real_field_book_photo_names_its_plot(field_samples):
    for path, expected in field_samples("phone/*.jpg"):
        label = PlotFinder().read_label(path, PhotoFile(path, path.read_bytes()))
        assert label.plot_id == expected.get("user_comment_observation_unit_db_id")


def write_labelled(path, *codes, unit=None):
    picture = np.full((400, 900, 3), 255, np.uint8)
    for number, text in enumerate(codes):
        code = cv2.resize(cv2.QRCodeEncoder.create().encode(text), (200, 200), interpolation=cv2.INTER_NEAREST)
        picture[100:300, 100 + 400 * number : 300 + 400 * number] = code[..., None]
    exif = PIL.Image.Exif()
    if unit:
        tags = {"observation_unit": {"observation_unit_db_id": unit}}
        exif.get_ifd(0x8769)[0x9286] = b"ASCII\0\0\0" + json.dumps(tags).encode()
    PIL.Image.fromarray(picture).save(path, exif=exif)
    return path


def test_qr_labels_and_tags_are_read_after_the_run_and_outlive_the_photos(tmp_path):
    photos = [
        write_labelled(tmp_path / "a.jpg", "0101"),
        write_labelled(tmp_path / "b.jpg", "0101", "0102"),
        write_labelled(tmp_path / "c.jpg", unit="49195"),
        write_labelled(tmp_path / "d.jpg", "49196", unit="49195"),
    ]
    path = write_survey(tmp_path / "s.gpkg", [organ(photo, 5) for photo in photos])
    run("plots", path, "--qr")
    expected = [("0101", "qr"), (None, "several_codes"), ("49195", "fieldbook_exif"), (None, "conflict")]
    assert plots_of(path) == expected
    for photo in photos:
        photo.unlink()
    assert "4 photos could not be read" in run("plots", path, "--qr").stderr
    assert plots_of(path) == expected


def test_field_book_roots_become_a_breedbase_upload(tmp_path):
    name = "{}_Root{}_image{}_1_2021-11-13-04-34-31.jpg".format
    rows = [organ(name(2339223, *keys), value, time_utc=None) for *keys, value in [(1, 1, 2), (1, 2, 7), (2, 1, 0)]]
    path = write_survey(tmp_path / "s.gpkg", [*rows, failed(name(2339224, 1, 1))], organ="root")
    run("plots", path)
    upload = run("table", path, "--format", "breedbase").stdout
    assert upload.split() == ["observationUnitDbId,CBSDpct|CO_334:0002078", "2339223,3.5", "2339224,."]


def test_a_pattern_and_a_layout_give_genotypes(tmp_path):
    rows = [
        organ("x/0101/p1_a.jpg", 10),
        organ("x/0101/p2_a.jpg", 20),
        organ("x/0102/p1_a.JPG", 35),
        organ("0103/p1_.jpg", 0),
    ]
    path = write_survey(tmp_path / "s.gpkg", rows)
    assert "fits no file" in run("plots", path, "--pattern", "{plot}-*.png", code=1).stderr
    assert "must name" in run("plots", path, "--pattern", "{row}/*", code=1).stderr
    assert "--layout" in run("table", path, "--by", "genotype", code=1).stderr
    layout = tmp_path / "layout.csv"
    layout.write_text("Trial 7\n\nPlot_ID;Plot;Rep;Germplasm\nT1;101;1;=Barrie\n;;;\nT2;102;2;=Barrie\nT3;103;1;Jet\n")
    run("plots", path, "--pattern", "{plot}/p{plant}_*.jpg", "--layout", layout)
    assert [(row["plot_id"], row["replicate"]) for row in csv_rows(run("table", path))] == [
        ("0101", "1"),
        ("0102", "2"),
        ("0103", "1"),
    ]
    assert [row["plant_id"] for row in csv_rows(run("table", path, "--by", "plant"))] == ["1", "2", "1", "1"]
    genotypes = csv_rows(run("table", path, "--by", "genotype"))
    assert [(row["genotype"], row["severity_pct"], row["clusters"]) for row in genotypes] == [
        ("'=Barrie", "25.0", "2"),
        ("Jet", "0.0", "1"),
    ]
    layout.write_text("plot,genotype\n0101,A\n0101,B\n")
    assert "line 3" in run("plots", path, "--clear", "--pattern", "{plot}/*", "--layout", layout, code=1).stderr
    layout.write_text("plot,rep\n101,7\n102,8\n")
    run("plots", path, "--layout", layout)
    assert [row["replicate"] for row in csv_rows(run("table", path))] == ["7", "8", "1"]
    assert csv_rows(run("table", path, "--by", "genotype")) == genotypes
    run("plots", path, "--clear")
    assert set(plots_of(path)) == {(None, None)}


def test_real_layouts_are_read(field_samples):
    from edgekit.reporting.layout import LayoutSheet

    found = {path.name: LayoutSheet(path).entries()[0] for path, _ in field_samples("fieldbook/*")}
    assert found["import_training_sample.csv"] == ("23TRN010_0101", "Barrie", "1")
    assert found["breedbase_detailed.xlsx"] == ("test_trial21", "test_accession4", "1")
