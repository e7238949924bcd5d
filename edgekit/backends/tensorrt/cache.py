"""Engines on disk, each beside the record of its check."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path

import msgspec

from edgekit.backends.executor import GpuError
from edgekit.backends.tensorrt.builder import WORKSPACE_BYTES
from edgekit.files import write_atomically
from edgekit.graphs.tensorrt import DERIVATION, EnginePrecision

_FORMAT = 1


class Record(msgspec.Struct, frozen=True, kw_only=True):
    """How one engine's build and check went."""

    engine: str
    precision: EnginePrecision
    fault: str | None = None
    """Why it may not score; None if it passed."""
    error: float | None = None
    error_limit: float | None = None
    run_ms: float | None = None
    build_s: float
    power_mode: str | None
    plan_sha256: str | None = None


def cache_root() -> Path:
    if chosen := os.environ.get("EDGEKIT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edgekit")


class EngineCache:
    """One bundle's engines for one machine. A change in any of the `machine` facts leads to another folder."""

    def __init__(self, machine: Mapping[str, str | None], bundle_sha256: str) -> None:
        facts = {**machine, "format": _FORMAT, "workspace": WORKSPACE_BYTES}
        self._facts = msgspec.json.format(msgspec.json.encode(facts, order="sorted"))
        self._machine_folder = cache_root() / "engines" / hashlib.sha256(self._facts).hexdigest()[:16]
        self.folder = self._machine_folder / f"{bundle_sha256[:16]}-{DERIVATION}"

    def record(self, engine: str, precision: EnginePrecision) -> Record | None:
        try:
            return msgspec.json.decode(_read(self._path(engine, precision, "json")), type=Record)
        except msgspec.DecodeError:
            return None

    def plan(self, record: Record) -> bytes | None:
        """Only the very bytes that passed the check."""
        plan = _read(self._path(record.engine, record.precision, "plan"))
        return plan if hashlib.sha256(plan).hexdigest() == record.plan_sha256 else None

    def prepare(self) -> None:
        """Fail before minutes are spent on an engine that cannot be kept."""
        _write(self._machine_folder / "machine.json", self._facts)

    def store(self, record: Record, plan: bytes | None) -> Record:
        path = self._path(record.engine, record.precision, "plan")
        if plan is None or record.fault:
            path.unlink(missing_ok=True)
        else:
            _write(path, plan)
            record = msgspec.structs.replace(record, plan_sha256=hashlib.sha256(plan).hexdigest())
        _write(path.with_suffix(".json"), msgspec.json.format(msgspec.json.encode(record)))
        return record

    def timings(self) -> bytes:
        """Kernel timings, which every bundle on this machine shares."""
        return _read(self._machine_folder / "timing.cache")

    def store_timings(self, timings: bytes) -> None:
        _write(self._machine_folder / "timing.cache", timings)

    def _path(self, engine: str, precision: EnginePrecision, suffix: str) -> Path:
        return self.folder / f"{engine}-{precision}.{suffix}"


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""


def _write(path: Path, content: bytes) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise GpuError(f"cannot save {path} ({error.strerror}). Set EDGEKIT_CACHE to a writable folder") from error
