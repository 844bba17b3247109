"""One transaction across several clients. The initiator has "orders", and the joiner "stock"."""

import gc
import queue
import signal
import threading

import pytest

import bank
import tmd
from bank import book
from proxy import lose


@pytest.fixture
def tx(client, connect):
    with client.begin() as tx:
        orders = connect("psycopg")
        tx.enlist("orders", orders)
        book(orders, tx.id)
        yield tx
        if not tx.receipt:
            tx.rollback()


@pytest.fixture
def stock(connect):
    return connect("pymysql")


def join(tx, stock):
    part = tmd.Client(bank.SOCKET).join(tx.token())
    part.enlist("stock", stock)
    book(stock, part.id)
    return part


@pytest.mark.parametrize(
    ("ending", "outcome"),
    [("commit", tmd.Outcome.COMMITTED), ("rollback", tmd.Outcome.ROLLED_BACK)],
)
def test_the_initiator_decides_for_all(client, auditor, connect, driver, ending, outcome):
    resource, connection = bank.resource_of(driver), connect(driver)
    tx = client.begin()
    with client.join(tx.token()) as part:
        assert (part.id, part.token()) == (tx.id, tx.token())
        part.enlist(resource, connection)
        book(connection, part.id)
    assert part.wait_for(0.01) is None
    getattr(tx, ending)()
    assert part.wait() is outcome
    assert auditor.ledgers_with(tx.id) == ({resource} if ending == "commit" else set())
    book(connection, part.id + "+")
    assert not bank.autocommits(connection)


def test_callbacks_tell_even_if_the_part_is_dropped(auditor, tx, stock, caplog):
    outcomes = queue.Queue()
    with join(tx, stock) as part:
        part.on_outcome(lambda outcome: 1 / 0)
        part.on_outcome(lambda outcome: outcomes.put((outcome, bank.is_broken(stock))))
    del part
    gc.collect()
    tx.commit()
    assert outcomes.get(timeout=bank.PATIENCE) == (tmd.Outcome.COMMITTED, False)
    assert auditor.committed(tx.id)
    assert "ZeroDivisionError" in caplog.text


def test_an_exception_in_the_joiner_rolls_everything_back(auditor, tx, stock):
    outcomes = []
    with pytest.raises(ZeroDivisionError), join(tx, stock) as part:
        part.on_outcome(outcomes.append)
        raise ZeroDivisionError
    part.on_outcome(outcomes.append)
    assert [*outcomes, part.wait()] == 3 * [tmd.Outcome.ROLLED_BACK]
    pytest.raises(tmd.RolledBack, tx.commit)
    assert auditor.rolled_back(tx.id)


def test_a_joiner_that_cannot_prepare(auditor, tx, connect, proxies):
    proxies["stock"].before("XA PREPARE", lose)
    part = join(tx, connect("mysqlclient", proxies["stock"].port))
    pytest.raises(tmd.RolledBack, part.prepare)
    assert part.wait() is tmd.Outcome.ROLLED_BACK
    pytest.raises(tmd.RolledBack, tx.commit)
    assert auditor.rolled_back(tx.id)


def test_a_joiner_that_has_not_prepared(auditor, tx, stock):
    part = join(tx, stock)
    pytest.raises(tmd.UsageError, part.wait)
    pytest.raises(tmd.RolledBack, tx.commit)
    pytest.raises(tmd.RolledBack, part.prepare)
    assert auditor.rolled_back(tx.id)


def test_a_prepared_joiner_cannot_roll_back_but_can_leave(auditor, tx, stock):
    with pytest.raises(ZeroDivisionError), join(tx, stock) as part:
        part.prepare()
        raise ZeroDivisionError
    pytest.raises(tmd.UsageError, part.rollback)
    assert part.leave() is part.wait() is tmd.Outcome.UNKNOWN
    tx.commit()
    assert auditor.committed(tx.id)


def test_ctrl_c_ends_only_the_wait(auditor, tx, stock):
    part = join(tx, stock)
    part.prepare()
    with pytest.raises(KeyboardInterrupt):
        threading.Timer(0.05, signal.pthread_kill, [threading.get_ident(), signal.SIGINT]).start()
        part.wait()
    tx.commit()
    assert part.wait() is tmd.Outcome.COMMITTED
    assert auditor.committed(tx.id)


@pytest.mark.parametrize("ending", ["pass", "signal.raise_signal(signal.SIGKILL)"])
def test_a_process_that_ends_after_preparing_does_not_stop_the_commit(auditor, tx, python, ending):
    finished = python(f"""
        import signal
        stock = bank.connect("mysqlclient")
        with tmd.Client(bank.SOCKET).join({tx.token()!r}) as part:
            part.enlist("stock", stock)
            bank.book(stock, part.id)
        {ending}
    """)
    assert (finished.returncode, finished.stderr) == (
        0 if ending == "pass" else -signal.SIGKILL,
        "",
    )
    tx.commit()
    assert auditor.committed(tx.id)


def test_refuses_a_wrong_or_late_token(client, tx):
    token = tx.token()
    for wrong in ("", "no token", token + "\0", token[:-1] + ("0" if token[-1] != "0" else "1")):
        pytest.raises(tmd.JoinRefused, client.join, wrong)
    tx.rollback()
    assert bank.eventually(lambda: client.outcome(tx.id) is tmd.Outcome.ROLLED_BACK)
    pytest.raises(tmd.JoinRefused, client.join, token)


def test_a_join_that_was_expected_is_missed(tx):
    tx.expect_joins(1)
    with pytest.raises(tmd.RolledBack, match="expected 1"):
        tx.commit()
