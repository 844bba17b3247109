"""A transaction among the GIL, signals, the garbage collector, fork() and Python's shutdown."""

import contextlib
import functools
import gc
import os
import signal
import threading
import time
import weakref
from unittest import mock

import pytest

import bank
import tmd
from bank import book, execute

STEP = int(os.environ.get("TMD_TEST_SIGNAL_STEP", "150"))  # microseconds; at least 3


@pytest.fixture(params=[("psycopg", "pymysql"), ("psycopg2", "mysqlclient")], ids="+".join)
def drivers(request):
    return request.param


def ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def test_other_threads_run_while_the_daemon_is_awaited(client, auditor, connect, proxies, daemon):
    def wake_the_daemon_once_all_is_prepared():
        assert bank.eventually(lambda: len(auditor.prepared()) == 2)
        time.sleep(0.05)
        daemon.resume()

    waker = threading.Thread(target=wake_the_daemon_once_all_is_prepared)
    proxies["orders"].before("PREPARE", lambda: (daemon.pause(), waker.start()))
    with client.begin() as tx:
        bank.transfer(tx, connect("psycopg", proxies["orders"].port), connect("pymysql"))
    waker.join()
    assert auditor.committed(tx.id)


def test_ctrl_c_in_the_block_rolls_back(client, auditor, connect, drivers):
    both = [connect(driver) for driver in drivers]
    with pytest.raises(KeyboardInterrupt), client.begin() as tx:
        bank.transfer(tx, *both)
        signal.raise_signal(signal.SIGINT)
    assert auditor.rolled_back(tx.id)
    assert not any(map(bank.is_broken, both))


def test_ctrl_c_ends_the_wait_for_a_server_that_hangs(client, auditor, connect, proxies, drivers):
    for resource, statement in (("orders", "PREPARE TRANSACTION"), ("stock", "XA END")):
        proxy = proxies[resource]
        both = [
            connect(d, proxy.port if bank.resource_of(d) == resource else None) for d in drivers
        ]
        proxy.before(statement, lambda proxy=proxy: (time.sleep(0.1), ctrl_c(), proxy.stall())[-1])
        with pytest.raises(KeyboardInterrupt) as interrupt, client.begin() as tx:
            bank.transfer(tx, *both)
        assert isinstance(interrupt.value.__context__, tmd.RolledBack)
        assert auditor.rolled_back(tx.id)
        assert [bank.is_broken(each) for each in both] == [
            resource == "orders",
            resource == "stock",
        ]


def test_ctrl_c_while_the_daemon_decides_comes_afterwards(
    client, auditor, connect, daemon, drivers
):
    def interrupt_once_all_is_prepared():
        assert bank.eventually(lambda: len(auditor.prepared()) == 2)
        ctrl_c()
        daemon.resume()

    interrupter = threading.Thread(target=interrupt_once_all_is_prepared)
    with pytest.raises(KeyboardInterrupt), client.begin() as tx:
        bank.transfer(tx, *map(connect, drivers))
        daemon.pause()
        interrupter.start()
    interrupter.join()
    assert auditor.committed(tx.id) if tx.receipt else auditor.rolled_back(tx.id)


@pytest.fixture
def interrupted_after():
    """Runs work that gets a KeyboardInterrupt after so many seconds, and must let it pass."""

    def interrupt(number, frame):
        raise KeyboardInterrupt

    def interrupted_after(seconds, work):
        ignored = []  # by Python itself, if it strikes in a __del__ method
        with (
            mock.patch("sys.unraisablehook", lambda event: ignored.append(event.exc_type)),
            contextlib.suppress(KeyboardInterrupt),
        ):
            signal.setitimer(signal.ITIMER_REAL, seconds)
            work()
            assert bank.eventually(lambda: KeyboardInterrupt in ignored)

    previous = signal.signal(signal.SIGALRM, interrupt)
    yield interrupted_after
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, previous)


def test_a_signal_at_any_moment_of_a_commit(client, auditor, connect, drivers, interrupted_after):
    both = [connect(driver) for driver in drivers]
    for microseconds in range(20, 3000, STEP):
        with client.begin() as tx:
            bank.transfer(tx, *both)
            interrupted_after(microseconds / 1e6, tx.commit)
        assert auditor.committed(tx.id) or (auditor.rolled_back(tx.id) and not tx.receipt)
        both = [connect(d) if bank.is_broken(c) else c for d, c in zip(drivers, both, strict=True)]


def test_a_signal_at_any_moment_of_an_enlist(client, connect, driver, interrupted_after):
    connection = connect(driver)
    for microseconds in range(5, 600, STEP // 3):
        tx = client.begin()
        enlist = functools.partial(tx.enlist, bank.resource_of(driver), connection)
        interrupted_after(microseconds / 1e6, enlist)
        tx.rollback()
        if bank.is_broken(connection):
            connection = connect(driver)
        book(connection, tx.id)
        assert bank.scalar(connection, "SELECT 42") == 42
        connection.commit()


def test_run_does_not_start_over_after_ctrl_c(client, connect):
    orders = connect("psycopg")
    attempts = []

    def body(tx):
        attempts.append(tx.id)
        tx.enlist("orders", orders)
        try:
            execute(orders, "DO $$ BEGIN RAISE serialization_failure; END $$")
        finally:
            signal.raise_signal(signal.SIGINT)

    pytest.raises(KeyboardInterrupt, client.run, body)
    assert len(attempts) == 1


@pytest.mark.parametrize("in_a_cycle", [False, True])
def test_a_dropped_transaction_ends_its_connections(client, auditor, connect, driver, in_a_cycle):
    resource, connection = bank.resource_of(driver), connect(driver)
    bank.set_autocommit(connection, True)
    tx = client.begin()
    id = tx.id
    tx.enlist(resource, connection)
    execute(connection, "UPDATE accounts SET balance = 0 WHERE id = 5")
    tx.itself = tx if in_a_cycle else None
    with pytest.warns(ResourceWarning, match="dropped") as warnings:
        del tx
        gc.collect()
    assert id in str(warnings[0].message)
    pytest.raises(bank.DRIVER_ERRORS, book, connection, id)
    assert bank.eventually(lambda: not auditor.is_locked(resource, 5))
    assert 0 not in auditor.balances(5)


def test_a_dropped_commit_is_finished(client, auditor, connect, drivers):
    both = [connect(driver) for driver in drivers]
    tx = client.begin()
    bank.transfer(tx, *both)
    id = tx.commit(tmd.Until.DURABLE).id
    del tx
    assert auditor.ledgers_with(id) == {"orders", "stock"}
    assert not any(map(bank.is_broken, both))


def test_keeps_connections_alive_until_the_end_and_no_longer(auditor):
    with tmd.Client(bank.SOCKET).begin() as tx:
        stock = bank.connect("pymysql")
        watched = weakref.ref(stock)
        bank.transfer(tx, bank.connect("psycopg2"), stock)
        del stock
        gc.collect()
        assert watched()
    gc.collect()
    assert not watched()
    assert auditor.committed(tx.id)


def test_exits_cleanly_with_transactions_under_way(python, auditor):
    finished = python("""
        import threading
        client = tmd.Client(bank.SOCKET)
        busy = threading.Semaphore(0)
        def work(*drivers):
            both = [bank.connect(driver) for driver in drivers]
            while True:
                client.run(lambda tx: bank.transfer(tx, *both))
                busy.release()
        for drivers in zip(2 * bank.POSTGRES_DRIVERS, bank.MYSQL_DRIVERS):
            threading.Thread(target=work, args=drivers, daemon=True).start()
        tx = client.begin()
        bank.transfer(tx, bank.connect("psycopg"), bank.connect(bank.MYSQL_DRIVERS[-1]))
        print(tx.id)
        for _ in range(10):
            busy.acquire()
    """)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert auditor.rolled_back(finished.stdout.strip())


def test_a_child_has_its_own_ids_and_leaves_its_parents_transaction_alone(python, auditor):
    finished = python("""
        import os, sys
        client = tmd.Client(bank.SOCKET)
        client.begin().rollback()  # leaves a connection to the daemon in the pool
        def transfer():
            both = bank.connect("psycopg"), bank.connect("pymysql")
            print(client.run(lambda tx: bank.transfer(tx, *both)).id, flush=True)
        both = bank.connect("psycopg"), bank.connect("pymysql")
        with client.begin() as tx:
            bank.transfer(tx, *both)
            if os.fork() == 0:
                transfer()
                try:
                    tx.commit()
                except tmd.UsageError:
                    sys.exit()  # through the block's end and the collector
            assert os.wait()[1] == 0
        print(tx.id, flush=True)
        transfer()
    """)
    assert (finished.returncode, finished.stderr) == (0, "")
    ids = finished.stdout.split()
    assert len(set(ids)) == 3
    assert all(map(auditor.committed, ids))


def test_a_child_does_not_hide_its_parents_death(python, auditor):
    finished = python("""
        import os, signal, time
        tx = tmd.Client(bank.SOCKET).begin(timeout=3600)
        orders = bank.connect("psycopg")
        tx.enlist("orders", orders)
        bank.execute(orders, "UPDATE accounts SET balance = 0 WHERE id = 6")
        if (child := os.fork()) == 0:
            os.closerange(0, 3)
            time.sleep(3 * bank.PATIENCE)
            os._exit(0)
        print(child, flush=True)
        signal.raise_signal(signal.SIGKILL)
    """)
    child = int(finished.stdout)
    try:
        assert bank.eventually(lambda: not auditor.is_locked("orders", 6))
    finally:
        os.kill(child, signal.SIGKILL)


def test_a_child_cannot_end_its_parents_branches(python, auditor, drivers):
    finished = python(f"""
        import contextlib, os
        both = [bank.connect(driver) for driver in {drivers}]
        with tmd.Client(bank.SOCKET).begin() as tx:
            bank.transfer(tx, *both)
            if os.fork() == 0:
                for end in [each.rollback for each in both] + [each.close for each in both]:
                    with contextlib.suppress(*bank.DRIVER_ERRORS):
                        end()
                os._exit(0)
            assert os.wait()[1] == 0
        print(tx.id)
    """)
    assert (finished.returncode, finished.stderr) == (0, "")
    assert auditor.committed(finished.stdout.strip())
