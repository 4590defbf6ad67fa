from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wake_daemon import MESSAGE_WAKE_MAX_AGE_MS, is_message_wake_fresh
from wake_daemon.scheduling.inputs.answers import Answer, Outcome, address_failure, read_answer
from wake_daemon.scheduling.inputs.matching import mail_events
from wake_daemon.scheduling.inputs.routes import read_subscription
from wake_daemon.scheduling.queues.delivery_state import DeliveryState, state_after_refusal
from wake_daemon.storage.graph.log import MESSAGE_FIELDS
from wake_daemon.storage.state.codec import encode_payload
from wake_daemon.times import format_time, parse_time

NOW = parse_time("2026-08-10T20:09:25.453Z")
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.parametrize(
    ("age", "fresh"), [(-1, False), (0, True), (3_600_000, True), (3_600_001, False)]
)
def test_mail_is_fresh_for_exactly_an_hour(age, fresh):
    assert MESSAGE_WAKE_MAX_AGE_MS == 3_600_000
    assert is_message_wake_fresh(format_time(NOW - age), NOW) is fresh


@pytest.mark.parametrize(
    "text",
    [
        "2026-08-10T20:09:25Z",
        "2026-08-10T20:09:25.453+00:00",
        "2026-08-10 20:09:25.453Z",
        "2026-08-10T20:09:25.453Z\n",
        "2026-02-30T20:09:25.453Z",
        "2026-08-10T24:00:00.000Z",
        "\uff12026-08-10T20:09:25.453Z",
    ],
)
def test_only_a_canonical_time_is_read(text):
    assert parse_time(text) is None


@given(st.integers(0, 253_402_300_799_999))
def test_times_survive_a_round_trip(ms):
    assert parse_time(format_time(ms)) == ms


@given(st.dictionaries(st.sampled_from(MESSAGE_FIELDS), ANY_JSON))
def test_any_message_gives_a_payload_that_can_be_sent(message):
    for event in mail_events(1, "MESSAGE:1", "@builder", message):
        assert len(encode_payload(event).encode()) < 32_000
        assert event.priority in ("low", "normal", "high")


@given(ANY_JSON, ANY_JSON, ANY_JSON, ANY_JSON)
def test_a_subscription_of_nonsense_is_invalid(url, key, window, filters):
    metadata = {"url": url, "signingKey": key, "coalesceWindow": window}
    properties = {
        "harnessTarget": "a2a-webhook",
        "harnessTargetMetadata": metadata,
        "filters": filters,
    }
    assert read_subscription("WAKE_SUB:1", properties | {"agentIdentity": "@a"}).invalid


@pytest.mark.parametrize(
    ("address", "allowed", "refused"),
    [
        ("127.0.0.1", [], False),
        ("169.254.1.1", [], True),
        ("169.254.1.1", ["169.254.0.0/16"], True),
        ("::ffff:169.254.1.1", [], True),
        ("fe80::1%eth0", [], True),
        ("192.0.2.1", ["192.0.2.0/24"], False),
        ("::ffff:192.0.2.1", ["192.0.2.0/24"], False),
        ("::1", ["192.0.2.0/24"], True),
    ],
)
def test_the_address_guard(address, allowed, refused):
    assert bool(address_failure(address, [ip_network(each) for each in allowed])) is refused


@pytest.mark.parametrize(
    ("header", "delay"),
    [
        ("7", 7000),
        ("Mon, 10 Aug 2026 20:09:35 GMT", 9547),
        ("-1", 0),
        ("inf", 0),
        ("nan", 0),
        ("soon", 0),
    ],
)
def test_retry_after(header, delay):
    assert read_answer(429, None, header, NOW).retry_after == delay


def test_jitter_shortens_a_wait_by_up_to_a_fifth():
    failed, tired = Answer(Outcome.FAILED), DeliveryState(failures=10_000)
    waits = [state_after_refusal(tired, failed, NOW, 60_000, jitter).wait for jitter in (0, 1)]
    assert waits == [60_000, 48_000]
