"""Carries statements over the libpq connection inside psycopg 3 or 2.

While it is on loan, the driver has autocommit off and opens only read-only transactions. So if the
application ends the branch with commit() or rollback(), it cannot go on to write outside it.
"""

import abc
import select
from collections.abc import Sequence
from typing import Protocol

from tmd._connection import Dialect, PipelinedConnection, Result, State
from tmd._drivers.loan import TOO_SLOW, Loan, deadline_after
from tmd._errors import DatabaseError

# libpq's own numbers.
IDLE, IN_ERROR, BROKEN = 0, 3, 4
_COMMAND_OK, _TUPLES_OK = 1, 2
_SQLSTATE, _MESSAGE, _DETAIL, _HINT = b"CMDH"

_IN_FAILED_TRANSACTION = "25P02"


class PGresult(Protocol):
    """As much of psycopg.pq.PGresult as is needed."""

    @property
    def status(self) -> int: ...
    @property
    def command_status(self) -> bytes | None: ...
    @property
    def error_message(self) -> bytes: ...
    @property
    def ntuples(self) -> int: ...
    @property
    def nfields(self) -> int: ...
    def get_value(self, row: int, column: int, /) -> bytes | None: ...
    def error_field(self, field: int, /) -> bytes | None: ...
    def clear(self) -> None: ...


class PGconn(Protocol):
    """As much of psycopg.pq.PGconn as is needed. A call that fails raises the driver's error."""

    @property
    def transaction_status(self) -> int: ...
    @property
    def error_message(self) -> bytes: ...
    def send_query(self, command: bytes, /) -> None: ...
    def flush(self) -> int: ...
    def consume_input(self) -> None: ...
    def is_busy(self) -> int: ...
    def get_result(self) -> PGresult | None: ...


class LibpqLoan(Loan, PipelinedConnection):
    dialect = Dialect.POSTGRESQL

    _pgconn: PGconn
    _unsent: Result | None = None
    _noticed: DatabaseError | None = None

    @abc.abstractmethod
    def _sqlstate_of(self, exception: BaseException) -> str | None: ...

    def _state(self) -> State:
        status = self._pgconn.transaction_status
        if status == BROKEN:
            return State.BROKEN
        return State.IDLE if status == IDLE else State.IN_TRANSACTION

    def send(self, statements: Sequence[str]) -> None:
        try:
            self._hold()
            self._pgconn.send_query("; ".join(statements).encode())
        except self._connection.Error as error:
            self._unsent = self._give_up(_first_line(str(error)))

    def receive(self, timeout: float | None) -> Sequence[Result]:
        if self._unsent:
            return [self._unsent]
        deadline = deadline_after(timeout)
        results: list[Result] = []
        try:
            while self._await_result(deadline):
                source = self._pgconn.get_result()
                if source is None:
                    return results
                results.append(_result_of(source))
                source.clear()
            return [*results, self._give_up(TOO_SLOW)]
        except self._connection.Error as error:
            return [*results, self._give_up(_first_line(str(error)))]

    def close(self) -> None:
        self._connection.close()

    def notice(self, exception: BaseException) -> None:
        sqlstate = self._sqlstate_of(exception)
        if sqlstate and sqlstate != _IN_FAILED_TRANSACTION and not self._noticed:
            self._noticed = DatabaseError(_first_line(str(exception)), sqlstate)

    def last_error(self) -> DatabaseError | None:
        """libpq keeps the message of an error that the application swallowed, but not its state."""
        if self._pgconn.transaction_status != IN_ERROR:
            return None
        message = _first_line(_text(self._pgconn.error_message))
        return self._noticed or DatabaseError(message.partition(":  ")[2] or message)

    def _await_result(self, deadline: float | None) -> bool:
        while self._pgconn.is_busy():
            events = select.POLLIN | select.POLLOUT if self._pgconn.flush() else select.POLLIN
            if not self._await(events, deadline):
                return False
            self._pgconn.consume_input()
        return True


def _text(value: bytes | None) -> str:
    return value.decode(errors="replace") if value else ""


def _first_line(message: str) -> str:
    """libpq's own messages go on with guesses about the cause."""
    return message.partition("\n")[0]


def _result_of(source: PGresult) -> Result:
    status = source.status
    if status == _COMMAND_OK:
        return Result(_text(source.command_status))
    if status == _TUPLES_OK:
        columns = range(source.nfields)
        rows = [[_text(source.get_value(r, c)) for c in columns] for r in range(source.ntuples)]
        return Result(_text(source.command_status), rows)
    sqlstate = _text(source.error_field(_SQLSTATE))
    if not sqlstate:
        return Result(error=DatabaseError(_first_line(_text(source.error_message))))
    parts = (_text(source.error_field(field)) for field in (_MESSAGE, _DETAIL, _HINT))
    message = ". ".join(part.removesuffix(".") for part in parts if part)
    return Result(error=DatabaseError(message, sqlstate))
