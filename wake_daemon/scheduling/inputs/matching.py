"""Which events a graph row stands for, and for whom. A row that makes no sense is `Unreadable`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from wake_daemon.fields import Json, Unreadable, clip, compact, identifier, mapping, strings
from wake_daemon.scheduling.inputs.events import (
    BROADCAST,
    MAX_TAG_LENGTH,
    PRIORITIES,
    Event,
    GrantEvent,
    MailEvent,
    PulseEvent,
    TaskEvent,
    source_in,
)
from wake_daemon.scheduling.inputs.freshness import LEGACY_TRANSITION_MAX_AGE
from wake_daemon.times import format_time, parse_time

MAIL_EDGES = ("SENT_TO", "DELIVERED_TO")
GRANT_EDGES = ("CAN_REPLY_TO", "CAN_READ_INBOX_OF", "CAN_READ_MEMORIES_OF")
HANDOVER_TAG = "sunset-protocol-handover"
PULSE_PREFIX = "HEARTBEAT_PULSE:"
TASK_SCHEMA = "task-state-change.v1"
TASK_AUTHORITY = "memory-core.v1"

_TASK_FIELDS = (
    "taskId",
    "previousState",
    "newState",
    "originator",
    "assignee",
    "assignmentAuthority",
    "lastModifiedAt",
    "actor",
)
_MAX_TAGS = 1000  # for filters; a digest shows fewer
_MAX_TASK_BYTES = 8192


def mail_events(log_id: int, message_id: str, target: str, message: Json) -> list[MailEvent]:
    """The event of a mail edge, given its message's properties. Quiet mail has none."""
    tags = strings(message.get("taggedConcepts"))
    if message.get("wakeSuppressed") is True:
        return []
    if message.get("from") == target and HANDOVER_TAG in tags:
        return []
    priority, sent_at = message.get("priority"), clip(message.get("sentAt"))
    event = MailEvent(
        source_id=identifier(message_id),
        seat=target,
        log_id=log_id,
        at=parse_time(sent_at),
        sent_at=sent_at,
        sender=clip(message.get("from")),
        subject=clip(message.get("subject"), 200) or "",
        priority=priority if priority in PRIORITIES else "normal",
        tags=tuple(clip(tag, MAX_TAG_LENGTH) or "" for tag in tags[:_MAX_TAGS]),
        reply_to=clip(message.get("inReplyTo")),
        is_broadcast=BROADCAST in (target, message.get("to")),
        is_task=isinstance(message.get("task"), dict),
    )
    return [event]


def fan_out(event: Event, seats: Iterable[str]) -> list[Event]:
    """A broadcast without receipts is for every seat but its sender."""
    if isinstance(event, MailEvent) and event.seat == BROADCAST:
        return [replace(event, seat=seat) for seat in seats if seat != event.sender]
    return [event]


def task_events(log_id: int, event_id: str | None, change: Json, now: int) -> list[Event]:
    """The events of a `task_state_changed` row of a five-column log."""
    if change.get("schemaVersion") != TASK_SCHEMA:
        raise Unreadable
    for field in ("taskId", "newState", "originator"):
        identifier(change.get(field))
    payload = _bounded({key: value for key, value in change.items() if key != "schemaVersion"})
    seats = [change["originator"]]
    if change.get("assignmentAuthority") == TASK_AUTHORITY:
        seats.append(change.get("assignee"))
    others = [seat for seat in seats if seat != change.get("actor")]
    at = parse_time(change.get("lastModifiedAt")) or now
    return _transition(log_id, identifier(event_id), others, at, payload)


def legacy_task_events(log_id: int, message_id: str, message: Json, now: int) -> list[Event]:
    """The move that a rewritten task implies. Neo 13.1.0 logs no rows for task moves."""
    at = parse_time(message.get("lastModifiedAt"))
    task = message.get("task")
    if not isinstance(task, dict) or at is None or abs(now - at) > LEGACY_TRANSITION_MAX_AGE:
        return []
    payload = {
        "taskId": identifier(message_id),
        "previousState": None,
        "newState": clip(task.get("state")) or "Unknown",
        "originator": clip(message.get("from")),
        "assignee": clip(task.get("assignee") or message.get("to")),
        "assignmentAuthority": clip(message.get("taskAssignmentAuthority")),
        "lastModifiedAt": format_time(at),
    }
    to = message.get("to")
    seats = [message.get("from"), task.get("assignee") if to == BROADCAST else to]
    return _transition(log_id, f"{message_id}:{format_time(at)}", seats, at, payload)


def grant_event(log_id: int, edge: Json, now: int) -> GrantEvent:
    """Permission edges run from the grantee to the granter."""
    at = parse_time(mapping(edge.get("properties")).get("grantedAt")) or now
    edge_id, granter = identifier(edge["id"]), identifier(edge["target"])
    return GrantEvent(edge_id, edge["source"], log_id, at, sender=granter, scope=edge["type"])


def pulse_event(log_id: int, entity_id: str, now: int) -> PulseEvent:
    seat, _, pulse_id = entity_id.removeprefix(PULSE_PREFIX).partition(":")
    if not entity_id.startswith(PULSE_PREFIX):
        raise Unreadable
    return PulseEvent(identifier(pulse_id), identifier(seat), log_id, now, source_in(pulse_id))


def _transition(log_id: int, source_id: str, seats: object, at: int, payload: Json) -> list[Event]:
    unique = dict.fromkeys(strings(seats))
    return [TaskEvent(source_id, seat, log_id, at, payload) for seat in unique]


def _bounded(payload: Json) -> Json:
    """Extra fields pass through, unless they could keep a digest from being sent."""
    with suppress(ValueError):
        flat = not any(isinstance(value, dict | list) for value in payload.values())
        if flat and len(compact(payload).encode()) <= _MAX_TASK_BYTES:
            return payload
    return {field: clip(payload[field]) for field in _TASK_FIELDS if field in payload}
