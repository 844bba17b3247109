"""The command line that the examples share.

Each pays an amount from account 1 in "orders" (PostgreSQL) to account 1 in "stock" (MySQL or
MariaDB). Both need a table accounts(id, balance). TMD_SOCKET, ORDERS_URL and STOCK_URL say where
the daemon and the databases are.
"""

import argparse
import os
import sys
from collections.abc import Callable
from urllib.parse import unquote, urlsplit

import tmd

SOCKET = os.environ["TMD_SOCKET"]
ORDERS_URL = os.environ["ORDERS_URL"]
STOCK_URL = os.environ["STOCK_URL"]


class OverdrawnError(Exception):
    pass


def login(url: str) -> dict[str, str | int | None]:
    parts = urlsplit(url)
    return {
        "host": parts.hostname,
        "port": parts.port,
        "user": unquote(parts.username or ""),
        "password": unquote(parts.password or ""),
        "database": parts.path[1:],
    }


def main(pay: Callable[[int, bool], tmd.Receipt | None]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("amount", type=int, help="more than the payer has is rolled back")
    parser.add_argument("--stray-commit", action="store_true", help="commit one database half way")
    arguments = parser.parse_args()
    try:
        print("committed:", pay(arguments.amount, arguments.stray_commit))
    except (OverdrawnError, tmd.RolledBack) as error:
        sys.exit(f"nothing was paid: {error}")
    except tmd.OutcomeUnknown as error:
        # Paying again could pay twice. Ask client.outcome(error.id) first.
        print(error, file=sys.stderr)
        sys.exit(3)
