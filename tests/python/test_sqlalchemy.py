"""tmd.sqlalchemy.Session."""

import gc

import pytest
import sqlalchemy
from sqlalchemy import Column, Integer, String, event, exc, orm, text

import bank
import tmd
import tmd.sqlalchemy
from proxy import lose

OnOrders = orm.declarative_base()
OnStock = orm.declarative_base()


class Entry:
    __tablename__ = "ledger"
    id = Column(String, primary_key=True)
    amount = Column(Integer, default=0)


class OrdersEntry(Entry, OnOrders):
    pass


class StockEntry(Entry, OnStock):
    pass


NEWEST_PSYCOPG = "psycopg2" if sqlalchemy.__version__.startswith("1.") else "psycopg"


@pytest.fixture(params=[(NEWEST_PSYCOPG, "pymysql"), ("psycopg2", "mysqldb")], ids="+".join)
def engines(request, proxies):
    engines = {}
    for (name, proxy), driver in zip(proxies.items(), request.param, strict=True):
        url = bank.url_via(name, proxy.port).replace("://", f"+{driver}://")
        style = {"future": True} if "pymysql" in request.param else {}  # 1.4 has two
        engines[name] = sqlalchemy.create_engine(url, pool_size=1, max_overflow=0, **style)
    yield engines
    for engine in engines.values():
        assert engine.pool.checkedout() == 0
        engine.dispose()


@pytest.fixture
def sessions(client, engines):
    return orm.sessionmaker(
        class_=tmd.sqlalchemy.Session,
        client=client,
        resources=engines,
        binds={OnOrders: engines["orders"], OnStock: engines["stock"]},
    )


@pytest.fixture
def session(sessions):
    with sessions() as session:
        yield session


def transfer(session, suffix=""):
    id = session.global_transaction().id + suffix
    session.add_all([OrdersEntry(id=id), StockEntry(id=id)])
    return id


def connection_to(session, engine):
    return session.connection(bind_arguments={"bind": engine})


def test_flushes_and_commits_again_and_again(auditor, session, engines):
    connects = []
    for engine in engines.values():
        event.listen(engine, "connect", lambda *details: connects.append(details))
    for _ in range(3):
        id = transfer(session)
        session.commit()
        assert auditor.ledgers_with(id) == {"orders", "stock"}
        assert session.receipt == (id, ())
    assert len(connects) == 2


def test_a_block_commits_or_rolls_back(auditor, sessions):
    with sessions.begin() as session:
        committed = transfer(session)
    with pytest.raises(ZeroDivisionError), sessions.begin() as session:
        undone = transfer(session)
        session.flush()
        raise ZeroDivisionError
    assert auditor.committed(committed)
    assert auditor.rolled_back(undone)


@pytest.mark.parametrize("ending", ["rollback", "close", "invalidate"])
def test_other_endings_roll_back(auditor, session, ending):
    id = transfer(session)
    session.flush()
    getattr(session, ending)()
    assert auditor.rolled_back(id)
    id = transfer(session)
    session.commit()
    assert auditor.committed(id)


def test_enlists_only_the_engines_that_it_uses(auditor, session, engines):
    session.commit()
    assert session.receipt is None
    session.add(StockEntry(id=session.global_transaction().id))
    session.flush()
    assert engines["orders"].pool.checkedout() == 0
    session.commit()
    assert auditor.ledgers_with(session.receipt.id) == {"stock"}


def test_commits_a_connection_that_was_enlisted_by_hand(auditor, session, connect):
    tx = session.global_transaction(timeout=30)
    pytest.raises(tmd.UsageError, session.global_transaction, timeout=5)
    bank.transfer(tx, connect("psycopg"), connect("pymysql"))
    session.commit()
    assert auditor.committed(tx.id)


def test_events_come_in_their_usual_order(auditor, session):
    ids, seen = [], []
    event.listen(session, "before_commit", lambda session: ids.append(transfer(session)))
    event.listen(session, "after_commit", lambda _: seen.append(auditor.ledgers_with(ids[0])))
    session.commit()
    assert seen == [{"orders", "stock"}]


def test_a_failed_flush_rolls_everything_back(auditor, session):
    id = transfer(session)
    session.flush()
    session.add(StockEntry(id=id + "+", amount="no number"))
    pytest.raises(exc.DBAPIError, session.commit)
    session.rollback()
    assert auditor.rolled_back(id)


def test_nested_transactions_are_savepoints(auditor, session):
    with session.begin_nested():  # which is the engines' first use
        kept = transfer(session)
    with pytest.raises(ZeroDivisionError), session.begin_nested():
        undone = transfer(session, "+")
        session.flush()
        raise ZeroDivisionError
    assert not auditor.ledgers_with(kept)
    session.commit()
    assert auditor.committed(kept)
    assert auditor.rolled_back(undone)


def test_a_no_vote_leaves_the_session_as_after_a_rollback(auditor, session, proxies):
    proxies["stock"].before("XA PREPARE", lose)
    entry = OrdersEntry(id=session.global_transaction().id + "+")
    session.add(entry)
    id = transfer(session)
    pytest.raises(tmd.RolledBack, session.commit)
    assert sqlalchemy.inspect(entry).transient
    assert auditor.rolled_back(id)
    with session.begin():
        id = transfer(session)
    assert auditor.committed(id)


@pytest.mark.parametrize(("resource", "sql"), [("orders", "COMMIT PRE"), ("stock", "XA COMMIT")])
def test_a_connection_lost_after_the_decision_is_no_error(auditor, session, proxies, resource, sql):
    proxies[resource].before(sql, lose)
    for _ in range(2):
        id = transfer(session)
        session.commit()
        assert auditor.committed(id)


@pytest.mark.parametrize("resource", ["orders", "stock"])
def test_a_stray_commit_fails_and_is_a_no_vote(auditor, session, engines, resource):
    id = transfer(session)
    session.flush()
    pytest.raises(
        exc.DBAPIError, connection_to(session, engines[resource]).get_transaction().commit
    )
    pytest.raises(tmd.RolledBack, session.commit)
    assert auditor.rolled_back(id)


def test_an_engine_that_is_no_resource_stays_unusable(client, engines):
    resources = {"orders": engines["orders"]}
    with tmd.sqlalchemy.Session(engines["stock"], client=client, resources=resources) as session:
        for _ in range(2):
            with pytest.raises(tmd.UsageError, match="not among") as refusal:
                session.execute(text("SELECT 1"))
    assert bank.URLS["stock"].password not in str(refusal.value)


def test_nothing_runs_without_the_daemon(engines, tmp_path):
    absent = tmd.Client(tmp_path / "none.sock", connect_timeout=0)
    with tmd.sqlalchemy.Session(engines["stock"], client=absent, resources=engines) as session:
        for _ in range(2):
            pytest.raises(tmd.Unavailable, session.execute, text("SELECT 1"))


def test_refuses_other_ways_to_commit(client, engines, sessions):
    pytest.raises(tmd.UsageError, sessions, twophase=True)
    with (
        engines["stock"].connect() as connection,
        tmd.sqlalchemy.Session(connection, client=client, resources=engines) as session,
        pytest.raises(tmd.UsageError, match="bound to engines"),
    ):
        session.execute(text("SELECT 1"))


def test_options_of_the_engine_and_of_the_session(sessions, engines):
    strict = engines["orders"].execution_options(isolation_level="SERIALIZABLE")
    with sessions(read_only=["stock"]) as session:
        session.bind_mapper(OnOrders, strict)
        level = connection_to(session, strict).scalar(text("SHOW transaction_isolation"))
        assert level == "serializable"
        transfer(session)
        with pytest.raises(exc.DBAPIError, match="READ ONLY"):
            session.flush()


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_dropped_session_leaves_no_branch_in_the_pool(auditor, sessions):
    session = sessions()
    undone = transfer(session)
    session.flush()
    del session
    gc.collect()
    gc.collect()  # for the connections, which the first round had to keep
    with sessions.begin() as session:
        id = transfer(session)
    assert auditor.committed(id)
    assert auditor.rolled_back(undone)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_connection_that_outlives_its_session_fails(sessions, engines):
    with connection_to(sessions(), engines["orders"]) as connection:
        gc.collect()
        pytest.raises(exc.DBAPIError, connection.execute, text("SELECT 1"))


def test_nothing_runs_after_a_failed_enlist(auditor, session, engines, proxies):
    loose = engines["orders"].execution_options(isolation_level="AUTOCOMMIT")
    id = session.global_transaction().id
    orders = connection_to(session, loose)
    proxies["stock"].before("XA START", lose)
    pytest.raises(tmd.RolledBack, connection_to, session, engines["stock"])
    pytest.raises(
        exc.SQLAlchemyError, orders.execute, text(f"INSERT INTO ledger VALUES ('{id}', 0)")
    )
    pytest.raises(tmd.RolledBack, session.commit)
    assert auditor.rolled_back(id)


@pytest.mark.parametrize("resource", ["orders", "stock"])
def test_closing_a_connection_is_a_no_vote(auditor, session, engines, resource):
    id = transfer(session)
    session.flush()
    with connection_to(session, engines[resource]) as connection:
        raw = connection.connection.dbapi_connection
    assert bank.is_broken(raw)
    pytest.raises(tmd.RolledBack, session.commit)
    assert auditor.rolled_back(id)


def test_the_receipt_is_that_of_the_last_transaction(session):
    transfer(session)
    session.commit()
    transfer(session)
    session.rollback()
    assert session.receipt is None
