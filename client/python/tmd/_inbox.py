"""Lets a message take effect once, as tmd/inbox.hpp does. It needs no daemon."""

import inspect
from collections.abc import Callable
from datetime import timedelta
from typing import NamedTuple

from tmd import _native
from tmd._errors import UsageError
from tmd._guard import Guard, Verdict, reply_of
from tmd._options import Isolation, Seconds


class InboxMessage(NamedTuple):
    id: str
    topic: str
    key: str  # empty if it has none
    payload: bytes


class Inbox:
    """The handler's work and the message's id in tmd_guard are one local transaction.

    It is used like a Guard, and raises like one. If a handler raises Refusal, its work is undone
    and the message is dropped for good. After any other exception it counts as not received.
    """

    def __init__(
        self,
        connection: object,
        *,
        schema: str = "",
        keep: Seconds = timedelta(days=30),
        isolation: Isolation | None = None,
    ) -> None:
        self._guard = Guard(connection, schema=schema, keep=keep, isolation=isolation)

    def receive(self, id: str, handler: Callable[[], object]) -> bool:
        """For a message from any source. Whether the handler's work was committed by this call."""
        return self._guard.once(id, lambda: _finished(handler())).verdict is Verdict.RAN

    def consume(
        self, topic: str, handler: Callable[[InboxMessage], object], most: int = 100
    ) -> int:
        """Receives and deletes up to `most` of the topic's rows in tmd_inbox, oldest first.

        Returns how many are gone, which is 0 if none was waiting.
        """
        if most < 1:
            raise UsageError(f"most cannot be {most!r}", "it is at least 1")

        def handle(id: str, key: str, payload: bytes) -> "_native.Reply":
            return reply_of(lambda: _finished(handler(InboxMessage(id, topic, key, payload))))

        return self._guard._call(lambda post: _native.consume(post, topic, most, handle))

    def create_table(self) -> None:
        """Creates tmd_guard if it is missing."""
        self._guard.create_table()

    def prune(self) -> int:
        """Deletes the ids whose time is up, and returns how many. Call it now and then."""
        return self._guard.prune()


def _finished(result: object) -> None:
    """The id would be recorded for work that has not even begun."""
    if inspect.iscoroutine(result) or inspect.isgenerator(result):
        result.close()
        raise UsageError("a handler cannot be async or a generator", "it must do its work at once")
