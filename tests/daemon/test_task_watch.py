"""Timelines with a period of 100 s: a reminder after 600 s, and a stall after 600 more."""

import pytest

from tests.support.graph import SHAPES
from tests.support.rig import BUSY
from wake_daemon.times import format_time


@pytest.fixture(autouse=True)
async def _watching(rig):
    rig.graph.subscribe("@planner")
    await rig.configure(pace="prompt", follow_up=100)


def give(rig, to="@builder", sender="@planner", state="Working"):
    return rig.graph.send(to, sender, task={"state": state}, readAt="x")


def move(rig, task, state):
    rig.graph.update(task, task={"state": state}, lastModifiedAt=format_time(rig.now))
    message = rig.graph.properties(task)
    rig.graph.transition(
        taskId=task, newState=state, originator=message["from"], assignee=message["to"]
    )


def reminders(rig):
    return [(post.at, post.seat) for post in rig.posts if "task" in post.sources]


def stalled(rig):
    return {task.id for task in rig.daemon.scheduler.stalled_tasks}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    ("to", "state", "movers"),
    [
        ("@builder", "Submitted", ["@builder"]),
        ("@builder", "Working", ["@builder"]),
        ("@builder", "InputRequired", ["@planner"]),
        ("AGENT:*", "Submitted", ["@planner", "@builder"]),
    ],
)
async def test_whoever_must_move_next_gets_one_pulse_and_then_it_stalls(rig, to, state, movers):
    task = give(rig, to, state=state)
    await rig.run(1199)
    assert stalled(rig) == set()
    await rig.run(1)
    assert stalled(rig) == {task}
    await rig.restart()
    await rig.run(5000)
    assert (reminders(rig), stalled(rig)) == ([(600, seat) for seat in movers], {task})


async def test_a_move_starts_the_count_again(rig):
    task = give(rig, state="Submitted")
    await rig.run(500)
    move(rig, task, "Working")
    await rig.run(1300)
    assert (reminders(rig), stalled(rig)) == ([(1100, "@builder")], {task})
    move(rig, task, "Completed")
    await rig.run(5000)
    assert (len(reminders(rig)), stalled(rig), rig.daemon.rest()) == (1, set(), None)


async def test_a_retracted_task_is_not_open(rig):
    task = give(rig)
    await rig.run(590)
    rig.graph.update(task, retracted=True)
    await rig.run(5000)
    assert (reminders(rig), stalled(rig)) == ([], set())


async def test_working_time_is_left_out_before_the_pulse_and_not_after(rig):
    task = give(rig)
    await rig.run(100)
    turn = rig.graph.start_turn()
    await rig.run(1000)
    rig.graph.end_turn(turn)
    await rig.run(510)
    rig.graph.start_turn()
    await rig.run(590)
    assert (reminders(rig), stalled(rig)) == ([(1600, "@builder")], {task})


@pytest.mark.parametrize("gap", ["asleep", "stopped", "paused"])
async def test_time_in_which_nothing_could_happen_is_left_out(rig, gap):
    give(rig)
    await rig.run(300)
    if gap == "paused":
        rig.graph.seat("@builder", participationStatus="paused")
        await rig.run(10_000)
        rig.graph.seat("@builder")
    elif gap == "stopped":
        await rig.restart(down=10_000)
    else:
        rig.sleep(10_000)
    await rig.run(400)
    [(at, _)] = reminders(rig)
    assert 10_600 - 31 <= at <= 10_600


async def test_a_seat_with_a_task_out_is_waiting(rig):
    give(rig, "@planner", "@reviewer")
    handed_on = give(rig)
    await rig.run(1080)
    assert (reminders(rig), stalled(rig)) == ([(600, "@builder")], set())
    move(rig, handed_on, "Completed")
    await rig.run(700)
    assert reminders(rig)[1:] == [(1680, "@planner")]


async def test_a_seat_does_not_wait_for_a_task_that_has_stalled(rig):
    tasks = {give(rig, "@planner", "@reviewer"), give(rig)}
    await rig.run(2400)
    assert (reminders(rig), stalled(rig)) == ([(600, "@builder"), (1800, "@planner")], tasks)


async def test_two_seats_that_wait_on_each_other_both_stall(rig):
    tasks = {give(rig), give(rig, "@planner", "@builder")}
    await rig.run(1200)
    assert (sorted(reminders(rig)), stalled(rig)) == ([(600, "@builder"), (600, "@planner")], tasks)


async def test_a_task_with_a_seat_that_has_no_route_stalls_too(rig):
    task = give(rig, "@reviewer")
    await rig.run(1200)
    assert (reminders(rig), stalled(rig)) == ([], {task})


async def test_a_reminder_that_waits_is_dropped_when_the_task_moves(rig):
    task, rig.respond = give(rig), lambda attempt: BUSY
    await rig.run(610)
    await rig.restart()
    move(rig, task, "Completed")
    rig.posts.clear()
    await rig.run(1000)
    assert reminders(rig) == []


async def test_with_follow_ups_off_no_task_is_watched(rig):
    await rig.configure()
    give(rig)
    await rig.run(5000)
    assert (reminders(rig), rig.daemon.rest()) == ([], None)


async def test_a_reminder_does_not_ride_into_a_turn_with_urgent_mail(rig):
    give(rig)
    rig.script = [BUSY]
    await rig.run(601)
    turn, urgent = rig.graph.start_turn(), rig.graph.send(priority="high")
    await rig.run(9)
    rig.graph.end_turn(turn)
    await rig.run(0)
    assert (rig.sent[1], reminders(rig)[1:]) == ([urgent], [(610, "@builder")])
