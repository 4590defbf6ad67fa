import base64
import json
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook

from tests.support.graph import SAMPLES, URL
from wake_daemon import InvalidWake, verify_wake
from wake_daemon.scheduling.inputs.matching import mail_events, pulse_event
from wake_daemon.scheduling.inputs.routes import RouteRef, read_subscription
from wake_daemon.scheduling.queues.queue import Entry
from wake_daemon.scheduling.queues.wakes import build_wake
from wake_daemon.times import MINUTE, parse_time
from wake_daemon.wire.digest import MAX_BODY_BYTES
from wake_daemon.wire.signing import signed_headers

SAMPLE = json.loads((SAMPLES / "signed-digest.json").read_text())
BODY, HEADERS, KEY = SAMPLE["body"].encode(), SAMPLE["headers"], SAMPLE["signingKey"]
EMITTED = parse_time("2026-08-11T20:11:55.453Z")
LEADER = read_subscription(
    "WAKE_SUB:00000000-0000-4000-8000-000000000001",
    {"agentIdentity": "@builder", "harnessTargetMetadata": {"url": URL, "signingKey": KEY}},
)


def entries(events):
    return [Entry(n, event, EMITTED - 150_000, RouteRef("", ())) for n, event in enumerate(events)]


def mail(suffix, log_id=1, **fields):
    message_id = f"MESSAGE:00000000-0000-4000-8000-0000000000{suffix}"
    return mail_events(log_id, message_id, "@builder", {"from": "@planner", **fields})[0]


def sample_entries():
    first = mail("a1", 41, sentAt="2026-08-11T20:09:25.000Z")
    return entries([first, mail("a2", 42, sentAt="2026-08-11T20:09:25.453Z", subject="Grüße 🚀")])


def refusal(body=BODY, headers=HEADERS, key=KEY, now_ms=EMITTED, **options):
    with pytest.raises(InvalidWake) as raised:
        verify_wake(body, headers, key, now_ms=now_ms, **options)
    return raised.value.status, raised.value.code


def test_a_digest_matches_the_sample_byte_for_byte():
    wake = build_wake(LEADER, sample_entries(), EMITTED)
    assert (wake.body, wake.headers) == (BODY, HEADERS)


def test_the_standardwebhooks_library_accepts_a_wake():
    secret = "whsec_" + base64.b64encode(KEY.encode()).decode()
    assert secret == SAMPLE["standardWebhooksSecret"]
    wake = build_wake(LEADER, sample_entries(), int(time.time() * 1000))
    assert Webhook(secret).verify(wake.body, wake.headers)["agentIdentity"] == "@builder"


def test_latest_goes_by_own_time_and_priority_by_rank():
    newer = mail("a1", sentAt="2026-08-11T20:09:26.000Z", priority="low")
    older = mail("a2", sentAt="2026-08-11T20:09:25.000Z", priority="low")
    body = json.loads(build_wake(LEADER, entries([newer, older]), EMITTED).body)
    summary = body["payload"]["breakdown"]["sent_to_me"]
    assert (summary["latest"]["messageId"], summary["highestPriority"]) == (newer.source_id, "low")


def test_pulses_are_counted_by_source():
    ids = ["idle.1", "idle.2.x", "bare", ".odd"]
    pulses = [pulse_event(1, f"HEARTBEAT_PULSE:@builder:{each}", EMITTED) for each in ids]
    body = json.loads(build_wake(LEADER, entries(pulses), EMITTED).body)
    assert body["payload"]["breakdown"]["heartbeat_pulse"]["sources"] == {"idle": 2, "unknown": 2}


def test_a_full_body_holds_the_front_of_the_queue():
    queue = entries([mail(f"{n:05}") for n in range(9000)])
    wake = build_wake(LEADER, queue, EMITTED)
    assert 0.98 * MAX_BODY_BYTES < len(wake.body) <= MAX_BODY_BYTES
    assert wake.entries == queue[: len(wake.entries)]


@pytest.mark.parametrize("dropped", [None, "X-Neo-Wake-Signature", "webhook-signature"])
def test_either_signature_gives_a_typed_digest(dropped):
    headers = {name.upper(): value for name, value in HEADERS.items() if name != dropped}
    digest = verify_wake(BODY, headers, KEY, now_ms=EMITTED + 5 * MINUTE, seat="@builder")
    latest = digest.payload.breakdown.sent_to_me.latest
    assert (digest.payload.total_events, latest.sender, latest.subject) == (
        2,
        "@planner",
        "Grüße 🚀",
    )


def test_each_refusal_has_its_status_and_code():
    assert refusal(body=b" " * (MAX_BODY_BYTES + 1)) == (413, "body-too-large")
    assert refusal(body=BODY + b" ") == (401, "invalid-signature")
    assert refusal(key="cd" * 32) == (401, "invalid-signature")
    assert refusal(b"[]", signed_headers(KEY, "id", b"[]", EMITTED)) == (400, "invalid-json")
    assert refusal(now_ms=EMITTED + 5 * MINUTE + 1) == (401, "stale-signature")
    assert refusal(now_ms=EMITTED - 5 * MINUTE - 1) == (401, "stale-signature")
    assert refusal(seat="@planner") == (409, "signed-route-mismatch")
    for name in ("Event-Id", "Subscription-Id", "Schema-Version"):
        changed = HEADERS | {f"X-Neo-Wake-{name}": "other"}
        assert refusal(headers=changed) == (409, "signed-route-mismatch")


@given(st.text(), st.text())
def test_no_other_signature_passes(neo, standard):
    forged = HEADERS | {"X-Neo-Wake-Signature": neo, "webhook-signature": f"v1,{standard}"}
    assert refusal(headers=forged) == (401, "invalid-signature")


def test_a_repeat_of_a_full_body_holds_the_same_events(monkeypatch):
    queue = entries([mail(f"{n:05}") for n in range(20)])
    for limit in range(1500, 1600):
        monkeypatch.setattr("wake_daemon.wire.digest.MAX_BODY_BYTES", limit)
        first = build_wake(LEADER, queue, EMITTED)
        doubted = [replace(entry, in_doubt=True) for entry in first.entries]
        repeat = build_wake(LEADER, doubted, EMITTED + 10**9)
        assert (repeat.event_id, len(repeat.body) <= limit) == (first.event_id, True)
