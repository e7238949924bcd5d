"""The program that holds one camera open. `connection.py` runs it, and explains why it is a process of its own.

It reads a `CameraSpec` as a line of JSON, and after that one byte for each frame that has been collected. Its standard
output is the shared memory for a frame. Its reports go to standard error, among the libraries' own messages.
"""

import ctypes
import ctypes.util
import json
import math
import mmap
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any, NoReturn

import cv2
import numpy as np

_RELEASE_WAIT_S = 0.3
_MAX_LAG_S = 1.0
_CLOCK_DRIFT = 0.001
_GST_PARSE_FLAG_FATAL_ERRORS = 1


class _GError(ctypes.Structure):
    _fields_ = (("domain", ctypes.c_uint32), ("code", ctypes.c_int), ("message", ctypes.c_char_p))


class StreamClock:
    """Dates frames by the stream's timestamps, so that one which waited in a network buffer does not pass for new."""

    def __init__(self) -> None:
        self._stamp_s = self._offset_s = math.inf
        self._caught_up = False

    def capture_time(self, stamp_s: float, now: float) -> float | None:
        """None for a frame that is too old to use."""
        step_s, self._stamp_s = stamp_s - self._stamp_s, stamp_s
        offset_s = now - stamp_s
        # The frames that queued while the stream was opened come in a burst.
        self._caught_up |= step_s > -math.inf and self._offset_s - offset_s <= abs(step_s) / 2
        self._offset_s = min(offset_s, self._offset_s + step_s * _CLOCK_DRIFT) if step_s > 0 else offset_s
        return stamp_s + self._offset_s if self._caught_up and offset_s - self._offset_s < _MAX_LAG_S else None


def _report(*words: object) -> None:
    os.write(2, f"\nedgekit {json.dumps(words)}\n".encode())


def _refuse(reason: str) -> NoReturn:
    _report("refused", reason)
    sys.exit()


def _open(kind: str, target: str, mode: dict[str, int]) -> cv2.VideoCapture:
    if kind == "usb":
        return _open_usb(target, mode)
    if kind == "pipeline":
        if not re.search(r"GStreamer:\s+YES", cv2.getBuildInformation()):
            _refuse(
                "this OpenCV was built without GStreamer, as all of PyPI's are. Uninstall it, and use the system's "
                "(JetPack's, or apt install python3-opencv) from a virtual environment with --system-site-packages"
            )
        _check_pipeline(target)
        return cv2.VideoCapture(target, cv2.CAP_GSTREAMER)
    # Each further decoding thread holds back one more frame.
    threads = [cv2.CAP_PROP_N_THREADS, 1 + (cv2.getNumberOfCPUs() > 2)] if hasattr(cv2, "CAP_PROP_N_THREADS") else []
    capture = cv2.VideoCapture(target, cv2.CAP_FFMPEG, threads)
    if target.startswith("http") and capture.get(cv2.CAP_PROP_FRAME_COUNT) > 1:
        _refuse("this is a recording, not a live stream; download it and scout the file")
    return capture


def _check_pipeline(pipeline: str) -> None:
    """OpenCV runs whatever part of a faulty pipeline can be built, and then waits in silence."""
    library = ctypes.util.find_library("gstreamer-1.0-0" if os.name == "nt" else "gstreamer-1.0")
    if library is None:
        return
    gst, error = ctypes.CDLL(library), ctypes.POINTER(_GError)()
    gst.gst_init(None, None)
    gst.gst_parse_launch_full.restype = ctypes.c_void_p
    built = gst.gst_parse_launch_full(os.fsencode(pipeline), None, _GST_PARSE_FLAG_FATAL_ERRORS, ctypes.byref(error))
    if error:
        _report("malformed", error.contents.message.decode(errors="replace"))
        sys.exit()
    gst.gst_object_unref(ctypes.c_void_p(built))


def _open_usb(device: str, mode: dict[str, int]) -> cv2.VideoCapture:
    if device.isdigit():
        capture = cv2.VideoCapture(int(device), cv2.CAP_DSHOW if os.name == "nt" else cv2.CAP_AVFOUNDATION)
    elif not Path(device).exists():
        sys.exit("no such camera is plugged in")
    elif not os.access(device, os.R_OK | os.W_OK):
        _refuse("permission denied; join the group that owns cameras with: sudo usermod -aG video $USER")
    else:
        capture = cv2.VideoCapture(device, cv2.CAP_V4L2)
    # Uncompressed, USB 2 carries 1080p at only 5 frames a second. V4L2 wants the format first, and DirectShow last.
    compressed = (cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
    size = [(cv2.CAP_PROP_FRAME_WIDTH, mode["width"]), (cv2.CAP_PROP_FRAME_HEIGHT, mode["height"])]
    for setting, value in (compressed, *size, (cv2.CAP_PROP_FPS, mode["fps"]), compressed):
        capture.set(setting, value)
    return capture


def _serve(capture: cv2.VideoCapture, memory: int, clock: StreamClock | None, free: threading.Semaphore) -> None:
    shared: Any = None
    while capture.grab():
        captured_at: float | None = time.monotonic()
        if clock:
            captured_at = clock.capture_time(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, time.monotonic())
        if captured_at is None:
            _report("late")
            continue
        free.acquire()
        if sys.stdin.closed:
            return
        decoded, image = capture.retrieve(shared)
        if not decoded:  # one damaged frame, as a loose USB cable gives
            free.release()
            continue
        if shared is None:
            if image.shape[2:] != (3,):
                _refuse("it does not give colour pictures in BGR")
            os.ftruncate(memory, image.nbytes)
            shared = np.frombuffer(mmap.mmap(memory, image.nbytes), np.uint8).reshape(image.shape)
            shared[:] = image
        elif image is not shared:
            sys.exit("the size of its pictures changed")
        _report("frame", captured_at, image.shape)
    _report("ended")


def _follow_parent(free: threading.Semaphore) -> None:
    """Ends this process when edgekit closes the camera or is killed, even in the middle of a read that hangs."""
    while os.read(0, 1):
        free.release()
    sys.stdin.close()
    free.release()
    time.sleep(_RELEASE_WAIT_S)
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    memory = os.dup(1)
    os.dup2(2, 1)
    cv2.setNumThreads(1)
    spec = json.loads(sys.stdin.readline())
    free = threading.Semaphore()
    threading.Thread(target=_follow_parent, args=(free,), daemon=True).start()
    capture = _open(spec["kind"], spec["target"], spec["mode"])
    try:
        if capture.isOpened():
            _serve(capture, memory, StreamClock() if spec["target"].startswith("rtsp") else None, free)
    finally:
        capture.release()


if __name__ == "__main__":
    main()
