"""Each driver in a transaction, beside one for the other database."""

import itertools
import threading

import MySQLdb.cursors
import psycopg
import psycopg2.extras
import pymysql
import pytest

import bank
import tmd
from bank import book, execute, scalar
from proxy import Proxy, lose

on_postgres = pytest.mark.parametrize("driver", bank.POSTGRES_DRIVERS)
on_mysql = pytest.mark.parametrize("driver", bank.MYSQL_DRIVERS)

PREPARE = {"orders": "PREPARE TRANSACTION", "stock": "XA PREPARE"}
COMMIT = {"orders": "COMMIT PREPARED", "stock": "XA COMMIT"}


class Pair:
    """`mine` is a connection of the driver under test."""

    def __init__(self, connect, driver, port=None, **settings):
        self.resource = bank.resource_of(driver)
        self.mine = connect(driver, port, **settings)
        self.other = connect("pymysql" if self.resource == "orders" else "psycopg")

    def transfer(self, tx):
        both = (self.mine, self.other)
        bank.transfer(tx, *(both if self.resource == "orders" else reversed(both)))


@pytest.fixture
def pair(connect, driver):
    return Pair(connect, driver)


@pytest.fixture
def proxied(connect, driver, proxies):
    proxy = proxies[bank.resource_of(driver)]
    return Pair(connect, driver, proxy.port), proxy


def test_commits_again_and_again(client, auditor, pair):
    for _ in range(8):  # psycopg starts to prepare statements after five
        with client.begin() as tx:
            pair.transfer(tx)
        assert tx.receipt == (tx.id, ())
        assert auditor.ledgers_with(tx.id) == {"orders", "stock"}


def test_an_exception_rolls_back(client, auditor, pair):
    with pytest.raises(ZeroDivisionError), client.begin() as tx:
        pair.transfer(tx)
        raise ZeroDivisionError
    assert tx.receipt is None
    assert auditor.rolled_back(tx.id)
    assert not bank.is_broken(pair.mine)


def test_commits_alone(client, auditor, pair):
    with client.begin() as tx:
        tx.enlist(pair.resource, pair.mine)
        book(pair.mine, tx.id)
    assert auditor.ledgers_with(tx.id) == {pair.resource}


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_comes_back_as_it_was(client, auditor, pair, autocommit, ending):
    bank.set_autocommit(pair.mine, autocommit)
    attributes = set(getattr(pair.mine, "__dict__", ()))
    tx = client.begin()
    pair.transfer(tx)
    getattr(tx, ending)()

    assert bank.autocommits(pair.mine) == autocommit
    assert set(getattr(pair.mine, "__dict__", ())) == attributes
    book(pair.mine, tx.id + "+")
    assert bool(auditor.ledgers_with(tx.id + "+")) == autocommit
    pair.mine.commit()
    assert auditor.ledgers_with(tx.id + "+") == {pair.resource}


@on_postgres
def test_draws_no_warning_from_the_server(client, pair, driver):
    notices = pair.mine.notices if driver == "psycopg2" else []
    if driver == "psycopg":
        pair.mine.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    for ending in ("commit", "rollback"):
        tx = client.begin()
        pair.transfer(tx)
        getattr(tx, ending)()
    execute(pair.mine, "DO $$ BEGIN RAISE WARNING 'this one'; END $$")
    assert len(notices) == 1, notices


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_stray_commit_fails(client, auditor, pair, autocommit):
    bank.set_autocommit(pair.mine, autocommit)
    with pytest.raises(bank.DRIVER_ERRORS, match=r"only_tmd_may_commit|XAER"), client.begin() as tx:
        pair.transfer(tx)
        pair.mine.commit()
    assert auditor.rolled_back(tx.id)
    assert not bank.is_broken(pair.mine)


@on_postgres
@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_nothing_is_written_after_a_stray_ending(client, auditor, pair, autocommit, ending):
    pair.mine.autocommit = autocommit
    with pytest.raises(tmd.RolledBack, match="had already ended"), client.begin() as tx:
        pair.transfer(tx)
        try:
            getattr(pair.mine, ending)()
        except bank.DRIVER_ERRORS:
            assert ending == "commit"
        with pytest.raises(bank.DRIVER_ERRORS, match="read-only"):
            book(pair.mine, tx.id)
        pair.mine.rollback()
    assert auditor.rolled_back(tx.id)
    assert pair.mine.autocommit == autocommit
    book(pair.mine, tx.id)


@on_mysql
@pytest.mark.parametrize("ending", ["commit", "rollback"])
def test_a_stray_ending_that_is_hushed_is_a_no_vote(client, auditor, pair, ending):
    with pytest.raises(tmd.RolledBack, match="tried to end"), client.begin() as tx:
        pair.transfer(tx)
        with pytest.raises(bank.DRIVER_ERRORS, match="XAER"):
            getattr(pair.mine, ending)()
        bank.book(pair.mine, "late")
    assert auditor.rolled_back(tx.id)
    assert not bank.is_broken(pair.mine)


@on_mysql
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("autocommit", [False, True])
def test_does_not_reconnect_inside_a_transaction(client, auditor, pair, autocommit):
    pair.mine.autocommit(autocommit)
    pair.mine.ping(True)  # mysqlclient would now reconnect in any call
    with pytest.raises(tmd.RolledBack), client.begin() as tx:
        pair.transfer(tx)
        auditor.terminate("stock", pair.mine.thread_id())
        for _ in range(3):
            with pytest.raises(bank.DRIVER_ERRORS):
                book(pair.mine, tx.id)
            with pytest.raises(bank.DRIVER_ERRORS):
                pair.mine.ping(True)
    assert auditor.rolled_back(tx.id)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_reconnect_behind_our_back_is_a_no_vote(client, auditor, connect):
    pair = Pair(connect, "pymysql")
    with pytest.raises(tmd.RolledBack, match="reconnect"), client.begin() as tx:
        pair.transfer(tx)
        pymysql.Connection.connect(pair.mine)
        book(pair.mine, tx.id + "+")
    assert auditor.rolled_back(tx.id)
    assert auditor.rolled_back(tx.id + "+")

    pair.mine.ping(True)
    with client.begin() as tx:
        pair.transfer(tx)
    assert auditor.committed(tx.id)


def test_leaves_an_open_transaction_alone(client, auditor, pair):
    with client.begin() as tx:
        book(pair.mine, tx.id)
        with pytest.raises(tmd.UsageError) as refusal:
            tx.enlist(pair.resource, pair.mine)
    assert refusal.value.misuse is tmd.Misuse.OPEN_TRANSACTION
    assert not auditor.ledgers_with(tx.id)
    pair.mine.commit()
    assert auditor.ledgers_with(tx.id) == {pair.resource}


def test_a_read_has_opened_a_transaction_too(client, pair):
    execute(pair.mine, "SELECT * FROM accounts")
    with client.begin() as tx, pytest.raises(tmd.UsageError, match="already in a transaction"):
        tx.enlist(pair.resource, pair.mine)


def test_cannot_be_enlisted_twice(client, auditor, pair):
    with client.begin() as tx, client.begin() as second:
        pair.transfer(tx)
        for each in (tx, second):
            with pytest.raises(tmd.UsageError, match="already in a transaction"):
                each.enlist(pair.resource, pair.mine)
    assert auditor.committed(tx.id)


def test_refuses_a_closed_connection(client, pair):
    pair.mine.close()
    with client.begin() as tx, pytest.raises(tmd.UsageError) as refusal:
        tx.enlist(pair.resource, pair.mine)
    assert refusal.value.misuse is tmd.Misuse.INVALID_CONNECTION


def test_closing_it_is_a_no_vote(client, auditor, pair):
    with pytest.raises(tmd.RolledBack) as error, client.begin() as tx:
        pair.transfer(tx)
        pair.mine.close()
    assert error.value.resource == pair.resource
    assert error.value.__cause__ is None
    assert auditor.rolled_back(tx.id)


def test_one_that_died_while_idle_ends_the_transaction(client, auditor, pair):
    auditor.terminate(pair.resource, bank.session_of(pair.mine))
    with pytest.raises(tmd.RolledBack) as error, client.begin() as tx:
        pair.transfer(tx)
    assert error.value.__cause__ is None
    assert bank.is_broken(pair.mine)


@pytest.mark.parametrize("step", [PREPARE, COMMIT], ids=["prepare", "commit"])
def test_a_lost_connection(client, auditor, proxied, step, caplog):
    pair, proxy = proxied
    proxy.before(step[pair.resource], lose)
    tx = client.begin()
    pair.transfer(tx)
    if step is PREPARE:
        pytest.raises(tmd.RolledBack, tx.commit)
        assert auditor.rolled_back(tx.id)
    else:
        tx.commit()
        assert auditor.committed(tx.id)
    assert bank.is_broken(pair.mine)
    assert not bank.is_broken(pair.other)
    assert not caplog.records


@pytest.mark.parametrize("driver", bank.PIPELINED_DRIVERS)
def test_gives_up_on_a_server_that_hangs(client, auditor, proxied):
    pair, proxy = proxied
    proxy.before("ROLLBACK", proxy.stall)
    tx = client.begin(patience=0.05)
    pair.transfer(tx)
    tx.rollback()
    assert bank.is_broken(pair.mine)
    assert auditor.rolled_back(tx.id)


@pytest.mark.parametrize("driver", ["pymysql", "mysqlclient"])
def test_gives_up_on_a_server_that_hangs_between_two_replies(pair):
    carrier = tmd._drivers.borrow(pair.mine)
    carrier.send(["SELECT 1", f"DO SLEEP({2 * bank.PATIENCE})"])
    assert carrier.receive(0.2)[-1].error
    carrier.release()
    assert not pair.mine.open


@pytest.mark.parametrize("step", [PREPARE, COMMIT], ids=["prepare", "commit"])
@pytest.mark.parametrize(
    "drivers",
    [
        *itertools.product(bank.POSTGRES_DRIVERS, bank.MYSQL_DRIVERS),
        *[(d, d) for d in bank.DRIVERS],
    ],
    ids="+".join,
)
def test_branches_go_in_parallel(client, connect, drivers, step):
    """Neither statement reaches its server before the other has been sent."""
    meeting = threading.Barrier(2, timeout=bank.PATIENCE)
    proxies = []
    try:
        with client.begin() as tx:
            for number, driver in enumerate(drivers):
                resource = bank.resource_of(driver)
                proxies.append(Proxy(bank.URLS[resource].port))
                proxies[-1].before(step[resource], meeting.wait)
                connection = connect(driver, proxies[-1].port)
                tx.enlist(resource, connection)
                book(connection, f"{tx.id}.{number}")
        assert not any(proxy.waiting() for proxy in proxies)
        assert not meeting.broken
    finally:
        for proxy in proxies:
            proxy.close()


def test_returns_early_and_keeps_the_connection_until_finish(client, auditor, connect, driver):
    pair = Pair(connect, driver)
    with client.begin() as tx:
        pair.transfer(tx)
        tx.commit(tmd.Until.DURABLE)
        if driver in ("psycopg", "pymysql", "mysqlclient"):
            with pytest.raises((tmd.UsageError, psycopg.OperationalError)):
                execute(pair.mine, "SELECT 1")
        elif driver == "psycopg2":  # which has waited as usual
            book(pair.mine, tx.id + "+")
            assert not auditor.ledgers_with(tx.id + "+")
    assert tx.receipt.pending == ()
    assert auditor.ledgers_with(tx.id) == {"orders", "stock"}
    assert not bank.is_broken(pair.mine)


def test_a_read_only_branch_cannot_write(client, pair):
    with pytest.raises(bank.DRIVER_ERRORS, match=r"(?i)read.only"), client.begin() as tx:
        tx.enlist(pair.resource, pair.mine, read_only=True)
        book(pair.mine, tx.id)
    book(pair.mine, tx.id)


@on_postgres
@pytest.mark.parametrize("autocommit", [False, True])
def test_honours_the_drivers_own_settings(client, pair, driver, autocommit):
    connection = pair.mine
    if driver == "psycopg":
        connection.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        connection.read_only, connection.autocommit = True, autocommit
    else:
        connection.set_session("SERIALIZABLE", readonly=True, autocommit=autocommit)

    def settings():
        return [scalar(connection, f"SHOW transaction_{s}") for s in ("isolation", "read_only")]

    before = settings()
    connection.rollback()
    with client.begin() as tx:
        tx.enlist("orders", connection)
        assert settings() == ["serializable", "on"]
    with client.begin(isolation="READ COMMITTED", read_only=False) as tx:
        tx.enlist("orders", connection)
        assert settings() == ["read committed", "off"]
    with client.begin(isolation=tmd.Isolation.READ_COMMITTED) as tx:
        tx.enlist("orders", connection, isolation=tmd.Isolation.REPEATABLE_READ)
        assert settings() == ["repeatable read", "on"]
    assert settings() == before


@on_postgres
def test_a_swallowed_error_is_the_cause_of_the_rollback(client, auditor, pair):
    with pytest.raises(tmd.RolledBack, match="division by zero"), client.begin() as tx:
        pair.transfer(tx)
        pytest.raises(bank.DRIVER_ERRORS, execute, pair.mine, "SELECT 1/0")
    assert auditor.rolled_back(tx.id)
    assert not bank.is_broken(pair.mine)


@on_postgres
def test_an_error_at_prepare_carries_its_state(client, auditor, pair):
    with pytest.raises(tmd.RolledBack) as error, client.begin() as tx:
        pair.transfer(tx)
        execute(pair.mine, "CREATE TABLE late (n INT UNIQUE DEFERRABLE INITIALLY DEFERRED)")
        execute(pair.mine, "INSERT INTO late VALUES (1), (1)")
    assert (error.value.id, error.value.resource) == (tx.id, "orders")
    assert error.value.database_error.sqlstate == "23505"
    assert not error.value.retryable
    assert auditor.rolled_back(tx.id)


@on_postgres
def test_savepoints_and_named_cursors_work(client, auditor, pair, driver):
    with client.begin() as tx:
        pair.transfer(tx)
        with pair.mine.cursor("named") as cursor:
            cursor.execute("SELECT id FROM accounts")
            assert len(cursor.fetchmany(3)) == 3
        if driver == "psycopg":
            with pair.mine.transaction():
                book(pair.mine, tx.id + "+")
                raise psycopg.Rollback
    assert auditor.committed(tx.id)
    assert auditor.rolled_back(tx.id + "+")


@pytest.mark.parametrize(
    ("driver", "settings"),
    [
        ("psycopg", {"row_factory": psycopg.rows.dict_row}),
        ("psycopg2", {"connection_factory": psycopg2.extras.RealDictConnection}),
        ("pymysql", {"cursorclass": pymysql.cursors.SSDictCursor, "use_unicode": False}),
        ("mysqlclient", {"cursorclass": MySQLdb.cursors.SSDictCursor, "use_unicode": False}),
    ],
)
def test_the_applications_row_format_does_not_matter(client, auditor, connect, driver, settings):
    with client.begin() as tx:
        Pair(connect, driver, **settings).transfer(tx)
    assert auditor.committed(tx.id)


@pytest.mark.parametrize(
    ("driver", "swallowed"),
    [(d, False) for d in bank.DRIVERS] + [(d, True) for d in bank.MYSQL_DRIVERS],
)
def test_run_starts_over_after_a_deadlock(client, auditor, connect, driver, swallowed):
    resource = bank.resource_of(driver)
    meeting = threading.Barrier(2, timeout=bank.PATIENCE)
    attempts, receipts = [], []

    def work(pair, first, second):
        connection = pair.mine

        def body(tx):
            attempts.append(tx.id)
            pair.transfer(tx)
            if resource == "orders":
                execute(connection, "SET LOCAL deadlock_timeout = 20")
            execute(connection, f"UPDATE accounts SET balance = balance + 1 WHERE id = {first}")
            if len(attempts) <= 2:
                meeting.wait()
            try:
                execute(
                    connection, f"UPDATE accounts SET balance = balance - 1 WHERE id = {second}"
                )
            except bank.DRIVER_ERRORS:
                if not swallowed:
                    raise

        receipts.append(client.run(body))

    threads = [
        threading.Thread(target=work, args=(Pair(connect, driver), *rows))
        for rows in ((2, 3), (3, 2))
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert len(attempts) > 2
    assert len(receipts) == 2
    assert {id for id in attempts if auditor.ledgers_with(id)} == {each.id for each in receipts}


def test_gives_up_on_a_server_that_hangs_while_psycopg2_is_put_back(
    client, auditor, connect, proxies
):
    pair = Pair(connect, "psycopg2", proxies["orders"].port)
    with client.begin(patience=1.5) as tx:
        pair.transfer(tx)
        proxies["orders"].before("BEGIN", proxies["orders"].stall)
    assert pair.mine.closed
    assert auditor.committed(tx.id)
