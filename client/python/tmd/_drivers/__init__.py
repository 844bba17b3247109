"""Finds the tmd.Connection for a driver's connection. No driver is imported unless it is in use.

None of them links a database library. They go through the driver, or through the very library that
it has loaded, so it does not matter which one that is.
"""

import functools
import importlib
from collections.abc import Callable

from tmd._connection import Connection
from tmd._errors import Misuse, UsageError

# By the package and the name of the driver's class.
_MODULES = {
    ("psycopg", "Connection"): "psycopg3",
    ("psycopg2", "connection"): "psycopg2",
    ("pymysql", "Connection"): "pymysql",
    ("MySQLdb", "Connection"): "mysqlclient",
}


def borrow(connection: object) -> Connection:
    kind: type = connection.__class__  # which a tracing wrapper forwards
    return _borrower_of(kind)(connection)


@functools.cache
def _borrower_of(kind: type) -> Callable[[object], Connection]:
    for base in kind.__mro__:
        if name := _MODULES.get((base.__module__.partition(".")[0], base.__name__)):
            module = importlib.import_module(f"{__name__}.{name}")
            borrower: Callable[[object], Connection] = module.borrow
            return borrower
    raise UsageError(
        f"cannot enlist a {kind.__module__}.{kind.__qualname__}",
        "it is no blocking connection of psycopg, psycopg2, PyMySQL or mysqlclient",
        "For another driver, derive from tmd.Connection.",
        misuse=Misuse.INVALID_CONNECTION,
    )
