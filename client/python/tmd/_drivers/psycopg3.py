"""psycopg 3, which asks libpq whether a transaction is open, and so sees the branch."""

from typing import Any

import psycopg

from tmd._connection import State
from tmd._drivers.libpq import LibpqLoan
from tmd._options import Isolation

_ISOLATION = {
    psycopg.IsolationLevel.READ_UNCOMMITTED: Isolation.READ_COMMITTED,  # the same on PostgreSQL
    psycopg.IsolationLevel.READ_COMMITTED: Isolation.READ_COMMITTED,
    psycopg.IsolationLevel.REPEATABLE_READ: Isolation.REPEATABLE_READ,
    psycopg.IsolationLevel.SERIALIZABLE: Isolation.SERIALIZABLE,
    None: None,
}


class Psycopg3Loan(LibpqLoan):
    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        super().__init__(connection)
        self._pgconn = connection.pgconn
        self._settings = connection.autocommit, connection.read_only
        self.isolation = _ISOLATION[connection.isolation_level]
        self.read_only = bool(connection.read_only)

    def _state(self) -> State:
        state = super()._state()
        in_pipeline = state is State.IDLE and self._connection.pgconn.pipeline_status
        return State.IN_TRANSACTION if in_pipeline else state

    def _take(self) -> int:
        self._configure(autocommit=False, read_only=True)
        return int(self._connection.fileno())

    def _restore(self) -> None:
        if not self._connection.closed:
            self._configure(*self._settings)

    def _configure(self, autocommit: bool, read_only: bool | None) -> None:
        if self._connection.autocommit != autocommit:
            self._connection.autocommit = autocommit
        self._connection.read_only = read_only

    def _sqlstate_of(self, exception: BaseException) -> str | None:
        return exception.sqlstate if isinstance(exception, psycopg.Error) else None


borrow = Psycopg3Loan
