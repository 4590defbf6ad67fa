"""What a route keeps, and what is said, when its subscriptions or its seat change."""

from dataclasses import replace

import pytest

from tests.support.graph import URL
from tests.support.rig import BUSY, FAILED, GONE, HANG, OK, SILENCE

ELSEWHERE = "http://127.0.0.1:9/elsewhere"
FOR_AN_HOUR = replace(FAILED, retry_after=3_600_000)


@pytest.mark.parametrize("doubted", [URL, ELSEWHERE])
async def test_merging_routes_keep_the_copy_that_is_in_doubt(rig, doubted):
    other = rig.graph.subscribe("@builder", url=ELSEWHERE)
    rig.respond = lambda attempt: SILENCE if attempt.route.leader.url == doubted else FAILED
    first = rig.graph.send()
    await rig.run(150)
    rig.posts.clear()
    rig.respond = lambda attempt: OK
    second = rig.graph.send()
    rig.graph.retarget(other, url=URL)
    await rig.run(1000)
    assert rig.sent == [[first], [second]]
    assert rig.logged("wake.suppressed", "reason") == [("duplicate",)]


@pytest.mark.parametrize("status", ["active", "retired"])
async def test_mail_that_a_new_filter_refuses_is_dropped_at_once(rig, status):
    rig.graph.send()
    await rig.run(1)
    rig.graph.update(rig.sub, status=status, filters={"priority": "high"})
    await rig.run(0)
    assert rig.logged("wake.suppressed", "reason") == [("unsubscribed",)]


async def test_a_wider_filter_brings_the_mail_that_waits(rig):
    rig.graph.update(rig.sub, filters={"priority": "high"})
    message = rig.graph.send()
    await rig.run(10)
    rig.graph.update(rig.sub, filters={})
    await rig.run(1000)
    assert rig.timeline == [(160, [message])]


async def test_a_write_that_repairs_nothing_keeps_the_wait(rig):
    rig.script = [FOR_AN_HOUR]
    rig.graph.pulse()
    await rig.run(200)
    for _ in range(2):
        rig.graph.update(rig.sub, updatedAt=rig.now)
        await rig.run(1)
    await rig.run(4000)
    assert rig.times == [150, 3750]


@pytest.mark.parametrize("repair", [{"url": ELSEWHERE}, {"signingKey": "cd" * 32}])
async def test_a_repair_ends_the_wait_and_keeps_the_refractory(rig, repair):
    rig.graph.retarget(rig.sub, coalesceWindow=10)
    rig.script = [OK, FOR_AN_HOUR]
    rig.graph.pulse()
    await rig.run(20)
    urgent = rig.graph.send(priority="high")
    await rig.run(1)
    rig.graph.read(urgent)
    rig.graph.pulse()
    rig.graph.retarget(rig.sub, **repair)
    await rig.run(1000)
    assert rig.times == [10, 20.05, 130]


async def test_a_delivery_to_merged_routes_settles_both_copies(rig):
    other = rig.graph.subscribe("@builder", url=ELSEWHERE, coalesceWindow=10)
    rig.script = [HANG]
    message = rig.graph.send()
    await rig.run(20)
    rig.graph.delete(other)
    rig.graph.retarget(rig.sub, url=ELSEWHERE)
    await rig.run(1)
    rig.answer(rig.posts[0], OK)
    await rig.run(1)
    await rig.restart()
    await rig.run(1000)
    assert rig.sent == [[message]]


async def test_a_subscription_deleted_during_downtime_drops_its_queue(rig):
    rig.graph.pulse()
    await rig.run(1)
    rig.graph.delete(rig.sub)
    await rig.restart()
    await rig.run(0)
    assert rig.logged("wake.suppressed", "reason") == [("unsubscribed",)]


async def test_pauses_and_invalid_subscriptions_are_logged_when_they_change(rig):
    for status in ("active", "benched", "benched", "active"):
        rig.graph.seat("@builder", participationStatus=status, note=rig.now)
        rig.graph.retarget(rig.sub, url=None, signingKey="cd" * 32)
        rig.graph.update(rig.sub, updatedAt=rig.now)
        await rig.run(1)
    story = [(line["event"], line["seat"]) for line in rig.logs if "seat" in line]
    assert story == [
        (name, "@builder") for name in ("route.invalid", "seat.paused", "seat.resumed")
    ]


async def test_routes_are_counted_by_state(rig):
    answers = {"@busy": BUSY, "@failing": FAILED, "@gone": GONE}
    rig.respond = lambda attempt: answers[attempt.route.seat]
    for seat in answers:
        rig.graph.subscribe(seat, coalesceWindow=0)
        rig.graph.pulse(seat)
    rig.graph.subscribe("@planner", url=None)
    rig.graph.subscribe("@reviewer")
    rig.graph.seat("@reviewer", participationStatus="benched")
    others = {"busy": 1, "gone": 1, "invalid": 1, "paused": 1}
    await rig.run(2)
    assert rig.daemon.scheduler.census(rig.now) == others | {"ok": 2}
    await rig.run(1)
    assert rig.daemon.scheduler.census(rig.now) == others | {"ok": 1, "degraded": 1}


async def test_a_repair_keeps_the_urgent_refractory(rig):
    rig.graph.send(priority="high")
    await rig.run(1)
    rig.graph.retarget(rig.sub, signingKey="cd" * 32)
    rig.graph.send(priority="high")
    await rig.run(10)
    assert rig.times == [0.05, 5.05]


async def test_each_of_a_seats_routes_keeps_its_own_queue_and_wait_over_a_restart(rig):
    rig.graph.subscribe("@builder", url=ELSEWHERE)
    rig.respond = lambda attempt: FOR_AN_HOUR if attempt.route.leader.url == URL else FAILED
    pulse = rig.graph.pulse()
    await rig.run(150)
    rig.posts.clear()
    rig.respond = lambda attempt: OK
    await rig.restart()
    await rig.run(4000)
    assert [(post.at, post.url) for post in rig.posts] == [(151, ELSEWHERE), (3750, URL)]
    assert rig.sent == [[pulse]] * 2


async def test_a_retired_subscriptions_queue_stays_apart_from_the_other_route(rig):
    rig.graph.subscribe("@builder", url=ELSEWHERE)
    pulse = rig.graph.pulse()
    await rig.run(1)
    for status in ("retired", "active"):
        rig.graph.update(rig.sub, status=status)
        await rig.run(200)
    assert [(post.at, post.url) for post in rig.posts] == [(150, ELSEWHERE), (201, URL)]
    assert rig.sent == [[pulse]] * 2


async def test_a_new_route_sends_mail_that_is_about_to_expire_while_it_is_fresh(rig):
    message = rig.graph.send("@reviewer", age=3500)
    await rig.run(0)
    rig.graph.subscribe("@reviewer")
    await rig.run(1000)
    assert rig.timeline == [(0, [message])]


async def test_a_new_url_is_tried_at_once_and_keeps_the_refractory(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=10)
    rig.script = [OK] + [FAILED] * 6
    for seconds in (20, 150):
        rig.graph.send()
        await rig.run(seconds)
    rig.graph.retarget(rig.sub, url="http://127.0.0.1:9/mended")
    await rig.run(1)
    rig.graph.send()
    rig.graph.retarget(rig.sub, url="http://127.0.0.1:9/moved-again")
    await rig.run(1000)
    assert rig.times[-2:] == [170, 290]
