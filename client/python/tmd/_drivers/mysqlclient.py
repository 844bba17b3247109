"""mysqlclient, on MariaDB's library or on Oracle's.

MariaDB's can have several queries in flight. Oracle's cannot, so there the statements go as one
query. With multi_statements=False they run one by one, on a helper thread if need be.
"""

import ctypes
import select
from collections.abc import Sequence
from typing import Any

import MySQLdb
from MySQLdb.constants import CLIENT, CR

from tmd._connection import PipelinedConnection, Result
from tmd._drivers.loan import TOO_SLOW, deadline_after
from tmd._drivers.mysql import MysqlLoan, error_of, result_of
from tmd._drivers.watchdog import watchdog
from tmd._errors import DatabaseError

_ON_MARIADB_LIBRARY = hasattr(ctypes.CDLL(MySQLdb._mysql.__file__), "mariadb_get_infov")

_COMMANDS = ("query", "ping", "commit", "rollback", "autocommit", "select_db", "set_character_set")


class MysqlclientLoan(MysqlLoan):
    def run(self, sql: str) -> Result:
        try:
            self._hold()
            self._connection.query(sql.encode())
            return self._fetch()
        except MySQLdb.Error as error:
            return Result(error=error_of(error))

    def last_error(self) -> DatabaseError | None:
        connection = self._connection
        if self._noticed or not (connection.open and connection.errno()):
            return super().last_error()
        return DatabaseError(connection.error(), connection.sqlstate(), connection.errno())

    def _take(self) -> int:
        # After one ping(True) the library reconnects in any call, and then has autocommit on.
        # Nothing shows that setting, and only another ping ends it.
        self._ping()
        self._override(self._ping, "ping")
        self._watch_endings()
        return int(self._connection.fileno())

    def _ping(self, reconnect: bool = False) -> None:
        type(self._connection).ping(self._connection, False)

    def _fetch(self) -> Result:
        stored = self._connection.store_result()
        return result_of(stored.fetch_row(0) if stored else None)


class PipelinedMysqlclientLoan(MysqlclientLoan, PipelinedConnection):
    _queries: Sequence[Sequence[str]] = ()  # in flight, each with its statements
    _unsent: Result | None = None

    def send(self, statements: Sequence[str]) -> None:
        self._queries = [[each] for each in statements] if _ON_MARIADB_LIBRARY else [statements]
        try:
            self._hold()
            for query in self._queries:
                self._connection.send_query("; ".join(query).encode())
        except MySQLdb.Error as error:
            self._unsent = self._give_up(error_of(error).message)

    def set_aside(self) -> None:
        self._refuse_until_release(*_COMMANDS)

    def receive(self, timeout: float | None) -> Sequence[Result]:
        if self._unsent:
            return [self._unsent]
        deadline = deadline_after(timeout)
        if not self._await(select.POLLIN, deadline):
            return [self._give_up(TOO_SLOW)]
        if deadline is None:
            return self._read_all()
        # Either library reads ahead, so the socket does not tell whether a later result is there.
        watchdog.arm(self, deadline, self._shut_down)
        try:
            return self._read_all()
        finally:
            if not watchdog.disarm(self):
                self.close()

    def _read_all(self) -> list[Result]:
        results: list[Result] = []
        for query in self._queries:
            answers = self._read()
            results += answers
            if (error := answers[-1].error) and CR.MIN_ERROR <= error.code <= CR.MAX_ERROR:
                self.close()  # the library's own error, so no reply can follow
                break
            # The server stops a query at an error, and tmd counts on the rest being run.
            if rest := query[len(answers) :]:
                self.send(rest)
                results += self.receive(None)
        return results

    def _read(self) -> list[Result]:
        results: list[Result] = []
        try:
            self._connection.read_query_result()
            results.append(self._fetch())
            while self._connection.next_result() == 0:
                results.append(self._fetch())
        except MySQLdb.Error as error:
            results.append(Result(error=error_of(error)))
        return results


def borrow(connection: Any) -> MysqlclientLoan:
    if _ON_MARIADB_LIBRARY or connection.client_flag & CLIENT.MULTI_STATEMENTS:
        return PipelinedMysqlclientLoan(connection)
    return MysqlclientLoan(connection)
