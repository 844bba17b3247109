"""A SQLAlchemy session whose commit() is atomic over all its engines.

    Session = sessionmaker(
        class_=tmd.sqlalchemy.Session,
        client=tmd.Client("/run/tmd/tmd.sock"),
        resources={"orders": orders_engine, "stock": stock_engine},
        binds={Order: orders_engine, Item: stock_engine},
    )

Invariant: the session commits and rolls back its connections only after tmd has ended the
transaction, when they have nothing left to commit.
"""

import functools
import weakref
from collections.abc import Collection, Mapping
from typing import Any, Unpack

from sqlalchemy import event, orm
from sqlalchemy.engine import Connection, Engine

from tmd import Client, Error, Misuse, Receipt, RolledBack, Transaction, Unavailable, UsageError
from tmd._options import TransactionOptions

__all__ = ["Session"]


class Session(orm.Session):
    """Enlists each engine on first use. `resources` has tmd's name for each of them.

    The resources in `read_only` skip the prepare, and their databases refuse writes.
    """

    def __init__(
        self,
        bind: Engine | None = None,
        *,
        client: Client,
        resources: Mapping[str, Engine],
        read_only: Collection[str] = (),
        transaction_options: TransactionOptions | None = None,
        **settings: Any,
    ) -> None:
        for setting in ("twophase", "autocommit"):
            if settings.get(setting):
                raise UsageError(f"a tmd session cannot have {setting}=True", "tmd does the commit")
        if isinstance(read_only, str) or not set(read_only) <= set(resources):
            raise UsageError("read_only must be a list of names that are in resources")
        super().__init__(bind, **settings)
        self._tmd_client = client
        self._tmd_resources = resources
        self._tmd_read_only = read_only
        self._tmd_options = transaction_options or {}
        self._tmd_work: _Work | None = None
        self.receipt: Receipt | None = None  # of the last transaction, if that committed

    def global_transaction(self, **options: Unpack[TransactionOptions]) -> Transaction:
        """The transaction behind the session's. If it has to begin one, `options` apply."""
        if self._tmd_work is None:
            outermost = self.get_transaction() or self.begin()
            tx = self._tmd_client.begin(**self._tmd_options | options)
            self.receipt = None
            self._tmd_work = _Work(tx, outermost)
        elif options:
            raise UsageError("cannot set options", "the transaction has already begun")
        return self._tmd_work.tx

    def commit(self) -> None:
        """Raises tmd.RolledBack, OutcomeUnknown or HeuristicMixed, and can then be used again."""
        try:
            super().commit()
        except Error:
            self.rollback()
            raise

    def _tmd_resource_of(self, connection: Connection) -> str:
        for name, engine in self._tmd_resources.items():
            if engine.pool is connection.engine.pool:  # which execution_options() keeps
                return name
        raise UsageError(
            f"cannot enlist {connection.engine!r}",
            "it is not among the session's resources",
            misuse=Misuse.UNKNOWN_RESOURCE,
        )


class _Work:
    """Stands in for the transaction of each of the session's connections.

    SQLAlchemy has no event between its last flush and its first commit. So this takes their places
    in the table that it commits from, and the first call ends them all.
    """

    is_active = True

    def __init__(self, tx: Transaction, outermost: Any) -> None:
        self.tx = tx
        self._locals: list[tuple[Connection, Any]] = []
        self._committed = False
        tx._on_end = self._spoil
        outermost._connections[self] = (self, self, True, False)  # in case it gets no connection

        # If the session is dropped, its connections must not reach their pool inside a branch.
        self.finalizer = weakref.finalize(outermost, self._drop)
        self.finalizer.atexit = False  # type: ignore[misc]

    def add(self, outermost: Any, connection: Connection, resource: str, read_only: bool) -> None:
        _, local, _, is_ours = outermost._connections[connection]
        if not is_ours:
            raise UsageError("a tmd session must be bound to engines, not to connections")
        raw = connection.connection.dbapi_connection
        self.tx.enlist(resource, raw, read_only=read_only or None)
        self._locals.append((connection, local))
        vars(connection)["close"] = functools.partial(_close_for_good, connection)
        entry = (connection, self, True, True)
        outermost._connections[connection] = outermost._connections[connection.engine] = entry

    def commit(self) -> None:
        if self._committed:
            return
        self.tx._on_end = None
        intact = all(local.is_active and not each.invalidated for each, local in self._locals)
        if not intact and self.tx.receipt is None:
            self.rollback()
            raise RolledBack(
                f"transaction {self.tx.id} was rolled back",
                "it had already ended on one of the session's connections",
                id=self.tx.id,
            )
        self.tx.commit()
        self._committed = True
        self._end_locals("commit")

    def rollback(self) -> None:
        self.tx._on_end = None
        self.tx._abandon()
        self._end_locals("rollback")

    def close(self) -> None:
        self.rollback()

    def invalidate(self) -> None:
        self.rollback()

    def _spoil(self) -> None:
        """The transaction has ended under the session, whose statements must now fail."""
        for connection, _ in self._locals:
            if not connection.closed:
                connection.invalidate()

    def _drop(self) -> None:
        self.tx._on_end = None
        self.tx._drop()

    def _end_locals(self, how: str) -> None:
        """The outcome stands, so an error here means only that the connection is lost."""
        while self._locals:
            connection, local = self._locals.pop()
            del vars(connection)["close"]
            if connection.closed:
                continue
            try:
                getattr(local, how)()
            except Exception:
                connection.invalidate()


def _close_for_good(connection: Connection) -> None:
    """Or the pool would lend the driver's connection out while tmd has it."""
    if not connection.closed:
        connection.invalidate()
        Connection.close(connection)


@event.listens_for(Session, "after_begin", insert=True)
def _enlist(session: Session, transaction: orm.SessionTransaction, connection: Connection) -> None:
    if transaction.parent is not None:
        return
    try:
        resource = session._tmd_resource_of(connection)
        session.global_transaction()
        assert session._tmd_work is not None
        session._tmd_work.add(transaction, connection, resource, resource in session._tmd_read_only)
    except BaseException as error:
        _withdraw(transaction, connection, untouched=isinstance(error, UsageError | Unavailable))
        raise


def _withdraw(outermost: Any, connection: Connection, untouched: bool) -> None:
    """Otherwise the next statement would find the connection, and run outside any branch."""
    _, local, should_commit, is_ours = outermost._connections.pop(connection)
    del outermost._connections[connection.engine]
    if not untouched:
        connection.invalidate()
    if is_ours:
        connection.close()
    elif should_commit:
        local.close()


@event.listens_for(Session, "after_commit", insert=True)
def _keep_receipt(session: Session) -> None:
    if session._tmd_work is not None and session._tmd_work.tx.receipt:
        session.receipt = session._tmd_work.tx.receipt


@event.listens_for(Session, "after_transaction_end", insert=True)
def _forget_work(session: Session, transaction: orm.SessionTransaction) -> None:
    if transaction.parent is None and session._tmd_work is not None:
        _keep_receipt(session)  # if Ctrl-C kept the session from hearing of the commit
        session._tmd_work.finalizer.detach()
        session._tmd_work = None
