"""A transfer with psycopg 3 and PyMySQL. See common.py for how to run it."""

import psycopg
import pymysql

import common
import tmd

client = tmd.Client(common.SOCKET)
orders = psycopg.connect(common.ORDERS_URL)
stock = pymysql.connect(**common.login(common.STOCK_URL))


def pay(amount: int, stray_commit: bool) -> tmd.Receipt | None:
    with client.begin() as tx, orders.cursor() as payer, stock.cursor() as payee:
        tx.enlist("orders", orders)
        tx.enlist("stock", stock)
        payee.execute("UPDATE accounts SET balance = balance + %s WHERE id = 1", [amount])
        if stray_commit:
            stock.commit()  # fails, and so everything is rolled back
        payer.execute(
            "UPDATE accounts SET balance = balance - %s WHERE id = 1 AND balance >= %s",
            [amount, amount],
        )
        if payer.rowcount == 0:
            raise common.OverdrawnError("the payer has too little")
    return tx.receipt


common.main(pay)
