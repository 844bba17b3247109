"""The way to the daemon."""

import os
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias, Unpack

from tmd import _native
from tmd._options import Isolation, Plan, Seconds, TransactionOptions, milliseconds
from tmd._part import Part
from tmd._saga import Saga, SagaCall, to_json
from tmd._transaction import Receipt, Transaction
from tmd._work import Outcome

_Path: TypeAlias = str | os.PathLike[str]


class TlsOptions(NamedTuple):
    """PEM files, for an address that starts with tls://."""

    ca: _Path  # the authorities that may have signed the daemon's certificate
    certificate: _Path
    key: _Path


class Client:
    """One for the process: threads may share it, and it survives fork().

    It connects when needed, and again after a restart of the daemon.
    """

    def __init__(
        self,
        socket: _Path,
        *,
        application: str | None = None,
        connect_timeout: Seconds = 2,
        restart_timeout: Seconds = 30,
        tls: TlsOptions | None = None,
    ) -> None:
        """`socket` is a path, tls://HOST:PORT or tcp://HOST:PORT."""
        ca, certificate, key = map(os.fsencode, tls or ("", "", ""))
        self._handle = _native.connect(
            os.fsencode(socket),
            os.path.basename(sys.argv[0]) if application is None else application,
            milliseconds("connect_timeout", connect_timeout),
            milliseconds("restart_timeout", restart_timeout),
            ca,
            certificate,
            key,
        )

    def begin(self, **options: Unpack[TransactionOptions]) -> Transaction:
        """Raises Unavailable."""
        plan = Plan(**options)
        return Transaction(_native.begin(self._handle, plan.timeout_ms, plan.patience_ms), plan)

    def join(
        self,
        token: str,
        *,
        isolation: Isolation | None = None,
        read_only: bool | None = None,
        patience: Seconds = 10,
    ) -> Part:
        """Takes part in the transaction with this token(). Raises JoinRefused or Unavailable."""
        plan = Plan(isolation=isolation, read_only=read_only, patience=patience)
        return Part(_native.join(self._handle, token, plan.patience_ms), plan)

    def run(
        self,
        body: Callable[[Transaction], object],
        *,
        attempts: int = 10,
        **options: Unpack[TransactionOptions],
    ) -> Receipt:
        """Begins a transaction, calls `body` and commits.

        After a deadlock, a serialization failure or another retryable rollback it starts over,
        `attempts` times in all. `body` enlists its connections each time, and does not commit.
        """
        plan = Plan(**options)
        tx: Transaction | None = None
        interrupt: BaseException | None = None

        def attempt(begun: "_native.Begun") -> None:
            nonlocal tx, interrupt
            try:
                if interrupt is not None:
                    raise interrupt
                if tx is not None:
                    tx._report_mishaps()
                tx = Transaction(begun, plan, lent=True)
                body(tx)
            except Exception as exception:
                if tx is not None:
                    tx._notice(exception)
                raise
            except BaseException as exception:
                interrupt = exception  # it is final, even if the rollback is retryable
                raise

        try:
            return Receipt(
                *_native.run(self._handle, attempt, plan.timeout_ms, plan.patience_ms, attempts)
            )
        finally:
            if tx is not None:
                tx._report_mishaps()

    def snapshot(
        self, connections: Mapping[str, object], *, timeout: Seconds = 60, patience: Seconds = 10
    ) -> Transaction:
        """A read-only transaction whose connections see every other one wholly or not at all.

        `connections` is by resource. This needs the snapshot role. Raises RolledBack, UsageError or
        Unavailable.
        """
        tx = self.begin(timeout=timeout, patience=patience)
        try:
            tx._call(lambda: _native.begin_snapshot(tx._handle))
            for resource, connection in connections.items():
                tx.enlist(resource, connection)
            tx._call(lambda: _native.take_snapshot(tx._handle))
        except BaseException:
            tx._abandon()
            raise
        return tx

    def outcome(self, id: str) -> Outcome:
        """What became of a transaction. Raises Unavailable."""
        return Outcome(_native.outcome(self._handle, id))

    def start_saga(
        self,
        name: str,
        key: str,
        input: Mapping[str, object],
        *,
        wait: Seconds = 0,
        patience: Seconds = 10,
    ) -> Saga:
        """Starts a saga that the daemon's config defines, or finds the one that has this key.

        It waits up to `wait` for the saga to end or be parked. Raises SagaConflict, UsageError or
        Unavailable, which start nothing, or OutcomeUnknown, after which it is safe to call again.
        """
        return SagaCall(self._handle, name, key, wait, patience).start(to_json(input))

    def saga(
        self, name: str, key: str, *, wait: Seconds = 0, patience: Seconds = 10
    ) -> Saga | None:
        """None if it was never started, or has been forgotten. Raises Unavailable."""
        return SagaCall(self._handle, name, key, wait, patience).find()
