import json
import random

import pytest

from tests.support.graph import SAMPLES, SHAPES
from wake_daemon.mailbox import marking, reading, trust
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.replies import to_json
from wake_daemon.storage.graph.mail import Selection

every_shape = pytest.mark.parametrize("shape", SHAPES)


@every_shape
def test_what_neo_wrote_reads_as_it_should(team):
    for line in (SAMPLES / "neo-13.1-writes.jsonl").read_text().splitlines():
        team.raw.upsert(*list(json.loads(line).values())[1:])

    def subjects(seat, **selection):
        page = reading.list_messages(Caller(team.db, seat), Selection(seat, **selection))
        return [message.subject for message in page.messages]

    assert subjects("@builder", status="unread") == ["FYI: notes archived", "Schema draft is ready"]
    assert subjects("@reviewer")[:2] == ["[retracted by sender]", "Review the migration"]
    assert subjects("@reviewer", archived=True)[0] == "Old thread"


@every_shape
def test_boxes_and_filters(team):
    first = team.send(team.ann, "@bob", thread="t", tags=["x", "y"])
    second = team.send(team.cat, "AGENT:*", tags=["x"])
    answer, note = team.send(team.bob, "@ann"), team.send(team.bob, "@me")
    marking.mark_read(team.bob, [second])
    for selection, expected in [
        ({}, [note, second, first]),
        ({"box": "outbox"}, [note, answer]),
        ({"box": "outbox", "to": "ann"}, [answer]),
        ({"box": "all"}, [note, answer, second, first]),
        ({"status": "read"}, [second]),
        ({"status": "unread"}, [note, first]),
        ({"sender": "cat"}, [second]),
        ({"to": "AGENT:*"}, [second]),
        ({"thread": "t"}, [first]),
        ({"tags": ("x",)}, [second, first]),
        ({"tags": ("x", "y")}, [first]),
    ]:
        assert team.listed(team.bob, **selection) == expected, selection
    assert team.listed(team.ann, status="unread") == [answer, second]


def test_pages_say_where_the_next_begins(team):
    sent = [team.send(team.ann, "@bob") for _ in range(5)]
    pages = [reading.list_messages(team.bob, Selection("@bob"), 2, start) for start in (0, 2, 4)]
    assert [m.message_id for page in pages for m in page.messages] == sent[::-1]
    assert [(p["totalCount"], p["truncated"], p["nextOffset"]) for p in map(to_json, pages)] == [
        (5, True, 2),
        (5, True, 4),
        (5, False, None),
    ]
    with team.refused("500 rows"):
        reading.list_messages(team.bob, Selection("@bob"), 501)


@every_shape
def test_who_may_read_mark_and_retract(team):
    message = team.send(team.ann, "@bob", body="The plan")
    with team.refused("Unauthorized"):
        reading.get_message(team.cat, message)
    with team.refused("CAN_READ_INBOX_OF"):
        team.listed(team.cat, to="@bob")
    trust.grant(team.bob, "@cat", "CAN_READ_INBOX_OF")
    assert team.listed(team.cat, to="@bob") == [message]
    for caller in (team.ann, team.bob, team.cat):
        got = reading.get_message(caller, message)
        assert (got.body, got.summary.read_at) == ("The plan", None)
    for caller in (team.ann, team.cat):
        with team.refused("only a recipient"):
            marking.archive(caller, message)
    with team.refused("only its sender"):
        marking.retract(team.bob, message)
    marking.retract(team.ann, message)
    assert "The plan" not in str(team.raw.dump())


def test_marking_twice_keeps_the_first_time_and_a_bad_list_marks_nothing(team):
    message = team.send(team.ann, "@bob")
    with team.refused("Message not found"):
        marking.mark_read(team.bob, [message, "MESSAGE:none"])
    first = marking.mark_read(team.bob, [message])
    team.now += 1000
    assert marking.mark_read(team.bob, [message]) == first


@every_shape
@pytest.mark.parametrize("receipts", [["@bob", "@cat"], []])
def test_one_seat_archiving_a_broadcast_leaves_it_to_the_others(team, receipts):
    message = team.raw.send("AGENT:*", "@ann", receipts=receipts)
    marking.archive(team.bob, message)
    assert [team.listed(each) for each in (team.ann, team.bob, team.cat)] == [[], [], [message]]


def test_the_mail_index_follows_whatever_is_written(team):
    dice = random.Random(1)
    seats = ["@ann", "@bob", "@cat"]
    for _ in range(400):
        ids = [row for (row,) in team.db.execute("SELECT id FROM Edges ORDER BY rowid")]
        ids += [row for (row,) in team.db.execute("SELECT DISTINCT message_id FROM Mail")]
        action = dice.choice(["send", "read", "delete", "move"]) if ids else "send"
        if action == "send":
            to = dice.choice([*seats, "AGENT:*"])
            receipts, tags = (dice.sample(seats, dice.randint(0, 2)) for _ in range(2))
            thread = dice.choice([None, *seats])
            topics = {"taggedConcepts": tags, "partOfThread": thread}
            team.raw.send(to, dice.choice(seats), receipts=receipts, **topics)
        elif action == "move":
            move = (dice.choice(seats), dice.choice(ids))
            team.raw.db.execute("UPDATE Edges SET target = ? WHERE id = ?", move)
        else:
            getattr(team.raw, action)(dice.choice(ids))
        table, view = (
            set(team.db.execute(f"SELECT * FROM {each}")) for each in ("Mail", "MailRows")
        )
        assert table <= view  # of two receipts for one seat, the table keeps one
        assert {row[:3] for row in table} == {row[:3] for row in view}
        messages = set(team.db.execute("SELECT * FROM Messages"))
        assert messages == set(team.db.execute("SELECT * FROM MessageRows"))
    topics = """
    SELECT value, m.id FROM Messages m, json_each(tags)
    UNION SELECT thread, id FROM Messages WHERE thread IS NOT NULL
    """
    assert set(team.db.execute("SELECT * FROM Topics")) == set(team.db.execute(topics))
