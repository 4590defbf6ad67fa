"""Who may read a message, and whether that seat is its sender or a recipient."""

from dataclasses import dataclass

from wake_daemon.errors import Refused
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.limits import check_text
from wake_daemon.mailbox.trust import holds
from wake_daemon.scheduling.inputs.events import BROADCAST
from wake_daemon.storage.graph import mail, rows
from wake_daemon.storage.graph.connection import Graph


@dataclass(frozen=True, slots=True)
class Access:
    """A message that the caller may read, with the caller's receipt if it has one."""

    node: rows.Row
    receipt: rows.Row | None
    is_sender: bool
    is_recipient: bool

    @property
    def is_broadcast(self) -> bool:
        return self.node.properties.get("to") == BROADCAST

    @property
    def marks(self) -> rows.Row:
        """The row that holds this seat's `readAt` and `archivedAt`."""
        return self.receipt or self.node


def whole_id(db: Graph, typed: str) -> str:
    """The id of the one message that begins with what was typed, with or without `MESSAGE:`."""
    prefix = f"MESSAGE:{typed.removeprefix('MESSAGE:')}"
    found = rows.ids_with_prefix(db, prefix, limit=2)
    if len(found) > 1 and prefix not in found:
        raise Refused(f"Several messages begin with {typed!r}; give more of the id")
    return found[0] if found else typed


def require_message(db: Graph, message_id: str) -> rows.Row:
    check_text("The message id", message_id)
    node = rows.get_node(db, message_id, "MESSAGE")
    if node is None:
        raise Refused(f"Message not found: {message_id!r}. An id looks like MESSAGE:<uuid>")
    return node


def access(caller: Caller, message_id: str, *, any_message: bool = False) -> Access:
    """Look up a message. The caller must be allowed to read it, unless `any_message` is set."""
    node = require_message(caller.db, message_id)
    seats = mail.addressees(caller.db, message_id)
    is_sender = node.properties.get("from") == caller.seat
    is_recipient = caller.seat in seats or (BROADCAST in seats and not is_sender)
    receipts = rows.edges_between(caller.db, message_id, "DELIVERED_TO", caller.seat)
    found = Access(node, receipts[0] if receipts else None, is_sender, is_recipient)
    if is_sender or is_recipient or any_message:
        return found
    if not found.is_broadcast and any(holds(caller, "CAN_READ_INBOX_OF", seat) for seat in seats):
        return found
    raise Refused(f"Unauthorized: {message_id} is neither from nor to {caller.seat}")
