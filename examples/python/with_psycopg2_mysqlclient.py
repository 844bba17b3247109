"""A transfer with psycopg2 and mysqlclient. See common.py for how to run it."""

import MySQLdb
import psycopg2

import common
import tmd

client = tmd.Client(common.SOCKET)
orders = psycopg2.connect(common.ORDERS_URL)
stock = MySQLdb.connect(**common.login(common.STOCK_URL))


def pay(amount: int, stray_commit: bool) -> tmd.Receipt | None:
    with client.begin() as tx, orders.cursor() as payer, stock.cursor() as payee:
        tx.enlist("orders", orders)
        tx.enlist("stock", stock)
        payee.execute("UPDATE accounts SET balance = balance + %s WHERE id = 1", [amount])
        payer.execute(
            "UPDATE accounts SET balance = balance - %s WHERE id = 1 AND balance >= %s",
            [amount, amount],
        )
        if stray_commit:
            orders.commit()  # fails, and so everything is rolled back
        if payer.rowcount == 0:
            raise common.OverdrawnError("the payer has too little")
    return tx.receipt


common.main(pay)
