"""The events and subscriptions that graph rows stand for, field by field."""

import pytest

from tests.support.graph import KEY, URL
from wake_daemon.fields import Unreadable, compact
from wake_daemon.scheduling.inputs.events import GrantEvent, PulseEvent, TaskEvent
from wake_daemon.scheduling.inputs.matching import (
    grant_event,
    legacy_task_events,
    mail_events,
    pulse_event,
    task_events,
)
from wake_daemon.scheduling.inputs.routes import is_webhook_url, read_subscription
from wake_daemon.times import DAY, format_time

NOW = 1_786_000_000_000
THEN = NOW - DAY
MOVE = {"taskId": "MESSAGE:1", "newState": "Working", "originator": "@a"}
TASK = {"from": "@a", "to": "@b", "lastModifiedAt": format_time(THEN)}


def moves(**fields):
    return task_events(7, "move", {"schemaVersion": "task-state-change.v1"} | MOVE | fields, NOW)


def subscription(node_id="WAKE_SUB:1", seat="@a", **metadata):
    target = {"url": URL, "signingKey": KEY} | metadata
    return read_subscription(node_id, {"agentIdentity": seat, "harnessTargetMetadata": target})


@pytest.mark.parametrize(("stamp", "at"), [(format_time(THEN), THEN), ("yesterday", NOW)])
def test_moves_and_grants_have_their_own_time_or_else_ours(stamp, at):
    change = MOVE | {"lastModifiedAt": stamp}
    assert moves(**change) == [TaskEvent("move", "@a", 7, at, change)]
    edge = {"id": "e", "source": "@a", "target": "@b", "type": "CAN_REPLY_TO"}
    grant = grant_event(7, edge | {"properties": {"grantedAt": stamp}}, NOW)
    assert grant == GrantEvent("e", "@a", 7, at, "@b", "CAN_REPLY_TO")


def test_a_moves_extra_fields_pass_while_they_are_flat_and_small():
    room = 8192 - len(compact(MOVE | {"extra": ""}))
    assert moves(extra="x" * room)[0].change == MOVE | {"extra": "x" * room}
    for extra in ("x" * (room + 1), ["nested"], {"nested": 1}):
        assert moves(extra=extra)[0].change == MOVE


@pytest.mark.parametrize(
    ("task", "state", "assignee"),
    [({"state": "Working", "assignee": "@c"}, "Working", "@c"), ({}, "Unknown", "@b")],
)
def test_a_move_is_inferred_from_a_task_up_to_a_day_old(task, state, assignee):
    message = TASK | {"task": task, "taskAssignmentAuthority": "memory-core.v1"}
    change = MOVE | {
        "previousState": None,
        "newState": state,
        "assignee": assignee,
        "assignmentAuthority": "memory-core.v1",
        "lastModifiedAt": format_time(THEN),
    }
    assert legacy_task_events(7, "MESSAGE:1", message, NOW) == [
        TaskEvent(f"MESSAGE:1:{format_time(THEN)}", seat, 7, THEN, change) for seat in ("@a", "@b")
    ]


@pytest.mark.parametrize("message", [TASK, {"from": "@a", "task": {}}])
def test_no_move_is_inferred_without_both_a_task_and_a_time(message):
    assert legacy_task_events(7, "MESSAGE:1", message, NOW) == []


def test_a_pulses_id_may_hold_colons():
    assert pulse_event(7, "HEARTBEAT_PULSE:@a:at.9:30", NOW) == PulseEvent(
        "at.9:30", "@a", 7, NOW, "at"
    )


@pytest.mark.parametrize("pulse_id", ["", "x" * 513, "\ud83d"], ids=["empty", "long", "surrogate"])
def test_an_id_that_cannot_be_taken_whole_is_unreadable(pulse_id):
    with pytest.raises(Unreadable):
        pulse_event(7, f"HEARTBEAT_PULSE:@a:{pulse_id}", NOW)


def test_a_missing_subject_and_an_empty_tag_stay_empty():
    [event] = mail_events(7, "MESSAGE:1", "@a", {"taggedConcepts": ["", 3]})
    assert (event.subject, event.tags, event.priority) == ("", ("",), "normal")


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        ({"node_id": "WAKE_SUB:é"}, "header"),
        ({"node_id": "WAKE_SUB:\n"}, "header"),
        ({"node_id": "x" * 513}, "header"),
        ({"seat": None}, "agentIdentity"),
        ({"url": 7}, "url"),
        ({"signingKey": 7}, "signingKey"),
        ({"signingKey": " "}, "signingKey"),
        ({"signingKey": "a\nb"}, "signingKey"),
    ],
)
def test_a_subscriptions_problem_names_its_field(fault, named):
    assert named in subscription(**fault).problem


def test_a_webhook_url_has_a_scheme_a_host_and_a_usable_port():
    good = ["http://localhost", "https://localhost:1/wake"]
    bad = ["ftp://localhost", "http:///wake", "http://localhost:0", "http://[", "http://a\n", None]
    assert [url for url in good + bad if is_webhook_url(url)] == good


def test_a_route_is_its_seat_and_metadata_in_any_order_without_key_or_window():
    key = subscription(a=1, b=2).route_key
    assert subscription(b=2, a=1, signingKey="other", coalesceWindow=5).route_key == key
    assert key not in (subscription(a=1).route_key, subscription(seat="@b", a=1, b=2).route_key)


def test_a_window_that_is_not_a_number_is_no_window():
    assert subscription(coalesceWindow=float("nan")).window_seconds is None


def test_a_subscriptions_status_age_and_lone_filter_are_read():
    fields = {"status": "active", "createdAt": "then", "filters": {"senderFilter": "@a"}}
    read = read_subscription("WAKE_SUB:1", fields)
    assert (read.active, read.created_at, read.filters.senders) == (True, "then", ("@a",))
