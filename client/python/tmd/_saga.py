"""What Client.start_saga() takes and gives."""

import enum
import json
import time
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from tmd import _native
from tmd._errors import Unavailable, UsageError
from tmd._options import Seconds, milliseconds

_SLICE_MS = 500  # of a wait, so that Python gets to see its signals


class SagaState(enum.Enum):
    RUNNING = 0
    COMPENSATING = 1
    PARKED = 2  # it waits for an operator
    COMPLETED = 3
    COMPENSATED = 4


class Saga(NamedTuple):
    """A saga as it stood when the daemon answered."""

    name: str
    key: str
    state: SagaState
    results: dict[str, Any]  # by step; a fraction is a Decimal
    reason: str  # why it turned back
    step: str  # that it is at
    trouble: str  # with that step
    existed: bool  # an earlier start had this key

    @property
    def ended(self) -> bool:
        return self.state in (SagaState.COMPLETED, SagaState.COMPENSATED)


def to_json(value: object) -> str:
    """As json.dumps(), but a Decimal is a number with all its digits."""
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, Mapping):
        members = (f"{json.dumps(str(name))}:{to_json(item)}" for name, item in value.items())
        return "{" + ",".join(members) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(to_json, value)) + "]"
    try:
        return json.dumps(value)
    except TypeError as error:
        raise UsageError("a saga's input must be JSON", str(error)) from None


class SagaCall:
    """One start or query, for as long as its caller waits."""

    def __init__(
        self, client: "_native.ClientHandle", name: str, key: str, wait: Seconds, patience: Seconds
    ) -> None:
        self._client, self._name, self._key = client, name, key
        self._until = time.monotonic() + (milliseconds("wait", wait) / 1000 if wait else 0)
        self._patience = milliseconds("patience", patience)

    def start(self, input: str) -> Saga:
        return self._await(
            _native.start_saga(
                self._client, self._name, self._key, input, self._slice(), self._patience
            )
        )

    def find(self) -> Saga | None:
        found = self._ask()
        return self._await(found) if found else None

    def _slice(self) -> int:
        return max(0, min(_SLICE_MS, round((self._until - time.monotonic()) * 1000)))

    def _ask(self) -> "_native.FoundSaga | None":
        return _native.find_saga(self._client, self._name, self._key, self._slice(), self._patience)

    # The saga exists, so a daemon that is away only leaves the last answer standing.
    def _await(self, found: "_native.FoundSaga") -> Saga:
        existed = found[-1]
        while SagaState(found[0]) in (SagaState.RUNNING, SagaState.COMPENSATING) and self._slice():
            try:
                if not (newer := self._ask()):
                    break
                found = newer
            except Unavailable:
                time.sleep(self._slice() / 1000)
        state, results, reason, step, trouble, _ = found
        values = json.loads(results, parse_float=Decimal)
        return Saga(self._name, self._key, SagaState(state), values, reason, step, trouble, existed)
