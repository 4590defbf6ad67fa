"""The prompt pace: a delay of 2 s for work, and a wait of 2700 s for news."""

import pytest

from tests.support.graph import SHAPES
from tests.support.rig import BUSY
from wake_daemon.times import format_time


@pytest.fixture(autouse=True)
async def _prompt(rig):
    for trigger in ("TASK_STATE_CHANGED", "PERMISSION_GRANTED"):
        rig.graph.subscribe("@builder", trigger)
    await rig.configure(pace="prompt")


def moved(old, new):
    return lambda graph: graph.transition(previousState=old, newState=new)


@pytest.mark.parametrize(
    ("write", "due"),
    [
        (lambda graph: graph.send(), 2),
        (lambda graph: graph.send(priority="low", task={"state": "Submitted"}), 2),
        (lambda graph: graph.send("AGENT:*", task={"state": "Submitted"}), 2),
        (lambda graph: graph.send("AGENT:*", priority="high"), 0.05),
        (lambda graph: graph.pulse(), 2),
        *[
            (moved("Working", new), 2)
            for new in ("Completed", "Failed", "InputRequired", "Expired")
        ],
        (moved("Submitted", "Canceled"), 2),
        (moved("InputRequired", "Working"), 2),
        (moved("Submitted", "Working"), 2700),
        (lambda graph: graph.send(priority="low"), 2700),
        (lambda graph: graph.send("AGENT:*"), 2700),
        (lambda graph: graph.edge("@builder", "CAN_REPLY_TO", "@planner"), 2700),
        (lambda graph: graph.send(priority="low", age=3000), 300.001),
    ],
)
async def test_each_event_has_its_class(rig, write, due):
    write(rig.graph)
    await rig.run(0)
    await rig.restart()
    await rig.run(4000)
    assert rig.times == [due]


@pytest.mark.parametrize("shape", ["neo-3"])
@pytest.mark.parametrize(
    ("parties", "due"), [(("@builder", "@planner"), 2), (("@planner", "@builder"), 2700)]
)
async def test_on_a_three_column_log_working_is_work_only_for_the_assignee(rig, parties, due):
    stamp = format_time(rig.now)
    rig.graph.send(*parties, task={"state": "Working"}, lastModifiedAt=stamp, readAt=stamp)
    await rig.run(4000)
    assert rig.times == [due]


async def test_work_runs_from_its_first_arrival_has_no_refractory_and_takes_news_along(rig):
    ids = []
    for priority, pause in (("low", 100), ("normal", 1.5), ("normal", 1.5), ("normal", 4000)):
        ids.append(rig.graph.send(priority=priority))
        await rig.run(pause)
    assert rig.timeline == [(102, ids[:3]), (105, ids[3:])]


async def test_a_subscription_sets_its_routes_pace_without_splitting_it(rig):
    await rig.configure(pace="timers")
    rig.graph.retarget(rig.sub, pace="prompt", followUp=0, maxWakesPerHour="nonsense")
    ids = [rig.graph.send(), rig.graph.transition(newState="Completed")]
    await rig.run(4000)
    assert rig.timeline == [(2, ids)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("restart", [False, True])
async def test_a_working_seat_gets_only_urgent_mail_until_its_turn_ends(rig, restart):
    turn = rig.graph.start_turn()
    await rig.run(0)
    if restart:
        await rig.restart()
    early = rig.graph.send()
    await rig.run(100)
    urgent = rig.graph.send(priority="high")
    await rig.run(100)
    late = rig.graph.send()
    await rig.run(100)
    assert rig.daemon.scheduler.census(rig.now) == {"busy": 1}
    rig.graph.end_turn(turn)
    await rig.run(100)
    assert rig.timeline == [(100.05, [early, urgent]), (300, [late])]


async def test_a_turn_holds_for_half_an_hour_after_its_last_progress(rig):
    old = rig.graph.start_turn()
    await rig.run(1)
    turn = rig.graph.start_turn()
    rig.graph.end_turn(old)
    rig.graph.send()
    await rig.run(599)
    rig.graph.progress(turn)
    await rig.run(3000)
    assert rig.times == [2400]


async def test_under_the_timers_a_turn_holds_nothing_and_its_end_ends_a_busy_back_off(rig):
    await rig.configure(pace="timers")
    turn, rig.respond = rig.graph.start_turn(), lambda attempt: BUSY
    rig.graph.send()
    await rig.run(1700)
    assert rig.times[0] == 150
    rig.graph.end_turn(turn)
    await rig.run(0)
    assert rig.times[-1] == 1700


async def test_a_move_or_a_grant_that_a_check_has_shown_wakes_nobody(rig):
    rig.graph.node("MESSAGE:task", "MESSAGE", taskSeenBy={"@builder": format_time(rig.now)})
    rig.graph.transition(newState="InputRequired")
    rig.graph.edge("@builder", "CAN_REPLY_TO", "@planner", seenAt=format_time(rig.now))
    await rig.run(10)
    unseen = rig.graph.transition(newState="Completed")
    await rig.run(4000)
    assert (rig.sent, rig.logged("wake.suppressed", "reason", "count")) == (
        [[unseen]],
        [("read", 2)],
    )
