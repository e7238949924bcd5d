"""Single properties from an XMP packet, which devices often write too loosely for an XML parser."""

import re

from edgekit.geo.fix import reading_of


class Xmp:
    def __init__(self, packet: object) -> None:
        if isinstance(packet, tuple) and packet:  # as some releases of Pillow give a TIFF's
            packet = packet[0]
        if isinstance(packet, bytes):
            packet = packet.decode(errors="replace")
        self._packet = packet if isinstance(packet, str) else ""

    def text(self, name: str) -> str:
        """XMP writes a property either as an attribute or as an element. `name` is a regular expression."""
        match = re.search(rf"""{name}(?:\s*=\s*["']|>)([^"'<]*)""", self._packet)
        return match[1].strip() if match else ""

    def number(self, *names: str) -> float | None:
        """The first of these that is present, as a decimal or a fraction."""
        for name in names:
            above, slash, below = self.text(name).partition("/")
            value, divisor = reading_of(above), reading_of(below) if slash else 1
            if value is not None and divisor:
                return reading_of(value / divisor)
        return None
