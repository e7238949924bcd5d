"""The wires that a live receiver talks over. Every fault is an OSError."""

import socket
from typing import Protocol

POLL_S = 0.1
_CONNECT_S = 3.0
_CHUNK_BYTES = 1 << 16


class Link(Protocol):
    def read(self) -> bytes:
        """As soon as there are any bytes; empty after POLL_S without."""

    def write(self, content: bytes) -> None: ...

    def close(self) -> None: ...


class SerialLink:
    def __init__(self, device: str, baud: int) -> None:
        import serial

        try:
            self._port = serial.Serial(device, baud, timeout=POLL_S, write_timeout=1, exclusive=True)
        except OSError:
            raise
        except Exception as error:  # a baud rate that the port lacks, or termios.error from one that just vanished
            raise OSError(str(error)) from error

    def read(self) -> bytes:
        first = self._port.read(1)
        return first + self._port.read(min(self._port.in_waiting, _CHUNK_BYTES))

    def write(self, content: bytes) -> None:
        self._port.write(content)

    def close(self) -> None:
        self._port.close()


class TcpLink:
    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.create_connection((host, port), _CONNECT_S)
        self._socket.settimeout(POLL_S)

    def read(self) -> bytes:
        try:
            content = self._socket.recv(_CHUNK_BYTES)
        except TimeoutError:
            return b""
        if not content:
            raise ConnectionError("the connection was closed")
        return content

    def write(self, content: bytes) -> None:
        self._socket.sendall(content)

    def close(self) -> None:
        self._socket.close()


class UdpLink:
    """Listens, and answers whoever spoke last."""

    def __init__(self, host: str, port: int) -> None:
        self._socket = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.settimeout(POLL_S)
        try:
            self._socket.bind((host, port))
        except OSError:
            self._socket.close()
            raise

    def read(self) -> bytes:
        try:
            content, self._peer = self._socket.recvfrom(_CHUNK_BYTES)
        except (TimeoutError, ConnectionResetError):  # Windows reports an answer that found nobody
            return b""
        return content

    def write(self, content: bytes) -> None:
        self._socket.sendto(content, self._peer)

    def close(self) -> None:
        self._socket.close()
