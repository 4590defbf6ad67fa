from dataclasses import replace

import pytest

from tests.support.graph import KEY, URL
from tests.support.rig import FAILED, GONE, HANG, OK
from wake_daemon import verify_wake

ELSEWHERE = "http://127.0.0.1:9/elsewhere"


async def test_three_triggers_make_one_wake_under_the_oldest_id_and_key(rig):
    for trigger in ("TASK_STATE_CHANGED", "PERMISSION_GRANTED"):
        rig.graph.subscribe("@builder", trigger, signingKey="cd" * 32)
    ids = [rig.graph.send(), rig.graph.transition(), rig.graph.pulse()]
    await rig.run(150)
    [post] = rig.posts
    digest = verify_wake(post.attempt.wake.body, post.attempt.wake.headers, KEY, now_ms=rig.now)
    assert (digest.subscription_id, post.ids) == (rig.sub, ids)


async def test_different_metadata_makes_two_routes(rig):
    rig.graph.subscribe("@builder", url=ELSEWHERE)
    rig.graph.send()
    await rig.run(1000)
    assert sorted(post.url for post in rig.posts) == [ELSEWHERE, URL]


async def test_a_new_leader_is_logged_and_keeps_the_queue(rig):
    younger = rig.graph.subscribe("@builder")
    message = rig.graph.send()
    await rig.run(10)
    rig.graph.delete(rig.sub)
    await rig.run(1000)
    assert rig.timeline == [(150, [message])]
    assert rig.posts[0].digest["subscriptionId"] == younger
    assert rig.logged("route.id_changed", "previous", "subscription") == [(rig.sub, younger)]


@pytest.mark.parametrize("while_down", [False, True])
async def test_queue_and_memory_follow_a_new_url(rig, while_down):
    announced = rig.graph.send()
    await rig.run(200)
    queued = [rig.graph.send(), rig.graph.pulse()]
    await rig.run(10)
    rig.graph.retarget(rig.sub, url=ELSEWHERE)
    if while_down:
        await rig.restart()
    await rig.run(1000)
    assert rig.timeline == [(150, [announced]), (350, queued)]
    assert rig.posts[1].url == ELSEWHERE


async def test_a_route_that_moves_a_subscription_at_a_time_still_wakes_once(rig):
    tasks = rig.graph.subscribe("@builder", "TASK_STATE_CHANGED")
    ids = [rig.graph.send(), rig.graph.transition(), rig.graph.pulse()]
    for subscription in (rig.sub, tasks):
        await rig.run(1)
        rig.graph.retarget(subscription, url=ELSEWHERE)
    await rig.run(1000)
    assert [(post.url, post.ids) for post in rig.posts] == [(ELSEWHERE, ids)]


@pytest.mark.parametrize("other_window", [10, 200])
async def test_routes_that_merge_announce_an_event_once(rig, other_window):
    other = rig.graph.subscribe("@builder", url=ELSEWHERE, coalesceWindow=other_window)
    message = rig.graph.send()
    await rig.run(20)
    rig.graph.retarget(other, url=URL)
    await rig.run(1000)
    assert rig.sent == [[message]]


@pytest.mark.parametrize(("answer", "urls"), [(OK, [URL]), (GONE, [URL, ELSEWHERE])])
async def test_a_move_during_a_post_waits_for_its_answer(rig, answer, urls):
    rig.script = [HANG]
    rig.graph.send()
    await rig.run(150)
    rig.graph.retarget(rig.sub, url=ELSEWHERE)
    await rig.run(10)
    rig.answer(rig.posts[0], answer)
    await rig.run(1000)
    assert [post.url for post in rig.posts] == urls


async def test_a_new_key_is_tried_at_once(rig):
    rig.script = [FAILED] * 7
    rig.graph.send()
    await rig.run(220)
    rig.graph.retarget(rig.sub, signingKey="cd" * 32)
    await rig.run(0)
    assert (rig.posts[-1].at, rig.posts[-1].answer) == (220, OK)


async def test_a_new_route_is_given_its_unread_fresh_mail(rig):
    wanted = [
        rig.graph.send("@reviewer", age=60),
        rig.graph.send("AGENT:*", receipts=["@reviewer"]),
    ]
    for unwanted in ({"age": 4000}, {"readAt": "x"}, {"retracted": True}, {"wakeSuppressed": True}):
        rig.graph.send("@reviewer", **unwanted)
    await rig.run(10)
    rig.graph.subscribe("@reviewer")
    await rig.run(1000)
    assert rig.timeline == [(160, wanted)]


async def test_subscribing_anew_does_not_announce_again(rig):
    message = rig.graph.send()
    await rig.run(200)
    rig.graph.delete(rig.sub)
    await rig.run(1)
    rig.graph.subscribe("@builder")
    await rig.run(1000)
    assert rig.sent == [[message]]


@pytest.mark.parametrize(
    "fault", [{"url": "file:///etc/passwd"}, {"url": None}, {"signingKey": ""}]
)
async def test_an_invalid_subscription_is_named_and_loses_nothing_until_repaired(rig, fault):
    pulse = rig.graph.pulse()
    await rig.run(1)
    rig.graph.retarget(rig.sub, **fault)
    message = rig.graph.send()
    await rig.run(1000)
    assert (rig.posts, rig.logged("route.invalid", "subscription")) == ([], [(rig.sub,)])
    await rig.restart()
    await rig.run(0)
    rig.graph.retarget(rig.sub, url=URL, signingKey=KEY)
    await rig.run(1000)
    assert rig.sent == [[pulse, message]]


@pytest.mark.parametrize("change", [{"status": "retired"}, {"harnessTarget": "mcp-notifications"}])
async def test_other_subscriptions_are_not_served(rig, change):
    rig.graph.send()
    await rig.run(1)
    rig.graph.update(rig.sub, **change)
    await rig.run(1000)
    assert (rig.posts, rig.logged("route.invalid")) == ([], [])


async def test_unsubscribing_drops_the_queue_aloud(rig):
    rig.graph.send()
    await rig.run(1)
    rig.graph.delete(rig.sub)
    await rig.run(1000)
    assert (rig.posts, rig.logged("wake.suppressed", "reason")) == ([], [("unsubscribed",)])


async def test_a_paused_seats_events_wait_and_are_swept(rig):
    rig.graph.seat("@builder", participationStatus="benched")
    rig.graph.send()
    pulse = rig.graph.pulse()
    await rig.run(4000)
    assert rig.logged("wake.suppressed", "reason") == [("stale",)]
    message = rig.graph.send()
    await rig.run(500)
    rig.graph.seat("@builder")
    await rig.run(0)
    assert rig.timeline == [(4500, [pulse, message])]


async def test_a_new_route_at_the_old_url_does_not_take_the_moved_queue(rig):
    pulse = rig.graph.pulse()
    await rig.run(1)
    rig.graph.retarget(rig.sub, url=ELSEWHERE)
    rig.graph.subscribe("@builder")
    await rig.run(1000)
    assert [(post.url, post.ids) for post in rig.posts] == [(ELSEWHERE, [pulse])]


async def test_a_moved_route_keeps_queue_and_memory_when_its_subscription_is_replaced(rig):
    announced = rig.graph.send()
    await rig.run(200)
    pulse = rig.graph.pulse()
    await rig.run(1)
    rig.graph.retarget(rig.sub, url=ELSEWHERE)
    await rig.run(1)
    await rig.restart()
    rig.graph.subscribe("@builder", url=ELSEWHERE)
    rig.graph.delete(rig.sub)
    await rig.run(1000)
    assert rig.sent == [[announced], [pulse]]


async def test_subscribing_anew_during_a_post_does_not_announce_again(rig):
    rig.script = [HANG]
    message = rig.graph.send()
    await rig.run(150)
    rig.graph.delete(rig.sub)
    await rig.run(1)
    rig.graph.subscribe("@builder")
    await rig.run(1)
    rig.answer(rig.posts[0], OK)
    await rig.run(1000)
    assert rig.sent == [[message]]


async def test_a_key_changed_during_downtime_is_tried_at_once(rig):
    rig.script = [replace(FAILED, retry_after=3_600_000)]
    rig.graph.send()
    await rig.run(200)
    rig.graph.retarget(rig.sub, signingKey="cd" * 32)
    await rig.restart()
    await rig.run(0)
    assert rig.times == [150, 200]


async def test_every_answer_of_a_rush_is_taken(rig):
    seats = [rig.graph.seat(f"@seat-{n}") for n in range(128)]
    for seat in seats:
        rig.graph.subscribe(seat)
        rig.graph.send(seat)
    await rig.run(151)
    assert len(rig.logged("wake.delivered")) == 128
