"""The client and its transactions: options, errors, and drivers of the application's own."""

import asyncio
import datetime
import pickle
import threading

import psycopg
import pytest

import bank
import tmd
from bank import book, execute


@pytest.fixture
def both(connect):
    return connect("psycopg"), connect("pymysql")


def test_tells_the_outcome_later(client, both):
    with client.begin() as committed:
        bank.transfer(committed, *both)
    with client.begin() as undone:
        bank.transfer(undone, *both)
        assert client.outcome(undone.id) is tmd.Outcome.IN_PROGRESS
        undone.rollback()
    assert client.outcome(committed.id) is tmd.Outcome.COMMITTED
    assert bank.eventually(lambda: client.outcome(undone.id) is tmd.Outcome.ROLLED_BACK)
    pytest.raises(tmd.UsageError, client.outcome, committed.id + "\0")


def test_without_a_daemon(tmp_path):
    with pytest.raises(tmd.Unavailable, match=r"none\.sock"):
        tmd.Client(tmp_path / "none.sock", connect_timeout=0).begin()


def test_reads_the_tls_files(tmp_path):
    tls = tmd.TlsOptions(tmp_path / "ca.pem", tmp_path / "me.pem", tmp_path / "me.key")
    address = f"tls://127.0.0.1:{bank.URLS['orders'].port}"
    with pytest.raises(tmd.Unavailable, match=r"ca\.pem"):
        tmd.Client(address, tls=tls, connect_timeout=0).begin()


@pytest.mark.parametrize(
    "options",
    [
        *({"timeout": bad} for bad in (0, -1, 1e30, float("nan"), "5", None)),
        {"patience": datetime.timedelta(days=2)},
        {"isolation": "snapshot"},
    ],
    ids=str,
)
def test_refuses_bad_options(client, options):
    with pytest.raises(tmd.UsageError, match=next(iter(options))):
        client.begin(**options)


@pytest.mark.parametrize(
    ("resource", "misuse"),
    [
        ("nowhere", tmd.Misuse.UNKNOWN_RESOURCE),
        ("orders\0", tmd.Misuse.UNKNOWN_RESOURCE),
        ("stock", tmd.Misuse.WRONG_DIALECT),
    ],
)
def test_a_refused_enlist_changes_nothing(client, auditor, both, resource, misuse):
    with client.begin() as tx:
        with pytest.raises(tmd.UsageError) as refusal:
            tx.enlist(resource, both[0])
        assert (refusal.value.misuse, refusal.value.id) == (misuse, tx.id)
        bank.transfer(tx, *both)
    assert auditor.committed(tx.id)


def test_refuses_what_is_no_blocking_connection(client, both):
    asynchronous = asyncio.run(psycopg.AsyncConnection.connect(bank.URLS["orders"].geturl()))
    with client.begin() as tx:
        for stranger in (None, "postgresql://", both[0].cursor(), asynchronous):
            with pytest.raises(tmd.UsageError, match="no blocking connection"):
                tx.enlist("orders", stranger)
    asyncio.run(asynchronous.close())


def test_ends_only_once(client, both):
    with client.begin() as tx:
        bank.transfer(tx, *both)
        pytest.raises(tmd.UsageError, tx.finish)
    for again in (tx.commit, tx.rollback, lambda: tx.enlist("orders", both[0])):
        assert pytest.raises(tmd.UsageError, again).value.misuse is tmd.Misuse.ALREADY_ENDED
    assert tx.receipt.id == tx.id


def test_a_block_does_not_end_quietly_after_a_swallowed_rollback(client, auditor, both):
    auditor.terminate("stock", bank.session_of(both[1]))
    with pytest.raises(tmd.UsageError, match="rolled back"), client.begin() as tx:
        pytest.raises(tmd.RolledBack, bank.transfer, tx, *both)


def test_the_timeout_ends_the_connections(client, auditor, both):
    timeout = datetime.timedelta(milliseconds=1500)
    with pytest.raises(tmd.RolledBack, match="time"), client.begin(timeout=timeout) as tx:
        bank.transfer(tx, *both)
        execute(both[0], "UPDATE accounts SET balance = 0 WHERE id = 4")
        assert bank.eventually(lambda: not auditor.is_locked("orders", 4))
    assert auditor.rolled_back(tx.id)


def test_damage_is_a_mixed_outcome(client, auditor, connect, proxies):
    def roll_back_by_hand():
        gid = bank.scalar(auditor.on["orders"], "SELECT gid FROM pg_prepared_xacts")
        execute(auditor.on["orders"], f"ROLLBACK PREPARED '{gid}'")

    proxies["orders"].before("COMMIT PREPARED", roll_back_by_hand)
    with pytest.raises(tmd.HeuristicMixed) as error, client.begin() as tx:
        bank.transfer(tx, connect("psycopg", proxies["orders"].port), connect("pymysql"))
    assert error.value.damaged_resources == ("orders",)
    assert tx.receipt is None


def test_a_silent_daemon_is_an_unknown_outcome(client, auditor, connect, proxies, daemon):
    proxies["orders"].before("PREPARE TRANSACTION", daemon.pause)
    with pytest.raises(tmd.OutcomeUnknown) as error, client.begin(patience=0.1) as tx:
        bank.transfer(tx, connect("psycopg", proxies["orders"].port), connect("pymysql"))
    daemon.resume()
    assert auditor.settles()
    outcome = client.outcome(error.value.id)
    assert auditor.committed(tx.id) == (outcome is tmd.Outcome.COMMITTED)


def test_errors_can_cross_processes():
    cause = tmd.DatabaseError("deadlock", "40P01")
    error = tmd.RolledBack("summary", "detail", "hint", "id", "orders", cause, retryable=True)
    copy = pickle.loads(pickle.dumps(error))
    assert (type(copy), vars(copy), str(copy)) == (type(error), vars(error), str(error))


def test_run_passes_other_exceptions_on(client, auditor, both):
    attempts = []

    def body(tx):
        attempts.append(tx)
        bank.transfer(tx, *both)
        raise LookupError

    assert pytest.raises(LookupError, client.run, body).traceback[-1].name == "body"
    (tx,) = attempts
    assert auditor.rolled_back(tx.id)
    pytest.raises(tmd.UsageError, tx.commit)
    assert not any(map(bank.is_broken, both))


def test_run_gives_up_after_its_attempts(client, both):
    attempts = []

    def body(tx):
        attempts.append(tx.id)
        tx.enlist("orders", both[0])
        execute(both[0], "DO $$ BEGIN RAISE serialization_failure; END $$")

    pytest.raises(psycopg.errors.SerializationFailure, client.run, body, attempts=3)
    assert len(set(attempts)) == 3


def test_threads_share_a_client(client, auditor, connect):
    ids = []

    def work(orders, stock):
        for _ in range(10):
            ids.append(client.run(lambda tx: bank.transfer(tx, orders, stock)).id)

    threads = [
        threading.Thread(target=work, args=(connect(orders), connect(stock)))
        for orders in bank.POSTGRES_DRIVERS
        for stock in bank.MYSQL_DRIVERS
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(set(ids)) == 10 * len(threads)
    assert all(map(auditor.committed, ids))


def test_a_second_thread_cannot_barge_in(client, auditor, connect, proxies):
    refusals = []
    with client.begin() as tx:
        proxies["orders"].before(
            "PREPARE", lambda: refusals.append(pytest.raises(tmd.UsageError, tx.rollback))
        )
        bank.transfer(tx, connect("psycopg", proxies["orders"].port), connect("pymysql"))
    assert refusals[0].match("two threads")
    assert auditor.committed(tx.id)


class OwnDriver(tmd.Connection):
    """As docs/python.md describes it. It raises an exception in place of `fails_at`."""

    dialect = tmd.Dialect.MYSQL

    def __init__(self, connection, fails_at=None):
        self.connection = connection
        self.fails_at = fails_at

    def state(self):
        return tmd.State.UNKNOWN if self.connection.open else tmd.State.BROKEN

    def run(self, sql):
        if self.fails_at and self.fails_at in sql:
            raise LookupError("a fault of the driver")
        try:
            return tmd.Result(rows=execute(self.connection, sql) or ())
        except self.connection.OperationalError as error:
            return tmd.Result(error=tmd.DatabaseError(error.args[1], code=error.args[0]))

    def close(self):
        if self.connection.open:
            self.connection.close()


def transfer_with_own_driver(tx, orders, stock, **settings):
    tx.enlist("orders", orders)
    tx.enlist("stock", OwnDriver(stock, **settings))
    book(orders, tx.id)
    book(stock, tx.id)


def test_a_driver_of_ones_own(client, auditor, both):
    with client.begin() as tx:
        transfer_with_own_driver(tx, *both)
    assert auditor.committed(tx.id)


def test_its_exception_is_the_cause_of_a_rollback(client, auditor, both):
    with pytest.raises(tmd.RolledBack, match="LookupError") as error, client.begin() as tx:
        transfer_with_own_driver(tx, *both, fails_at="XA PREPARE")
    assert isinstance(error.value.__cause__, LookupError)
    assert auditor.rolled_back(tx.id)
    assert bank.is_broken(both[1])


def test_its_exception_does_not_hide_a_commit(client, auditor, both, caplog):
    with client.begin() as tx:
        transfer_with_own_driver(tx, *both, fails_at="XA COMMIT")
    assert auditor.committed(tx.id)
    assert "a fault of the driver" in caplog.text
