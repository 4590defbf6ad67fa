import hashlib
import json
import sqlite3

import pytest

from tests.support.graph import SHAPES
from tests.support.rig import FAILED, START
from wake_daemon.times import HOUR, format_time

pytestmark = pytest.mark.parametrize("shape", SHAPES)


def suppressed(rig):
    return rig.logged("wake.suppressed", "reason", "count")


async def test_old_mail_with_a_new_receipt_wakes_nobody_and_is_untouched(rig):
    message = rig.graph.send()
    await rig.run(25 * 3600)
    rig.graph.edge(message, "DELIVERED_TO", "@builder")
    before = rig.graph.dump()
    await rig.run(1000)
    assert rig.times == [150]
    assert rig.graph.dump() == before
    unread = "SELECT message_id FROM Mail WHERE seat = '@builder' AND listed AND read_at IS NULL"
    assert rig.reader.rows(unread) == [(message,)]


@pytest.mark.parametrize("age", [7200, -7200])
async def test_stale_urgent_mail_shows_nowhere_and_hurries_nothing(rig, age):
    fresh = rig.graph.send()
    log_id = rig.graph.head
    await rig.run(100)
    stale = rig.graph.send(priority="high", age=age, subject="Old alarm")
    await rig.run(1000)
    [post] = rig.posts
    assert (post.at, post.ids, post.digest["logId"]) == (150, [fresh], log_id)
    assert (post.mail["count"], post.mail["highestPriority"]) == (1, "normal")
    assert post.digest["payload"]["totalEvents"] == 1
    assert post.digest["eventId"] == digest_id(rig.sub, [fresh])
    assert stale not in json.dumps(post.digest)


def digest_id(subscription, ids):
    text = json.dumps([subscription, ids], separators=(",", ":"))
    return f"wake-digest:{hashlib.sha256(text.encode()).hexdigest()}"


async def test_mail_that_goes_stale_in_the_queue_delays_nothing(rig):
    fresh = rig.graph.send()
    await rig.run(100)
    rig.graph.send(age=3590)
    await rig.run(1000)
    assert rig.timeline == [(150, [fresh])]


@pytest.mark.parametrize("sent_at", [..., None, "today", START, format_time(START + HOUR), {}])
async def test_a_time_that_proves_nothing_wakes_nobody(rig, sent_at):
    rig.graph.send(sentAt=sent_at)
    await rig.run(2 * 3600)
    assert rig.posts == []
    assert rig.logged("wake.suppressed", "reason", "count", "oldest_age_ms") == [("stale", 1, None)]


@pytest.mark.parametrize(("age", "wakes"), [(3450, 1), (3450.001, 0)])
async def test_exactly_an_hour_old_at_the_flush_is_fresh(rig, age, wakes):
    rig.graph.send(age=age)
    await rig.run(1000)
    assert len(rig.posts) == wakes


async def test_an_emptied_queue_sends_nothing_and_starts_no_refractory(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=10)
    message = rig.graph.send()
    await rig.run(1)
    rig.graph.read(message)
    await rig.run(19)
    assert rig.daemon.rest() is None
    rig.graph.update(message, readAt=None)
    rig.graph.update(rig.graph.edge_of(message), weight=0.9)
    later = rig.graph.send()
    await rig.run(1000)
    assert rig.timeline == [(30, [later])]


async def test_other_buckets_have_no_age_gate(rig, shape):
    rig.graph.subscribe("@builder", "PERMISSION_GRANTED")
    rig.graph.subscribe("@builder", "TASK_STATE_CHANGED")
    long_ago = format_time(START - 5 * HOUR)
    rig.graph.send(age=3590)
    rig.graph.edge("@builder", "CAN_REPLY_TO", "@planner", grantedAt=long_ago)
    rig.graph.pulse()
    if shape == "neo-3":
        rig.graph.send("@reviewer", "@builder", task={"state": "Working"}, lastModifiedAt=long_ago)
    else:
        rig.graph.transition(lastModifiedAt=long_ago)
    await rig.run(1000)
    [post] = rig.posts
    assert [bucket["count"] for bucket in post.buckets.values()] == [0, 1, 1, 1]


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"readAt": "x"}, "read"),
        ({"archivedAt": "x"}, "archived"),
        ({"retracted": True}, "retracted"),
    ],
)
async def test_mail_dealt_with_during_the_window_is_dropped(rig, change, reason):
    dropped, kept = rig.graph.send(), rig.graph.send()
    await rig.run(10)
    rig.graph.update(dropped, **change)
    await rig.run(1000)
    assert (rig.sent, suppressed(rig)) == ([[kept]], [(reason, 1)])


async def test_mail_read_between_retries_is_dropped(rig):
    rig.script = [FAILED]
    first, second = rig.graph.send(), rig.graph.send()
    await rig.run(150.5)
    rig.graph.read(first)
    await rig.run(10)
    assert rig.sent == [[first, second], [second]]


async def test_a_receipt_holds_its_own_seats_read_state(rig):
    rig.graph.subscribe("@reviewer")
    message = rig.graph.send("AGENT:*", receipts=["@builder", "@reviewer"], readAt="x")
    await rig.run(10)
    rig.graph.read(rig.graph.edge_of(message, "DELIVERED_TO", "@builder"))
    await rig.run(1000)
    assert [post.seat for post in rig.posts] == ["@reviewer"]


async def test_a_broadcast_dropped_for_want_of_a_receipt_comes_back_with_one(rig):
    message = rig.graph.send("AGENT:*")
    await rig.run(1)
    rig.graph.edge(message, "DELIVERED_TO", "@reviewer")
    await rig.run(199)
    assert suppressed(rig) == [("no-receipt", 1)]
    rig.graph.edge(message, "DELIVERED_TO", "@builder")
    await rig.run(1000)
    assert rig.timeline == [(350, [message])]


async def test_a_vanished_message_is_counted_and_never_latest(rig):
    kept, vanished = rig.graph.send(age=5), rig.graph.send()
    await rig.run(10)
    rig.graph.delete(vanished)
    await rig.run(1000)
    [post] = rig.posts
    assert (post.mail["count"], post.mail["latest"]["messageId"]) == (2, kept)


async def test_a_failed_lookup_keeps_fresh_mail_and_rescues_no_stale(rig, monkeypatch):
    _, fresh = rig.graph.send(age=3500), rig.graph.send()
    await rig.run(149)

    def broken(*_):
        raise sqlite3.OperationalError("disk I/O error")

    monkeypatch.setattr(rig.reader, "rows", broken)
    await rig.run(2)
    [post] = rig.posts
    assert (post.ids, post.mail["latest"]["messageId"]) == ([fresh], fresh)


async def test_revoked_grants_and_whatever_a_blocked_seat_sent_go(rig):
    rig.graph.subscribe("@builder", "PERMISSION_GRANTED")
    revoked = rig.graph.edge("@builder", "CAN_REPLY_TO", "@reviewer")
    rig.graph.edge("@builder", "CAN_REPLY_TO", "@planner")
    rig.graph.send("AGENT:*", "@planner")
    kept = rig.graph.send(sender="@reviewer")
    await rig.run(10)
    rig.graph.delete(revoked)
    rig.graph.edge("@planner", "BLOCKED_BY", "@builder")
    rig.graph.edge("@builder", "BLOCKED_BY", "@reviewer")
    await rig.run(1000)
    assert (rig.sent, suppressed(rig)) == ([[kept]], [("revoked", 1), ("blocked", 2)])


async def test_suppression_is_a_count_and_an_age_without_content(rig):
    for age in (7200, 90_000, 4000):
        rig.graph.send(age=age, subject="secret", taggedConcepts=["secret"])
        await rig.run(0)
    await rig.run(5)
    lines = rig.logged("wake.suppressed", "seat", "reason", "count", "oldest_age_ms")
    assert lines == [("@builder", "stale", 3, 90_000_000)]
    assert "secret" not in str(rig.logs)
