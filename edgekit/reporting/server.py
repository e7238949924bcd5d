"""The small web server behind the review page and the live view."""

import hmac
import ipaddress
import os
import secrets
import socket
import threading
from typing import TypeVar
from urllib.parse import quote

import flask
from cheroot import wsgi
from werkzeug.exceptions import HTTPException

from edgekit.errors import EdgekitError

LOOPBACK = "127.0.0.1"
TOKEN_VARIABLE = "EDGEKIT_TOKEN"
MIN_TOKEN_LENGTH = 16
_MAX_REQUEST_BYTES = 1 << 16
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Self = TypeVar("Self", bound="LocalServer")


class LocalServer:
    """Serves `app` at `url`, from threads of its own, for the length of a `with` block. Port 0 takes a free one."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._token = host, None if _is_loopback(host) else _choose_token()
        self.app = flask.Flask(__name__, static_folder=None)
        self.app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
        self.app.before_request(self._guard)
        self.app.after_request(_with_headers)
        self.app.register_error_handler(HTTPException, lambda error: _plain(error.description, error.code))
        self.app.register_error_handler(EdgekitError, lambda error: _plain(error, 409))
        self._server = wsgi.Server((host, port), self.app, numthreads=4, request_queue_size=32, shutdown_timeout=1)
        self._server.max_request_header_size = _MAX_REQUEST_BYTES
        self._thread = threading.Thread(target=self._server.serve, name="edgekit-web", daemon=True)

    def __enter__(self: Self) -> Self:
        try:
            self._server.prepare()
        except (OSError, ValueError) as error:
            host, port = self._server.bind_addr
            cause = getattr(error.__cause__, "strerror", error)
            raise EdgekitError(f"cannot serve on {host}, port {port}; choose another ({cause})") from error
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        self._thread.join()

    @property
    def url(self) -> str:
        """With the token, if one is needed."""
        host = socket.gethostname() if self._host in ("0.0.0.0", "::") else self._host
        query = f"?token={quote(self._token, safe='')}" if self._token else ""
        return f"http://{f'[{host}]' if ':' in host else host}:{self._server.bind_addr[1]}/{query}"

    def _guard(self) -> None:
        request = flask.request
        host = request.headers.get("Host", "")
        if self._token:
            # Each request carries it itself. A cookie would also go to every other port of this machine.
            if not hmac.compare_digest(request.args.get("token", "").encode(), self._token.encode()):
                flask.abort(403, "Open the whole address that edgekit printed, with its token.")
        elif not _is_loopback(host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]):
            # Another site can point a name of its own at this machine.
            flask.abort(403, "Open the address that edgekit printed.")
        followed_link = request.method == "GET" and request.headers.get("Sec-Fetch-Dest") == "document"
        foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site") and not followed_link
        if foreign or request.headers.get("Origin") not in (None, f"http://{host}", f"https://{host}"):
            flask.abort(403, "Requests from other sites are refused.")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _choose_token() -> str:
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(MIN_TOKEN_LENGTH)
    if len(token) < MIN_TOKEN_LENGTH:
        raise EdgekitError(f"{TOKEN_VARIABLE} needs at least {MIN_TOKEN_LENGTH} characters")
    return token


def _plain(message: object, status: int | None) -> flask.Response:
    return flask.Response(str(message), status, mimetype="text/plain")


def _with_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response
