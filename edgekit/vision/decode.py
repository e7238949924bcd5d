"""Photo files to upright pixels."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import PIL.Image
import simplejpeg
from PIL.ExifTags import Base as Tag

from edgekit.errors import InputError
from edgekit.files import read_whole
from edgekit.records import Image

PHOTO_SUFFIXES = frozenset({".jpg", ".jpeg", ".mpo", ".png", ".tif", ".tiff", ".webp", ".bmp", ".heic", ".heif"})
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".gpr", ".nef", ".orf", ".pef", ".raf", ".rw2", ".srw"})
MAX_PIXELS = 120_000_000
MAX_PHOTO_BYTES = 500_000_000

_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP")
_HEIC_BRANDS = (b"ftypheic", b"ftypheix", b"ftypmif1", b"ftypmsf1")
_SINGLE_BAND_MODES = ("1", "L", "I", "F")
_THERMAL_XMP = re.compile(rb'drone-dji:ImageSource(?:="|>)Infrared')
_BLANK_CONTRAST = 8  # a flatter grey picture may be a colour photo of nothing
_JPEG_DAMAGE = re.compile(r"premature end|bad \w+ code|instead of RST", re.IGNORECASE)
_JPEG_LEFTOVERS = re.compile(r"(\d+) extraneous bytes before marker 0xd[0-79]")
_JPEG_PADDING_BYTES = 16  # cameras pad a little; more left over means that the decoder lost its place


def read_image(path: Path) -> Image:
    """The photo's pixels, turned as its EXIF orientation says."""
    return PhotoFile(path, read_photo_bytes(path)).pixels()


def read_photo_bytes(path: Path) -> bytes:
    if path.suffix.lower() in RAW_SUFFIXES:  # most would open as a TIFF, and give their thumbnail
        raise InputError(f"{path}: camera raw files are not supported; export it as JPEG or TIFF")
    return read_whole(path, MAX_PHOTO_BYTES, "a photo")


def check_pixel_count(name: object, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise InputError(f"{name}: {width}x{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")


def is_heic(content: bytes) -> bool:
    return content[4:12] in _HEIC_BRANDS


class PhotoFile:
    """A photo whose header has been read. Its pixels are decoded only on request."""

    def __init__(self, path: Path, content: bytes) -> None:
        self._path = path
        self._content = content
        with _decoding(path):
            if is_heic(content):
                self.header = _open_heic(path, content)
            else:
                self.header = PIL.Image.open(io.BytesIO(content), formats=_FORMATS)

    @property
    def upright_size(self) -> tuple[int, int]:
        width, height = self.header.size
        if self.header.format == "TIFF":  # Pillow turns these by itself
            return width, height
        return (height, width) if _orientation(self.header) >= 5 else (width, height)

    def exif(self) -> PIL.Image.Exif:
        return _exif(self.header)

    def pixels(self, *, halved: bool = False) -> Image:
        """With `halved`, a JPEG comes at half its size, which is quicker. Other photos come in full."""
        if self.header.format in ("JPEG", "MPO") and self.header.mode == "RGB":
            check_pixel_count(self._path, *self.header.size)
            image = self._strict_jpeg(2 if halved else 1)
            if image is not None:
                return _upright(image, _orientation(self.header))
        return from_pillow(self.header, self._path)

    def check_true_colour(self, image: Image) -> None:
        """Refuses a thermal or grey picture that is stored in three bands. `image` is from `pixels`."""
        segments = [content for _, content in getattr(self.header, "applist", [])]
        if any(content.startswith(b"FLIR\0") or _THERMAL_XMP.search(content) for content in segments):
            raise InputError(f"{self._path}: not a colour photo (it is a thermal image in false colours)")
        sample = image[:: len(image) // 64 + 1, :: image.shape[1] // 64 + 1]
        if _is_grey(sample) and sample.std() > _BLANK_CONTRAST and _is_grey(image):
            raise InputError(f"{self._path}: not a colour photo (its three bands are the same: grey or thermal)")

    def _strict_jpeg(self, shrink: int) -> Image | None:
        """None for a JPEG that is merely unusual. OpenCV and Pillow would paint a damaged one grey and say nothing."""
        width, height = (-(-side // shrink) for side in self.header.size)
        try:
            image: Image = simplejpeg.decode_jpeg(self._content, "BGR", min_height=height, min_width=width, strict=True)
        except ValueError as error:
            leftovers = _JPEG_LEFTOVERS.search(str(error))
            if _JPEG_DAMAGE.search(str(error)) or (leftovers and int(leftovers[1]) > _JPEG_PADDING_BYTES):
                raise InputError(f"{self._path}: the photo is damaged or cut short ({error})") from error
            return None
        return image


def from_pillow(photo: PIL.Image.Image, name: object) -> Image:
    """Upright pixels from any colour mode. Transparency is ignored."""
    check_pixel_count(name, *photo.size)
    if photo.getbands()[0] in _SINGLE_BAND_MODES and photo.mode != "LAB":
        raise InputError(f"{name}: not a colour photo (it has a single band: grey, thermal or multispectral)")
    with _decoding(name):
        photo.load()  # before the orientation is read: loading a TIFF applies that tag and drops it
        colour = photo if photo.mode in ("RGB", "RGBA") else photo.convert("RGBA")
        return _upright(cv2.cvtColor(np.asarray(colour), cv2.COLOR_RGB2BGR), _orientation(photo))


def _is_grey(image: Image) -> bool:
    return np.array_equal(image[..., 0], image[..., 1]) and np.array_equal(image[..., 1], image[..., 2])


@contextmanager
def _decoding(name: object) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{name}: not a JPEG, PNG, TIFF, WebP, BMP or HEIC photo, or its header is damaged") from error
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{name}: over the limit of {MAX_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # Pillow's readers raise nearly every type on a bad file
        raise InputError(f"{name}: the photo is damaged or cut short ({error})") from error


def _open_heic(path: Path, content: bytes) -> PIL.Image.Image:
    try:
        from pillow_heif.as_plugin import HeifImageFile
    except ImportError as error:
        raise InputError(f'{path}: HEIC photos need an extra: pip install "edgekit-scout[heic]"') from error
    # It turns the pixels and resets the orientation tag.
    return HeifImageFile(io.BytesIO(content))  # type: ignore[no-untyped-call]


def _exif(photo: PIL.Image.Image) -> PIL.Image.Exif:
    try:
        return photo.getexif()
    except Exception:  # damaged tags are no reason to refuse sound pixels
        return PIL.Image.Exif()


def _orientation(photo: PIL.Image.Image) -> int:
    orientation = _exif(photo).get(Tag.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _upright(image: Image, orientation: int) -> Image:
    if orientation >= 5:
        image = cv2.transpose(image)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return image if flip is None else cv2.flip(image, flip, dst=image)
