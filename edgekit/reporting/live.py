"""A page that shows what the cameras see, for aiming them."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import flask
import msgspec

from edgekit.records import Array, Box, Image
from edgekit.reporting.page import render_page
from edgekit.reporting.portraits import data_url
from edgekit.reporting.server import LOOPBACK, LocalServer
from edgekit.runtime.monitor import LiveState, Result

__all__ = ["PORT", "LiveState", "LiveView"]

PORT = 8765
_LONG_SIDE_PX = 1280
_JPEG = [cv2.IMWRITE_JPEG_QUALITY, 70]


class _Frame(NamedTuple):
    image: Image
    boxes: Sequence[Box] | Array
    results: Sequence[Result]
    time_s: float


class LiveView(LocalServer):
    """`with LiveView() as view: ...`, then open `view.url`.

    `show` and `update` only keep a reference, from any thread. All other work is done when a page asks for it.
    """

    def __init__(self, host: str = LOOPBACK, port: int = PORT) -> None:
        super().__init__(host, port)
        self._frames: dict[str, _Frame] = {}
        self._encoded: dict[str, tuple[float, str]] = {}
        self._state = LiveState()
        self.app.add_url_rule("/", "page", lambda: render_page("live", "Live view · edgekit", None, served=True))
        self.app.add_url_rule("/state", "state", self._snapshot)

    def show(
        self, camera: str, image: Image, boxes: Sequence[Box] | Array = (), results: Sequence[Result] = ()
    ) -> None:
        """A camera's newest frame, with one result for each box: None while that organ awaits its measurement.

        Nothing is copied, so do not change these objects before the camera's next `show`.
        """
        self._frames[camera] = _Frame(image, boxes, results, time.perf_counter())

    def update(self, state: LiveState) -> None:
        self._state = state

    def _snapshot(self) -> flask.Response:
        known_s = flask.request.args.get("after", -1.0, float)
        cameras = [self._camera(name, frame, known_s) for name, frame in self._frames.copy().items()]
        content = msgspec.json.encode({"state": self._state, "cameras": cameras}, enc_hook=_plain)
        return flask.Response(content, mimetype="application/json")

    def _camera(self, name: str, frame: _Frame, known_s: float) -> dict[str, Any]:
        height, width = frame.image.shape[:2]
        facts = {"name": name, "width": width, "height": height, "time_s": frame.time_s}
        facts["age_s"] = time.perf_counter() - frame.time_s
        if frame.time_s <= known_s:
            return facts
        encoded = self._encoded.get(name)
        if not encoded or encoded[0] != frame.time_s:  # a second watcher costs no second encoding
            scale = min(1, _LONG_SIDE_PX / max(width, height))
            small = cv2.resize(frame.image, (max(1, round(width * scale)), max(1, round(height * scale))))
            encoded = frame.time_s, data_url("jpeg", cv2.imencode(".jpg", small, _JPEG)[1].tobytes())
            self._encoded[name] = encoded
        results = [*frame.results, *[None] * (len(frame.boxes) - len(frame.results))]
        marks = [_mark(box, result) for box, result in zip(frame.boxes, results, strict=False)]
        return facts | {"picture": encoded[1], "marks": marks}


def _mark(box: Box | Array, result: Result) -> dict[str, Any]:
    keys = ("severity_pct", "severity_method", "label", "reason")
    return {"box": box, **{key: getattr(result, key, None) for key in keys}}


def _plain(value: Any) -> object:
    return dict(value) if isinstance(value, Mapping) else value.tolist()
