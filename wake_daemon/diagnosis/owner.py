"""The owner's unread mail, which heads whatever a person looks at."""

from dataclasses import dataclass

from wake_daemon.core.fields import Json, clip
from wake_daemon.core.identities import find_seat
from wake_daemon.diagnosis.snapshot import Snapshot
from wake_daemon.graph import inbox, rows

_SHOWN = 5


@dataclass(frozen=True, slots=True)
class OwnerMail:
    """How much waits for the owner, and the first of it in the order that `check` gives it."""

    seat: str
    unread: int
    first: list[Json]
    command: str  # that reads it, from where this one was run

    def as_json(self) -> Json:
        return {"seat": self.seat, "unread": self.unread, "messages": self.first}


def owner_mail(snapshot: Snapshot) -> OwnerMail | None:
    """None if no seat is the owner."""
    settings, db = snapshot.settings, snapshot.db
    seat = find_seat(snapshot.rules.owner or settings.owner or "", snapshot.seats)
    if seat is None:
        return None
    waiting = inbox.waiting_mail(db, seat, (), _SHOWN)
    first = [
        {"messageId": node.id}
        | {name: clip(node.properties.get(name)) for name in ("from", "subject", "sentAt")}
        for node in filter(None, (rows.get_node(db, each, "MESSAGE") for each in waiting))
    ]
    command = "wake-daemon check" + ("" if settings.acting_seat == seat else f" --as {seat}")
    return OwnerMail(seat, inbox.count_unread(db, seat), first, command)
