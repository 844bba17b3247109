"""Fixtures. Every test ends with the check that none of tmd's branches stays prepared."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import bank
import tmd
from proxy import Proxy


@pytest.fixture(scope="session")
def client():
    return tmd.Client(bank.SOCKET)


@pytest.fixture(scope="session")
def auditor():
    return bank.Auditor()


@pytest.fixture(autouse=True)
def settled_afterwards(auditor):
    yield
    assert auditor.settles(), auditor.prepared()


@pytest.fixture
def connect():
    """bank.connect(), for connections that are closed after the test."""
    opened = []

    def connect(*arguments, **settings):
        opened.append(bank.connect(*arguments, **settings))
        return opened[-1]

    yield connect
    for connection in opened:
        with contextlib.suppress(*bank.DRIVER_ERRORS):
            connection.close()


@pytest.fixture
def proxies():
    """One in front of each resource."""
    proxies = {name: Proxy(url.port) for name, url in bank.URLS.items()}
    yield proxies
    for proxy in proxies.values():
        proxy.close()


@pytest.fixture(params=bank.DRIVERS)
def driver(request):
    return request.param


@pytest.fixture
def python():
    """Runs a program in an interpreter of its own, with bank and tmd imported."""

    def python(program):
        path = os.pathsep.join([os.environ["PYTHONPATH"], str(Path(__file__).parent)])
        return subprocess.run(
            [sys.executable, "-c", "import bank, tmd\n" + textwrap.dedent(program)],
            env=os.environ | {"PYTHONPATH": path},
            capture_output=True,
            text=True,
            timeout=bank.PATIENCE,
            check=False,
        )

    return python


class PausableDaemon:
    def pause(self):
        os.kill(int(os.environ["TMD_PID"]), signal.SIGSTOP)

    def resume(self):
        os.kill(int(os.environ["TMD_PID"]), signal.SIGCONT)


@pytest.fixture
def daemon():
    daemon = PausableDaemon()
    yield daemon
    daemon.resume()
