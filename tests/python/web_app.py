"""For gunicorn: each request is a transfer. The master makes one too, before it forks."""

import bank
import tmd

client = tmd.Client(bank.SOCKET)


def transfer():
    with bank.connect("psycopg") as orders, bank.connect("pymysql") as stock:
        return client.run(lambda tx: bank.transfer(tx, orders, stock)).id


def application(environment, start_response):
    id = transfer()
    start_response("200 OK", [])
    return [id.encode()]


transfer()
