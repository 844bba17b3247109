"""What PyMySQL and mysqlclient have in common.

Neither can tell whether it is in a transaction. The server refuses to start a branch if it is.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NoReturn

from tmd._connection import Dialect, Result, State
from tmd._drivers.loan import Loan
from tmd._errors import DatabaseError, Misuse, UsageError


class MysqlLoan(Loan):
    dialect = Dialect.MYSQL

    _noticed: DatabaseError | None = None

    def _state(self) -> State:
        return State.UNKNOWN if self._connection.open else State.BROKEN

    def _watch_endings(self) -> None:
        """The server refuses these, and callers often hush that. The branch then votes no."""
        for method in ("commit", "rollback"):
            self._override(partial(self._try_to_end, getattr(self._connection, method)), method)

    def _try_to_end(self, ending: Callable[[], None]) -> None:
        try:
            ending()
        except self._connection.Error as error:
            self.notice(error)
            raise

    def _refuse_until_release(self, *methods: str) -> None:
        """Either driver would hand the application one of tmd's replies as its own."""
        if self._holds:
            self._override(_refuse, *methods)

    def close(self) -> None:
        if self._connection.open:
            self._connection.close()

    def notice(self, exception: BaseException) -> None:
        if isinstance(exception, self._connection.Error) and not self._noticed:
            self._noticed = error_of(exception)

    def last_error(self) -> DatabaseError | None:
        return self._noticed


def _refuse(*arguments: object, **keywords: object) -> NoReturn:
    raise UsageError(
        "cannot use the connection",
        "tmd is still finishing a commit on it",
        "Call finish() on the transaction first.",
        misuse=Misuse.OPEN_TRANSACTION,
    )


def error_of(exception: BaseException) -> DatabaseError:
    match exception.args:
        case int(code), str(message) if code:
            return DatabaseError(message, code=code)
    return DatabaseError("the connection is closed")


def result_of(rows: Iterable[Iterable[Any]] | None) -> Result:
    """The application's own converters have had the values, so they may be of any type."""
    return Result(rows=[[_text(value) for value in row] for row in rows or ()])


def _text(value: object) -> str | None:
    if value is None:
        return None
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
