"""What the state file must hold after failed commits, clock steps and changes of route."""

import sqlite3
from contextlib import closing, contextmanager

import pytest

from tests.support.graph import URL
from tests.support.rig import SILENCE, START
from wake_daemon.scheduling.changes import SavedQueues
from wake_daemon.scheduling.inputs.roster import RosterUpdate
from wake_daemon.scheduling.inputs.routes import read_subscription
from wake_daemon.scheduling.scheduler import Scheduler
from wake_daemon.storage.state.saved import read_durable_cursor, read_queues
from wake_daemon.storage.state.schema import STATE


def state(rig):
    return closing(STATE.open(rig.folder / "state.sqlite"))


@contextmanager
def refusing_commits(rig):
    with state(rig) as db:
        db.execute(
            "CREATE TRIGGER no BEFORE INSERT ON cursor BEGIN SELECT RAISE(ABORT, 'full'); END"
        )
        yield
        db.execute("DROP TRIGGER no")


async def test_a_failed_commit_keeps_its_writes_for_the_next(rig):
    with refusing_commits(rig):
        message = rig.graph.send()
        await rig.run(1)
    rig.graph.seat("@newcomer")  # a later commit takes the cursor past the message
    await rig.run(1)
    await rig.restart()
    await rig.run(1000)
    assert rig.timeline == [(150, [message])]


@pytest.mark.parametrize("in_doubt", [False, True])
async def test_an_abandoned_attempt_keeps_the_doubt_that_it_had(rig, in_doubt):
    rig.graph.retarget(rig.sub, coalesceWindow=0)
    first = rig.graph.send()
    if in_doubt:
        rig.script = [SILENCE]
        await rig.run(0.999)
        rig.now += 1
        rig.posts.clear()
    with refusing_commits(rig):
        rig.graph.seat("@newcomer")
        await rig.step()
    second = rig.graph.send()
    await rig.run(10)
    assert rig.sent == ([[first], [second]] if in_doubt else [[first, second]])


async def test_a_new_subscription_brings_unsubscribed_mail_back(rig):
    message = rig.graph.send()
    await rig.run(1)
    rig.graph.delete(rig.sub)
    await rig.run(1)
    assert rig.logged("wake.suppressed", "reason") == [("unsubscribed",)]
    rig.graph.subscribe("@builder")
    await rig.run(1000)
    assert rig.sent == [[message]]


async def test_the_durable_cursor_needs_a_finished_checkpoint(rig):
    with state(rig) as db, closing(sqlite3.connect(rig.folder / "state.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM cursor").fetchall()
        rig.graph.send()
        await rig.run(0)
        assert read_durable_cursor(db) is None
        reader.rollback()
        assert read_durable_cursor(db).log_id == rig.graph.head


async def test_arrival_times_that_a_clock_step_moved_are_saved(rig):
    rig.graph.pulse()
    await rig.run(100)
    await rig.run(0)
    rig.now -= 60_000
    await rig.run(0)
    await rig.restart()
    await rig.run(1000)
    assert rig.times == [90]


async def test_saving_a_route_cancels_its_pending_delete(rig):
    subscription = read_subscription(rig.sub, rig.graph.properties(rig.sub))
    scheduler = Scheduler(SavedQueues(), rig.rules)
    for version in (subscription, None, subscription):
        scheduler.roster_changed(RosterUpdate({rig.sub: version}), START)
    await rig.store.commit([scheduler.take_changes()])
    with state(rig) as db:
        assert [route.ref.subscription_ids for route in read_queues(db).routes] == [(rig.sub,)]


@pytest.mark.parametrize("messages", [1, 200])
async def test_a_settled_events_subject_is_gone_from_the_files_bytes(rig, messages):
    def holds_it():
        with state(rig) as db:
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return b"hush" in (rig.folder / "state.sqlite").read_bytes()

    for _ in range(messages):
        rig.graph.send(subject="hush " * 40, taggedConcepts=["hush" * 25] * 50)
    await rig.run(1)
    assert holds_it()
    await rig.run(1000)
    assert not holds_it()


async def test_an_answer_and_a_new_subscription_in_one_step_announce_once(rig):
    rig.script = [None]
    message = rig.graph.send()
    await rig.run(150)
    rig.graph.delete(rig.sub)
    await rig.run(1)
    rig.graph.subscribe("@builder", url=URL)
    rig.answer(rig.posts[0], rig.respond(None))
    await rig.run(1000)
    assert rig.sent == [[message]]
