"""Mail that a step of the clock, a writer's clock or a long outage must not cost."""

import sqlite3
from contextlib import closing

import pytest

from tests.support.rig import START


@pytest.mark.parametrize("when", ["queued", "unread", "restarted"])
@pytest.mark.parametrize(("priority", "wait"), [("normal", 150), ("high", 0.05)])
async def test_mail_from_before_a_step_back_is_announced_once_and_on_time(
    rig, when, priority, wait
):
    message = rig.graph.send(priority=priority)
    if when != "unread":
        await rig.run(0)
    rig.now -= 600_000
    await rig.run(0)
    if when == "restarted":
        await rig.restart()
    await rig.run(4000)
    rig.graph.update(rig.graph.edge_of(message), weight=0.5)
    await rig.run(1000)
    assert (rig.timeline, rig.posts[0].mail["latestTs"]) == ([(wait - 600, [message])], START)


@pytest.mark.parametrize("queued", [True, False])
async def test_a_jump_ahead_and_back_loses_nothing_and_repeats_nothing(rig, queued):
    announced = rig.graph.send()
    await rig.run(200)
    message = rig.graph.send()
    if queued:
        await rig.run(1)
    for step in (7_200_000, -7_200_000):
        rig.now += step
        await rig.run(3)
    await rig.run(1000)
    assert rig.sent == [[announced], [message]]


@pytest.mark.parametrize("metadata", [{}, {"coalesceWindow": 0}, {"pace": "prompt"}])
@pytest.mark.parametrize("ahead", [0.01, 10])
async def test_urgent_mail_from_a_fast_clock_goes_as_soon_as_it_is_fresh(rig, metadata, ahead):
    rig.graph.retarget(rig.sub, **metadata)
    rig.graph.send(priority="high", age=-ahead)
    await rig.run(1000)
    [at] = rig.times
    assert ahead <= at <= max(ahead, 0.05)


async def test_mail_that_is_dated_ahead_outlasts_an_attempt_for_other_mail(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=0)
    early, fresh = rig.graph.send(age=-10), rig.graph.send()
    await rig.run(1000)
    assert rig.timeline == [(0, [fresh]), (10, [early])]


@pytest.mark.parametrize("obstacle", ["state file", "sleep"])
async def test_mail_that_waited_in_the_log_for_most_of_an_hour_goes_out_fresh(rig, obstacle):
    with closing(sqlite3.connect(rig.folder / "state.sqlite", isolation_level=None)) as intruder:
        if obstacle == "state file":
            intruder.execute("BEGIN IMMEDIATE")
            rig.graph.seat("@newcomer")
            await rig.step()
        message = rig.graph.send()
        rig.sleep(3550)
    await rig.run(1000)
    assert rig.timeline == [(3550, [message])]
