"""Where rows are published, and with which credentials."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from edgekit.errors import InputError
from edgekit.sources.live.passwords import escape_password, hide_passwords

DEFAULT_TOPIC = "edgekit/observations"
_PORTS = {"mqtt": 1883, "mqtts": 8883}
_MAX_TOPIC_BYTES = 1000


@dataclass(frozen=True, slots=True)
class Broker:
    host: str
    port: int
    topic: str
    tls: ssl.SSLContext | None
    username: str | None
    password: str | None = field(repr=False)

    @property
    def name(self) -> str:
        return f"{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}/{self.topic}"


def parse_broker(
    url: str, *, ca: Path | None = None, certificate: Path | None = None, key: Path | None = None
) -> Broker:
    """`mqtt[s]://[USER[:PASSWORD]@]HOST[:PORT][/TOPIC]`. Nothing is connected yet.

    Credentials that the URL lacks come from EDGEKIT_MQTT_USERNAME and EDGEKIT_MQTT_PASSWORD.
    """
    shown = hide_passwords(url if "://" in url else f"://{url}").removeprefix("://")
    try:
        parts = urlsplit(escape_password(url.strip()))
        host, port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
        valid = parts.scheme in _PORTS and bool(host.encode("idna")) and not parts.query
    except (ValueError, KeyError):
        valid = False
    if not valid:
        raise InputError(f"{shown}: not a broker's address; write it as mqtts://HOST[:PORT][/TOPIC] or mqtt://...")
    topic = unquote(parts.path).strip("/") or DEFAULT_TOPIC
    if "#" in url.rpartition("@")[2] or re.search(r"^\$|[+#]", topic) or not topic.isprintable():
        raise InputError(f"{shown}: a topic cannot start with $, or hold +, # or a control character")
    if len(topic.encode()) > _MAX_TOPIC_BYTES:
        raise InputError(f"{host}: the topic is longer than the limit of {_MAX_TOPIC_BYTES} bytes")
    if parts.scheme == "mqtt" and (ca or certificate or key):
        raise InputError(f"{shown}: certificates need TLS; start the address with mqtts://")
    username = unquote(parts.username or "") or os.environ.get("EDGEKIT_MQTT_USERNAME")
    password = unquote(parts.password or "") or os.environ.get("EDGEKIT_MQTT_PASSWORD")
    if password and not username:
        raise InputError(f"{shown}: a password needs a user name, in the address or in EDGEKIT_MQTT_USERNAME")
    return Broker(
        host, port, topic, _tls(ca, certificate, key) if parts.scheme == "mqtts" else None, username, password
    )


def _tls(ca: Path | None, certificate: Path | None, key: Path | None) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=ca)
    except OSError as error:
        raise InputError(f"{ca}: not a readable CA certificate in PEM form ({error.strerror})") from error
    if key and not certificate:
        raise InputError(f"{key}: a key needs its client certificate")
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password=os.environ.get("EDGEKIT_MQTT_KEY_PASSWORD", ""))
    except OSError as error:
        raise InputError(
            f"{certificate}: not a readable client certificate with its key ({error.strerror}). "
            "An encrypted key needs EDGEKIT_MQTT_KEY_PASSWORD"
        ) from error
    return context
