"""tmd.django.atomic()."""

import django
import pytest
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, IntegrityError, connections, models, transaction
from django.test import override_settings

import bank
import tmd
import tmd.django
from proxy import lose

RESOURCES = {"default": "orders", "stock": "stock"}
BOTH = list(RESOURCES)


def database(resource):
    url = bank.URLS[resource]
    return {
        "ENGINE": f"django.db.backends.{url.scheme}",
        "HOST": url.hostname,
        "USER": url.username,
        "PASSWORD": url.password,
        "NAME": url.path[1:],
    }


settings.configure(
    DATABASES={
        "default": database("orders") | {"TMD_RESOURCE": "orders"},
        "stock": database("stock"),
        "pooled": database("orders")
        | {"TMD_RESOURCE": "orders", "PORT": bank.URLS["orders"].port, "OPTIONS": {"pool": True}},
    },
    TMD={"socket": bank.SOCKET},
)
django.setup()


class Entry(models.Model):
    id = models.CharField(primary_key=True, max_length=64)
    amount = models.IntegerField(default=0)

    class Meta:
        app_label = "bank"
        db_table = "ledger"


@pytest.fixture(autouse=True)
def usable_afterwards(proxies, auditor, request):
    """Whatever a test does, both databases then autocommit as usual."""
    for alias, resource in RESOURCES.items():
        connections[alias].settings_dict["PORT"] = proxies[resource].port
    yield
    id = request.node.name[-60:]
    transfer(id)
    assert auditor.ledgers_with(id) == {"orders", "stock"}
    connections.close_all()


def transfer(id):
    for alias in BOTH:
        Entry.objects.using(alias).create(id=id)
    return id


def test_commits_again_and_again(auditor):
    for _ in range(3):
        with tmd.django.atomic(using=BOTH) as tx:
            transfer(tx.id)
            assert not auditor.ledgers_with(tx.id)
        assert auditor.ledgers_with(tx.id) == {"orders", "stock"}
        assert tx.receipt == (tx.id, ())


def test_as_a_decorator(auditor):
    @tmd.django.atomic(using=BOTH)
    def divide(id, divisor):
        transfer(id)
        return 6 / divisor

    pytest.raises(ZeroDivisionError, divide, "by none", 0)
    assert divide("by two", 2) == 3
    assert auditor.rolled_back("by none")
    assert auditor.committed("by two")


@pytest.mark.parametrize("alias", BOTH)
def test_inner_blocks_are_savepoints(auditor, alias):
    with tmd.django.atomic(using=BOTH) as tx:
        with transaction.atomic(alias):
            transfer(tx.id)
        with pytest.raises(IntegrityError), transaction.atomic(alias):
            Entry.objects.using(alias).create(id=tx.id + "+")
            Entry.objects.using(alias).create(id=tx.id)
        assert not auditor.ledgers_with(tx.id)
    assert auditor.committed(tx.id)
    assert auditor.rolled_back(tx.id + "+")


def test_an_inner_tmd_block_is_a_savepoint_on_each(auditor):
    with tmd.django.atomic(using=BOTH) as tx:
        with tmd.django.atomic(using=BOTH) as inner:
            assert inner is tx
            transfer(tx.id)
        with pytest.raises(ZeroDivisionError), tmd.django.atomic(using=BOTH):
            transfer(tx.id + "+")
            raise ZeroDivisionError
        with tmd.django.atomic(using=BOTH):
            transfer(tx.id + "+")
            transaction.set_rollback(True, "stock")
    assert auditor.committed(tx.id)
    assert auditor.rolled_back(tx.id + "+")


def test_on_commit_fires_after_the_global_commit(auditor):
    fired = []

    def hook(name):
        in_a_block = any(connections[alias].in_atomic_block for alias in BOTH)
        fired.append((name, auditor.ledgers_with(tx.id), in_a_block))
        with transaction.atomic("stock"):
            transaction.set_rollback(True, "stock")  # must not cost the other database's hooks

    with tmd.django.atomic(using=BOTH) as tx:
        transfer(tx.id)
        for alias in BOTH:
            transaction.on_commit(lambda alias=alias: hook(alias), alias)
        with transaction.atomic("stock"):
            transaction.on_commit(lambda: hook("undone"), "stock")
            transaction.set_rollback(True, "stock")
    assert fired == [(alias, {"orders", "stock"}, False) for alias in BOTH]


def test_a_no_vote_fires_no_hook(auditor, proxies):
    fired = []
    proxies["stock"].before("XA PREPARE", lose)
    with pytest.raises(tmd.RolledBack), tmd.django.atomic(using=BOTH) as tx:
        transfer(tx.id)
        transaction.on_commit(lambda: fired.append(True))
    with transaction.atomic():
        pass
    assert not fired
    assert auditor.rolled_back(tx.id)


@pytest.mark.parametrize(("resource", "sql"), [("orders", "COMMIT PRE"), ("stock", "XA COMMIT")])
def test_a_connection_lost_after_the_decision_is_no_error(auditor, proxies, resource, sql):
    fired = []
    proxies[resource].before(sql, lose)
    with tmd.django.atomic(using=BOTH) as tx:
        transfer(tx.id)
        for alias in BOTH:
            transaction.on_commit(lambda: fired.append(True), alias)
    assert len(fired) == 2
    assert auditor.committed(tx.id)


@pytest.mark.parametrize("alias", BOTH)
def test_set_rollback_on_one_rolls_back_all(auditor, alias):
    with tmd.django.atomic(using=BOTH) as tx:
        transfer(tx.id)
        transaction.set_rollback(True, alias)
    assert tx.receipt is None
    assert auditor.rolled_back(tx.id)


@pytest.mark.parametrize("alias", BOTH)
def test_a_closed_connection_is_a_no_vote(auditor, alias):
    with pytest.raises(tmd.RolledBack), tmd.django.atomic(using=BOTH) as tx:
        transfer(tx.id)
        connections[alias].close()
        pytest.raises(django.db.Error, Entry.objects.using(alias).create, id=tx.id + "+")
    assert auditor.rolled_back(tx.id)
    assert auditor.rolled_back(tx.id + "+")


@pytest.mark.parametrize("alias", BOTH)
def test_a_stray_commit_fails(auditor, alias):
    with pytest.raises(DatabaseError, match=r"only_tmd|XAER"), tmd.django.atomic(using=BOTH) as tx:
        transfer(tx.id)
        pytest.raises(transaction.TransactionManagementError, transaction.commit, alias)
        connections[alias].cursor().execute("COMMIT")
    assert auditor.rolled_back(tx.id)


def test_nothing_autocommits_after_an_early_end(auditor):
    with pytest.raises(tmd.UsageError, match="already ended"), tmd.django.atomic(using=BOTH) as tx:
        tx.rollback()
        transfer(tx.id)
    assert auditor.rolled_back(tx.id)


def test_a_read_only_database_refuses_writes():
    with (
        pytest.raises(DatabaseError, match="READ ONLY"),
        tmd.django.atomic(using=BOTH, read_only=["stock"]) as tx,
    ):
        transfer(tx.id)


@pytest.mark.parametrize("outer", [transaction.atomic, lambda: tmd.django.atomic(["default"])])
def test_must_be_the_outermost_block(outer):
    with outer(), pytest.raises(tmd.UsageError, match="on default"), tmd.django.atomic(using=BOTH):
        pass


@pytest.mark.parametrize("using", ["stock", []])
def test_needs_a_list_of_aliases(using):
    with pytest.raises(tmd.UsageError, match="list"), tmd.django.atomic(using):
        pass


def test_follows_its_setting(tmp_path):
    with override_settings(TMD={"sock": ""}):
        pytest.raises(ImproperlyConfigured, tmd.django.client)
    with (
        override_settings(TMD={"socket": tmp_path / "none.sock", "connect_timeout": 0}),
        pytest.raises(tmd.Unavailable),
        tmd.django.atomic(using=BOTH),
    ):
        pass


def test_a_block_over_other_databases_cannot_commit_inside_one():
    with (
        tmd.django.atomic(["default"]),
        pytest.raises(tmd.UsageError, match="on default"),
        tmd.django.atomic(["stock"]),
    ):
        pass


def test_an_inner_block_cannot_have_options():
    with (
        tmd.django.atomic(BOTH),
        pytest.raises(tmd.UsageError, match="options"),
        tmd.django.atomic(BOTH, read_only=["stock"]),
    ):
        pass


def test_nothing_commits_after_an_early_end_and_set_rollback(auditor):
    with tmd.django.atomic(using=BOTH) as tx:
        tx.rollback()
        transfer(tx.id)
        transaction.set_rollback(True)
    assert auditor.rolled_back(tx.id)


def test_a_refusal_leaves_the_applications_own_work(auditor):
    transaction.set_autocommit(False, "stock")
    Entry.objects.using("stock").create(id="own work")
    with pytest.raises(tmd.UsageError, match="already in"), tmd.django.atomic(using=BOTH):
        pass
    transaction.commit("stock")
    transaction.set_autocommit(True, "stock")
    assert auditor.ledgers_with("own work") == {"stock"}


@pytest.mark.skipif(django.VERSION < (5, 1), reason="it has no pool")
def test_a_connection_does_not_reach_the_pool_while_tmd_has_it(auditor):
    pooled = connections["pooled"]
    with pytest.raises(tmd.RolledBack), tmd.django.atomic(using=["pooled"]):
        raw = pooled.connection
        pooled.close()
        assert raw.closed
    with tmd.django.atomic(using=["pooled"]) as tx:
        Entry.objects.using("pooled").create(id=tx.id)
    pooled.close()
    pooled.close_pool()
    assert auditor.ledgers_with(tx.id) == {"orders"}
