"""Timelines where the clock steps back, a sender's runs ahead, or the daemon was stopped."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.rig import BUSY, FAILED, START
from wake_daemon.times import DAY


@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize(("script", "left"), [([], 120), ([FAILED], 1)])
async def test_a_step_back_keeps_what_was_left_of_a_wait(rig, script, left, restart):
    rig.graph.retarget(rig.sub, coalesceWindow=10)
    rig.script = list(script)
    rig.graph.pulse()
    await rig.run(10)
    rig.now -= DAY
    if restart:
        await rig.restart()
    rig.graph.send(priority="high" if script else "normal")
    await rig.run(200)
    assert rig.times == [10, 10 - 86_400 + left]


async def test_mail_from_a_long_downtime_goes_with_time_left_for_a_retry(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=300)
    await rig.run(0)
    await rig.crash()
    message = rig.graph.send()
    await rig.restart(down=3500)
    await rig.run(1000)
    assert rig.timeline == [(3590.001, [message])]


async def test_waiting_mail_near_the_end_of_its_hour_reaches_a_new_route(rig):
    message = rig.graph.send("@reviewer", age=3595)
    await rig.run(0)
    rig.graph.subscribe("@reviewer")
    await rig.run(1000)
    assert rig.timeline == [(0, [message])]


@pytest.mark.parametrize(("ahead", "dropped_at"), [(301, 150), (86_400, 150), (86_401, 1)])
async def test_mail_dated_further_ahead_than_the_cap_is_stale_at_its_attempt(
    rig, ahead, dropped_at
):
    rig.graph.send(age=-ahead)
    await rig.run(dropped_at - 0.001)
    assert rig.logged("wake.suppressed") == []
    await rig.run(0.001)
    assert rig.logged("wake.suppressed", "reason", "oldest_age_ms") == [("stale", None)]
    assert rig.posts == []


async def test_mail_dated_ahead_waits_no_longer_than_the_cap_for_a_paused_seat(rig):
    rig.graph.seat("@builder", participationStatus="benched")
    rig.graph.send(age=-1000)
    await rig.run(300)
    assert rig.logged("wake.suppressed", "reason") == [("stale",)]


async def test_a_pulse_is_described_and_dated_by_its_arrival(rig):
    pulse = rig.graph.pulse()
    await rig.run(150)
    summary = rig.posts[0].buckets["heartbeat_pulse"]
    assert summary["latest"] == {"targetIdentity": "@builder", "pulseId": pulse}
    assert summary["latestTs"] == START


async def test_mail_that_was_dated_ahead_is_remembered_for_all_of_its_hour(rig):
    message = rig.graph.send(age=-100)
    await rig.run(3690)
    rig.graph.retarget(rig.sub, coalesceWindow=0)
    rig.graph.update(rig.graph.edge_of(message), weight=2)
    await rig.run(1000)
    assert rig.timeline == [(150, [message])]


@pytest.mark.parametrize(("answer", "state"), [(FAILED, "degraded"), (BUSY, "busy")])
async def test_mail_that_expires_in_a_wait_is_recorded_with_the_routes_state(rig, answer, state):
    rig.script = [replace(answer, retry_after=60_000)]
    rig.graph.send(age=3420)
    await rig.run(180.001)
    assert rig.logged("wake.suppressed", "reason") == [("stale",)]
    with closing(sqlite3.connect(rig.folder / "state.sqlite")) as db:
        assert db.execute("SELECT route_state FROM events").fetchall() == [(state,)]


async def test_mail_dated_ahead_does_not_shield_read_mail_behind_it(rig):
    rig.graph.send(age=-400)
    rig.graph.read(rig.graph.send())
    await rig.run(1000)
    assert rig.posts == []
