"""tmd.Guard, tmd.Inbox and tmd.is_signed, through each driver and behind real routes."""

import http.server
import os
import queue
import subprocess
import threading
import time
import uuid
from pathlib import Path

import pytest

import bank
import tmd
from bank import book, execute
from tmd import Verdict

SECRET = "a secret of some length"


@pytest.fixture
def id():
    return str(uuid.uuid4())


@pytest.fixture
def connection(connect, driver):
    connection = connect(driver)
    tmd.Inbox(connection).create_table()
    return connection


@pytest.fixture(scope="module")
def requests():
    """What a receiver on loopback has got, and its URL."""
    got = queue.Queue()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            got.put((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield got, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture(scope="module")
def publish(tmp_path_factory, requests, auditor):
    """Into the outbox of "orders", where a daemon of its own has a route for each topic."""
    folder = tmp_path_factory.mktemp("relay")
    (folder / "secret").write_text(SECRET)
    config = "socket = 'sock'\ndata_dir = '.'\n"
    for name, url in bank.URLS.items():
        config += f"[resources.{name}]\nurl = '{url.geturl()}'\n"
        config += f"[outbox.{name}]\nfrom = 'orders'\ntopic = '{name}'\nto = 'resource:{name}'\n"
    config += f"[outbox.web]\nfrom = 'orders'\ntopic = 'web'\nto = '{requests[1]}'\n"
    (folder / "tmd.toml").write_text(config + "secret_file = 'secret'\n")

    def publish(topic, key, payload):
        column = "payload" if isinstance(payload, str) else "payload_bytes"
        with auditor.on["orders"].cursor() as cursor:
            cursor.execute(
                f"INSERT INTO tmd_outbox (topic, message_key, {column}) VALUES (%s, %s, %s)",
                (topic, key, payload),
            )

    def has_tables():
        try:
            execute(auditor.on["orders"], "SELECT 1 FROM tmd_outbox, tmd_inbox")
            execute(auditor.on["stock"], "SELECT 1 FROM tmd_inbox")
        except bank.DRIVER_ERRORS:
            return False
        return True

    program = Path(os.environ["TMD_BUILD_DIR"]) / "bin/tmd"
    with subprocess.Popen([program, "--config", folder / "tmd.toml"]) as daemon:
        try:
            assert bank.eventually(has_tables)
            yield publish
        finally:
            daemon.terminate()


def test_a_message_takes_effect_once(connection, auditor, id):
    inbox = tmd.Inbox(connection)

    def fail():
        book(connection, id)
        raise KeyError("a bug")

    with pytest.raises(KeyError, match="a bug"):
        inbox.receive(id, fail)
    assert not auditor.ledgers_with(id)
    assert inbox.receive(id, lambda: book(connection, id))
    assert not inbox.receive(id, pytest.fail)
    assert auditor.ledgers_with(id)

    assert not bank.autocommits(connection)
    book(connection, "after " + id)
    connection.rollback()
    assert not auditor.ledgers_with("after " + id)


def test_a_step_is_repeated_refused_or_fenced_off(connection, auditor, id):
    guard = tmd.Guard(connection)
    assert guard.step(f"{id}.action", lambda: '"é"') == (Verdict.RAN, '"é"')
    assert guard.step(f"{id}.action", pytest.fail) == (Verdict.REPEATED, '"é"')
    assert guard.step(f"{id}.compensation", lambda: None).verdict is Verdict.RAN

    assert guard.step(f"late-{id}.compensation", pytest.fail).verdict is Verdict.NEEDLESS
    assert guard.step(f"late-{id}.action", pytest.fail).http_status == 422

    def refuse():
        book(connection, id)
        raise tmd.Refusal("no funds")

    assert guard.once(f"poor-{id}", refuse) == (Verdict.REFUSED, "no funds")
    assert guard.once(f"poor-{id}", pytest.fail) == (Verdict.REFUSED, "no funds")
    assert not auditor.ledgers_with(id)


def test_mistakes_record_nothing(connection, id):
    inbox = tmd.Inbox(connection)

    async def later():
        pass

    with pytest.raises(tmd.UsageError, match="async"):
        inbox.receive(id, later)
    with pytest.raises(tmd.UsageError, match="cannot return a dict"):
        tmd.Guard(connection).once(id, dict)
    with pytest.raises(tmd.UsageError, match="keep"):
        tmd.Inbox(connection, keep=0)
    execute(connection, "SELECT * FROM accounts")
    with pytest.raises(tmd.UsageError, match="in a transaction"):
        inbox.receive(id, pytest.fail)
    connection.rollback()
    assert inbox.receive(id, lambda: None)


def test_a_handler_that_rolls_back_is_found_out(connection, id):
    inbox = tmd.Inbox(connection)
    with pytest.raises(tmd.OutcomeUnknown, match="has ended its transaction"):
        inbox.receive(id, connection.rollback)
    assert inbox.receive(id, lambda: None)


def test_ids_are_pruned_when_their_time_is_up(connect, id):
    inbox = tmd.Inbox(connect("psycopg"), keep=1)
    inbox.create_table()
    assert inbox.receive(id, lambda: None)
    assert bank.eventually(inbox.prune, 0.1)
    assert inbox.receive(id, lambda: None)


def test_consumes_what_a_route_delivers(publish, connection, driver, auditor):
    topic = bank.resource_of(driver)
    payloads = [bytes(range(256)), '{"é": "\\\\"}', b""]
    for payload in payloads:
        publish(topic, "clé", payload)
    got = []

    def handle(message):
        book(connection, message.id)
        got.append(message)

    inbox = tmd.Inbox(connection)
    assert bank.eventually(lambda: inbox.consume(topic, handle) == 0 and len(got) >= 3)
    assert [message[1:] for message in got] == [
        (topic, "clé", payload.encode() if isinstance(payload, str) else payload)
        for payload in payloads
    ]
    assert all(auditor.ledgers_with(message.id) for message in got)


def test_only_the_very_request_counts_as_signed(publish, requests, monkeypatch):
    publish("web", "a key", b"\0body")
    headers, body = requests[0].get(timeout=bank.PATIENCE)
    assert tmd.is_signed(headers, body, SECRET)
    assert not tmd.is_signed(headers, body + b" ", SECRET)
    assert not tmd.is_signed(headers, body, "another secret")
    for name in ("Idempotency-Key", "Tmd-Key", "Tmd-Topic", "Tmd-Signature"):
        assert not tmd.is_signed(dict(headers) | {name: "é"}, body, SECRET)
    later = time.time() + 3600
    monkeypatch.setattr(time, "time", lambda: later)
    assert not tmd.is_signed(headers, body, SECRET)
