"""Gives a psycopg2 connection the low-level interface that psycopg 3 has.

psycopg2 hands out its PGconn* for this purpose. The functions are looked up through its extension
module, so they are those of its own libpq, also if that is a bundled one.
"""

import ctypes
from ctypes import c_char_p, c_int, c_void_p
from typing import Any

import psycopg2

# None of these calls waits, so they keep the GIL.
_library = ctypes.PyDLL(psycopg2._psycopg.__file__)


def _function(name: str, result: type | None, *further: type) -> Any:
    function = _library[name]
    function.restype = result
    function.argtypes = (c_void_p, *further)
    return function


_transaction_status = _function("PQtransactionStatus", c_int)
_error_message = _function("PQerrorMessage", c_char_p)
_send_query = _function("PQsendQuery", c_int, c_char_p)
_flush = _function("PQflush", c_int)
_consume_input = _function("PQconsumeInput", c_int)
_is_busy = _function("PQisBusy", c_int)
_get_result = _function("PQgetResult", c_void_p)
_result_status = _function("PQresultStatus", c_int)
_command_status = _function("PQcmdStatus", c_char_p)
_result_error_message = _function("PQresultErrorMessage", c_char_p)
_error_field = _function("PQresultErrorField", c_char_p, c_int)
_ntuples = _function("PQntuples", c_int)
_nfields = _function("PQnfields", c_int)
_get_value = _function("PQgetvalue", c_char_p, c_int, c_int)
_clear = _function("PQclear", None)


class PGresult:
    def __init__(self, pointer: int) -> None:
        self._pointer = pointer

    @property
    def status(self) -> int:
        return int(_result_status(self._pointer))

    @property
    def command_status(self) -> bytes:
        return bytes(_command_status(self._pointer))

    @property
    def error_message(self) -> bytes:
        return bytes(_result_error_message(self._pointer))

    @property
    def ntuples(self) -> int:
        return int(_ntuples(self._pointer))

    @property
    def nfields(self) -> int:
        return int(_nfields(self._pointer))

    def get_value(self, row: int, column: int) -> bytes:
        return bytes(_get_value(self._pointer, row, column))

    def error_field(self, field: int) -> bytes:
        return _error_field(self._pointer, field) or b""

    def clear(self) -> None:
        _clear(self._pointer)


class PGconn:
    """It asks for the pointer each time. After close() that is null, which libpq calls broken."""

    def __init__(self, connection: Any) -> None:
        self._connection = connection

    @property
    def transaction_status(self) -> int:
        return int(_transaction_status(self._connection.pgconn_ptr))

    @property
    def error_message(self) -> bytes:
        return bytes(_error_message(self._connection.pgconn_ptr))

    def send_query(self, command: bytes) -> None:
        if self._connection.closed:
            raise psycopg2.InterfaceError("the connection is closed")
        self._require(_send_query(self._connection.pgconn_ptr, command))

    def flush(self) -> int:
        pending = int(_flush(self._connection.pgconn_ptr))
        self._require(pending >= 0)
        return pending

    def consume_input(self) -> None:
        self._require(_consume_input(self._connection.pgconn_ptr))

    def is_busy(self) -> int:
        return int(_is_busy(self._connection.pgconn_ptr))

    def get_result(self) -> PGresult | None:
        pointer = _get_result(self._connection.pgconn_ptr)
        return PGresult(pointer) if pointer else None

    def _require(self, success: int) -> None:
        if not success:
            raise psycopg2.OperationalError(self.error_message.decode(errors="replace"))
