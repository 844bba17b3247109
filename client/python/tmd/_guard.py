"""Makes a request take effect once, as tmd/guard.hpp does. It needs no daemon."""

import enum
import math
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple, TypeVar

from tmd import _drivers, _native
from tmd._connection import Connection
from tmd._errors import Error, UsageError
from tmd._options import Isolation, Seconds

_T = TypeVar("_T")

_LONGEST_KEEP = timedelta(days=365_000).total_seconds()


class Refusal(Exception):
    """Raised by the work to say no for good, as for want of funds. What it has done is undone."""


class Verdict(enum.Enum):
    RAN = "ran"  # the work ran, and is committed
    REPEATED = "repeated"  # it had run before
    NEEDLESS = "needless"  # a compensation whose action never took effect, and now never will
    REFUSED = "refused"  # by the work, now or before, or because a compensation came first


class Guarded(NamedTuple):
    verdict: Verdict
    result: str  # what the action returned when it ran, or why the call is refused

    @property
    def http_status(self) -> int:
        """What tmd takes for this verdict."""
        return 422 if self.verdict is Verdict.REFUSED else 200


class Guard:
    """The work and a row in the table tmd_guard are one local transaction.

    The connection is one that Transaction.enlist() takes, and is in no transaction at each call.
    The work must not commit or roll back. A call passes on what the work raises, after a rollback.
    It raises RolledBack if the database fails, OutcomeUnknown if it does so during the commit, and
    UsageError. After any of these it is safe to call again.
    """

    def __init__(
        self,
        connection: object,
        *,
        schema: str = "",
        keep: Seconds = timedelta(days=30),
        isolation: Isolation | None = None,
    ) -> None:
        """An id is remembered for at least `keep` after its last call."""
        seconds = keep.total_seconds() if isinstance(keep, timedelta) else keep
        if not (isinstance(seconds, int | float) and 1 <= seconds <= _LONGEST_KEEP):
            raise UsageError(f"keep cannot be {keep!r}", "it is from a second to 1000 years")
        self._connection = connection
        self._schema = schema
        self._keep = math.ceil(seconds)
        self._isolation = None if isolation is None else Isolation(isolation)

    def create_table(self) -> None:
        """Creates the table if it is missing."""
        self._call(_native.create_guard_table)

    def step(self, idempotency_key: str, work: Callable[[], str | None]) -> Guarded:
        """For a saga's HTTP step. The key says whether this is its action or its compensation."""
        return self._guarded(idempotency_key, True, work)

    def once(self, id: str, work: Callable[[], str | None]) -> Guarded:
        """For anything else that has an id, of 1 to 255 bytes of UTF-8."""
        return self._guarded(id, False, work)

    def prune(self) -> int:
        """Deletes the ids whose time is up, and returns how many. Call it now and then."""
        return self._call(_native.prune_guard)

    def _guarded(self, id: str, step: bool, work: Callable[[], str | None]) -> Guarded:
        verdict, result = self._call(
            lambda post: _native.guarded(post, id, step, lambda: reply_of(work))
        )
        return Guarded(Verdict(verdict), result)

    def _call(self, action: Callable[["_native.Post"], _T]) -> _T:
        given = self._connection
        carrier = given if isinstance(given, Connection) else _drivers.borrow(given)
        isolation = self._isolation or carrier.isolation
        interrupts: list[BaseException] = []
        failures: list[Exception] = []
        try:
            return action((carrier, self._schema, self._keep, isolation, interrupts, failures))
        except Error as error:
            if failures:
                raise error from failures[0]
            raise
        finally:
            if interrupts:
                raise interrupts[0]


def reply_of(work: Callable[[], str | None]) -> "_native.Reply":
    try:
        result = work()
    except Refusal as refusal:
        return False, str(refusal)
    if not isinstance(result, str | None):
        raise UsageError(
            f"guarded work cannot return a {type(result).__name__}", "only str or None"
        )
    return True, result or ""
