"""PyMySQL. It has no public way to send without waiting, so this uses the two halves of query()."""

from collections.abc import Sequence
from typing import NoReturn

import pymysql
from pymysql.constants import COMMAND, CR

from tmd._connection import PipelinedConnection, Result
from tmd._drivers.loan import deadline_after, time_left
from tmd._drivers.mysql import MysqlLoan, error_of, result_of


class PymysqlLoan(MysqlLoan, PipelinedConnection):
    _unanswered = 0
    _unsent: Result | None = None

    def _take(self) -> int:
        self._override(_refuse_to_reconnect, "connect")
        self._watch_endings()
        return int(self._connection._sock.fileno())

    def send(self, statements: Sequence[str]) -> None:
        try:
            self._hold()
            for statement in statements:
                self._connection._execute_command(COMMAND.COM_QUERY, statement)
        except pymysql.Error as error:
            self._unsent = self._give_up(error_of(error).message)
        else:
            self._unanswered = len(statements)

    def set_aside(self) -> None:
        self._refuse_until_release("_execute_command")

    def receive(self, timeout: float | None) -> Sequence[Result]:
        if self._unsent:
            return [self._unsent]
        connection = self._connection
        deadline = deadline_after(timeout)
        own_timeout = connection._read_timeout
        results: list[Result] = []
        try:
            while len(results) < self._unanswered and connection.open:
                if deadline is not None:
                    connection._read_timeout = time_left(deadline)
                results.append(self._read())
        finally:
            connection._read_timeout = own_timeout
        return results

    def close(self) -> None:
        self._connection._force_close()

    def _read(self) -> Result:
        self._connection._next_seq_id = 1  # each reply numbers its packets from there
        try:
            self._connection._read_query_result()
        except pymysql.Error as error:
            return Result(error=error_of(error))
        return result_of(self._connection._result.rows)


def _refuse_to_reconnect(sock: object = None) -> NoReturn:
    """ping() would connect again, and the application's statements would run outside the branch."""
    raise pymysql.OperationalError(
        CR.CR_SERVER_GONE_ERROR, "cannot reconnect while the connection is in a tmd transaction"
    )


borrow = PymysqlLoan
