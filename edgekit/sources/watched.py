"""A folder that fills while it is scouted. It is polled, because network shares and FAT cards send no notifications."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from edgekit.errors import InputError
from edgekit.sources.discovery import MEDIA_SUFFIXES, InputFile, input_file, is_ignored
from edgekit.sources.watched_endings import is_whole

SETTLE_S = 1.0
_SETTLES_IF_UNKNOWN = 10  # for a format whose end cannot be told
_SETTLES_IF_CUT_SHORT = 300  # after which it is handed on, to fail aloud
_COARSEST_CLOCK_S = 2.5  # FAT dates a change to the even second
_SWEEP_SHARE = 0.02  # of a core, for looking at every file again

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Folder:
    changed_ns: int = -1
    listed_until: float = 0.0
    files: dict[str, tuple[int, int]] = field(default_factory=dict)
    """The size and date of each, when last seen."""
    subfolders: list[str] = field(default_factory=list)
    unreadable: bool = False


class WatchedFolder:
    """Gives each photo and video, those already there too, once it is whole; and again if it is replaced."""

    def __init__(self, path: Path, settle_s: float = SETTLE_S) -> None:
        if not path.is_dir():
            raise InputError(f"{path}: no such folder to watch")
        self._root, self._settle_s = str(path), settle_s
        self._folders: dict[str, _Folder] = {}
        self._waiting: dict[str, tuple[tuple[int, int], float]] = {}
        self._next_sweep = 0.0

    def files(self, stop: threading.Event) -> Iterator[InputFile | None]:
        """Until `stop` is set. Gives None whenever it has caught up and is about to wait."""
        while not stop.is_set():
            self._scan()
            for path in list(self._waiting):
                if stop.is_set():
                    return
                if self._is_ready(path):
                    del self._waiting[path]
                    yield input_file(Path(path))
            yield None
            stop.wait(self._settle_s / 2)

    def _scan(self) -> None:
        """Lists only the folders that changed. Now and then a sweep finds what their dates did not reveal."""
        began = time.monotonic()
        sweep = began >= self._next_sweep
        found: dict[str, _Folder] = {}
        visited: set[object] = set()
        paths = deque([self._root])
        while paths:
            path = paths.popleft()
            folder = found[path] = self._folders.get(path) or _Folder()
            try:
                status = os.stat(path)  # noqa: PTH116
                identity = (status.st_dev, status.st_ino or path)
                if identity in visited:  # a link back to a parent
                    continue
                visited.add(identity)
                if status.st_mtime_ns != folder.changed_ns:
                    folder.changed_ns, folder.listed_until = status.st_mtime_ns, began + _COARSEST_CLOCK_S
                if sweep or began < folder.listed_until:
                    self._list(path, folder, sweep)
            except OSError as error:
                if not folder.unreadable and (path == self._root or not isinstance(error, FileNotFoundError)):
                    log.warning("%s: %s. Still watching.", path, error.strerror)
                folder.unreadable = True
                continue
            folder.unreadable = False
            paths.extend(folder.subfolders)
        self._folders = found
        if sweep:
            self._next_sweep = began + (time.monotonic() - began) / _SWEEP_SHARE

    def _list(self, path: str, folder: _Folder, sweep: bool) -> None:
        names = os.listdir(path)  # noqa: PTH208
        files, subfolders = folder.files, []
        for gone in files.keys() - names:
            del files[gone]
        for name in sorted(names if sweep else names - files.keys()):
            if is_ignored(name):
                continue
            entry = os.path.join(path, name)  # noqa: PTH118
            if name not in files and os.path.isdir(entry):  # noqa: PTH112
                subfolders.append(entry)
            elif os.path.splitext(name)[1].lower() not in MEDIA_SUFFIXES:  # noqa: PTH122
                files[name] = (0, 0)
            elif (state := _state(entry)) and state != files.get(name):
                files[name] = state
                self._waiting[entry] = (state, time.monotonic())
        folder.subfolders = subfolders

    def _is_ready(self, path: str) -> bool:
        earlier, since = self._waiting[path]
        settles = (time.monotonic() - since) / self._settle_s
        if settles < 1:
            return False
        state = _state(path)
        if state != earlier:
            self._note_change(path, state)
            return False
        whole: bool | None = False
        with suppress(OSError):  # Windows locks a file that is being copied
            whole = is_whole(Path(path))
        return whole or settles >= (_SETTLES_IF_UNKNOWN if whole is None else _SETTLES_IF_CUT_SHORT)

    def _note_change(self, path: str, state: tuple[int, int] | None) -> None:
        parent, name = os.path.split(path)
        files = self._folders.get(parent, _Folder()).files
        if state is None:
            del self._waiting[path]
            files.pop(name, None)
        else:
            self._waiting[path] = (state, time.monotonic())
            files[name] = state


def _state(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
