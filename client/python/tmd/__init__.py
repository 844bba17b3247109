"""Commits one transaction on several databases, or on none.

client = tmd.Client("/run/tmd/tmd.sock")
with client.begin() as tx:      # commits at the end, rolls back on an exception
    tx.enlist("orders", pg)     # psycopg 3 or 2
    tx.enlist("stock", my)      # PyMySQL or mysqlclient
    ...                         # ordinary SQL on pg and my

tmd.sqlalchemy and tmd.django do the enlisting for those frameworks.
"""

from tmd import _native
from tmd._client import Client, TlsOptions
from tmd._connection import Connection, Dialect, PipelinedConnection, Result, State
from tmd._errors import (
    DatabaseError,
    Error,
    HeuristicMixed,
    JoinRefused,
    Misuse,
    OutcomeUnknown,
    RolledBack,
    SagaConflict,
    Unavailable,
    UsageError,
)
from tmd._guard import Guard, Guarded, Refusal, Verdict
from tmd._inbox import Inbox, InboxMessage
from tmd._options import Isolation, Seconds, TransactionOptions
from tmd._part import Part
from tmd._saga import Saga, SagaState
from tmd._signature import is_signed
from tmd._transaction import Receipt, Transaction, Until
from tmd._work import Outcome

__version__ = _native.version

__all__ = [
    "Client",
    "Connection",
    "DatabaseError",
    "Dialect",
    "Error",
    "Guard",
    "Guarded",
    "HeuristicMixed",
    "Inbox",
    "InboxMessage",
    "Isolation",
    "JoinRefused",
    "Misuse",
    "Outcome",
    "OutcomeUnknown",
    "Part",
    "PipelinedConnection",
    "Receipt",
    "Refusal",
    "Result",
    "RolledBack",
    "Saga",
    "SagaConflict",
    "SagaState",
    "Seconds",
    "State",
    "TlsOptions",
    "Transaction",
    "TransactionOptions",
    "Unavailable",
    "Until",
    "UsageError",
    "Verdict",
    "is_signed",
]
