"""Marking mail read, archiving it and retracting it."""

from collections.abc import Sequence
from typing import Literal

from wake_daemon.errors import Refused
from wake_daemon.graph import rows
from wake_daemon.mailbox import limits
from wake_daemon.mailbox.access import access
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.results import Marked, Retracted
from wake_daemon.mailbox.sending import add_receipts

_RETRACTED = "[retracted by sender]"


def mark_read(caller: Caller, message_ids: Sequence[str]) -> list[Marked]:
    limits.at_most("The list of messages", len(message_ids), limits.PAGE_ROWS, "ids")
    with caller.db.transaction():
        return [_mark(caller, message_id, "readAt", "read") for message_id in message_ids]


def archive(caller: Caller, message_id: str) -> Marked:
    with caller.db.transaction():
        return _mark(caller, message_id, "archivedAt", "archived")


def retract(caller: Caller, message_id: str) -> Retracted:
    with caller.db.transaction():
        found = access(caller, message_id)
        if not found.is_sender:
            raise Refused(f"Unauthorized: only its sender may retract {message_id}")
        blanked = dict.fromkeys(("subject", "name", "bodyText"), _RETRACTED)
        rows.amend(caller.db, found.node, blanked | {"retracted": True})
    return Retracted(message_id)


def _mark(
    caller: Caller, message_id: str, field: str, status: Literal["read", "archived"]
) -> Marked:
    found = access(caller, message_id)
    if found.is_recipient and found.is_broadcast and not found.receipt:
        # A mark on the message itself would hide this broadcast from every other seat.
        add_receipts(caller.db, message_id, found.node.properties)
        found = access(caller, message_id)
    if not found.is_recipient:
        raise Refused(f"Unauthorized: only a recipient may mark {message_id} {status}")
    if not found.marks.properties.get(field):
        rows.amend(caller.db, found.marks, {field: caller.stamp()})
    return Marked(message_id, status, found.marks.properties[field])
