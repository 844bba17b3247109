"""Django's atomic(), over several databases.

    TMD = {"socket": "/run/tmd/tmd.sock"}      # in the settings

    with tmd.django.atomic(using=["default", "stock"]):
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
    if any(each.in_atomic_block for each in databases) or any(map(_tx_of, connections.all())):
        if read_only or transaction_options:
            raise UsageError("cannot set options", "the transaction has already begun")
        block = _inner(databases)
    else:
        block = _outermost(databases, read_only, transaction_options or {})
    with block as tx:
        yield tx


def _tx_of(database: Any) -> Transaction | None:
    return getattr(database, "tmd_transaction", None)


@contextlib.contextmanager
def _inner(databases: list[Any]) -> Iterator[Transaction]:
    enclosing = set(map(_tx_of, databases))
    tx = enclosing.pop()
    if tx is None or enclosing:
        inside = ", ".join(each.alias for each in connections.all() if each.in_atomic_block)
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
            stack.enter_context(_enlisted(database, tx, database.alias in read_only))
            stack.callback(tx._abandon)  # before any database is given back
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
def _enlisted(database: Any, tx: Transaction, read_only: bool) -> Iterator[None]:
    database.cursor().close()  # connects, after Django's health check
    autocommit = database.get_autocommit()
    if autocommit:
        database.set_autocommit(False)
    # Unless tmd refuses the connection, and so leaves the application's own work on it alone.
    leftovers = True
    try:
        try:
            resource = database.settings_dict.get("TMD_RESOURCE", database.alias)
            tx.enlist(resource, database.connection, read_only=read_only or None)
        except BaseException as error:
            leftovers = not isinstance(error, UsageError)
            tx._abandon()
            raise
        with _as_a_block(database, tx):
            yield
        leftovers = tx.receipt is None
    finally:
        if database.connection is not None:
            _give_back(database, autocommit, leftovers)


@contextlib.contextmanager
def _as_a_block(database: Any, tx: Transaction) -> Iterator[None]:
    def close_for_good() -> None:
        database.connection.close()  # or Django's pool would lend it out while tmd has it
        type(database)._close(database)

    database.tmd_transaction = tx
    if getattr(database, "pool", None):
        database._close = close_for_good
    try:
        with transaction.atomic(database.alias, savepoint=False):
            yield
    finally:
        vars(database).pop("_close", None)
        database.tmd_transaction = None
        database.run_on_commit = []
        database.needs_rollback = database.in_atomic_block = False


def _give_back(database: Any, autocommit: bool, leftovers: bool) -> None:
    """The outcome stands, so an error here means only that the connection is lost."""
    try:
        if leftovers:
            database.rollback()  # work after the branch's end, which MySQL would commit next
        database.set_autocommit(autocommit)
    except Exception:
        with contextlib.suppress(Exception):
            database.close()
