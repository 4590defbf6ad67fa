import pytest

from tests.support.graph import SHAPES
from wake_daemon.mailbox import turns
from wake_daemon.scheduling.inputs.turn_state import Ending
from wake_daemon.times import MINUTE, format_time

pytestmark = pytest.mark.parametrize("shape", SHAPES)


def stored(team, turn):
    return team.raw.properties(f"AGENT_TURN_PRESENCE:@bob:{turn['turnId']}")


def test_a_turn_from_start_to_end(team):
    def minute(number):
        return format_time(team.now + number * MINUTE)

    turn = turns.start(team.db, "@bob", team.now, source="hook", note="Why")
    turns.progress(team.db, "@bob", team.now + 5 * MINUTE)
    assert (stored(team, turn)["freshUntil"], stored(team, turn)["status"]) == (
        minute(35),
        "active",
    )
    turns.end(team.db, "@bob", team.now + 6 * MINUTE, Ending.ABORTED, details={"tokens": 9})
    expected = {
        "agentIdentity": "@bob",
        "startedAt": minute(0),
        "lastProgressAt": minute(6),
        "expiresAt": minute(65),
        "updatedAt": minute(6),
        "status": "terminal",
        "terminalState": "aborted",
        "source": "hook",
        "note": "Why",
        "tokens": 9,
    }
    assert expected.items() <= stored(team, turn).items()


def test_a_new_turn_is_later_than_the_last_and_ends_it(team):
    made = [turns.start(team.db, "@bob", team.now + shift) for shift in (0, 0, -MINUTE)]
    assert made[0]["startedAt"] < made[1]["startedAt"] < made[2]["startedAt"]
    assert [stored(team, each)["terminalState"] for each in made] == ["stale", "stale", None]


def test_calls_out_of_order_do_no_harm(team):
    assert turns.end(team.db, "@bob", team.now) is None
    assert turns.progress(team.db, "@bob", team.now, turn_id="a")["status"] == "active"
    assert turns.start(team.db, "@bob", team.now, turn_id="a")["status"] == "active"
    turns.end(team.db, "@bob", team.now)
    assert turns.progress(team.db, "@bob", team.now, turn_id="a")["terminalState"] == "completed"
    later = turns.progress(team.db, "@bob", team.now)
    assert turns.end(team.db, "@bob", team.now, turn_id="a") is None
    assert stored(team, later)["status"] == "active"
    with team.refused("has ended"):
        turns.start(team.db, "@bob", team.now, turn_id="a")
    with team.refused("turnId is over the limit"):
        turns.start(team.db, "@bob", team.now, turn_id="a" * 201)
