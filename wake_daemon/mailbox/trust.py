"""Who may write to whom. A permission's edge runs from the grantee to the granter."""

from wake_daemon.errors import Refused
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.limits import check_choice, check_text
from wake_daemon.mailbox.results import (
    GivenPermission,
    HeldPermission,
    PermissionChange,
    Permissions,
)
from wake_daemon.mailbox.seats import GRANT_SCOPES
from wake_daemon.scheduling.inputs.events import BROADCAST
from wake_daemon.scheduling.inputs.identities import (
    normalise,
    unseated_label,
    validate_mailbox_target,
)
from wake_daemon.storage.graph import mail, rows

SCOPES = (*GRANT_SCOPES, "BLOCKED_BY")


def resolve_address(caller: Caller, address: str) -> str:
    """The address as it is stored. All seats are read only if none has exactly this name."""
    check_text("The address", address)
    exact = rows.get_node(caller.db, normalise(address, caller.seat), "AgentIdentity")
    if exact:
        return exact.id
    return validate_mailbox_target(address, caller.seat, rows.identities(caller.db))


def holds(caller: Caller, scope: str, granter: str) -> bool:
    return bool(rows.edges_between(caller.db, caller.seat, scope, granter))


def check_not_blocked(caller: Caller, to: str) -> None:
    if holds(caller, "BLOCKED_BY", to):
        raise Refused(f"Unauthorized: {to} has blocked messages from {caller.seat}")


def check_may_send(caller: Caller, to: str) -> None:
    if to in (BROADCAST, caller.seat) or unseated_label(to):
        return
    check_not_blocked(caller, to)
    if caller.reply_policy == "open" or holds(caller, "CAN_REPLY_TO", to):
        return
    if not mail.has_written(caller.db, to, caller.seat):
        raise Refused(
            f"Unauthorized: Cannot send to {to}. The way opens when {to} writes to {caller.seat} or"
            f" to {BROADCAST}, or grants it: wake-daemon grant {caller.seat} CAN_REPLY_TO --as {to}"
        )


def grant(caller: Caller, to: str, scope: str) -> PermissionChange:
    with caller.db.transaction():
        grantee, scope = _grantee(caller, to), check_choice("scope", scope, SCOPES)
        if not rows.edges_between(caller.db, grantee, scope, caller.seat):
            properties = {"grantedAt": caller.stamp(), "userId": rows.owner(caller.seat)}
            rows.add_edge(caller.db, grantee, scope, caller.seat, properties)
    return PermissionChange(message=f"Granted: {grantee} {scope} {caller.seat}")


def revoke(caller: Caller, to: str, scope: str) -> PermissionChange:
    with caller.db.transaction():
        grantee, scope = _grantee(caller, to), check_choice("scope", scope, SCOPES)
        edges = rows.edges_between(caller.db, grantee, scope, caller.seat)
        for edge in edges:
            rows.delete(caller.db, edge)
        message = f"{'Revoked' if edges else 'Was not granted'}: {grantee} {scope} {caller.seat}"
        if scope == "CAN_REPLY_TO" and mail.has_written(caller.db, caller.seat, grantee):
            message += ". It may still answer your earlier mail; grant it BLOCKED_BY to stop that"
    return PermissionChange(message=message)


def list_permissions(caller: Caller) -> Permissions:
    seat, edges = caller.seat, rows.permission_edges(caller.db, caller.seat, SCOPES)
    return Permissions(
        seat,
        held=[HeldPermission(by, scope) for to, scope, by in edges if to == seat],
        given=[GivenPermission(to, scope) for to, scope, by in edges if by == seat],
    )


def _grantee(caller: Caller, to: str) -> str:
    grantee = resolve_address(caller, to)
    if grantee in (BROADCAST, caller.seat) or unseated_label(grantee):
        raise Refused(f"A permission is for one other seat, which {grantee} is not")
    return grantee
