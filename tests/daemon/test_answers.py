import itertools
import sqlite3
from dataclasses import replace

import pytest

from tests.support.rig import BUSY, FAILED, GONE, HANG, OK, SILENCE


@pytest.fixture(autouse=True)
def _no_window(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=0)


def gaps(rig):
    return [round(later - earlier, 3) for earlier, later in itertools.pairwise(rig.times)]


async def test_an_outage_backs_off_degrades_heals_and_ends_in_one_wake(rig):
    rig.script = [FAILED] * 8
    first = rig.graph.send()
    await rig.run(10)
    second = rig.graph.send()
    await rig.run(1000)
    assert gaps(rig) == [1, 2, 4, 8, 16, 32, 60, 60]
    assert rig.sent[-1] == [first, second]
    assert len({post.digest["emittedAt"] for post in rig.posts}) == 9
    story = [line["event"] for line in rig.logs if line["event"] != "cursor.placed"]
    assert story == ["wake.failed", "route.degraded", "route.recovered", "wake.delivered"]


@pytest.mark.parametrize(("asked", "waited"), [(0.2, 1), (90, 90), (86_400, 3600)])
async def test_a_longer_retry_after_wins_up_to_an_hour(rig, asked, waited):
    rig.script = [replace(FAILED, retry_after=int(asked * 1000))]
    rig.graph.pulse()
    await rig.run(4000)
    assert gaps(rig) == [waited]


async def test_a_busy_seat_is_asked_ever_less_often_and_is_no_failure(rig):
    rig.respond = lambda attempt: BUSY
    rig.graph.pulse()
    await rig.run(2000)
    assert gaps(rig)[:21] == [2] * 21
    assert gaps(rig)[21:23] == [2.1, 2.205]
    assert gaps(rig)[-1] == 60
    assert [line["event"] for line in rig.logs[1:]] == ["route.busy"]


async def test_a_busy_spell_ends_with_its_queue(rig):
    rig.respond = lambda attempt: BUSY
    message = rig.graph.send()
    await rig.run(2000)
    rig.graph.read(message)
    await rig.run(100)
    rig.posts.clear()
    rig.graph.send()
    await rig.run(3)
    assert gaps(rig) == [2]


async def test_a_gone_route_rests_until_its_subscription_is_written(rig):
    rig.script = [GONE]
    first = rig.graph.send()
    await rig.run(500)
    await rig.restart()
    second = rig.graph.send()
    await rig.run(500)
    rig.graph.update(rig.sub, updatedAt="now")
    await rig.run(0)
    assert rig.timeline == [(0, [first]), (1000, [first, second])]


async def test_events_in_doubt_repeat_alone_through_further_failures(rig):
    rig.script = [SILENCE, FAILED, FAILED]
    first = rig.graph.send()
    await rig.run(0.5)
    second = rig.graph.send()
    await rig.run(100)
    assert rig.sent == [[first]] * 4 + [[second]]
    assert len({post.digest["eventId"] for post in rig.posts[:4]}) == 1


async def test_seat_busy_ends_the_doubt(rig):
    rig.script = [SILENCE, BUSY]
    first = rig.graph.send()
    await rig.run(0.5)
    second = rig.graph.send()
    await rig.run(100)
    assert rig.sent == [[first], [first], [first, second]]


async def test_doubt_ends_when_its_events_are_read(rig):
    rig.script = [SILENCE]
    first = rig.graph.send()
    await rig.run(0.5)
    second = rig.graph.send()
    rig.graph.read(first)
    await rig.run(100)
    assert rig.sent == [[first], [second]]


async def test_a_crash_during_a_post_repeats_the_same_id(rig):
    rig.script = [HANG]
    first = rig.graph.send()
    await rig.run(1)
    second = rig.graph.send()
    await rig.run(1)
    await rig.restart()
    await rig.run(0)
    assert rig.sent == [[first], [first], [second]]
    assert rig.posts[0].digest["eventId"] == rig.posts[1].digest["eventId"]


async def test_a_route_has_one_post_in_flight_and_delays_no_other(rig):
    rig.graph.subscribe("@reviewer", coalesceWindow=0)
    rig.script = [HANG]
    first = rig.graph.send()
    await rig.run(1)
    second, other = rig.graph.send(), rig.graph.send("@reviewer")
    await rig.run(9)
    rig.answer(rig.posts[0], OK)
    await rig.run(0)
    assert rig.timeline == [(0, [first]), (1, [other]), (10, [second])]


async def test_a_dead_route_logs_hourly_and_gives_up_after_a_week(rig):
    rig.respond = lambda attempt: replace(FAILED, retry_after=1_200_000)
    rig.graph.pulse()
    await rig.run(86_400)
    assert len(rig.logged("route.still_degraded")) == 24
    await rig.run(7 * 86_400)
    assert rig.logged("wake.suppressed", "reason") == [("undeliverable",)]
    assert rig.daemon.rest() is None


async def test_nothing_is_sent_or_lost_while_the_state_cannot_be_written(rig):
    await rig.run(0)
    intruder = sqlite3.connect(rig.folder / "state.sqlite", isolation_level=None)
    intruder.execute("BEGIN IMMEDIATE")
    first = rig.graph.send()
    await rig.run(0.3)
    second = rig.graph.send()
    assert rig.posts == []
    intruder.close()
    await rig.run(0)
    assert rig.sent == [[first, second]]
    assert len(rig.logged("state.unavailable")) == len(rig.logged("state.recovered")) == 1


async def test_a_state_file_that_cannot_be_read_is_not_blamed_on_the_graph(rig):
    await rig.run(0)
    intruder = sqlite3.connect(rig.folder / "state.sqlite", isolation_level=None)
    intruder.execute("ALTER TABLE events RENAME TO hidden")
    message = rig.graph.send()
    await rig.run(1)
    cause = f"{rig.store.file.path}: no such table: events"
    assert rig.logged("state.unavailable", "error") == [(cause,)]
    intruder.execute("ALTER TABLE hidden RENAME TO events")
    intruder.close()
    await rig.run(1)
    assert (rig.sent, rig.logged("graph.unavailable")) == ([[message]], [])
