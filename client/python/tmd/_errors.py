"""Everything that the package raises. native/errors.cpp calls these constructors."""

import enum
from typing import NamedTuple


class DatabaseError(NamedTuple):
    """What a database said. It is a value, not an exception."""

    message: str
    sqlstate: str = ""  # five characters; empty if the server sent none
    code: int = 0  # the MySQL error number; 0 on PostgreSQL


class Error(Exception):
    """`id` names the transaction, and is empty if there is none."""

    def __init__(self, summary: str, detail: str = "", hint: str = "", id: str = "") -> None:
        super().__init__(summary)
        self.summary = summary
        self.detail = detail
        self.hint = hint
        self.id = id

    def __str__(self) -> str:
        text = f"{self.summary}: {self.detail}" if self.detail else self.summary
        return f"{text}\nHINT: {self.hint}" if self.hint else text


class RolledBack(Error):
    """No branch is committed, and none ever will be."""

    def __init__(
        self,
        summary: str,
        detail: str = "",
        hint: str = "",
        id: str = "",
        resource: str = "",
        database_error: DatabaseError | None = None,
        retryable: bool = False,
    ) -> None:
        super().__init__(summary, detail, hint, id)
        self.resource = resource  # the one that caused it, if one did
        self.database_error = database_error
        self.retryable = retryable  # whether the same work may well succeed at once


class OutcomeUnknown(Error):
    """The work will be committed everywhere or nowhere. Ask Client.outcome() before a rerun."""


class HeuristicMixed(Error):
    """Something outside tmd finished a branch the wrong way. The data needs a person."""

    def __init__(
        self,
        summary: str,
        detail: str = "",
        hint: str = "",
        id: str = "",
        damaged_resources: tuple[str, ...] = (),
    ) -> None:
        super().__init__(summary, detail, hint, id)
        self.damaged_resources = damaged_resources


class Unavailable(Error):
    """The daemon could not be reached, or refused the client. Nothing was started."""


class JoinRefused(Error):
    """The token is wrong, or its transaction is no longer open to joins. Nothing was started."""


class SagaConflict(Error):
    """The key was used with other input. Nothing was started."""


class Misuse(enum.Enum):
    ALREADY_ENDED = enum.auto()
    UNKNOWN_RESOURCE = enum.auto()
    WRONG_DIALECT = enum.auto()
    OPEN_TRANSACTION = enum.auto()
    INVALID_CONNECTION = enum.auto()
    SECOND_LAST_RESOURCE = enum.auto()
    INVALID_ARGUMENT = enum.auto()
    CANNOT_PREPARE = enum.auto()


class UsageError(Error):
    """A mistake in the calling code. The transaction and the connections are as they were."""

    def __init__(
        self,
        summary: str,
        detail: str = "",
        hint: str = "",
        id: str = "",
        misuse: Misuse = Misuse.INVALID_ARGUMENT,
    ) -> None:
        super().__init__(summary, detail, hint, id)
        self.misuse = misuse
