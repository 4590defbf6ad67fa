"""What the daemon says of its wakes, and of why a route is held."""

from tests.support.rig import FAILED, START


def hold(rig):
    [queue] = rig.daemon.scheduler.queues
    return rig.daemon.scheduler.hold(queue, rig.now)


async def test_a_failing_route_tells_its_first_last_and_next_attempt(rig):
    rig.script = [FAILED] * 2
    rig.graph.pulse()
    await rig.run(152)
    held = hold(rig)
    assert [at - START for at in (held.since, held.last_tried, held.until)] == [
        150_000,
        151_000,
        153_000,
    ]


async def test_a_parked_queue_names_its_invalid_subscription(rig):
    rig.graph.pulse()
    await rig.run(1)
    rig.graph.retarget(rig.sub, url=None)
    await rig.run(1)
    assert hold(rig).subscription.id == rig.sub


async def test_stale_mail_does_not_change_the_time_that_is_told(rig):
    rig.graph.send()
    await rig.run(100)
    rig.graph.send(age=3599)
    await rig.run(0)
    rig.now += 2000
    assert hold(rig).until == START + 150_000


async def test_a_wake_has_its_highest_priority_and_is_logged_by_its_id(rig):
    for priority in ("low", "high", "normal"):
        rig.graph.send(priority=priority)
    await rig.run(1)
    [post] = rig.posts
    assert post.mail["highestPriority"] == "high"
    assert rig.logged("wake.delivered", "id") == [(post.digest["eventId"],)]
