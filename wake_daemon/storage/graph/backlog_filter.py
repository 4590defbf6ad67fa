"""A filter that lets the daemon skip the irrelevant rows of a long backlog.

Nearly all of Neo's log names edges that wake nobody. Before a long backlog is read, one pass over
the edges lists those that matter in a temporary table, `sieve`. Reading is then several times
faster than with a lookup of the edge for each log row.

The list covers the log only up to where it ended when the pass began, since an edge that changes
later is logged again. If the disk has no room for the table, the backlog is read without it.
"""

import sqlite3
from collections.abc import Iterable

from wake_daemon.fields import compact
from wake_daemon.scheduling.inputs.freshness import MESSAGE_WAKE_MAX_AGE_MS
from wake_daemon.scheduling.inputs.matching import GRANT_EDGES, MAIL_EDGES
from wake_daemon.storage.graph.log import LogRow
from wake_daemon.storage.graph.reader import GraphReader
from wake_daemon.storage.graph.schema import prop
from wake_daemon.times import format_time

FILTER_FROM = 50_000  # rows of lag
EDGES_A_STEP = 50_000

_ROW_IDS = """
SELECT coalesce((SELECT min(rowid) FROM Edges), 0), coalesce((SELECT max(rowid) FROM Edges), 0)
"""
_FILL = f"""
INSERT OR IGNORE INTO sieve SELECT id FROM Edges e
WHERE rowid BETWEEN :first AND :last AND +type IN {MAIL_EDGES + GRANT_EDGES}
    AND (type IN {GRANT_EDGES} OR NOT EXISTS (
        SELECT 1 FROM Nodes m WHERE m.id = e.source AND {prop("m", "sentAt")} BETWEEN '0' AND :old
    ))
"""
_DROP = "DELETE FROM sieve WHERE id IN (SELECT value FROM json_each(:ids))"


class BacklogFilter:
    """Builds that list, a bounded part in each step, whenever the lag calls for one."""

    def __init__(self, graph: GraphReader) -> None:
        self._graph = graph
        self._until = 0  # the head of the backlog that was last considered
        self._unfiltered = range(0)
        self._taken_in: list[str] = []

    def drop(self, rows: Iterable[LogRow]) -> None:
        """Take these mail edges off the list, so that their later log rows are skipped.

        Neo logs an edge again whenever its weight decays. Each row is read with the edge's present
        state, so the later ones would only repeat the same mail, at about three times the cost.
        """
        self._taken_in += [row.entity_id for row in rows if row.edge_type in MAIL_EDGES]

    def step(self, log_id: int, head: int, grants: frozenset[str], caught_up_at: int) -> bool:
        """Do a bounded part of the work, and return whether the log can be read now.

        Mail that was already stale at `caught_up_at`, before the backlog began, is left out. Mail
        that went stale later is let through, so that the daemon can report how much it missed.
        """
        taken_in, self._taken_in = self._taken_in, []
        try:
            if taken_in and log_id < self._graph.filtered_until:
                self._graph.rows(_DROP, {"ids": compact(taken_in)})
            if log_id >= self._until and head - log_id >= FILTER_FROM:
                self._until = head
                self._begin(head - log_id, grants)
            if part := self._unfiltered[:EDGES_A_STEP]:
                old = format_time(caught_up_at - MESSAGE_WAKE_MAX_AGE_MS - 1)
                self._graph.rows(_FILL, {"first": part[0], "last": part[-1], "old": old})
                self._unfiltered = self._unfiltered[EDGES_A_STEP:]
                if not self._unfiltered:
                    self._graph.filtered_until = self._until
        except sqlite3.OperationalError:
            self._unfiltered = range(0)
        return not self._unfiltered

    def _begin(self, lag: int, grants: frozenset[str]) -> None:
        [(first, last)] = self._graph.rows(_ROW_IDS)
        if lag * 4 >= last - first:
            self._graph.rows("DROP TABLE IF EXISTS temp.sieve")
            self._graph.rows("CREATE TEMP TABLE sieve (id TEXT PRIMARY KEY) WITHOUT ROWID")
            # The deletion of a known grant matters too.
            known = "INSERT INTO sieve SELECT value FROM json_each(:grants)"
            self._graph.rows(known, {"grants": compact(list(grants))})
            self._unfiltered = range(first, last + 1)
