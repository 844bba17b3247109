"""Django's atomic(), over several databases.

    TMD = {"socket": "/run/tmd/tmd.sock"}      # in the settings

    with tmd.django.atomic(using=["orders", "stock"]):
        ...

Invariant: from the first branch's start until the last one's end, every database has autocommit
off and is in one of Django's own atomic blocks, which has no transaction to commit.
"""

import contextlib
import functools
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.signals import setting_changed
from django.db import connections, transaction
from django.dispatch import receiver

from tmd import Client, Misuse, Transaction, UsageError
from tmd._options import TransactionOptions

__all__ = ["atomic", "client"]


@functools.cache
def client() -> Client:
    """The process's client, whose arguments are in the setting TMD."""
    try:
        return Client(**settings.TMD)
    except (AttributeError, TypeError) as error:
        raise ImproperlyConfigured(
            f'TMD must hold the arguments of tmd.Client, as in {{"socket": "/run/tmd/tmd.sock"}}: '
            f"{error}"
        ) from error


def _forget_client(setting: str, **details: object) -> None:
    if setting == "TMD":
        client.cache_clear()


receiver(setting_changed)(_forget_client)


@contextlib.contextmanager
def atomic(
    using: Sequence[str],
    *,
    read_only: Collection[str] = (),
    transaction_options: TransactionOptions | None = None,
) -> Iterator[Transaction]:
    """A context manager or decorator that commits on all these databases, or on none.

    Those in `read_only` skip the prepare, and refuse writes. Inside another such block, it makes a
    savepoint on each.
    """
    if isinstance(using, str) or not using:
        raise UsageError("using must be a list of database aliases")
    if isinstance(read_only, str) or not set(read_only) <= set(using):
        raise UsageError("read_only must be a list of aliases that are in using")
    databases = [connections[alias] for alias in dict.fromkeys(using)]
    if any(database.in_atomic_block for database in databases):
        block = _inner(databases)
    else:
        block = _outermost(databases, read_only, transaction_options or {})
    with block as tx:
        yield tx


@contextlib.contextmanager
def _inner(databases: list[Any]) -> Iterator[Transaction]:
    enclosing = {getattr(database, "tmd_transaction", None) for database in databases}
    tx = enclosing.pop()
    if tx is None or enclosing:
        inside = ", ".join(database.alias for database in databases if database.in_atomic_block)
        raise UsageError(
            "cannot begin a tmd transaction",
            f"an atomic block is open on {inside}, and it is no tmd block over all these databases",
            "Name them all in the outermost block. ATOMIC_REQUESTS and TestCase open blocks too.",
            misuse=Misuse.OPEN_TRANSACTION,
        )
    with contextlib.ExitStack() as savepoints:
        for database in databases:
            savepoints.enter_context(transaction.atomic(database.alias))
        yield tx
        if any(database.needs_rollback for database in databases):
            for database in databases:
                database.set_rollback(True)


@contextlib.contextmanager
def _outermost(
    databases: list[Any], read_only: Collection[str], options: TransactionOptions
) -> Iterator[Transaction]:
    hooks = []
    with contextlib.ExitStack() as stack:
        tx = client().begin(**options)
        stack.callback(tx._abandon)
        for database in databases:
            stack.enter_context(_held(database, tx))
        stack.callback(tx._abandon)  # before any database is given back
        for database in databases:
            resource = database.settings_dict.get("TMD_RESOURCE", database.alias)
            tx.enlist(resource, database.connection, read_only=database.alias in read_only or None)
        yield tx
        # A connection that was closed asks for a rollback too, but must not get a silent one.
        if any(each.needs_rollback and not each.closed_in_transaction for each in databases):
            tx.rollback()
        else:
            tx.commit()
            hooks = [(database, database.run_on_commit) for database in databases]

    for database, own in hooks:
        database.run_on_commit = own
        database.run_and_clear_commit_hooks()


@contextlib.contextmanager
def _held(database: Any, tx: Transaction) -> Iterator[None]:
    database.cursor().close()  # connects, after Django's health check
    autocommit = database.get_autocommit()
    if autocommit:
        database.set_autocommit(False)
    database.tmd_transaction = tx
    failed = True
    try:
        with transaction.atomic(database.alias, savepoint=False):
            yield
        failed = False
    finally:
        database.tmd_transaction = None
        database.run_on_commit = []
        database.needs_rollback = database.in_atomic_block = False
        if database.connection is not None:
            _give_back(database, autocommit, failed)


def _give_back(database: Any, autocommit: bool, failed: bool) -> None:
    """The outcome stands, so an error here means only that the connection is lost."""
    try:
        if failed:
            database.rollback()  # what the application may have done after its branch had ended
        database.set_autocommit(autocommit)
    except Exception:
        with contextlib.suppress(Exception):
            database.close()
