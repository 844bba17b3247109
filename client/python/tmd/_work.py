"""What a transaction and a part have in common, and what Python adds to their life.

Invariant: an exception from a signal handler never stops the library half way. It is raised once
the call has come to its end, with every connection idle or closed if the transaction has ended.
"""

import abc
import enum
import logging
import os
import warnings
from collections.abc import Callable
from types import TracebackType
from typing import Self, TypeVar

from tmd import _drivers, _native
from tmd._connection import Connection, PipelinedConnection
from tmd._errors import Error, Misuse, UsageError
from tmd._options import Isolation, Plan

_T = TypeVar("_T")

_log = logging.getLogger("tmd")


class Outcome(enum.Enum):
    UNKNOWN = "unknown"  # no evidence either way; it may have committed
    IN_PROGRESS = "in progress"  # not decided yet; ask again
    COMMITTED = "committed"
    ROLLED_BACK = "rolled back"
    MIXED = "mixed"  # a branch was finished the wrong way from outside tmd, or was lost


class Work(abc.ABC):
    def __init__(self, begun: "_native.Begun", plan: Plan) -> None:
        self._handle, self._id, self._interrupts, self._failures = begun
        self._plan = plan
        self._process = os.getpid()
        self._connections: list[Connection] = []  # for as long as the application works on them
        self._on_end: Callable[[], None] | None = None  # for a framework that must hear of it
        self._told = False  # the application has said how it is to end

    @property
    def id(self) -> str:
        """Names the transaction to tmctl and to Client.outcome()."""
        return self._id

    def token(self) -> str:
        """Lets whoever holds it join, so keep it out of logs. Raises RolledBack."""
        return self._call(lambda: _native.token(self._handle))

    def enlist(
        self,
        resource: str,
        connection: object,
        *,
        isolation: Isolation | None = None,
        read_only: bool | None = None,
    ) -> None:
        """Starts a branch on a connection that is not in a transaction.

        It is one of psycopg 3 or 2, PyMySQL or mysqlclient, or a tmd.Connection. Raises UsageError,
        which changes nothing, or RolledBack, which ends the transaction.
        """
        carrier = connection if isinstance(connection, Connection) else _drivers.borrow(connection)
        level = self._plan.isolation if isolation is None else Isolation(isolation)
        if read_only is None:
            read_only = carrier.read_only if self._plan.read_only is None else self._plan.read_only
        pipelined = isinstance(carrier, PipelinedConnection)

        def start() -> None:
            _native.enlist(
                self._handle, resource, carrier, pipelined, level or carrier.isolation, read_only
            )
            self._connections.append(carrier)

        self._call(start)

    def rollback(self) -> None:
        """Does nothing if the transaction is already rolled back."""

        def undo() -> None:
            _native.rollback(self._handle)
            self._failed()

        self._told = True
        self._call(undo)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        exception: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if exception is not None:
                self._notice(exception)
            elif not self._told:
                self._complete()
        finally:
            self._abandon()

    def __repr__(self) -> str:
        return f"<tmd.{type(self).__name__} {self._id}>"

    def __del__(self) -> None:
        self._drop()

    def _drop(self) -> None:
        # The collector runs at any time and in any thread. A rollback could hit work that has
        # since begun on the connection, and leave its later statements to commit by themselves.
        if self._connections and self._is_ours():
            while self._connections:
                self._connections.pop().sever()
            warnings.warn(f"{self!r} was dropped while open", ResourceWarning, 2, self)

    @abc.abstractmethod
    def _complete(self) -> object:
        """What the end of a block does."""

    @abc.abstractmethod
    def _abandon(self) -> None:
        """Ends whatever is still to be ended."""

    def _failed(self) -> None:
        """It has ended, and not with a commit."""
        self._ended()

    def _ended(self) -> None:
        self._connections.clear()
        if self._on_end:
            self._on_end()

    def _is_ours(self, getpid: Callable[[], int] = os.getpid) -> bool:
        """False in a child of fork(). It works even once Python's shutdown has emptied `os`."""
        return self._process == getpid()

    def _roll_back_if_open(self) -> None:
        if not self._is_ours():
            return
        try:
            self.rollback()
        except UsageError as error:
            if error.misuse is not Misuse.ALREADY_ENDED:
                raise

    def _notice(self, exception: BaseException) -> None:
        """Shows the drivers why the application gives up, since a conflict is worth a rerun."""
        causes: list[BaseException] = []
        cause: BaseException | None = exception
        while cause is not None and cause not in causes:
            causes.append(cause)
            cause = cause.__cause__ or cause.__context__
        for cause in causes:
            for connection in self._connections:
                connection.notice(cause)

    def _call(self, action: Callable[[], _T]) -> _T:
        try:
            return action()
        except Error as error:
            if not isinstance(error, UsageError):
                self._failed()
            if self._failures:
                raise error from self._failures.pop(0)
            raise
        finally:
            self._report_mishaps()

    def _log_failures(self) -> None:
        """A driver's exception has cost its connection. It must not make a commit look failed."""
        while self._failures:
            _log.warning("a driver failed in %s", self._id, exc_info=self._failures.pop(0))

    def _report_mishaps(self) -> None:
        self._log_failures()
        if self._interrupts:
            interrupt = self._interrupts[0]
            self._interrupts.clear()
            raise interrupt
