import struct
import sys
import zlib

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
from field_files import leaf_picture, write_photo

from edgekit.errors import InputError
from edgekit.sources.inspection import inspect_file
from edgekit.vision.decode import MAX_PHOTO_BYTES, read_image


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, suffix, orientation):
    stored = PIL.Image.fromarray(leaf_picture())
    stored.getexif()[0x0112] = orientation
    upright = np.asarray(PIL.ImageOps.exif_transpose(stored))
    path = tmp_path / f"leaf{suffix}"
    PIL.Image.fromarray(leaf_picture()[..., ::-1]).save(path, exif=stored.getexif())

    assert cv2.absdiff(read_image(path), upright).mean() < 6
    assert (inspect_file(path)["height"], inspect_file(path)["width"]) == upright.shape[:2]


@pytest.mark.parametrize(
    "damage",
    [
        lambda jpeg: jpeg[: len(jpeg) // 2],
        lambda jpeg: jpeg[: len(jpeg) // 2] + b"\xff\xd9",
        lambda jpeg: jpeg[: len(jpeg) // 2] + bytes(len(jpeg) // 2),
        lambda jpeg: jpeg[:8192] + jpeg[12288:],
        lambda jpeg: jpeg[:8192] + bytes(4096) + jpeg[12288:],
        lambda jpeg: jpeg[:30],
    ],
    ids=["cut", "cut and closed", "zeroed tail", "lost block", "zeroed block", "header only"],
)
def test_a_damaged_jpeg_fails_rather_than_turning_grey(tmp_path, damage):
    path = write_photo(tmp_path / "leaf.jpg", leaf_picture())
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"leaf\.jpg.*damaged"):
        read_image(path)


@pytest.mark.parametrize(
    "quirk",
    [
        lambda jpeg: jpeg + b"a motion photo's video",
        lambda jpeg: jpeg[:-2] + bytes(12) + jpeg[-2:],
        lambda jpeg: jpeg.replace(b"\x11\x00\x3f\x00", b"\x11\x00\x00\x00", 1),
    ],
    ids=["trailer", "padding", "samsung scan header"],
)
def test_harmless_jpeg_quirks_are_read(tmp_path, quirk):
    path = write_photo(tmp_path / "leaf.jpg", leaf_picture())
    sound = read_image(path)
    path.write_bytes(quirk(path.read_bytes()))
    assert cv2.absdiff(read_image(path), sound).mean() < 1


def test_a_jpeg_with_an_embedded_preview_gives_the_main_picture(tmp_path):
    main, preview = PIL.Image.new("RGB", (64, 48), (200, 0, 0)), PIL.Image.new("RGB", (16, 12))
    main.save(tmp_path / "dji.jpg", "MPO", save_all=True, append_images=[preview])
    assert read_image(tmp_path / "dji.jpg")[47, 63] == pytest.approx((0, 0, 200), abs=3)


def test_sixteen_bits_are_scaled_not_capped(tmp_path):
    cv2.imwrite(str(tmp_path / "deep.png"), leaf_picture().astype(np.uint16) * 257)
    assert np.array_equal(read_image(tmp_path / "deep.png"), leaf_picture())


@pytest.mark.parametrize("side", [11_000, 60_000])
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    png = bytearray(cv2.imencode(".png", leaf_picture())[1])
    png[16:24] = struct.pack(">II", side, side)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    (tmp_path / "huge.png").write_bytes(png)
    with pytest.raises(InputError, match="120 megapixels"):
        read_image(tmp_path / "huge.png")


def test_too_many_bytes_are_refused(tmp_path):
    with (tmp_path / "huge.tif").open("wb") as file:
        file.truncate(MAX_PHOTO_BYTES + 1)
    with pytest.raises(InputError, match="500 MB"):
        read_image(tmp_path / "huge.tif")


def test_heic_without_its_extra_gives_the_install_command(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif.as_plugin", None)
    (tmp_path / "phone.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(64))
    with pytest.raises(InputError, match=r"pip install \"edgekit-scout\[heic\]\""):
        read_image(tmp_path / "phone.heic")


def test_real_pixel_formats_give_their_colours_or_are_refused(field_samples):
    for path, expected in field_samples("pixelformat/*", "drone/*.tif*"):
        if expected.get("colorspace", "Gray") == "Gray":
            with pytest.raises(InputError, match="not a colour photo"):
                read_image(path)
        else:
            mean_rgb = read_image(path).mean(axis=(0, 1))[::-1]
            assert mean_rgb == pytest.approx(expected["mean_rgb_0_255_alpha_ignored"], abs=1), path.name


def test_real_rotated_photos_come_upright(field_samples):
    for path, expected in field_samples("orientation/*.jpg"):
        quadrants = cv2.resize(cv2.cvtColor(read_image(path), cv2.COLOR_BGR2GRAY), (2, 2), interpolation=cv2.INTER_AREA)
        assert quadrants.ravel().tolist() == pytest.approx(expected["upright_quadrant_grey_TL_TR_BL_BR"], abs=6)


def test_a_real_heic_is_turned_once(field_samples):
    [(path, expected)] = field_samples("orientation/*.heic")
    assert list(read_image(path).shape[1::-1]) == expected["upright_size"]
