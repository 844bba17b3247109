"""What holds for every driver while tmd has one of its connections.

Invariant: a connection is changed only from tmd's first statement until release(), and by one
transaction at a time. So one that tmd refuses for its state stays as it is.
"""

import abc
import contextlib
import os
import select
import socket
import time
from typing import Any

from tmd._connection import Connection, Result, State
from tmd._errors import DatabaseError

TOO_SLOW = "the server did not answer in time"

_held: dict[int, "Loan"] = {}  # by the id() of the connection


class Loan(Connection):
    def __init__(self, connection: Any) -> None:
        self._connection = connection
        self._holds = False
        self._socket = -1
        self._inode = -1
        self._overridden: dict[str, object] = {}  # what the connection had in their place

    @abc.abstractmethod
    def _state(self) -> State: ...

    @abc.abstractmethod
    def _take(self) -> int:
        """Makes the connection safe for a branch, and returns its socket."""

    def _restore(self) -> None:
        """Undoes what _take() has set."""

    def state(self) -> State:
        if not self._holds and id(self._connection) in _held:
            return State.IN_TRANSACTION
        return self._state()

    def release(self) -> None:
        if not self._holds:
            return
        try:
            self._drop_overrides()
            self._restore()
        except BaseException:
            self.close()
            raise
        finally:
            self._let_go()

    def sever(self) -> None:
        if not self._holds:
            return
        self._shut_down()
        self._drop_overrides()
        self._let_go()

    def _hold(self) -> None:
        """Comes before each statement."""
        if not self._holds:
            self._holds = True
            _held[id(self._connection)] = self
            self._socket = self._take()
            self._inode = os.fstat(self._socket).st_ino

    def _shut_down(self) -> None:
        """Safe while another thread is inside the driver."""
        # The driver may have closed its socket, and the number may be another's by now.
        with contextlib.suppress(OSError), open(os.dup(self._socket), "rb", buffering=0) as copy:
            if os.fstat(copy.fileno()).st_ino == self._inode:
                with socket.socket(fileno=os.dup(copy.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)

    def _unplug(self) -> None:
        """In a child of fork(), where a rollback or close would hit the parent's branch."""
        with contextlib.suppress(OSError), open(os.devnull, "r+b", buffering=0) as nothing:
            if os.fstat(self._socket).st_ino == self._inode:
                os.dup2(nothing.fileno(), self._socket, inheritable=False)

    def _let_go(self) -> None:
        _held.pop(id(self._connection), None)
        self._holds = False

    def _override(self, replacement: object, *methods: str) -> None:
        """Replaces methods of this one connection, until release()."""
        attributes = vars(self._connection)
        for method in methods:
            self._overridden.setdefault(method, attributes.get(method))
            attributes[method] = replacement

    def _drop_overrides(self) -> None:
        for method, own in self._overridden.items():
            if own is None:
                vars(self._connection).pop(method, None)
            else:
                vars(self._connection)[method] = own

    def _await(self, events: int, deadline: float | None) -> bool:
        """False at the deadline. A socket that has failed counts as ready."""
        watch = select.poll()
        watch.register(self._socket, events)
        return bool(watch.poll(None if deadline is None else 1000 * time_left(deadline)))

    def _give_up(self, message: str) -> Result:
        self.close()
        return Result(error=DatabaseError(message))


def _unplug_all() -> None:
    for loan in _held.values():
        loan._unplug()


os.register_at_fork(after_in_child=_unplug_all)


def deadline_after(timeout: float | None) -> float | None:
    return None if timeout is None else time.monotonic() + timeout


def time_left(deadline: float) -> float:
    """Never zero, which a socket would take for "do not block"."""
    return max(deadline - time.monotonic(), 0.001)
