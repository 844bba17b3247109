"""How a database driver takes part in a transaction, as in tmd/connection.hpp.

The library chooses the statements and reads the replies, and a Connection only carries them.
"""

import abc
import enum
from collections.abc import Sequence
from typing import NamedTuple

from tmd._errors import DatabaseError
from tmd._options import Isolation


class Dialect(enum.StrEnum):
    POSTGRESQL = "postgresql"
    MYSQL = "mysql"  # includes MariaDB


class State(enum.StrEnum):
    IDLE = "idle"
    IN_TRANSACTION = "in transaction"
    BROKEN = "broken"
    UNKNOWN = "unknown"  # only for MySQL, whose server refuses a branch inside a transaction


class Result(NamedTuple):
    tag: str = ""  # the PostgreSQL command tag, such as "COMMIT"; empty on MySQL
    rows: Sequence[Sequence[str | int | None]] = ()
    error: DatabaseError | None = None  # one with only a message means a lost connection


class Connection(abc.ABC):
    """One thread uses it at a time, but not always the same one.

    A method that raises an exception counts as a lost connection.
    """

    dialect: Dialect

    # What the application has asked the driver for. The options of the transaction come first.
    isolation: Isolation | None = None
    read_only: bool = False

    @abc.abstractmethod
    def state(self) -> State: ...

    @abc.abstractmethod
    def run(self, sql: str) -> Result:
        """Runs one statement as plain text, and never opens a transaction of its own around it."""

    @abc.abstractmethod
    def close(self) -> None:
        """Ends the server session, so that the application's next use of the connection fails."""

    def sever(self) -> None:
        """As close(), for the garbage collector: another thread may be using the connection."""
        self.close()

    def release(self) -> None:
        """tmd is done with the connection, or has refused it. It may say so twice."""
        return

    def last_error(self) -> DatabaseError | None:
        """The error that the application's own statements last met, if the driver can tell."""
        return None

    def notice(self, exception: BaseException) -> None:
        """The application is giving up with this exception, which last_error() may learn from."""
        return


class PipelinedConnection(Connection):
    """A driver that can send without waiting. It needs no helper thread, and tmd can give up."""

    can_be_set_aside = True  # or else commit(Until.DURABLE) waits as usual

    @abc.abstractmethod
    def send(self, statements: Sequence[str]) -> None: ...

    @abc.abstractmethod
    def receive(self, timeout: float | None) -> Sequence[Result]:
        """The results of what was sent, in order. On PostgreSQL they end at the first error.

        After `timeout` seconds it closes the connection, and ends the list with an error.
        """

    def set_aside(self) -> None:
        """The application runs again before receive(), and must not get those replies."""
        return

    def run(self, sql: str) -> Result:
        self.send([sql])
        return self.receive(None)[-1]
