"""`edgekit label`, read back as training reads it."""

import json

import cv2
import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

from edgekit import Scout
from edgekit.cli import main
from edgekit.datasets.formats.index import FileIndex
from edgekit.datasets.formats.labelme import read_labelme
from edgekit.datasets.formats.labelme_writer import labelme_file
from edgekit.datasets.roles import parse_roles
from edgekit.scenes.field import render_field
from edgekit.scenes.rover import RoverPass
from edgekit.vision.crops import uncrop_mask
from edgekit.vision.masks import severity_pct

ROLES = parse_roles({"organ": "organ", "lesion": "lesion"})


def read_back(path):
    annotation = read_labelme(path, FileIndex(path.parent))
    return annotation.paint(ROLES, annotation.check(ROLES))


@pytest.mark.parametrize("seed", range(8))
def test_polygons_keep_a_mask_with_specks_and_holes(tmp_path, seed):
    rng = np.random.default_rng(seed)
    noise = cv2.GaussianBlur(rng.standard_normal((192, 192)), (0, 0), rng.uniform(1.5, 6))
    mask = cv2.ellipse(np.zeros((192, 192), np.uint8), (96, 96), (90, 70), 20 * seed, 0, 360, 1, -1)
    cv2.circle(mask, (100, 80), 12, 0, -1)
    mask *= 1 + (noise > np.quantile(noise, 0.95 - seed / 10)).view(np.uint8)
    window = 30, 10, 330, 210
    cv2.imwrite(str(tmp_path / "x.png"), np.zeros((220, 340, 3), np.uint8))
    (tmp_path / "x.json").write_bytes(labelme_file("x.png", (340, 220), [(window, mask)], "leaf"))
    instances, lesion = read_back(tmp_path / "x.json")
    found = (instances + lesion)[10:210, 30:330]
    assert severity_pct(found) == pytest.approx(severity_pct(mask), abs=0.8)
    assert (found == uncrop_mask(mask, window)).mean() > 0.93
    assert not found[80 * 200 // 192, 100 * 300 // 192]


def test_label_writes_the_models_masks_and_replaces_nothing(tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "photos" / "labelled"
    photos.mkdir()
    frame = RoverPass(render_field()).image(12)
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    PIL.Image.fromarray(np.rot90(frame[:, 500:1400, ::-1])).save(photos / "turned.jpg", exif=exif, quality=95)
    cv2.imwrite(str(photos / "turned.png"), frame[:64, :64])
    cv2.imwrite(str(photos / "scan.tif"), frame[:, 500:1100])
    cv2.imwrite(str(photos / "wall.jpg"), np.full((200, 200, 3), 128, np.uint8))
    (photos / "broken.jpg").write_bytes(b"no photo")

    def label():
        return CliRunner().invoke(main, ["label", str(photos), "-o", str(out)])

    result = label()
    assert result.exit_code == 1
    assert "broken.jpg: not a JPEG" in result.stderr
    assert "turned.png: would share its label file with turned.jpg" in result.stderr
    assert sorted(each.name for each in out.glob("*.json")) == ["scan.json", "turned.json"]
    assert json.loads((out / "scan.json").read_text())["imageData"].startswith("/9j/")
    with Scout() as scout:
        largest = scout.assess(photos / "turned.jpg")[0]
    instances, lesion = read_back(out / "turned.json")
    own = instances == instances.max()
    assert own.sum() == pytest.approx(largest.area_px, rel=0.01)
    assert 100 * lesion[own].mean() == pytest.approx(largest.severity_pct, abs=0.5)

    (out / "turned.json").write_text("corrected")
    assert "2 of 5 photos had a label file" in label().stderr
    assert (out / "turned.json").read_text() == "corrected"
