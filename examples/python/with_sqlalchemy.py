"""A transfer with SQLAlchemy. See common.py for how to run it."""

from sqlalchemy import Column, Integer, MetaData, Table, create_engine, orm, select

import common
import tmd
import tmd.sqlalchemy


class Account:
    id: int
    balance: int


class Payer(Account):
    pass


class Payee(Account):
    pass


for model in (Payer, Payee):
    columns = Column("id", Integer, primary_key=True), Column("balance", Integer)
    orm.registry().map_imperatively(model, Table("accounts", MetaData(), *columns))

orders = create_engine(common.ORDERS_URL.replace("://", "+psycopg2://", 1), future=True)
stock = create_engine(common.STOCK_URL.replace("://", "+pymysql://", 1), future=True)

Session = orm.sessionmaker(
    class_=tmd.sqlalchemy.Session,
    client=tmd.Client(common.SOCKET),
    resources={"orders": orders, "stock": stock},
    binds={Payer: orders, Payee: stock},
)


def pay(amount: int, stray_commit: bool) -> tmd.Receipt | None:
    with Session.begin() as session:
        payer = session.scalars(select(Payer).filter_by(id=1).with_for_update()).one()
        payee = session.scalars(select(Payee).filter_by(id=1).with_for_update()).one()
        payer.balance -= amount
        payee.balance += amount
        session.flush()
        if stray_commit:
            session.connection({"bind": orders}).commit()  # fails, and so all is rolled back
        if payer.balance < 0:
            raise common.OverdrawnError("the payer has too little")
    return session.receipt


common.main(pay)
