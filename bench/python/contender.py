"""Transfers through one Python interface, as an outsider of bench/runner.hpp.

Usage: contender.py INTERFACE SOCKET. Each client is a process, as under gunicorn.
"""

import multiprocessing
import os
import random
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import Connection as Pipe
from typing import Any
from urllib.parse import urlsplit

import django
import MySQLdb
import psycopg
import psycopg2
import pymysql
from django.conf import settings
from django.db import connections
from sqlalchemy import create_engine, text

import tmd
import tmd.django
import tmd.sqlalchemy

DEBIT = "UPDATE accounts SET balance = balance - 1 WHERE id = {}"
CREDIT = "UPDATE accounts SET balance = balance + 1 WHERE id = {}"

URLS = {name: os.environ[f"{name.upper()}_URL"] for name in ("orders", "stock")}

# Makes one transfer, and returns when its commit began.
Method = Callable[[int], float]


def login(resource: str) -> dict[str, Any]:
    url = urlsplit(URLS[resource])
    place = {"host": url.hostname, "port": url.port, "database": url.path[1:]}
    return {"user": url.username, "password": url.password, **place}


def with_drivers(socket: str, postgres: Any, mysql: Any) -> Method:
    client = tmd.Client(socket)
    orders, stock = postgres.connect(URLS["orders"]), mysql.connect(**login("stock"))

    def transfer(row: int) -> float:
        with client.begin() as tx:
            tx.enlist("orders", orders)
            tx.enlist("stock", stock)
            orders.cursor().execute(DEBIT.format(row))
            stock.cursor().execute(CREDIT.format(row))
            return time.monotonic()

    return transfer


def with_sqlalchemy(socket: str) -> Method:
    orders = create_engine(URLS["orders"].replace("://", "+psycopg2://"), future=True)
    stock = create_engine(URLS["stock"].replace("://", "+mysqldb://"), future=True)
    resources = {"orders": orders, "stock": stock}
    session = tmd.sqlalchemy.Session(client=tmd.Client(socket), resources=resources)

    def transfer(row: int) -> float:
        with session.begin():
            session.execute(text(DEBIT.format(row)), bind_arguments={"bind": orders})
            session.execute(text(CREDIT.format(row)), bind_arguments={"bind": stock})
            return time.monotonic()

    return transfer


def with_django(socket: str) -> Method:
    databases: dict[str, Any] = {"default": {}}
    for name, engine in (("orders", "postgresql"), ("stock", "mysql")):
        keys = {key.upper(): value for key, value in login(name).items()}
        databases[name] = {
            "ENGINE": f"django.db.backends.{engine}",
            "NAME": keys["DATABASE"],
            **keys,
        }
    settings.configure(TMD={"socket": socket}, DATABASES=databases)
    django.setup()

    def transfer(row: int) -> float:
        with tmd.django.atomic(using=["orders", "stock"]):
            connections["orders"].cursor().execute(DEBIT.format(row))
            connections["stock"].cursor().execute(CREDIT.format(row))
            return time.monotonic()

    return transfer


INTERFACES: dict[str, Callable[[str], Method]] = {
    "psycopg + PyMySQL": lambda socket: with_drivers(socket, psycopg, pymysql),
    "psycopg2 + mysqlclient": lambda socket: with_drivers(socket, psycopg2, MySQLdb),
    "SQLAlchemy": with_sqlalchemy,
    "Django": with_django,
}


def serve(pipe: Pipe, interface: str, socket: str) -> None:
    transfer = INTERFACES[interface](socket)
    transfer(1)
    pipe.send("ready")
    while True:
        rows, start, end = pipe.recv()
        commits = []
        while True:
            began = transfer(random.randint(1, rows))
            now = time.monotonic()
            if now >= end:
                break
            if now >= start:
                commits.append(1000 * (now - began))
        pipe.send(commits)


def main() -> None:
    clients: list[Pipe] = []
    for line in sys.stdin:
        count, rows, warm_up_ms, length_ms = map(int, line.split())
        while len(clients) < count:
            ours, theirs = multiprocessing.Pipe()
            forker = multiprocessing.get_context("fork")
            forker.Process(target=serve, args=(theirs, *sys.argv[1:]), daemon=True).start()
            theirs.close()
            ours.recv()
            clients.append(ours)
        start = time.monotonic() + warm_up_ms / 1000
        for client in clients[:count]:
            client.send((rows, start, start + length_ms / 1000))
        print(*(each for client in clients[:count] for each in client.recv()), flush=True)


main()
