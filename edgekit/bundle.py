"""A model as one file: a zip of a manifest, ONNX graphs and plain arrays. Nothing in it is ever run as code."""

import hashlib
import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from edgekit.errors import BundleError
from edgekit.files import write_atomically
from edgekit.manifest import FORMAT_VERSION, Manifest, Network, Precision
from edgekit.records import Array

MAX_UNPACKED_BYTES = 2 << 30
SHIPPED = Path(__file__).with_name("models")
SEEN_FILE = "seen-photos.txt"
_MANIFEST = "manifest.json"

Ranges = dict[str, tuple[float, float]]
"""The lowest and highest value that INT8 must cover, by tensor name."""


class Calibration(msgspec.Struct, frozen=True):
    ranges: Ranges
    float_layers: tuple[str, ...] = ()
    """Convolutions that INT8 hurt, named by their output."""


class _Version(msgspec.Struct):
    format_version: int


def shipped_names() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.edgekit"))


def graph_file(network: Network, precision: Precision) -> str:
    return f"{network}.{'int8' if precision == 'int8' else 'fp16'}.onnx"


def calibration_file(network: Network) -> str:
    return f"{network}.calibration.json"


def reference_file(network: Network) -> str:
    return f"{network}.reference.npz"


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path
    sha256: str
    manifest: Manifest
    _archive: bytes

    @classmethod
    def open(cls, model: str | Path) -> "Bundle":
        """Open a shipped model by name, or a bundle by path."""
        path = SHIPPED / f"{model}.edgekit" if isinstance(model, str) and model in shipped_names() else Path(model)
        if not path.is_file():
            raise BundleError(f"{model}: not a bundle file, nor a shipped model ({', '.join(shipped_names())})")
        with _blaming(path):
            if not zipfile.is_zipfile(path) or path.stat().st_size > MAX_UNPACKED_BYTES:
                raise BundleError(f"{path}: not an edgekit bundle, or cut short")
            archive = path.read_bytes()
            bundle = cls(path, hashlib.sha256(archive).hexdigest(), _read_manifest(path, archive), archive)
        for name in {*bundle.manifest.sha256, *(graph_file(network, "float") for network in bundle.manifest.networks)}:
            if hashlib.sha256(bundle.read(name)).hexdigest() != bundle.manifest.sha256.get(name):
                raise BundleError(f"{path}: damaged bundle ({name} does not match its checksum)")
        return bundle

    @property
    def name(self) -> str:
        return self.manifest.name

    def has(self, network: Network, precision: Precision) -> bool:
        return graph_file(network, precision) in self.manifest.sha256

    def read(self, name: str) -> bytes:
        with _blaming(self.path):
            return zipfile.ZipFile(io.BytesIO(self._archive)).read(name)

    def graph(self, network: Network, precision: Precision) -> bytes:
        if network not in self.manifest.networks:
            raise BundleError(f"{self.path}: has no {network}, only {', '.join(self.manifest.networks)}")
        if not self.has(network, precision):
            raise BundleError(f"{self.path}: has no {precision} {network}, because it lost too much accuracy at export")
        return self.read(graph_file(network, precision))

    def calibration(self, network: Network) -> Calibration:
        with _blaming(self.path):
            return msgspec.json.decode(self.read(calibration_file(network)), type=Calibration)

    def seen_photos(self) -> set[str]:
        """The fingerprints of the photos that the model was trained or tuned on."""
        return set(self.read(SEEN_FILE).decode().split())

    def reference(self, network: Network) -> dict[str, Array]:
        """Synthetic inputs (`levels`) and PyTorch's outputs for them, by name, against which a backend is checked."""
        with _blaming(self.path):
            return dict(np.load(io.BytesIO(self.read(reference_file(network))), allow_pickle=False))


def write_bundle(path: Path, manifest: Manifest, files: Mapping[str, bytes]) -> None:
    """The same content gives the same bytes, and so the same hash."""
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    text = msgspec.json.format(msgspec.json.encode(msgspec.structs.replace(manifest, sha256=hashes)))
    buffer = io.BytesIO()
    # Stored, not deflated: weights hardly shrink, and inflating them would slow every start.
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in {_MANIFEST: text, **files}.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    write_atomically(path, buffer.getvalue())


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, msgspec.DecodeError, EOFError, KeyError, ValueError, RuntimeError) as error:
        raise BundleError(f"{path}: damaged bundle ({error})") from error


def _read_manifest(path: Path, content: bytes) -> Manifest:
    archive = zipfile.ZipFile(io.BytesIO(content))
    if _MANIFEST not in archive.namelist():
        raise BundleError(f"{path}: not an edgekit bundle (it has no {_MANIFEST})")
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise BundleError(f"{path}: unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GB")
    text = archive.read(_MANIFEST)
    version = msgspec.json.decode(text, type=_Version).format_version
    if version > FORMAT_VERSION:
        raise BundleError(f"{path}: bundle format {version} is newer than {FORMAT_VERSION}; upgrade edgekit")
    return msgspec.json.decode(text, type=Manifest)
