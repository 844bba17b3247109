"""Keeps deadlines for a driver that blocks in C. Its one thread lives only while there is work.

Invariant: once disarm() has returned, the alarm's action has run to its end or never will.
"""

import os
import threading
import time
from collections.abc import Callable

_ROUND = 0.1  # seconds; an alarm is at most that late


class _Watchdog:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._alarms: dict[object, tuple[float, Callable[[], None]]] = {}
        self._patrolling = False
        self._needed = False  # since the last round

    def arm(self, owner: object, deadline: float, action: Callable[[], None]) -> None:
        with self._lock:
            self._alarms[owner] = deadline, action
            self._needed = True
            if not self._patrolling:
                threading.Thread(target=self._patrol, name="tmd watchdog", daemon=True).start()
                self._patrolling = True

    def disarm(self, owner: object) -> bool:
        """False if the alarm has gone off."""
        with self._lock:
            return self._alarms.pop(owner, None) is not None

    def _patrol(self) -> None:
        while True:
            time.sleep(_ROUND)
            with self._lock:
                now = time.monotonic()
                for owner in [each for each, alarm in self._alarms.items() if alarm[0] <= now]:
                    self._alarms.pop(owner)[1]()
                if not (self._alarms or self._needed):
                    self._patrolling = False
                    return
                self._needed = False


watchdog = _Watchdog()
os.register_at_fork(after_in_child=watchdog.reset)
