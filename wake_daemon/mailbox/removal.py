"""Removing a seat. Its node stays, since its mail hangs on that."""

from wake_daemon.errors import Refused
from wake_daemon.mailbox import seats, tokens
from wake_daemon.mailbox.results import SeatChange
from wake_daemon.mailbox.trust import SCOPES
from wake_daemon.scheduling.inputs.identities import REMOVED
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph


def removable_seat(db: Graph, name: str, owner: str | None) -> str:
    seat = seats.require_seat(db, name, even_removed=True)
    if seat == owner:
        raise Refused(f"{seat} is the owner, which gets the alerts, so it cannot be removed")
    return seat


def remove_seat(db: Graph, seat: str) -> SeatChange:
    """Blocks stay, so that adding the seat again lifts none."""
    grants = tuple(scope for scope in SCOPES if scope != "BLOCKED_BY")
    with db.transaction():
        doomed = [*rows.subscription_rows(db, seat), *tokens.rows_of(db, seat)]
        for edge in rows.permission_edges(db, seat, grants):
            doomed += rows.edges_between(db, *edge)
        for row in doomed:
            rows.delete(db, row)
        node = seats.require_node(db, seat, even_removed=True)
        rows.amend(db, node, {"participationStatus": REMOVED})
    return SeatChange(seat, REMOVED)
