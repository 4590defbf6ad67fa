"""Building a Shape-B digest from the events that admission kept."""

import hashlib
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass

from wake_daemon.core.events import PRIORITIES, Bucket, Entry, Event
from wake_daemon.core.fields import Json, compact
from wake_daemon.core.routes import Subscription
from wake_daemon.times import format_time
from wake_daemon.wire.digest import (
    EVENT_ID_HEADER,
    EVENT_TYPE,
    MAX_BODY_BYTES,
    SCHEMA_HEADER,
    SCHEMA_VERSION,
    SUBSCRIPTION_HEADER,
)
from wake_daemon.wire.signing import signed_headers

# A first attempt leaves room for `windowMs` to grow, so that its repeats hold the same events.
_HEADROOM = 16
_TAGS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Wake:
    """One signed request, and the entries that it announces."""

    event_id: str
    body: bytes
    headers: dict[str, str]
    entries: Sequence[Entry]


def build_wake(
    leader: Subscription, entries: Sequence[Entry], now: int, vanished: Set[str] = frozenset()
) -> Wake:
    """Announce as many of `entries`, from the front, as fit in one body."""
    limit = MAX_BODY_BYTES - (0 if entries[0].in_doubt else _HEADROOM)
    while True:
        digest = _digest(leader, entries, now, vanished)
        body = compact(digest).encode()
        if len(body) <= limit:
            break
        entries = entries[: max(1, len(entries) * limit // len(body))]
    headers = {
        "Content-Type": "application/json",
        EVENT_ID_HEADER: digest["eventId"],
        SUBSCRIPTION_HEADER: leader.id,
        SCHEMA_HEADER: SCHEMA_VERSION,
        **signed_headers(leader.signing_key, digest["eventId"], body, now),
    }
    return Wake(digest["eventId"], body, headers, entries)


def _digest(leader: Subscription, entries: Sequence[Entry], now: int, vanished: Set[str]) -> Json:
    events = [entry.event for entry in entries]
    source_ids = [event.source_id for event in events]
    identity = hashlib.sha256(compact([leader.id, source_ids]).encode()).hexdigest()
    return {
        "schemaVersion": SCHEMA_VERSION,
        "eventType": EVENT_TYPE,
        "eventId": f"wake-digest:{identity}",
        "logId": events[-1].log_id,
        "agentIdentity": leader.seat,
        "subscriptionId": leader.id,
        "payload": {
            "totalEvents": len(events),
            "breakdown": {
                bucket: _summary(bucket, [e for e in events if e.bucket is bucket], vanished)
                for bucket in Bucket
            },
            "sourceEventIds": source_ids,
            "windowMs": max(0, now - entries[0].arrived),
        },
        "emittedAt": format_time(now),
    }


def _summary(bucket: Bucket, events: list[Event], vanished: Set[str]) -> Json:
    shown = [event for event in reversed(events) if event.source_id not in vanished]
    latest = max(shown, key=lambda event: event.at or 0, default=None)
    summary: Json = {
        "count": len(events),
        "latest": latest and latest.payload,
        "latestTs": latest and latest.at,
    }
    if bucket is Bucket.MAIL:
        if latest:
            tags = latest.payload["taggedConcepts"][:_TAGS_SHOWN]
            summary["latest"] = latest.payload | {"taggedConcepts": tags}
        priorities = (event.payload["priority"] for event in events)
        summary["highestPriority"] = max(priorities, key=PRIORITIES.index, default="normal")
    if bucket is Bucket.PULSE:
        summary["sources"] = Counter(_pulse_source(event.source_id) for event in events)
    return summary


def _pulse_source(pulse_id: str) -> str:
    source, dot, _ = pulse_id.partition(".")
    return source if source and dot else "unknown"
