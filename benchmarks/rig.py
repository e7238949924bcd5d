"""A rover on a bench, in a process of its own: a Motion JPEG camera and a receiver on a pseudo-terminal."""

import multiprocessing
import os
import socket
import threading
import time
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

import cv2

from edgekit.scenes.field import render_field
from edgekit.scenes.recording import nmea_sentences
from edgekit.scenes.rover import RoverPass

_HEAD = b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n"


@dataclass(frozen=True)
class Rig:
    """Drives to and fro along a synthetic field. The scene is made at 30 frames a second, and played at `fps`."""

    size_wh: tuple[int, int] = (1920, 1080)
    fps: float = 30
    speed_m_s: float = 0.5
    fixes_per_s: float = 10
    dropout_every_s: float = float("inf")
    camera_dropout_s: float = 0.5
    gps_dropout_s: float = 3

    @contextmanager
    def running(self) -> Iterator[tuple[str, str]]:
        """Gives the camera's URL and the receiver's device."""
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=self._serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        try:
            yield ours.recv()
        finally:
            process.kill()
            process.join()

    def _serve(self, parent: Connection) -> None:
        drive = RoverPass(render_field(seed=100), speed_m_s=self.speed_m_s)
        one_way = [self._part(drive, frame) for frame in range(len(drive))]
        parts = one_way + one_way[-2:0:-1]
        near, far = os.openpty()
        tty.setraw(far)
        os.set_blocking(near, False)
        started = time.monotonic()
        threading.Thread(target=self._send_fixes, args=(drive, near, started), daemon=True).start()
        with socket.create_server(("127.0.0.1", 0)) as server:
            parent.send((f"http://127.0.0.1:{server.getsockname()[1]}/video", os.ttyname(far)))
            while True:
                with suppress(OSError), server.accept()[0] as client:
                    client.recv(4096)
                    client.sendall(_HEAD)
                    while not self._is_out(time.monotonic() - started, 1, self.camera_dropout_s):
                        frame = int((time.monotonic() - started) * self.fps) + 1
                        time.sleep(max(started + frame / self.fps - time.monotonic(), 0))
                        client.sendall(parts[frame % len(parts)])

    def _part(self, drive: RoverPass, frame: int) -> bytes:
        image = cv2.resize(drive.image(frame), self.size_wh, interpolation=cv2.INTER_AREA)
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
        return b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (len(jpeg), jpeg)

    def _send_fixes(self, drive: RoverPass, port: int, started: float) -> None:
        while True:
            time.sleep(1 / self.fixes_per_s)
            elapsed_s = time.monotonic() - started
            if not self._is_out(elapsed_s, 0.6, self.gps_dropout_s):
                with suppress(BlockingIOError):
                    os.write(port, nmea_sentences(drive.pose_at(elapsed_s * self.fps / 30), self.speed_m_s).encode())

    def _is_out(self, elapsed_s: float, share_of_round: float, length_s: float) -> bool:
        since_s = elapsed_s - share_of_round * self.dropout_every_s
        return since_s >= 0 and since_s % self.dropout_every_s < length_s
