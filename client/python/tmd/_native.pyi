"""The C++ client library, from native/module.cpp. Times are in milliseconds."""

from collections.abc import Callable
from typing import NewType, TypeAlias

from tmd._connection import Connection

ClientHandle = NewType("ClientHandle", object)
WorkHandle = NewType("WorkHandle", object)  # a transaction or a part

# With the id, and the lists for the interrupts and the failures that its connections meet.
Begun: TypeAlias = tuple[WorkHandle, str, list[BaseException], list[Exception]]

# The id, and the resources that are pending.
Committed: TypeAlias = tuple[str, tuple[str, ...]]

# A connection; the guard's schema, seconds to keep and isolation; and the same two lists.
Post: TypeAlias = tuple[Connection, str, int, str | None, list[BaseException], list[Exception]]

# Whether the work agrees, and its result or else why it refuses.
Reply: TypeAlias = tuple[bool, str]

# The state, results, reason, step and trouble, and whether it existed.
FoundSaga: TypeAlias = tuple[int, str, str, str, str, bool]

version: str

def connect(
    socket: bytes,
    application: str,
    connect_timeout: int,
    restart_timeout: int,
    ca: bytes,
    certificate: bytes,
    key: bytes,
    /,
) -> ClientHandle: ...
def begin(client: ClientHandle, timeout: int, patience: int, /) -> Begun: ...
def join(client: ClientHandle, token: str, patience: int, /) -> Begun: ...
def run(
    client: ClientHandle,
    body: Callable[[Begun], None],
    timeout: int,
    patience: int,
    attempts: int,
    /,
) -> Committed: ...
def outcome(client: ClientHandle, id: str, /) -> str: ...
def token(work: WorkHandle, /) -> str: ...
def enlist(
    work: WorkHandle,
    resource: str,
    connection: Connection,
    pipelined: bool,
    isolation: str | None,
    read_only: bool,
    /,
) -> None: ...
def expect_joins(tx: WorkHandle, joins: int, /) -> None: ...
def commit(tx: WorkHandle, early: bool, /) -> Committed: ...
def finish(tx: WorkHandle, /) -> Committed: ...
def begin_snapshot(tx: WorkHandle, /) -> None: ...
def take_snapshot(tx: WorkHandle, /) -> None: ...
def rollback(work: WorkHandle, /) -> None: ...
def prepare(part: WorkHandle, on_outcome: Callable[[str], None], /) -> None: ...
def leave(part: WorkHandle, /) -> str: ...
def create_guard_table(post: Post, /) -> None: ...
def prune_guard(post: Post, /) -> int: ...
def guarded(post: Post, id: str, step: bool, work: Callable[[], Reply], /) -> tuple[str, str]: ...
def consume(
    post: Post, topic: str, most: int, handler: Callable[[str, str, bytes], Reply], /
) -> int: ...
def start_saga(
    client: ClientHandle, name: str, key: str, input: str, wait: int, patience: int, /
) -> FoundSaga: ...
def find_saga(
    client: ClientHandle, name: str, key: str, wait: int, patience: int, /
) -> FoundSaga | None: ...
