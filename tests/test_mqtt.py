import getpass
import json
import os
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager
from urllib.parse import quote

import pytest
from field_files import START
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from servers import Server, eventually, free_port
from tools import require_tool

from edgekit.errors import InputError
from edgekit.records import Observation
from edgekit.runtime.mqtt import Delivery, Publisher
from edgekit.runtime.mqtt_broker import parse_broker
from edgekit.survey.database import Database
from edgekit.survey.values import to_columns

MOSQUITTO = shutil.which("mosquitto", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
PASSWORD = "Kw9z@q7/Vb#x"
PATIENCE_S = 60


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    require_tool(bool(MOSQUITTO and shutil.which("openssl")), "Mosquitto, with OpenSSL")
    folder = tmp_path_factory.mktemp("keys")
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -keyout {0}.key -out {0}.pem"
    signed = " -CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    for name, more in (("ca", " -addext keyUsage=keyCertSign"), ("broker", signed), ("rover", signed)):
        command = f"{new.format(name)} -subj /CN={name}{more}"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    subprocess.run(["mosquitto_passwd", "-b", "-c", folder / "passwords", "rover", PASSWORD], check=True)
    (folder / "topics").write_text("user rover\ntopic readwrite edgekit/#\ntopic readwrite farm/#\n")
    return folder


@pytest.fixture
def broker(keys, tmp_path):
    port, tls_port = free_port(), free_port()
    (tmp_path / "mosquitto.conf").write_text(
        f"user {getpass.getuser()}\npassword_file {keys}/passwords\nacl_file {keys}/topics\nset_tcp_nodelay true\n"
        f"listener {tls_port} 127.0.0.1\nrequire_certificate true\n"
        f"cafile {keys}/ca.pem\ncertfile {keys}/broker.pem\nkeyfile {keys}/broker.key\n"
        f"listener {port} 127.0.0.1\n"
    )
    with Server([MOSQUITTO, "-c", tmp_path / "mosquitto.conf"], port) as server:
        server.url, server.tls_port = f"mqtt://rover:{PASSWORD}@127.0.0.1:{port}", tls_port
        yield server


@contextmanager
def subscribed(broker):
    messages, confirmations = [], []
    client = Client(CallbackAPIVersion.VERSION2)
    client.username_pw_set("rover", PASSWORD)
    client.on_message = lambda _client, _data, message: messages.append(message)
    client.on_subscribe = lambda *answer: confirmations.append(answer)
    client.connect("127.0.0.1", broker.port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        eventually(lambda: confirmations)
        yield messages
    finally:
        client.disconnect()
        client.loop_stop()


def add_rows(path, numbers):
    keys = {"run_id": "run-1", "source": "a/#/+.jpg", "plot_id": "$SYS/#", "time_utc": START, "box_xyxy": (0, 0, 9, 9)}
    rows = [Observation(organ_id=str(number), status="measured", severity_pct=0.0, **keys) for number in numbers]
    database = Database(path, writing=True)
    with closing(database.sql), database.transaction():
        for columns in map(to_columns, rows):
            marks = ", ".join("?" * len(columns))
            database.sql.execute(
                f"INSERT INTO observations ({', '.join(columns)}) VALUES ({marks})", [*columns.values()]
            )
    return [json.dumps(row.to_dict()).encode() for row in rows]


def payloads(messages, count):
    eventually(lambda: len(messages) >= count)
    return [message.payload for message in messages]


@pytest.fixture
def survey(tmp_path):
    return tmp_path / "survey.gpkg"


def test_old_and_new_rows_arrive_in_order_and_each_destination_is_remembered(broker, survey):
    with subscribed(broker) as messages:
        lines = add_rows(survey, range(250))
        publisher = Publisher(survey, parse_broker(broker.url))
        assert payloads(messages, 250) == lines
        lines += add_rows(survey, [250])
        assert publisher.close(PATIENCE_S) == Delivery(251, 0, None)

        lines += add_rows(survey, [251])
        assert Publisher(survey, parse_broker(broker.url)).close(PATIENCE_S) == Delivery(1, 0, None)
        assert payloads(messages, 252) == lines
        assert {(message.topic, message.qos) for message in messages} == {("edgekit/observations", 1)}

        assert Publisher(survey, parse_broker(f"{broker.url}/farm/rover 1")).close(PATIENCE_S).published == 252
        eventually(lambda: messages[-1].topic == "farm/rover 1")


def test_it_catches_up_after_the_broker_was_down(broker, survey, caplog):
    add_rows(survey, range(3))
    publisher = Publisher(survey, parse_broker(broker.url))
    eventually(lambda: publisher.published == 3)
    broker.stop()
    add_rows(survey, range(3, 8))
    eventually(lambda: publisher.problem)
    broker.start()
    eventually(lambda: publisher.published == 8)
    broker.stop()
    lines = add_rows(survey, range(8, 10))
    delivery = publisher.close(PATIENCE_S)
    assert (delivery.published, delivery.left) == (8, 2)
    assert delivery.problem

    broker.start()
    with subscribed(broker) as messages:
        assert Publisher(survey, parse_broker(broker.url)).close(PATIENCE_S) == Delivery(2, 0, None)
        assert payloads(messages, 2) == lines
    assert "Rows wait in the survey" in caplog.text
    assert "Kw9z" not in caplog.text + str(survey.read_bytes())


def test_tls_is_verified_and_credentials_may_come_from_the_environment(broker, keys, survey, monkeypatch):
    monkeypatch.setenv("EDGEKIT_MQTT_USERNAME", "rover")
    monkeypatch.setenv("EDGEKIT_MQTT_PASSWORD", PASSWORD)
    add_rows(survey, range(2))
    files = {"ca": keys / "ca.pem", "certificate": keys / "rover.pem", "key": keys / "rover.key"}

    def deliver(host="127.0.0.1", **changes):
        return Publisher(survey, parse_broker(f"mqtts://{host}:{broker.tls_port}", **files | changes)).close(PATIENCE_S)

    assert "certificate verify failed" in deliver(ca=None).problem
    assert "mismatch" in deliver("localhost").problem
    assert deliver(certificate=None, key=None).left == 2
    assert deliver() == Delivery(2, 0, None)


@pytest.mark.parametrize(("password", "topic", "words"), [("wrong", "", "connection"), (PASSWORD, "/other", "a row")])
def test_what_the_broker_refuses_stays_in_the_survey(broker, survey, password, topic, words):
    add_rows(survey, range(2))
    url = f"mqtt://rover:{quote(password, '')}@127.0.0.1:{broker.port}{topic}"
    delivery = Publisher(survey, parse_broker(url)).close(PATIENCE_S)
    assert delivery == Delivery(0, 2, f"the broker refused {'the ' * (not topic)}{words} (Not authorized)")


def test_a_broker_that_never_answers_holds_up_neither_writing_nor_closing(survey):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        publisher = Publisher(survey, parse_broker(f"mqtt://127.0.0.1:{silent.getsockname()[1]}"))
        add_rows(survey, range(4))
        delivery = publisher.close(0.1)
    assert (delivery.published, delivery.left) == (0, 4)


def test_a_broker_without_mqtt_5_is_addressed_in_3_1_1(survey):
    add_rows(survey, [0])
    levels = []
    with socket.create_server(("127.0.0.1", 0)) as old:
        old.settimeout(PATIENCE_S)
        publisher = Publisher(survey, parse_broker(f"mqtt://127.0.0.1:{old.getsockname()[1]}"))
        for _ in range(2):
            with old.accept()[0] as client:
                levels.append(client.recv(1000)[8])
                client.sendall(b"\x20\x02\x00\x01")  # CONNACK: unacceptable protocol version
        publisher.close(0)
    assert levels == [5, 4]


@pytest.mark.parametrize(
    "url",
    [
        *("a:Kw9z@host", "http://a:Kw9z@host", "mqtt://a:Kw9z@host:port", "mqtt://a:Kw9z@", "mqtt://:Kw9z@host"),
        *("mqtt://a:Kw9z@host/#", "mqtt://host/a/+", "mqtt://host/%23", "mqtt://host/$SYS", "mqtt://host?pw=Kw9z"),
    ],
)
def test_a_bad_address_is_refused_without_its_password(url):
    with pytest.raises(InputError) as refusal:
        parse_broker(url)
    assert "Kw9z" not in str(refusal.value)


def test_certificates_are_checked_before_scouting_starts(tmp_path):
    with pytest.raises(InputError, match="need TLS"):
        parse_broker("mqtt://host", ca=tmp_path / "ca.pem")
    with pytest.raises(InputError, match=r"ca\.pem: not a readable CA"):
        parse_broker("mqtts://host", ca=tmp_path / "ca.pem")
