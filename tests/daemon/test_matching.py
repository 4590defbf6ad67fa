import pytest

from tests.support.graph import SHAPES, WIDEN_LOG
from tests.support.rig import START
from wake_daemon.times import DAY, format_time

every_shape = pytest.mark.parametrize("shape", SHAPES)


def everyone(rig, trigger):
    for seat in ("@planner", "@builder", "@reviewer"):
        rig.graph.subscribe(seat, trigger)


def woken(rig):
    return sorted(post.seat for post in rig.posts)


@every_shape
async def test_mail_is_described_without_its_body(rig):
    tags = [f"{n}" * 101 for n in range(25)]
    message = rig.graph.send(
        subject="\ud83d" + "é" * 300, priority="URGENT", taggedConcepts=tags, inReplyTo="MESSAGE:0"
    )
    await rig.run(150)
    assert rig.posts[0].mail["latest"] == {
        "messageId": message,
        "from": "@planner",
        "subject": "?" + "é" * 199,
        "priority": "normal",
        "sentAt": format_time(START),
        "taggedConcepts": [tag[:100] for tag in tags[:20]],
        "isReplyTo": "MESSAGE:0",
        "isBroadcast": False,
    }


@every_shape
@pytest.mark.parametrize(
    ("receipts", "seats"), [([], ["@builder", "@reviewer"]), (["@reviewer"], ["@reviewer"])]
)
async def test_a_broadcast_follows_its_receipts_if_it_has_any(rig, receipts, seats):
    everyone(rig, "SENT_TO_ME")
    rig.graph.send("AGENT:*", receipts=receipts)
    await rig.run(1000)
    assert woken(rig) == seats
    assert rig.posts[0].mail["latest"]["isBroadcast"] is True


async def test_what_never_wakes(rig):
    rig.graph.send(wakeSuppressed=True)
    rig.graph.send(sender="@builder", taggedConcepts=["sunset-protocol-handover"])
    rig.graph.edge(
        rig.graph.node("note", "MEMORY", sentAt=format_time(START)), "SENT_TO", "@builder"
    )
    note_to_self = rig.graph.send(sender="@builder")
    await rig.run(1000)
    assert rig.sent == [[note_to_self]]


@pytest.mark.parametrize(
    ("filters", "wakes"),
    [
        ({"priority": "low", "senderFilter": ["@x", "@planner"], "taggedConcepts": ["b", "c"]}, 1),
        ({"inReplyToFilter": ["MESSAGE:0"], "senderFilter": [], "priority": None}, 1),
        ({"priority": "high", "senderFilter": ["@planner"]}, 0),
        ({"senderFilter": "@planner-2"}, 0),
        ({"inReplyToFilter": ["MESSAGE:1"]}, 0),
        ({"taggedConcepts": ["c"]}, 0),
    ],
)
async def test_every_filter_must_pass(rig, filters, wakes):
    rig.graph.update(rig.sub, filters=filters)
    rig.graph.send(priority="low", taggedConcepts=["a", "b"], inReplyTo="MESSAGE:0")
    await rig.run(1000)
    assert len(rig.posts) == wakes


@pytest.mark.parametrize(
    ("change", "seats"),
    [
        ({}, ["@builder", "@reviewer"]),
        ({"actor": "@reviewer"}, ["@builder"]),
        ({"assignmentAuthority": None}, ["@builder"]),
        ({"assignee": "@builder"}, ["@builder"]),
        ({"schemaVersion": "other"}, []),
        ({"newState": 7}, []),
        ({"extra": "x" * 300_000}, ["@builder", "@reviewer"]),
        ({"extra": float("nan")}, ["@builder", "@reviewer"]),
    ],
)
async def test_whom_a_transition_wakes(rig, change, seats):
    everyone(rig, "TASK_STATE_CHANGED")
    event_id = rig.graph.transition(**change)
    await rig.run(1000)
    assert woken(rig) == seats
    for post in rig.posts:
        latest = post.buckets["task_state_changed"]["latest"]
        assert (post.ids, latest["newState"]) == ([event_id], "Working")
        assert "schemaVersion" not in latest


@pytest.mark.parametrize("shape", ["neo-3"])
async def test_a_three_column_log_infers_each_transition_once(rig):
    everyone(rig, "TASK_STATE_CHANGED")
    task = rig.graph.send("@reviewer", task={"state": "Submitted"})
    rig.graph.send(
        "@reviewer", task={"state": "Working"}, lastModifiedAt=format_time(START - DAY - 1)
    )
    rig.graph.update(task, task={"state": "Working"}, lastModifiedAt=format_time(START))
    for _ in range(6):
        await rig.run(40_000)
        rig.graph.read(task)
    assert woken(rig) == ["@planner", "@reviewer"]
    assert rig.posts[0].ids == [f"{task}:{format_time(START)}"]
    assert rig.posts[0].buckets["task_state_changed"]["latest"]["previousState"] is None


@pytest.mark.parametrize("shape", ["neo-3"])
async def test_a_log_that_gains_its_columns_is_read_in_the_new_way(rig):
    rig.graph.subscribe("@builder", "TASK_STATE_CHANGED")
    rig.graph.db.executescript(WIDEN_LOG)
    event_id = rig.graph.transition()
    await rig.run(1000)
    assert rig.sent == [[event_id]]


@every_shape
async def test_a_grant_wakes_its_grantee_at_first_sight_only(rig):
    unwanted = rig.graph.edge("@builder", "CAN_READ_INBOX_OF", "@planner")
    await rig.run(0)
    everyone(rig, "PERMISSION_GRANTED")
    rig.graph.edge("@builder", "CAN_READ_SESSIONS_OF", "@planner")
    grant = rig.graph.edge("@builder", "CAN_REPLY_TO", "@planner")
    await rig.run(30 * 86_400)
    await rig.restart()
    for edge in (grant, unwanted):
        rig.graph.update(edge, weight=0.5)
    await rig.run(1000)
    assert (woken(rig), rig.sent) == (["@builder"], [[grant]])
    assert rig.posts[0].buckets["permission_granted"]["latest"] == {
        "scope": "CAN_REPLY_TO",
        "grantedBy": "@planner",
        "grantedAt": format_time(START),
    }


async def test_a_revoked_grant_is_forgotten(rig):
    rig.graph.subscribe("@builder", "PERMISSION_GRANTED")
    grant = rig.graph.edge("@builder", "CAN_REPLY_TO", "@planner")
    row = rig.graph.find(grant)
    await rig.run(1000)
    rig.graph.delete(grant)
    rig.graph.seat("@newcomer")
    await rig.run(1000)
    rig.graph.upsert(*row)
    await rig.run(1000)
    assert rig.sent == [[grant], [grant]]


@every_shape
async def test_rewritten_rows_wake_once_across_restarts(rig):
    message = rig.graph.send("AGENT:*", receipts=["@builder"])
    for _ in range(20):
        await rig.run(400)
        await rig.restart()
        rig.graph.update(rig.graph.edge_of(message, "DELIVERED_TO"), weight=rig.now)
    assert rig.sent == [[message]]


@every_shape
@pytest.mark.parametrize(
    "junk", ["'{oops'", "x'ff00fe'", "CAST(x'7bff' AS TEXT)", "'[' || hex(0)", "''"]
)
async def test_unreadable_rows_are_skipped_and_counted(rig, junk):
    for node in (rig.graph.send(), rig.graph.subscribe("@planner"), "@reviewer"):
        rig.graph.db.execute(f"UPDATE Nodes SET data = {junk} WHERE id = ?", [node])
    rig.graph.db.execute(
        "INSERT INTO GraphLog (entity_id, entity_type) VALUES ('x', 'heartbeat_pulse')"
    )
    good = rig.graph.send()
    await rig.run(1000)
    assert rig.sent == [[good]]
    [(count,)] = rig.logged("graph.rows_skipped", "count")
    assert count >= 4


@pytest.mark.parametrize("tag", ["t20", "t" * 120])
async def test_a_filter_sees_tags_that_the_digest_does_not_show(rig, tag):
    rig.graph.update(rig.sub, filters={"taggedConcepts": [tag]})
    message = rig.graph.send(taggedConcepts=[*(f"t{n}" for n in range(20)), tag])
    await rig.run(1)
    await rig.restart()
    await rig.run(1000)
    assert rig.sent == [[message]]
