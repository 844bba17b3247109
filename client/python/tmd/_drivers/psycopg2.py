"""psycopg2, which can only block, and keeps its own record of whether a transaction is open.

Invariant: while the branch is on the connection, psycopg2 believes in a transaction. Otherwise it
would begin a second one, and its commit() and rollback() would do nothing without a word. Only a
transaction of its own changes that belief, so the loan begins and ends with an empty one.
"""

import time
from collections.abc import Sequence
from typing import Any

import psycopg2
from psycopg2 import extensions

from tmd._connection import Result, State
from tmd._drivers.libpq import LibpqLoan
from tmd._drivers.psycopg2_libpq import PGconn
from tmd._drivers.watchdog import watchdog
from tmd._options import Isolation

_LEAST_PATIENCE = 1.0  # seconds

_ISOLATION = {
    extensions.ISOLATION_LEVEL_READ_UNCOMMITTED: Isolation.READ_COMMITTED,  # the same on PostgreSQL
    extensions.ISOLATION_LEVEL_READ_COMMITTED: Isolation.READ_COMMITTED,
    extensions.ISOLATION_LEVEL_REPEATABLE_READ: Isolation.REPEATABLE_READ,
    extensions.ISOLATION_LEVEL_SERIALIZABLE: Isolation.SERIALIZABLE,
    None: None,
}


class Psycopg2Loan(LibpqLoan):
    can_be_set_aside = False  # it would discard the reply, and run a statement in no transaction

    _patience = _LEAST_PATIENCE

    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        self._pgconn = PGconn(connection)
        self._autocommit = connection.autocommit
        self._read_only = connection.readonly
        self.isolation = _ISOLATION[connection.isolation_level]
        self.read_only = bool(connection.readonly)

    def _state(self) -> State:
        if self._connection.async_:
            return State.BROKEN
        state = super()._state()
        believes = not self._holds and self._connection.status != extensions.STATUS_READY
        return State.IN_TRANSACTION if believes and state is State.IDLE else state

    def receive(self, timeout: float | None) -> Sequence[Result]:
        self._patience = max(timeout or 0, _LEAST_PATIENCE)
        return super().receive(timeout)

    def _take(self) -> int:
        self._connection.set_session(readonly=True, autocommit=False)
        self._execute("COMMIT")  # behind psycopg2's back, and after its BEGIN
        return int(self._connection.fileno())

    def _restore(self) -> None:
        connection = self._connection
        if connection.closed:
            return
        watchdog.arm(self, time.monotonic() + self._patience, self._shut_down)
        try:
            if connection.status != extensions.STATUS_READY:
                self._execute("BEGIN")  # or the server would log a warning
                connection.commit()
            connection.readonly = self._read_only
            if self._autocommit:
                # In this mode psycopg2 keeps them on the server. It took them back for the loan.
                connection.set_session(
                    connection.isolation_level, connection.readonly, connection.deferrable, True
                )
        except psycopg2.Error:
            self.close()
        finally:
            if not watchdog.disarm(self):
                self.close()

    def _execute(self, sql: str) -> None:
        with extensions.cursor(self._connection) as cursor:
            cursor.execute(sql)

    def _sqlstate_of(self, exception: BaseException) -> str | None:
        return exception.pgcode if isinstance(exception, psycopg2.Error) else None


borrow = Psycopg2Loan
