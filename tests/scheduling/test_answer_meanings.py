"""What a receiver's reply means, and how it paces the route."""

from ipaddress import ip_network

import pytest

from wake_daemon.scheduling.inputs.answers import (
    Answer,
    Cause,
    Failure,
    Outcome,
    address_failure,
    read_answer,
)
from wake_daemon.scheduling.queues.delivery_state import DeliveryState, state_after_refusal

NOW = 1_786_000_000_000


@pytest.mark.parametrize("status", [200, 202, 299])
def test_any_2xx_is_a_delivery(status):
    assert read_answer(status, None, None, NOW) == Answer(Outcome.DELIVERED)


@pytest.mark.parametrize(
    ("status", "code", "outcome", "cause"),
    [
        (300, None, Outcome.FAILED, Cause.REFUSED),
        (401, None, Outcome.FAILED, Cause.WRONG_KEY),
        (401, "novel", Outcome.FAILED, Cause.WRONG_KEY),
        (401, "stale-signature", Outcome.FAILED, Cause.CLOCKS_DIFFER),
        (410, None, Outcome.GONE, Cause.GONE),
        (500, "seat-busy", Outcome.FAILED, Cause.BUSY),
        (503, None, Outcome.FAILED, Cause.REFUSED),
        (503, "seat-busy", Outcome.BUSY, Cause.BUSY),
    ],
)
def test_a_refusal_has_an_outcome_and_a_cause(status, code, outcome, cause):
    failure = Failure(cause, f"HTTP {status} {code or ''}".strip())
    assert read_answer(status, code, None, NOW) == Answer(outcome, failure, retry_after=0)


@pytest.mark.parametrize("date", ["Mon, 10 Aug 2020 20:09:35 GMT", f"10 Aug {'9' * 30} 20:09 GMT"])
def test_a_past_or_impossible_date_asks_for_no_delay(date):
    assert read_answer(429, None, date, NOW).retry_after == 0


def test_a_busy_seat_is_left_alone_for_at_least_a_second():
    assert state_after_refusal(DeliveryState(), Answer(Outcome.BUSY), NOW, 60_000, 0).wait == 1000


def test_a_spell_of_failures_is_dated_from_the_first():
    delivery = DeliveryState()
    for now in (NOW, NOW + 1000):
        delivery = state_after_refusal(delivery, Answer(Outcome.FAILED), now, 60_000, 0)
    assert (delivery.failing_since, delivery.failures) == (NOW, 2)


def test_a_clock_step_moves_every_time_and_no_duration():
    def delivery(at):
        return DeliveryState(at, at + 1, at + 2, wait=7, failing_since=at + 3, busy_since=at + 4)

    assert delivery(NOW).shifted(-500) == delivery(NOW - 500)
    assert DeliveryState().shifted(-500) == DeliveryState()


@pytest.mark.parametrize(
    ("address", "cause", "named"),
    [
        ("fe80::1", Cause.LINK_LOCAL, "link-local"),
        ("127.0.0.1", Cause.ADDRESS_NOT_ALLOWED, "WAKE_ALLOWED_NETWORKS"),
    ],
)
def test_a_refused_address_names_the_rule(address, cause, named):
    failure = address_failure(address, [ip_network("192.0.2.0/24")])
    assert failure.cause is cause
    assert named in failure.detail
