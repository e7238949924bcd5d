"""Publishing a survey's rows to an MQTT broker. It needs the `mqtt` extra.

The survey is the only queue: scouting hands nothing over, and so cannot be held up, and a broker that was out of reach
for a second or a week is caught up in the same way.
"""

import json
import logging
import math
import threading
import time
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from paho.mqtt.client import Client, MQTTv5, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from edgekit.errors import SurveyError
from edgekit.runtime.mqtt_broker import Broker
from edgekit.survey.outbox import Outbox

DRAIN_S = 5.0
_PAGE_ROWS = 200
_POLL_S = 0.2  # with the page, this caps catching up at 1,000 rows a second, and leaves the processor to scouting
_SAVE_EVERY_S = 5.0
_KEEPALIVE_S = 15
_FIRST_RETRY_S, _LONGEST_RETRY_S = 0.5, 15.0

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Delivery:
    published: int
    left: int
    """Rows that the broker has not acknowledged. The next publisher on this survey sends them."""
    problem: str | None


class Publisher:
    """Starts at once, in its own thread. Each row arrives at least once, in order."""

    def __init__(self, survey: str | PathLike[str], broker: Broker) -> None:
        self.published = 0
        self.problem: str | None = None
        """Why the broker is out of reach, while it is."""
        self._broker = broker
        self._outbox = Outbox(Path(survey), broker.name)
        self._protocol = MQTTv5  # in which a broker can say that it refused a row
        self._saved_at = -math.inf
        self._closing, self._abandoned = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_publishing, name="mqtt", daemon=True)
        self._thread.start()

    def close(self, drain_s: float = DRAIN_S) -> Delivery:
        """Call it after the last row is committed. It waits up to `drain_s` for the broker."""
        self._closing.set()
        try:
            self._thread.join(drain_s)
        finally:
            self._abandoned.set()
            self._thread.join(2 * _POLL_S)
            self._save()
        try:
            left = self._outbox.count_waiting()
        finally:
            self._outbox.close()
        return Delivery(self.published, left, (self.problem or "time ran out") if left else None)

    def _keep_publishing(self) -> None:
        pause_s = _FIRST_RETRY_S
        while not self._abandoned.is_set():
            last_try, published, protocol = self._closing.is_set(), self.published, self._protocol
            try:
                self._connect_and_publish()
                return
            except (OSError, SurveyError) as error:
                if self._protocol != protocol or self._abandoned.is_set():
                    continue
                if self.problem != (problem := getattr(error, "strerror", None) or str(error)):
                    log.warning("MQTT %s: %s. Rows wait in the survey.", self._broker.name, problem)
                self.problem = problem
            if self.published > published:
                pause_s = _FIRST_RETRY_S
            elif last_try:
                return
            self._save()
            self._closing.wait(pause_s)
            pause_s = min(2 * pause_s, _LONGEST_RETRY_S)

    def _connect_and_publish(self) -> None:
        """Returns when closing, with nothing left to send."""
        client = Client(CallbackAPIVersion.VERSION2, f"edgekit{uuid.uuid4().hex[:16]}", protocol=self._protocol)
        client.username_pw_set(self._broker.username, self._broker.password)
        if self._broker.tls:
            client.tls_set_context(self._broker.tls)
        try:
            self._connect(client)
            while not self._abandoned.is_set():
                closing = self._closing.is_set()
                if not self._publish_page(client) and closing:
                    return
                if time.monotonic() - self._saved_at > _SAVE_EVERY_S:
                    self._save()
                self._closing.wait(_POLL_S)
                _exchange(client, 0)
        finally:
            client.disconnect()

    def _connect(self, client: Client) -> None:
        answers: list[ReasonCode] = []
        client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.append(reason)
        client.connect(self._broker.host, self._broker.port, _KEEPALIVE_S)
        with suppress(ConnectionError):
            while not answers and not self._abandoned.is_set():
                _exchange(client, _POLL_S)
        if not answers or answers[0] == "Unsupported protocol version":
            if answers:
                self._protocol = MQTTv311
            raise ConnectionError("the broker hung up; check the port, mqtt:// against mqtts://, and the certificates")
        if answers[0].is_failure:
            raise ConnectionError(f"the broker refused the connection ({answers[0]})")

    def _publish_page(self, client: Client) -> int:
        answers: dict[int, ReasonCode] = {}
        client.on_publish = lambda _client, _data, mid, reason, _properties: answers.update({mid: reason})
        page = self._outbox.waiting(_PAGE_ROWS)
        sent = deque(
            (fid, client.publish(self._broker.topic, json.dumps(row.to_dict()), qos=1).mid) for fid, row in page
        )
        while sent and not self._abandoned.is_set():
            _exchange(client, _POLL_S)
            while sent and sent[0][1] in answers:
                fid, mid = sent.popleft()
                if answers[mid].is_failure:
                    raise ConnectionError(f"the broker refused a row ({answers[mid]})")
                self._outbox.acknowledged_fid = fid
                self.published += 1
        if self.problem and not sent:
            log.info("MQTT %s: connected again.", self._broker.name)
            self.problem = None
        return len(page)

    def _save(self) -> None:
        self._saved_at = time.monotonic()
        with suppress(SurveyError):  # at worst, some rows are sent twice
            self._outbox.save()


def _exchange(client: Client, wait_s: float) -> None:
    if client.loop(wait_s):
        raise ConnectionError("the connection was lost")
