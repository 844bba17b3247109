"""A snapshot, through each driver."""

import pytest

import bank
import tmd
from bank import book


def entries(connection, id):
    with connection.cursor() as cursor:
        cursor.execute("SELECT COUNT(*) FROM ledger WHERE id = %s", (id,))
        return cursor.fetchone()[0]


def test_keeps_the_view_that_it_began_with(client, connect, driver):
    resource, reader, writer = bank.resource_of(driver), connect(driver), connect(driver)
    with client.snapshot({resource: reader}):
        with client.begin() as tx:
            tx.enlist(resource, writer)
            book(writer, tx.id)
        assert entries(reader, tx.id) == 0
    assert not bank.autocommits(reader)
    assert entries(reader, tx.id) == 1


def test_that_cannot_be_taken_gives_its_connections_back(client, connect):
    orders = connect("psycopg")
    with pytest.raises(tmd.UsageError, match="no such resource"):
        client.snapshot({"orders": orders, "nowhere": connect("pymysql")})
    with client.snapshot({"orders": orders}):
        assert entries(orders, "none") == 0
