"""Runs examples/python, and a web application under gunicorn."""

import concurrent.futures
import os
import signal
import socket
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

import bank
from proxy import CUT

HERE = Path(__file__).parent
EXAMPLES = sorted((HERE.parents[1] / "examples/python").glob("with_*.py"))


@pytest.fixture(params=EXAMPLES, ids=lambda path: path.stem)
def start(request, proxies):
    urls = {
        f"{name.upper()}_URL": bank.url_via(name, proxy.port) for name, proxy in proxies.items()
    }
    return lambda *arguments: subprocess.Popen(
        [sys.executable, request.param, *arguments],
        env=os.environ | urls,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def ending_of(process):
    output = process.communicate(timeout=bank.PATIENCE)[0]
    return process.returncode, output


def test_a_commit(auditor, start):
    payer, payee = auditor.balances()
    status, output = ending_of(start("10"))
    assert status == 0, output
    assert "tmd1-" in output
    assert auditor.balances() == [payer - 10, payee + 10]


@pytest.mark.parametrize(
    ("arguments", "complaints"),
    [
        (["5000"], ["nothing was paid"]),
        (["10", "--stray-commit"], ["only_tmd_may_commit", "XAER_RMFAIL", "forbidden"]),
    ],
    ids=["overdrawn", "stray commit"],
)
def test_a_rollback(auditor, start, arguments, complaints):
    before = auditor.balances()
    status, output = ending_of(start(*arguments))
    assert status == 1
    assert any(complaint in output for complaint in complaints), output
    assert auditor.balances() == before


def test_a_client_killed_in_mid_commit(auditor, start, proxies):
    payer, payee = auditor.balances()

    def kill_once_the_other_side_has_committed():
        assert bank.eventually(lambda: auditor.balances() == [payer - 10, payee])
        process.kill()
        return CUT

    proxies["stock"].before("XA COMMIT", kill_once_the_other_side_has_committed)
    process = start("10")
    assert ending_of(process)[0] == -signal.SIGKILL
    assert auditor.settles()
    assert bank.eventually(lambda: auditor.balances() == [payer - 10, payee + 10])


def test_gunicorn_workers_use_the_client_that_their_master_has_used(auditor):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        options = ["--preload", "--workers=2", "--threads=2", f"--bind=fd://{listener.fileno()}"]
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options, "web_app:application"],
            cwd=HERE,
            env=os.environ | {"HOME": os.environ["TMD_BUILD_DIR"]},  # for its control socket
            pass_fds=[listener.fileno()],
        )

    def fetch(_):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(url, timeout=bank.PATIENCE) as response:
            return response.read().decode()

    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            ids = set(pool.map(fetch, range(12)))
    finally:
        server.terminate()
    assert server.wait(bank.PATIENCE) == 0
    assert len(ids) == 12
    assert all(map(auditor.committed, ids))
