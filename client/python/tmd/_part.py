"""One process's share in a transaction that another began.

Invariant: from prepare() until there is an outcome, the library keeps the Part alive. So the
collector never meets one whose connections are in use on the library's thread.
"""

import contextlib
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError

from tmd import _native
from tmd._errors import UsageError
from tmd._options import Plan, Seconds, milliseconds
from tmd._work import Outcome, Work


class Part(Work):
    """From Client.join(). If it ends without having prepared, the whole transaction is rolled back.

    As a context manager it prepares at the end of the block, and rolls back on an exception.
    """

    def __init__(self, begun: "_native.Begun", plan: Plan) -> None:
        super().__init__(begun, plan)
        self._token = _native.token(self._handle)
        self._prepared = False
        self._outcome: Future[Outcome] = Future()

    def token(self) -> str:
        """To pass further along."""
        return self._token

    def prepare(self) -> None:
        """Call it before you answer the initiator. Raises RolledBack.

        From then on a thread of the library has the connections, until the outcome is there.
        """

        def vote() -> None:
            _native.prepare(self._handle, self._conclude)
            self._prepared = True
            self._connections.clear()

        self._told = True
        self._call(vote)

    def wait(self) -> Outcome:
        """After prepare(). UNKNOWN means that the daemon stayed away.

        The connections are then the application's again.
        """
        self._require_vote()
        return self._outcome.result()

    def wait_for(self, longest: Seconds) -> Outcome | None:
        """As wait(), but gives None if that takes too long."""
        self._require_vote()
        try:
            return self._outcome.result(milliseconds("longest", longest) / 1000)
        except TimeoutError:
            return None

    def on_outcome(self, callback: Callable[[Outcome], object]) -> None:
        """It runs once the connections are the application's again, also if the part rolls back.

        That is on the library's thread, or on this one if the outcome is there. An exception from
        it is logged.
        """
        self._outcome.add_done_callback(lambda outcome: callback(outcome.result()))

    def leave(self) -> Outcome:
        """Stops waiting, and has the daemon finish what is still prepared.

        Gives UNKNOWN, unless the outcome was there. A connection to MySQL or MariaDB is closed.
        """
        return Outcome(self._call(lambda: _native.leave(self._handle)))

    def _complete(self) -> None:
        self.prepare()

    def _abandon(self) -> None:
        # After Ctrl-C it may have prepared all the same. Then the library refuses.
        if not self._prepared:
            with contextlib.suppress(UsageError):
                self._roll_back_if_open()

    def _failed(self) -> None:
        self._conclude(Outcome.ROLLED_BACK.value)

    def _conclude(self, outcome: str) -> None:
        self._connections.clear()
        with contextlib.suppress(InvalidStateError):
            self._outcome.set_result(Outcome(outcome))
        if self._prepared:
            self._log_failures()

    def _require_vote(self) -> None:
        if not self._is_ours():
            detail = "it belongs to the parent of this process"
        elif not (self._told or self._outcome.done()):
            detail = "this part has not prepared"
        else:
            return
        summary = f"cannot wait for transaction {self._id}"
        raise UsageError(summary, detail, id=self._id)
