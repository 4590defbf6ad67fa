"""Timelines by default: window 150 s, refractory 120 s, cap 300 s, urgent refractory 5 s."""

import pytest

from tests.support.rig import FAILED


async def test_each_arrival_restarts_the_window(rig):
    first = rig.graph.send()
    await rig.run(100)
    second = rig.graph.send()
    await rig.run(1000)
    assert rig.timeline == [(250, [first, second])]
    assert rig.posts[0].digest["payload"]["windowMs"] == 250_000


async def test_the_cap_ends_a_window_that_never_closes(rig):
    for pause in (100, 70, 1000):
        rig.graph.send()
        await rig.run(pause)
    assert [(post.at, len(post.ids)) for post in rig.posts] == [(300, 3)]


async def test_a_wake_is_followed_by_the_refractory(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=10)
    for pause in (20, 1000):
        rig.graph.send()
        await rig.run(pause)
    assert rig.times == [10, 130]


@pytest.mark.parametrize(
    ("window", "times"),
    [(0, [0, 400]), (-5, [0, 400]), (0.5, [0.5, 400.5]), (1e999, [300, 700]), ("9", [150, 550])],
)
async def test_a_subscription_sets_its_own_window(rig, window, times):
    rig.graph.retarget(rig.sub, coalesceWindow=window)
    for _ in times:
        rig.graph.send()
        await rig.run(400)
    assert rig.times == times


async def test_a_window_of_zero_has_no_refractory(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=0)
    for _ in range(3):
        rig.graph.send()
        await rig.run(1)
    assert rig.times == [0, 1, 2]


async def test_a_mixed_queue_uses_its_smallest_window(rig):
    rig.graph.subscribe("@builder", "TASK_STATE_CHANGED", coalesceWindow=5)
    mail = rig.graph.send()
    await rig.run(20)
    task = rig.graph.transition()
    await rig.run(1000)
    assert rig.timeline == [(25, [mail, task])]


async def test_urgent_mail_takes_the_queue_along_and_has_its_own_refractory(rig):
    normal = rig.graph.send()
    await rig.run(10)
    first = rig.graph.send(priority="high")
    await rig.run(1)
    second = rig.graph.send(priority="high")
    await rig.run(1000)
    assert rig.timeline == [(10.05, [normal, first]), (15.05, [second])]


async def test_when_the_urgent_message_is_read_the_rest_keep_their_time(rig):
    normal, urgent = rig.graph.send(), rig.graph.send(priority="high")
    await rig.run(0.01)
    rig.graph.read(urgent)
    await rig.run(1000)
    assert rig.timeline == [(150, [normal])]


async def test_urgent_mail_does_not_jump_a_retry_wait(rig):
    rig.script = [FAILED]
    rig.graph.send()
    await rig.run(150.1)
    rig.graph.send(priority="high")
    await rig.run(10)
    assert rig.times == [150, 151]


async def test_restarts_neither_hurry_nor_postpone(rig):
    rig.graph.retarget(rig.sub, coalesceWindow=10)
    rig.script = [FAILED]
    for seconds in (20, 200):
        rig.graph.send()
        for _ in range(seconds * 2):
            await rig.run(0.5)
            if rig.now % 10_000 in (500, 5000):
                await rig.restart()
    assert rig.times == [10, 11, 131]


@pytest.mark.parametrize("restart", [False, True])
async def test_a_clock_that_steps_back_strands_nothing(rig, restart):
    pulse = rig.graph.pulse()
    await rig.run(0)
    rig.now -= 86_400_000
    if restart:
        await rig.restart()
    await rig.run(150)
    assert rig.sent == [[pulse]]


async def test_mail_survives_almost_an_hour_of_downtime(rig):
    await rig.crash()
    message = rig.graph.send()
    await rig.restart(down=3595)
    await rig.run(1000)
    assert rig.sent == [[message]]


async def test_what_does_not_fit_follows_in_the_next_digest(rig):
    rig.graph.db.execute("BEGIN")
    pulses = [rig.graph.pulse(pulse_id=f"p.{n:0500}") for n in range(700)]
    rig.graph.db.execute("COMMIT")
    await rig.run(1000)
    assert rig.times == [150, 270]
    assert rig.sent[0] + rig.sent[1] == pulses


async def test_a_small_step_back_loses_no_mail(rig):
    message = rig.graph.send()
    await rig.run(1)
    await rig.run(0)
    rig.now -= 2000
    await rig.run(1000)
    assert rig.sent == [[message]]


async def test_mail_from_a_fast_clock_has_until_the_attempt_to_become_fresh(rig):
    for pause, age in ((100, 0), (49, 0), (1000, -2)):
        rig.graph.send(age=age)
        await rig.run(pause)
    assert [len(ids) for ids in rig.sent] == [3]


async def test_urgent_mail_is_due_from_its_first_arrival(rig):
    for _ in range(2):
        rig.graph.send(priority="high")
        await rig.run(0.03)
    await rig.run(10)
    assert [(post.at, len(post.ids)) for post in rig.posts] == [(0.05, 2)]


async def test_the_urgent_refractory_survives_a_normal_wake(rig):
    rig.graph.subscribe("@builder", "TASK_STATE_CHANGED", coalesceWindow=0)
    rig.graph.send(priority="high")
    await rig.run(1)
    rig.graph.transition()
    await rig.run(1)
    rig.graph.send(priority="high")
    await rig.run(10)
    assert rig.times == [0.05, 1, 5.05]


async def test_a_queue_is_looked_at_again_when_its_newest_entry_goes_stale(rig):
    fresh = rig.graph.send()
    await rig.run(140)
    rig.graph.send(age=3560)  # it holds the window open until 290, but is stale after 180
    await rig.run(1000)
    assert rig.timeline == [(180.001, [fresh])]
