"""Fetching turns through `Turns`, which is an index on our graph and a view on Neo's."""

from bisect import bisect_left
from contextlib import suppress
from typing import NamedTuple

from wake_daemon.fields import Json, Unreadable, compact, load, mapping
from wake_daemon.scheduling.inputs.turn_state import TURN_LABEL, Turn, read_turn, unfinished_turns
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.storage.graph.schema import json_of
from wake_daemon.times import format_time, parse_time

NEWEST_TURN_IDS = "SELECT id FROM (SELECT id, max(started_at) FROM Turns GROUP BY seat)"

# For each of :seats, its recent turns and the times at which it has read mail since they began.
# Pass `history` to `read_history`.
#
# The query only leaves out turns that cannot change the answer of `unfinished_turns`: it looks no
# further back than the last turn that read mail and completed, and starts at the first turn since
# then that did not complete. So a seat whose turns all complete gives no row.
TURN_HISTORIES = f"""
SELECT seat, json_array(
    json((
        SELECT json_group_array(json_array(t.id, json_extract({json_of("n")}, '$.properties')))
        FROM Turns t CROSS JOIN Nodes n ON n.id = t.id
        WHERE t.seat = recent.seat AND t.started_at >= recent.since
    )),
    json((
        SELECT json_group_array(DISTINCT read_at) FROM Mail
        WHERE listed AND seat = recent.seat AND read_at >= recent.since
    ))
) AS history FROM (
    SELECT t.seat, min(t.started_at) AS since
    FROM json_each(:seats) j CROSS JOIN Turns t ON t.seat = j.value
    WHERE t.ending IS NOT 'completed' AND t.started_at > coalesce((
        SELECT max(started_at) FROM Turns
        WHERE seat = j.value AND ending = 'completed' AND read_mail_at IS NOT NULL
    ), '')
    GROUP BY t.seat
) AS recent
"""


class CutTurn(NamedTuple):
    """An unfinished turn, with its times as text, so that they compare with those of read marks."""

    started_at: str
    ended_at: str
    read_mail: bool


def read_history(history: str) -> list[Turn]:
    """The turns in a row of `TURN_HISTORIES`, oldest first. Unreadable ones are left out.

    Our mailbox stamps a turn that reads mail. An agent that uses Neo's tools leaves only the times
    of its read marks, so a mark within a turn counts too.
    """
    nodes: list[tuple[str, Json]]
    nodes, marks = load(history)
    read_times = sorted(filter(None, map(parse_time, marks)))
    turns = []
    for node_id, properties in nodes:
        with suppress(Unreadable):
            turn = read_turn(node_id, mapping(properties))
            first = bisect_left(read_times, turn.started_at)
            has_mark = first < len(read_times) and read_times[first] <= turn.ends_at
            turns.append(turn._replace(read_mail=turn.read_mail or has_mark))
    return sorted(turns, key=lambda turn: turn.started_at)


def newest_turn(db: Graph, seat: str) -> rows.Row | None:
    query = "SELECT id FROM Turns WHERE seat = ? ORDER BY started_at DESC LIMIT 1"
    found = db.execute(query, [seat]).fetchone()
    return rows.get_node(db, found[0], TURN_LABEL) if found else None


def cut_turns(db: Graph, seat: str, now: str) -> list[CutTurn]:
    """The seat's unfinished turns. Its next check gives again what they had read."""
    found = db.execute(TURN_HISTORIES, {"seats": compact([seat])}).fetchone()
    turns = unfinished_turns(read_history(found[1]), parse_time(now) or 0) if found else []
    return [
        CutTurn(format_time(turn.started_at), format_time(turn.ends_at), turn.read_mail)
        for turn in turns
    ]


def count_turns_after(db: Graph, seat: str, after: str) -> int:
    """Stale turns are left out: if two writers record the same turn, one copy ends as stale."""
    query = "SELECT count(*) FROM Turns WHERE seat = ? AND started_at > ? AND ending IS NOT 'stale'"
    return int(db.execute(query, (seat, after)).fetchone()[0])


def delete_turns_before(db: Graph, before: str) -> int:
    old = "SELECT id FROM Turns WHERE coalesce(ended_at, started_at) < ?"
    return db.execute(f"DELETE FROM Nodes WHERE id IN ({old})", [before]).rowcount
