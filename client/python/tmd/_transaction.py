"""A transaction, in the process that began it."""

import enum
from typing import NamedTuple

from tmd import _native
from tmd._connection import PipelinedConnection
from tmd._options import Plan
from tmd._work import Work


class Until(enum.Enum):
    """What commit() waits for."""

    VISIBLE = enum.auto()  # every database has committed
    DURABLE = enum.auto()  # the outcome is final; the connections are tmd's until finish()


class Receipt(NamedTuple):
    id: str
    pending: tuple[str, ...]  # resources where the work may not be visible yet; tmd finishes them


class Transaction(Work):
    """From Client.begin(). It belongs to one thread at a time.

    As a context manager it commits at the end of the block, and rolls back on an exception.
    """

    def __init__(self, begun: "_native.Begun", plan: Plan, *, lent: bool = False) -> None:
        super().__init__(begun, plan)
        self._lent = lent  # by Client.run(), which ends it
        self._receipt: Receipt | None = None
        self._finishing = False  # after commit(Until.DURABLE)

    @property
    def receipt(self) -> Receipt | None:
        """That of the commit, once it has succeeded."""
        return self._receipt

    def expect_joins(self, joins: int) -> None:
        """Has the commit roll back unless there were exactly so many, in all processes."""
        self._call(lambda: _native.expect_joins(self._handle, joins))

    def commit(self, until: Until = Until.VISIBLE) -> Receipt:
        """Raises RolledBack, OutcomeUnknown or HeuristicMixed."""
        early = Until(until) is Until.DURABLE and all(
            isinstance(each, PipelinedConnection) and each.can_be_set_aside
            for each in self._connections
        )
        self._told = True
        return self._call(lambda: self._keep(_native.commit(self._handle, early), early))

    def finish(self) -> Receipt:
        """After commit(): waits until the work is visible. Raises HeuristicMixed."""
        return self._call(lambda: self._keep(_native.finish(self._handle), early=False))

    def __del__(self) -> None:
        if self._finishing:
            self._abandon()
        elif not self._lent:
            super().__del__()

    def _complete(self) -> Receipt:
        return self.commit()

    def _abandon(self) -> None:
        if self._receipt is None:
            self._roll_back_if_open()
        elif self._finishing and self._is_ours():
            self.finish()

    def _failed(self) -> None:
        super()._failed()
        self._receipt = None
        self._finishing = False

    def _keep(self, committed: "_native.Committed", early: bool) -> Receipt:
        self._receipt = Receipt(*committed)
        self._finishing = early
        for connection in self._connections:
            if early and isinstance(connection, PipelinedConnection):
                connection.set_aside()
        self._ended()
        return self._receipt
