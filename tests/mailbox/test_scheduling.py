import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from wake_daemon.mailbox import marking, reading, seats, trust
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.replies import to_json
from wake_daemon.mailbox.scheduled_mail import send_next
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.storage.graph import scheduled
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.times import DAY, SECOND, format_time


def later(team, seconds=60, to="@bob", **fields):
    trust.grant(team.bob, "@ann", "CAN_REPLY_TO")
    return send(team.ann, Draft(to, "Look", "at CI", **fields), delay_seconds=seconds)


def deliver(team, after=60):
    team.now += round(after * SECOND)
    return list(iter(lambda: send_next(team.db, None, lambda: team.now), None))


def schedule(rig, seconds):
    with closing(open_graph(rig.graph.path, write=True)) as db:
        me = Caller(db, "@builder", lambda: rig.now)
        return send(me, Draft("@me", "Look", priority="high"), delay_seconds=seconds).message_id


def test_only_its_sender_sees_it_until_its_time(team):
    sent = to_json(later(team, task={}, tags=["ci"]))
    message_id, due = sent["messageId"], format_time(team.now + 60 * SECOND)
    assert (sent["status"], sent["sentAt"], sent["deliverAt"]) == ("scheduled", None, due)
    assert deliver(team, after=59.999) == []
    assert (team.listed(team.bob), team.check(team.bob)["open"]) == ([], [])
    with team.refused("not found"):
        reading.get_message(team.bob, message_id)
    assert team.listed(team.ann, box="scheduled", to="bob") == [message_id]
    assert team.listed(team.ann, box="scheduled", to="cat") == []
    assert team.listed(team.bob, box="scheduled") == []
    assert to_json(reading.get_message(team.ann, message_id))["deliverAt"] == due

    assert deliver(team, after=0.001) == ["sent"]
    [got] = team.check(team.bob)["messages"]
    assert (got["messageId"], got["sentAt"], got["body"]) == (message_id, due, "at CI")
    assert (got["task"]["assignee"], got["taggedConcepts"]) == ("@bob", ["ci"])
    assert team.listed(team.ann, box="scheduled") == []


def test_only_its_sender_retracts_it(team):
    message_id = later(team).message_id
    with team.refused("not found"):
        marking.retract(team.bob, message_id)
    marking.retract(team.ann, message_id)
    assert (deliver(team), team.listed(team.bob)) == ([], [])


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda team: trust.grant(team.bob, "@ann", "BLOCKED_BY"), "has blocked"),
        (lambda team: trust.revoke(team.bob, "@ann", "CAN_REPLY_TO"), "Cannot send"),
        (lambda team: seats.remove_seat(team.db, "@bob"), "was removed"),
        (lambda team: setattr(team, "now", team.now + DAY), "expires before"),
    ],
)
def test_what_can_no_longer_be_sent_goes_back(team, change, reason):
    later(team, task={"expiresAt": format_time(team.now + DAY)})
    change(team)
    assert (deliver(team), team.listed(team.bob)) == (["returned"], [])
    [back] = team.check(team.ann)["messages"]
    assert back["subject"] == "Not delivered to @bob: Look"
    assert (reason in back["body"], back["body"].endswith("at CI")) == (True, True)


def test_the_senders_reply_policy_holds_at_delivery(team):
    send(replace(team.ann, reply_policy="open"), Draft("@cat", "Hi"), delay_seconds=60)
    assert deliver(team) == ["sent"]


def test_mistakes_are_refused_when_it_is_written(team):
    for seconds in (-1, 30 * 86400 + 1, float("nan"), float("inf")):
        with team.refused("to 30 days"):
            send(team.ann, Draft("@me", "Hi"), delay_seconds=seconds)
    with team.refused("Cannot send to @cat"):
        send(team.ann, Draft("@cat", "Hi"), delay_seconds=60)
    with team.refused("expires before"):
        send(
            team.ann,
            Draft("@me", "Hi", task={"expiresAt": format_time(team.now)}),
            delay_seconds=60,
        )
    for _ in range(100):
        later(team, 30 * 86400)
    with team.refused("limit of 100"):
        later(team)


def test_a_damaged_one_does_not_hold_up_the_rest(team):
    scheduled.add(team.db, "0", "@ann", "MESSAGE:x", {})
    later(team)
    assert deliver(team) == ["unreadable", "sent"]


@pytest.mark.parametrize("shape", ["ours", "neo"])
async def test_the_daemon_sends_it_on_time_and_once(rig):
    last = schedule(rig, 3000)
    await rig.run(0)
    first = schedule(rig, 1200)
    await rig.run(1500)
    await rig.restart()
    await rig.run(5000)
    assert rig.timeline == [(1200.05, [first]), (3000.05, [last])]
    assert rig.daemon.rest() is None


async def test_it_is_fresh_however_long_the_daemon_was_stopped(rig):
    message_id = schedule(rig, 60)
    await rig.restart(down=86400)
    await rig.run(1)
    assert rig.timeline == [(86400.05, [message_id])]
    assert rig.graph.properties(message_id)["sentAt"] == format_time(rig.now - SECOND)


async def test_it_waits_for_a_graph_that_is_locked(rig):
    message_id = schedule(rig, 60)
    with closing(sqlite3.connect(rig.graph.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        await rig.run(60)
    await rig.run(10)
    assert rig.timeline == [(61.05, [message_id])]
