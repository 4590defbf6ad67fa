"""Why a seat's turns die is told by `why`, `status`, `log` and the owner's alert."""

import pytest

from tests.support.graph import SHAPES
from wake_daemon.storage.graph.activity import TimeRange
from wake_daemon.views.log import log
from wake_daemon.views.status import status, table
from wake_daemon.views.why import why_seat

BECAUSE = "as the agent's process ended"


async def die_until_stuck(rig, cause):
    """The first turn reads mail and dies of another cause than the second, which reads none."""
    rig.graph.seat("@owner", accountType="human")
    await rig.configure(pace="prompt", follow_up=300, owner="@owner")
    message = rig.graph.send()
    for each in ("silent", cause):
        await rig.run(5)
        turn = rig.graph.start_turn()
        if each == "silent":
            rig.graph.read(message)
        rig.graph.update(turn, cause=each)
        rig.graph.end_turn(turn, "aborted")
    await rig.run(2400)


def logged(rig, ask):
    return ask(log, TimeRange(0, rig.now), 100)["events"]


def alert(rig, ask):
    [event] = [each for each in logged(rig, ask) if each["kind"] == "alert"]
    return rig.graph.properties(event["messageId"])["bodyText"]


@pytest.mark.parametrize("shape", SHAPES)
async def test_each_view_names_the_latest_cause(rig, ask):
    await die_until_stuck(rig, "process-died")
    lines = [each["text"] for each in ask(why_seat, "@builder")["timeline"]]
    assert f"Its last turn died 40 min ago, {BECAUSE}." in lines
    assert any(line.startswith("Its route is stuck") and BECAUSE in line for line in lines)
    assert [route["abortCause"] for route in ask(status)["routes"]] == ["process-died"]
    assert [row[-1] for row in ask(table)] == [f"its turns die, {BECAUSE}"]
    ended = [each for each in logged(rig, ask) if each.get("state") == "aborted"]
    assert [each["cause"] for each in ended] == ["silent", "process-died"]
    assert f"its turns die, {BECAUSE}." in alert(rig, ask)


@pytest.mark.parametrize("cause", [None, "gremlins", ["silent"]])
async def test_an_unknown_cause_counts_as_none(rig, ask, cause):
    await die_until_stuck(rig, cause)
    lines = [each["text"] for each in ask(why_seat, "@builder")["timeline"]]
    assert "Its last turn died 40 min ago." in lines
    [route] = ask(status)["routes"]
    assert (route["state"], route["abortCause"]) == ("stuck", None)
    assert "its turns keep dying" in alert(rig, ask)
