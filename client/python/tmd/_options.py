"""The options of a transaction, and how they are checked."""

import enum
import math
from datetime import timedelta
from typing import TypeAlias, TypedDict

from tmd._errors import UsageError

Seconds: TypeAlias = float | timedelta

_LONGEST = timedelta(days=1).total_seconds()


class Isolation(enum.StrEnum):
    READ_COMMITTED = "read committed"
    REPEATABLE_READ = "repeatable read"
    SERIALIZABLE = "serializable"

    @classmethod
    def _missing_(cls, value: object) -> "Isolation":
        for level in cls:
            if level == str(value).lower():
                return level
        raise UsageError(f"{value!r} is no isolation level", f"there are {', '.join(cls)}")


class TransactionOptions(TypedDict, total=False):
    """The keywords of Client.begin(), for those that pass them on."""

    timeout: Seconds
    isolation: Isolation | None
    read_only: bool | None
    patience: Seconds


def milliseconds(name: str, duration: Seconds) -> int:
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    if not (isinstance(seconds, int | float) and 0 <= seconds <= _LONGEST):
        raise UsageError(f"{name} cannot be {duration!r}", "it is in seconds, and at most a day")
    return math.ceil(seconds * 1000)


class Plan:
    """TransactionOptions, checked and with their defaults."""

    def __init__(
        self,
        *,
        timeout: Seconds = 60,
        isolation: Isolation | None = None,
        read_only: bool | None = None,
        patience: Seconds = 10,
    ) -> None:
        self.timeout_ms = milliseconds("timeout", timeout)
        self.isolation = None if isolation is None else Isolation(isolation)
        self.read_only = read_only
        self.patience_ms = milliseconds("patience", patience)
