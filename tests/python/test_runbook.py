"""Follows "In plain SQL" of docs/runbook.md, on a commit that was left halfway."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import bank
from proxy import CUT

ROOT = Path(__file__).parents[2]
RUNBOOK = (ROOT / "docs/runbook.md").read_text()


def statement(start, id):
    """The runbook's statement that starts so, about that transaction."""
    sql = re.search(rf"^ *({re.escape(start)}[^;]*);", RUNBOOK, re.MULTILINE)[1]
    sql = re.sub(r"(?<=')ID(?=[.~])", id, sql)
    return re.sub(r"'([^'~]*)~~~\.\.\.~'", lambda part: f"'{part[1]:~<64}'", sql)


@pytest.mark.parametrize(
    ("late", "early", "its_commit"),
    [("orders", "stock", "COMMIT PREPARED"), ("stock", "orders", "XA COMMIT")],
)
def test_a_dba_finishes_a_commit(auditor, daemon, proxies, late, early, its_commit):
    payer, payee = auditor.balances()
    halfway = [payer, payee + 10] if late == "orders" else [payer - 10, payee]

    def lose_the_client_and_the_daemon():
        assert bank.eventually(lambda: auditor.balances() == halfway)
        daemon.pause()
        process.kill()
        return CUT

    proxies[late].before(its_commit, lose_the_client_and_the_daemon)
    process = subprocess.Popen(
        [sys.executable, ROOT / "examples/python/with_psycopg_pymysql.py", "10"],
        env=os.environ | {f"{late.upper()}_URL": bank.url_via(late, proxies[late].port)},
    )
    process.wait(bank.PATIENCE)
    id = re.search(r"tmd1-[\w-]+", str(auditor.prepared()))[0]

    def ask(resource, start):
        return bank.execute(auditor.on[resource], statement(start, id))

    assert len(ask(early, "SELECT branch FROM tmd_witness WHERE branch LIKE")) == 1
    if late == "orders":
        assert [row[0] for row in ask(late, "SELECT DISTINCT p.gid")] == [f"{id}.0.orders"]
        assert len(ask(late, "SELECT gid, owner")) == 1
        ask(late, its_commit)
    else:
        # The server refreshes that table only after 100 ms without a reader.
        assert bank.eventually(lambda: 0 in [row[1] for row in ask(late, "SELECT trx_id")], 0.2)
        ask(late, its_commit)
        assert len(ask(late, "SELECT branch FROM tmd_witness WHERE branch =")) == 1
    assert auditor.balances() == [payer - 10, payee + 10]
