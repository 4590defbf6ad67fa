"""Which queued events are still worth a wake. This runs before every attempt."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from enum import StrEnum

from wake_daemon.core.events import Event, GrantEvent, MailEvent, sender_of
from wake_daemon.core.freshness import is_stale
from wake_daemon.core.queue import Entry
from wake_daemon.times import DAY

GIVE_UP_AFTER = 7 * DAY


class Reason(StrEnum):
    """Why an event woke nobody."""

    STALE = "stale"
    READ = "read"
    ARCHIVED = "archived"
    RETRACTED = "retracted"
    NO_RECEIPT = "no-receipt"
    BLOCKED = "blocked"
    REVOKED = "revoked"
    UNDELIVERABLE = "undeliverable"
    UNSUBSCRIBED = "unsubscribed"
    DUPLICATE = "duplicate"

    @property
    def is_final(self) -> bool:
        """If it is not, a later receipt or subscription may bring the event back."""
        return self not in (Reason.NO_RECEIPT, Reason.UNSUBSCRIBED, Reason.DUPLICATE)


@dataclass(frozen=True, slots=True)
class Marks:
    """What a seat has done with its copy of a message."""

    read: bool = False
    archived: bool = False


@dataclass(frozen=True, slots=True)
class MailState:
    """A message as the graph has it now."""

    marks: Marks = Marks()
    retracted: bool = False
    has_receipts: bool = False
    receipts: dict[str, Marks] = field(default_factory=dict)  # of the seats that were asked about


@dataclass(frozen=True, slots=True)
class Facts:
    """What the graph says now about some queued events."""

    mail: Mapping[str, MailState]
    grants: Set[str]
    blocks: Set[tuple[str, str]]  # (blocked seat, blocking seat)


def suppression_reason(entry: Entry, facts: Facts | None, now: int) -> Reason | None:
    """Why an entry must go, or None if it stays. `facts` is None when the lookup failed."""
    event = entry.event
    if is_stale(event, now):
        return Reason.STALE
    if now - entry.arrived > GIVE_UP_AFTER:
        return Reason.UNDELIVERABLE
    return None if facts is None else reason_in_graph(event, facts)


def reason_in_graph(event: Event, facts: Facts) -> Reason | None:
    """Why an event is not worth a wake, whatever its age."""
    if isinstance(event, MailEvent) and event.source_id in facts.mail:
        reason = _reason_in_marks(event, facts.mail[event.source_id])
        if reason:
            return reason
    if isinstance(event, GrantEvent) and event.source_id not in facts.grants:
        return Reason.REVOKED
    return Reason.BLOCKED if (sender_of(event), event.seat) in facts.blocks else None


def has_vanished(event: Event, facts: Facts | None) -> bool:
    return facts is not None and isinstance(event, MailEvent) and event.source_id not in facts.mail


def _reason_in_marks(event: MailEvent, state: MailState) -> Reason | None:
    receipt = state.receipts.get(event.seat)
    marks = receipt or state.marks
    if state.retracted:
        return Reason.RETRACTED
    if receipt is None and state.has_receipts and event.is_broadcast:
        return Reason.NO_RECEIPT
    if marks.read:
        return Reason.READ
    return Reason.ARCHIVED if marks.archived else None
