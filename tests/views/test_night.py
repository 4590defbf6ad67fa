"""What the commands say about stuck and throttled seats, stalled tasks and alerts."""

import pytest

from wake_daemon.fields import short_id
from wake_daemon.views.doctor import doctor
from wake_daemon.views.status import status
from wake_daemon.views.why import why_message, why_seat


def faults(ask):
    return [each["problem"] for each in ask(doctor)["findings"] if each["level"] == "fault"]


def story(ask, message):
    [fate] = ask(why_message, message)["recipients"]
    return fate["outcome"], fate["class"], " ".join(step["text"] for step in fate["timeline"])


async def test_a_stuck_seat_shows_everywhere_until_it_reads(rig, ask):
    await rig.configure(pace="prompt", follow_up=100, owner=rig.graph.seat("@owner"))
    message = rig.graph.send()
    await rig.run(702)
    assert ask(status)["routes"][0]["state"] == "stuck"
    assert faults(ask) == [
        "@builder is stuck: it has not read 1 message after 3 follow-ups.",
        "@owner has 1 unread alert.",
    ]
    assert "Its route is stuck" in str(ask(why_seat, "@builder"))
    assert "unread after 3 follow-ups. The next follow-up is in 13 min." in story(ask, message)[2]
    rig.graph.read(message)
    assert ask(status)["routes"][0]["state"] == "ok"
    await rig.run(0)
    assert faults(ask) == ["@owner has 1 unread alert."]


async def test_why_names_the_class_and_the_hold(rig, ask):
    await rig.configure(pace="prompt", max_wakes=1)
    news, turn = rig.graph.send(priority="low"), rig.graph.start_turn()
    await rig.run(1)
    outcome, kind, text = story(ask, news)
    assert (outcome, kind, "Queued as news. Waiting: the agent is in a turn" in text) == (
        "busy",
        "news",
        True,
    )
    rig.graph.end_turn(turn)
    for _ in range(2):
        work = rig.graph.send()
        await rig.run(10)
    outcome, kind, text = story(ask, work)
    assert (outcome, kind, "next is free in 60 min" in text) == ("throttled", "work", True)
    assert (ask(status)["routes"][0]["state"], faults(ask)) == ("throttled", [])


async def test_a_stalled_task_is_a_fault_until_it_moves(rig, ask):
    await rig.configure(follow_up=100)
    task = rig.graph.send(task={"state": "Working"}, readAt="x")
    await rig.run(1200)
    assert faults(ask) == [f"1 task has stalled with @builder: {short_id(task)} (Hello)."]
    rig.graph.update(task, task={"state": "Completed"})
    await rig.run(0)
    assert faults(ask) == []


async def test_an_owner_that_is_no_seat_is_a_fault(rig, ask):
    await rig.configure(owner="@boss")
    assert faults(ask) == ["WAKE_OWNER is @boss, which is no seat, so it gets no alerts."]


@pytest.mark.parametrize("queued", [True, False])
async def test_mail_that_expired_during_a_sleep_is_a_fault_until_it_is_read(rig, ask, queued):
    message = rig.graph.send()
    rig.graph.send(wakeSuppressed=True)
    rig.graph.send(age=9000)
    if queued:
        await rig.run(1)
    rig.sleep(7200)
    await rig.run(1)
    cause = "which expired while the machine slept or the daemon was stopped"
    assert faults(ask) == [f"@builder was never woken for 1 message, {cause}."]
    rig.graph.read(message)
    await rig.run(0)
    assert faults(ask) == []
