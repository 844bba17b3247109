"""The bank of tests/support/bank.hpp, which with_bank.cpp has opened, through each driver."""

import contextlib
import os
import time
from urllib.parse import urlsplit

import MySQLdb
import psycopg
import psycopg2
import pymysql

PATIENCE = 30

SOCKET = os.environ["TMD_SOCKET"]
URLS = {name: urlsplit(os.environ[f"{name.upper()}_URL"]) for name in ("orders", "stock")}

POSTGRES_DRIVERS = ["psycopg", "psycopg2"]
MYSQL_DRIVERS = ["pymysql", "mysqlclient"]
PIPELINED_DRIVERS = POSTGRES_DRIVERS + MYSQL_DRIVERS
if MySQLdb.version_info >= (2, 1):
    MYSQL_DRIVERS.append("mysqlclient-single")
DRIVERS = POSTGRES_DRIVERS + MYSQL_DRIVERS
DRIVER_ERRORS = (psycopg.Error, psycopg2.Error, pymysql.Error, MySQLdb.Error)


def resource_of(driver):
    return "orders" if driver in POSTGRES_DRIVERS else "stock"


def url_via(resource, port):
    url = URLS[resource]
    return url.geturl().replace(f":{url.port}/", f":{port}/")


def connect(driver, port=None, **settings):
    url = URLS[resource_of(driver)]
    settings |= {"host": url.hostname, "port": port or url.port}
    settings |= {"user": url.username, "password": url.password}
    if driver in POSTGRES_DRIVERS:
        module = psycopg if driver == "psycopg" else psycopg2
        return module.connect(dbname=url.path[1:], **settings)
    module = pymysql if driver == "pymysql" else MySQLdb
    if driver == "mysqlclient-single":
        settings["multi_statements"] = False
    return module.connect(database=url.path[1:], **settings)


def execute(connection, sql):
    with contextlib.closing(connection.cursor()) as cursor:
        cursor.execute(sql)
        return [tuple(row) for row in cursor.fetchall()] if cursor.description else None


def scalar(connection, sql):
    return execute(connection, sql)[0][0]


def set_autocommit(connection, on):
    if hasattr(connection, "get_autocommit"):
        connection.autocommit(on)
    else:
        connection.autocommit = on


def autocommits(connection):
    if hasattr(connection, "get_autocommit"):
        return connection.get_autocommit()
    return connection.autocommit


def book(connection, id, amount=0):
    execute(connection, f"INSERT INTO ledger VALUES ('{id}', {amount})")


def transfer(tx, orders, stock):
    tx.enlist("orders", orders)
    tx.enlist("stock", stock)
    book(orders, tx.id)
    book(stock, tx.id)


def is_broken(connection):
    try:
        execute(connection, "SELECT 1")
    except DRIVER_ERRORS:
        return True
    connection.rollback()
    return False


def eventually(condition, interval=0.005):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(interval)
    return True


class Auditor:
    """Sees only committed work, on connections of its own."""

    def __init__(self):
        self.on = {
            "orders": connect("psycopg2"),
            "stock": connect("mysqlclient"),
        }
        for connection in self.on.values():
            set_autocommit(connection, True)

    def ledgers_with(self, id):
        sql = f"SELECT 1 FROM ledger WHERE id = '{id}'"
        return {name for name, connection in self.on.items() if execute(connection, sql)}

    def balances(self, account=1):
        sql = f"SELECT balance FROM accounts WHERE id = {account}"
        return [scalar(connection, sql) for connection in self.on.values()]

    def prepared(self):
        on_orders = execute(self.on["orders"], "SELECT gid FROM pg_prepared_xacts")
        return on_orders + execute(self.on["stock"], "XA RECOVER")

    def settles(self):
        return eventually(lambda: not self.prepared())

    def committed(self, id):
        return self.settles() and self.ledgers_with(id) == {"orders", "stock"}

    def rolled_back(self, id):
        return self.settles() and not self.ledgers_with(id)

    def is_locked(self, resource, account):
        sql = f"SELECT 1 FROM accounts WHERE id = {account} FOR UPDATE SKIP LOCKED"
        return not execute(self.on[resource], sql)

    def terminate(self, resource, session):
        """`session` is what session_of() gave."""
        if resource == "orders":
            execute(self.on[resource], f"SELECT pg_terminate_backend({session}, {PATIENCE}000)")
            return
        execute(self.on[resource], f"KILL {session}")
        alive = f"SELECT 1 FROM information_schema.processlist WHERE id = {session}"
        assert eventually(lambda: not execute(self.on[resource], alive))


def session_of(connection):
    if hasattr(connection, "thread_id"):
        return connection.thread_id()
    return connection.info.backend_pid
