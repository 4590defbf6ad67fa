"""Turning the entries that admission kept into one signed request."""

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import TypeVar

from wake_daemon.core.events import (
    PRIORITIES,
    Event,
    GrantEvent,
    MailEvent,
    PulseEvent,
    TaskEvent,
    is_urgent,
)
from wake_daemon.core.fields import Json, compact
from wake_daemon.core.queue import Entry
from wake_daemon.core.routes import Subscription
from wake_daemon.times import format_time, parse_time
from wake_daemon.wire import digest as wire
from wake_daemon.wire.signing import signed_headers

# A first attempt leaves room for `windowMs` to grow, so that its repeats hold the same events.
_HEADROOM = 16
_TAGS_SHOWN = 20

_Kind = TypeVar("_Kind", bound=Event)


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
    """Announce as many of `entries` as fit in one body: urgent mail first, then the oldest.

    The messages in `vanished` are no longer in the graph. They are counted, and never described.
    """
    limit = wire.MAX_BODY_BYTES - (0 if entries[0].in_doubt else _HEADROOM)
    while True:
        digest = _digest(leader, entries, now, vanished)
        body = digest.model_dump_json(by_alias=True).encode()
        if len(body) <= limit:
            break
        most_pressing = sorted(entries, key=lambda entry: not is_urgent(entry.event))
        fitting = set(most_pressing[: len(entries) * limit // len(body) or 1])
        entries = [entry for entry in entries if entry in fitting]
    headers = {
        "Content-Type": "application/json",
        wire.EVENT_ID_HEADER: digest.event_id,
        wire.SUBSCRIPTION_HEADER: leader.id,
        wire.SCHEMA_HEADER: wire.SCHEMA_VERSION,
        **signed_headers(leader.signing_key, digest.event_id, body, now),
    }
    return Wake(digest.event_id, body, headers, entries)


def _digest(
    leader: Subscription, entries: Sequence[Entry], now: int, vanished: Set[str]
) -> wire.Digest:
    events = [entry.event for entry in entries]
    source_ids = tuple(event.source_id for event in events)
    identity = hashlib.sha256(compact([leader.id, source_ids]).encode()).hexdigest()
    return wire.Digest(
        schema_version=wire.SCHEMA_VERSION,
        event_type=wire.EVENT_TYPE,
        event_id=f"wake-digest:{identity}",
        log_id=events[-1].log_id,
        agent_identity=leader.seat,
        subscription_id=leader.id,
        payload=wire.Payload(
            total_events=len(events),
            breakdown=_breakdown(events, vanished),
            source_event_ids=source_ids,
            window_ms=max(0, now - entries[0].arrived),
        ),
        emitted_at=format_time(now),
    )


def _breakdown(events: Sequence[Event], vanished: Set[str]) -> wire.Breakdown:
    """A kind that has no events keeps the model's empty summary."""

    def summary(own: Sequence[_Kind], describe: Callable[[_Kind], object]) -> Json:
        # Reversed, so that of two events with the same time the later arrival is the latest.
        shown = [event for event in reversed(own) if event.source_id not in vanished]
        if not shown:
            return {"count": len(own)}
        latest = max(shown, key=lambda event: event.at or 0)
        return {"count": len(own), "latest": describe(latest), "latest_ts": _own_time(latest)}

    kinds: Json = {}
    if mail := [event for event in events if isinstance(event, MailEvent)]:
        highest = max({event.priority for event in mail}, key=PRIORITIES.index)
        kinds["sent_to_me"] = summary(mail, _message) | {"highest_priority": highest}
    if tasks := [event for event in events if isinstance(event, TaskEvent)]:
        kinds["task_state_changed"] = summary(tasks, lambda event: event.change)
    if grants := [event for event in events if isinstance(event, GrantEvent)]:
        kinds["permission_granted"] = summary(grants, _grant)
    if pulses := [event for event in events if isinstance(event, PulseEvent)]:
        sources = Counter(event.source for event in pulses)
        kinds["heartbeat_pulse"] = summary(pulses, _pulse) | {"sources": sources}
    return wire.Breakdown(**kinds)


def _own_time(event: Event) -> int | None:
    """A message's `at` may have been moved along with the clock, and its `sentAt` has not."""
    return parse_time(event.sent_at) if isinstance(event, MailEvent) else event.at


def _message(event: MailEvent) -> wire.Message:
    return wire.Message(
        message_id=event.source_id,
        sender=event.sender,
        subject=event.subject,
        priority=event.priority,
        sent_at=event.sent_at,
        tagged_concepts=event.tags[:_TAGS_SHOWN],
        is_reply_to=event.reply_to,
        is_broadcast=event.is_broadcast,
    )


def _grant(event: GrantEvent) -> Json:
    return {"scope": event.scope, "grantedBy": event.sender, "grantedAt": format_time(event.at)}


def _pulse(event: PulseEvent) -> Json:
    return {"targetIdentity": event.seat, "pulseId": event.source_id}
