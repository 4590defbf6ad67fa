"""What the daemon asks the graph besides its log: routes, waiting mail and read state."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

from wake_daemon.core.admission import Facts, MailState, Marks
from wake_daemon.core.events import BROADCAST, Event, GrantEvent, MailEvent, sender_of
from wake_daemon.core.fields import Unreadable, compact
from wake_daemon.core.freshness import MESSAGE_WAKE_MAX_AGE_MS, is_stale
from wake_daemon.core.matching import GRANT_EDGES, mail_events
from wake_daemon.core.roster import RosterUpdate
from wake_daemon.core.routes import SUBSCRIPTION_PREFIX
from wake_daemon.graph.contents import Contents, read_message
from wake_daemon.graph.log import MESSAGE_JSON
from wake_daemon.graph.reader import GraphReader
from wake_daemon.graph.schema import is_set, prop
from wake_daemon.times import format_time

_ROSTER = f"SELECT id, data FROM Nodes WHERE id GLOB '{SUBSCRIPTION_PREFIX}*' OR id GLOB '@*'"

_GRANTS = f"SELECT CAST(id AS TEXT) FROM Edges WHERE type IN {GRANT_EDGES} AND id IS NOT NULL"


_WAITING_MAIL = f"""
SELECT message_id, seat, {MESSAGE_JSON} FROM Mail CROSS JOIN Nodes m ON m.id = message_id
WHERE seat IN (SELECT value FROM json_each(:seats)) AND listed AND sent_at >= :since
    AND NOT {is_set("read_at")} AND NOT {is_set("archived_at")}
    AND NOT {is_set(prop("m", "retracted"))}
ORDER BY sent_at, seq
"""

# A `+` keeps the planner off the target index, which holds all of a seat's mail.
_FACTS = f"""
SELECT 'message', m.id, NULL, {is_set(prop("m", "readAt"))}, {is_set(prop("m", "archivedAt"))},
    {is_set(prop("m", "retracted"))},
    EXISTS (SELECT 1 FROM Edges WHERE source = m.id AND type = 'DELIVERED_TO')
FROM json_each(:mail) j CROSS JOIN Nodes m ON m.id = j.value
UNION ALL
SELECT 'receipt', e.source, e.target, {is_set(prop("e", "readAt"))},
    {is_set(prop("e", "archivedAt"))}, NULL, NULL
FROM json_each(:mail) j CROSS JOIN Edges e ON e.source = j.value
WHERE e.type = 'DELIVERED_TO' AND +e.target IN (SELECT value FROM json_each(:seats))
UNION ALL
SELECT 'grant', e.id, NULL, NULL, NULL, NULL, NULL
FROM json_each(:grants) j CROSS JOIN Edges e ON e.id = j.value
UNION ALL
SELECT 'block', e.source, e.target, NULL, NULL, NULL, NULL
FROM json_each(:senders) j CROSS JOIN Edges e ON e.source = j.value WHERE e.type = 'BLOCKED_BY'
"""


async def read_roster(graph: GraphReader) -> Contents:
    """Every subscription, and whether each seat is paused."""
    contents = Contents(roster=RosterUpdate(complete=True))
    for node_id, data in await graph.rows(_ROSTER):
        if isinstance(node_id, str):
            contents.add_node(node_id, data)
    return contents


async def read_grants(graph: GraphReader) -> frozenset[str]:
    return frozenset(edge_id for (edge_id,) in await graph.rows(_GRANTS))


async def read_waiting_mail(
    graph: GraphReader, seats: Iterable[str], log_id: int, now: int
) -> list[Event]:
    """The seats' mail that is unread and fresh, oldest first, as events of log row `log_id`."""
    since = format_time(now - MESSAGE_WAKE_MAX_AGE_MS)
    found = await graph.rows(_WAITING_MAIL, {"seats": compact([*seats, BROADCAST]), "since": since})
    events: list[Event] = []
    for message_id, seat, message_json in found:
        with suppress(Unreadable):
            events += mail_events(log_id, message_id, seat, read_message(message_json) or {})
    return [event for event in events if not is_stale(event, now)]


async def read_facts(graph: GraphReader, events: Collection[Event]) -> Facts:
    return as_facts(await graph.rows(*facts_query(events)))


def facts_query(events: Collection[Event]) -> tuple[str, dict[str, str]]:
    """All that admission needs for these events, in one statement."""
    asked: dict[str, Iterable[str | None]] = {
        "mail": {event.source_id for event in events if isinstance(event, MailEvent)},
        "grants": {event.source_id for event in events if isinstance(event, GrantEvent)},
        "seats": {event.seat for event in events},
        "senders": {sender_of(event) for event in events},
    }
    return _FACTS, {name: compact(list(ids)) for name, ids in asked.items()}


def as_facts(rows: Iterable[Any]) -> Facts:
    mail: dict[str, MailState] = {}
    grants, blocks = set(), set()
    for kind, subject, seat, read, archived, retracted, has_receipts in rows:
        if kind == "message":
            mail[subject] = MailState(Marks(read, archived), retracted, has_receipts)
        elif kind == "receipt" and subject in mail:
            mail[subject].receipts[seat] = Marks(read, archived)
        elif kind == "grant":
            grants.add(subject)
        elif kind == "block":
            blocks.add((subject, seat))
    return Facts(mail, grants, blocks)
