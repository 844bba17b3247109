"""A transfer with Django. See common.py for how to run it."""

import django
from django.conf import settings
from django.db import models, transaction

import common
import tmd
import tmd.django


def database(engine: str, url: str) -> dict[str, object]:
    login = {key.upper(): value for key, value in common.login(url).items()}
    return {"ENGINE": f"django.db.backends.{engine}", "NAME": login.pop("DATABASE"), **login}


settings.configure(
    TMD={"socket": common.SOCKET},
    DATABASES={
        "default": database("postgresql", common.ORDERS_URL) | {"TMD_RESOURCE": "orders"},
        "stock": database("mysql", common.STOCK_URL),
    },
)
django.setup()


class Account(models.Model):
    balance = models.BigIntegerField()

    class Meta:
        app_label = "bank"
        db_table = "accounts"


def pay(amount: int, stray_commit: bool) -> tmd.Receipt | None:
    with tmd.django.atomic(using=["default", "stock"]) as tx:
        transaction.on_commit(lambda: print("both databases have committed"))
        payer = Account.objects.using("default").select_for_update().get(id=1)
        payee = Account.objects.using("stock").select_for_update().get(id=1)
        payer.balance -= amount
        payee.balance += amount
        payer.save()
        payee.save()
        if stray_commit:
            transaction.commit(using="stock")  # fails, and so everything is rolled back
        if payer.balance < 0:
            raise common.OverdrawnError("the payer has too little")
    return tx.receipt


common.main(pay)
