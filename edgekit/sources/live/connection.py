"""One attempt to hold a camera open.

OpenCV runs in a process of its own, because a thread could not do three things: give up a read that never returns and
so free the device, outlive a crash in a driver, and keep FFmpeg's and GStreamer's messages, which quote passwords, off
the terminal. Frames cross in shared memory.
"""

import json
import mmap
import os
import re
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO

import numpy as np

from edgekit.records import Image
from edgekit.sources.live.passwords import hide_passwords_of
from edgekit.sources.live.spec import CameraSpec

_EXIT_WAIT_S = 0.5
_LOG_LEVELS = {"OPENCV_LOG_LEVEL": "WARNING", "OPENCV_FFMPEG_LOGLEVEL": "24", "GST_DEBUG": "0"}
_LOG_PREFIX = re.compile(r"^(?:\[[^\]]*\]\s*)+(?:global \S+ (?:\(\d+\) )?\S+ )?(?:OpenCV \| GStreamer warning: )?")
_NOISE = re.compile(
    r"backend is generally available|unable to start pipeline|have not been created|(?:Cannot|to) query"
)
_REFUSED_LOGIN = re.compile(r"(?:failed:|error) 40[13]\b|Unauthorized|Not authorized|Forbidden", re.IGNORECASE)


class Connection:
    def __init__(self, spec: CameraSpec, on_frame: Callable[[Image, float], None], on_late: Callable[[], None]) -> None:
        """The picture that `on_frame` gets is overwritten once it returns."""
        self._spec, self._on_frame, self._on_late = spec, on_frame, on_late
        self._messages: deque[str] = deque(maxlen=20)
        self._refusal: str | None = None
        self.played_out = False
        self.over = threading.Event()
        self._memory = _shared_memory()
        command = [sys.executable, "-u", str(Path(__file__).with_name("capture.py"))]
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=self._memory, stderr=subprocess.PIPE, env=os.environ | _LOG_LEVELS
        )
        self._send(json.dumps(asdict(spec)).encode() + b"\n")  # other users can read a command line
        self._reader = threading.Thread(target=self._read_reports, name="camera reader", daemon=True)
        self._reader.start()

    def close(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        self._reader.join(_EXIT_WAIT_S)
        self._process.kill()
        with suppress(subprocess.TimeoutExpired):  # stuck in a driver, even a killed process lingers
            self._process.wait(_EXIT_WAIT_S)
        self._reader.join(_EXIT_WAIT_S)

    def refusal(self) -> str | None:
        """Why another attempt would end in the same way, if that is known."""
        if any(map(_REFUSED_LOGIN.search, list(self._messages))):
            return "the camera refused the user name or password"
        return self._refusal

    def last_message(self) -> str | None:
        return self._hidden(self._messages[-1]) if self._messages else None

    def _hidden(self, message: str) -> str:
        return hide_passwords_of(self._spec.target, message)

    def _send(self, content: bytes) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has ended, which the reader notices
            self._process.stdin.write(content)
            self._process.stdin.flush()

    def _read_reports(self) -> None:
        assert self._process.stderr
        shared = None
        try:
            for line in self._process.stderr:
                match json.loads(line[8:]) if line.startswith(b"edgekit [") else line.decode(errors="replace").strip():
                    case ["frame", captured_at, shape]:
                        if shared is None:
                            shared = np.frombuffer(mmap.mmap(self._memory.fileno(), 0), np.uint8).reshape(shape)
                        self._on_frame(shared, captured_at)
                        self._send(b".")
                        self._messages.clear()
                    case ["late"]:
                        self._on_late()
                    case ["ended"]:
                        self.played_out = self._spec.ends
                    case ["refused", reason]:
                        self._refusal = reason
                    case ["malformed", fault]:
                        self._refusal = f"GStreamer cannot build the pipeline: {self._hidden(fault)}"
                    case str(message) if message and not _NOISE.search(message):
                        self._messages.append(_LOG_PREFIX.sub("", message))
        finally:
            self._process.stderr.close()
            self._memory.close()
            self.over.set()


def _shared_memory() -> IO[bytes]:
    """A file without a name, so that nothing is left behind. On Linux it never touches the SD card."""
    if hasattr(os, "memfd_create"):
        return os.fdopen(os.memfd_create("edgekit frame"), "r+b")
    return tempfile.TemporaryFile()
