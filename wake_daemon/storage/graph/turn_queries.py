"""Questions about turns, answered from `Turns`: an index on our graph, a view on Neo's."""

from typing import NamedTuple

from wake_daemon.fields import compact
from wake_daemon.scheduling.inputs.turn_state import TURN_LABEL
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph

NEWEST_TURN_IDS = "SELECT id FROM (SELECT id, max(started_at) FROM Turns GROUP BY seat)"


def _cut_turns(last_good_turn: str) -> str:
    """For each of :seats, the turns after that one which were aborted or had gone stale by :now.

    `readMailAt` is stamped by our own mailbox. An agent that marks mail through Neo's tools leaves
    only the times of its marks.
    """
    return f"""
    SELECT t.seat, t.id, t.started_at, t.ended_at, t.read_mail_at IS NOT NULL OR EXISTS (
        SELECT 1 FROM Mail WHERE seat = t.seat AND listed
            AND read_at BETWEEN t.started_at AND t.ended_at
    ) AS read_mail
    FROM json_each(:seats) j CROSS JOIN Turns t ON t.seat = j.value
    WHERE t.started_at > coalesce((
            SELECT max(started_at) FROM Turns WHERE seat = j.value AND ({last_good_turn})
        ), '')
        AND (t.ending IN ('aborted', 'stale') OR t.ending IS NULL AND t.ended_at <= :now)
    ORDER BY t.started_at
    """


# Follow-ups end at any turn that completes, or that a person interrupts.
FOLLOWED_TURNS = _cut_turns("ending NOT IN ('aborted', 'stale')")

# A turn that completes without reading anything has not taken up what the cut turns had read.
_UNFINISHED_TURNS = _cut_turns(
    "ending = 'blocked' OR ending NOT IN ('aborted', 'stale') AND read_mail_at IS NOT NULL"
)


class CutTurn(NamedTuple):
    """A turn that did not finish, and whether it had read mail. Times are as the graph has them."""

    seat: str
    id: str
    started_at: str
    ended_at: str
    read_mail: bool


def newest_turn(db: Graph, seat: str) -> rows.Row | None:
    query = "SELECT id FROM Turns WHERE seat = ? ORDER BY started_at DESC LIMIT 1"
    found = db.execute(query, [seat]).fetchone()
    return rows.get_node(db, found[0], TURN_LABEL) if found else None


def cut_turns(db: Graph, seat: str, now: str) -> list[CutTurn]:
    """Those whose mail the next check gives again."""
    found = db.execute(_UNFINISHED_TURNS, {"seats": compact([seat]), "now": now})
    return list(map(CutTurn._make, found))


def count_turns_after(db: Graph, seat: str, after: str) -> int:
    """One that the next start ended as stale is left out: two writers may record the same turn."""
    query = "SELECT count(*) FROM Turns WHERE seat = ? AND started_at > ? AND ending IS NOT 'stale'"
    return int(db.execute(query, (seat, after)).fetchone()[0])


def delete_turns_before(db: Graph, before: str) -> int:
    old = "SELECT id FROM Turns WHERE coalesce(ended_at, started_at) < ?"
    return db.execute(f"DELETE FROM Nodes WHERE id IN ({old})", [before]).rowcount
