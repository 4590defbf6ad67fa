"""Replies about mail that another program stored with values of the wrong type."""

import pytest

from wake_daemon.mailbox import reading
from wake_daemon.mailbox.replies import to_json
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.mail import Selection


def rewrite(team, message_id, changes):
    rows.amend(team.db, rows.get_node(team.db, message_id, "MESSAGE"), changes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("odd", [7, "text", [1, None], {"a": [1.5]}])
def test_a_value_of_the_wrong_type_is_passed_on(team, odd):
    names = ("subject", "priority", "taggedConcepts", "task", "wakeSuppressed", "relatedTickets")
    stored = dict.fromkeys(names, odd)
    rewrite(team, team.send(team.ann, "@bob"), stored)
    [listed] = to_json(reading.list_messages(team.bob, Selection("@bob")))["messages"]
    [checked] = team.check(team.bob)["messages"]
    assert listed["subject"] == odd
    assert {name: checked[name] for name in names} == stored


def test_a_task_without_an_address_has_no_assignee(team):
    rewrite(team, team.send(team.ann, "@bob", task={}), {"to": None})
    [line] = team.check(team.bob)["open"]
    assert "assignee" not in line
