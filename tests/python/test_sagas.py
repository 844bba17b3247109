"""Starts and queries. with_bank.cpp defines the saga "half"."""

import datetime
import uuid
from decimal import Decimal

import pytest

import bank
import tmd
from tmd import SagaState


@pytest.fixture
def key():
    return str(uuid.uuid4())


def test_completes_once_and_keeps_every_digit(client, key):
    input = {"n": Decimal("0.12345678901234567890123"), "unused": [None, "é", (True, 2**70)]}
    saga = client.start_saga("half", key, input, wait=bank.PATIENCE)
    assert (saga.state, saga.ended, saga.existed) == (SagaState.COMPLETED, True, False)
    assert saga.results == {"halve": {"n": Decimal("0.061728394506172839450615")}}
    assert client.start_saga("half", key, input) == saga._replace(existed=True)
    assert client.saga("half", key).results == saga.results
    with pytest.raises(tmd.SagaConflict):
        client.start_saga("half", key, {"n": 1})


def test_tells_why_it_was_compensated(client, key):
    saga = client.start_saga("half", key, {"n": "none"}, wait=bank.PATIENCE)
    assert saga.state is SagaState.COMPENSATED
    assert "invalid input syntax" in saga.reason


def test_a_wait_ends_with_its_time_or_with_the_saga(client, connect, key):
    blocker = connect("psycopg")
    bank.execute(blocker, "SELECT pg_advisory_lock(10)")
    saga = client.start_saga("half", key, {"n": 1}, wait=0.7)
    assert (saga.state, saga.step) == (SagaState.RUNNING, "halve")
    blocker.close()
    assert client.saga("half", key, wait=bank.PATIENCE).state is SagaState.COMPLETED


@pytest.mark.parametrize(
    "input", [{}, [1], {"n": float("nan")}, {"n": Decimal("inf")}, {"n": datetime.date.min}]
)
def test_bad_input_starts_nothing(client, key, input):
    with pytest.raises(tmd.UsageError):
        client.start_saga("half", key, input)
    assert client.saga("half", key) is None
