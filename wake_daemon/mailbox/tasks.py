"""Tasks: messages with a state that their two parties move.

Beside the task, its message has three properties, each of which maps a seat to a time:

- `taskSeenBy` is the `lastModifiedAt` of the last move that the seat knows of.
- `taskSeenAt` is when a check showed that move to the seat.
- `taskMovedBy` is when the seat last moved the task itself.
"""

from contextlib import suppress
from datetime import datetime

from wake_daemon.errors import Refused
from wake_daemon.fields import Json, mapping
from wake_daemon.mailbox.access import MessageAccess, access, require_message
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.limits import check_choice
from wake_daemon.mailbox.marking import mark_own_copy_read
from wake_daemon.mailbox.results import TaskMove
from wake_daemon.mailbox.trust import check_not_blocked
from wake_daemon.scheduling.inputs.events import BROADCAST
from wake_daemon.scheduling.inputs.identities import unseated_label
from wake_daemon.scheduling.inputs.matching import TASK_AUTHORITY, TASK_SCHEMA
from wake_daemon.scheduling.inputs.task_state import OPEN_STATES, TASK_FIELDS, read_task
from wake_daemon.storage.graph import mail, rows
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.times import SECOND, epoch_ms, format_time, parse_time

STATES = (
    "Submitted",
    "Working",
    "InputRequired",
    "Completed",
    "Canceled",
    "Failed",
    "Rejected",
    "AuthRequired",
    "Unknown",
    "Expired",
    "Blocked",
)
_MOVES = {
    "originator": {"Submitted": ["Canceled"], "InputRequired": ["Working"]},
    "assignee": {"Submitted": ["Working"], "Working": ["InputRequired", "Completed", "Failed"]},
}


def new_task(task: Json, to: str) -> Json:
    """The properties of a message with this task. An assignee that the sender names is ignored."""
    state = check_choice("task state", task.get("state", "Submitted"), STATES)
    if task.get("expiresAt") is not None and _deadline(task["expiresAt"]) is None:
        raise Refused("The task's expiresAt must be an ISO 8601 time, such as 2030-01-31T12:00:00Z")
    assignee = None if to == BROADCAST or unseated_label(to) else to
    return {
        "task": task | {"state": state, "assignee": assignee},
        "taskAssignmentAuthority": TASK_AUTHORITY,
    }


def assignee_of(message: Json) -> str | None:
    """The seat that has the task of a message with these properties, as the scheduler sees it."""
    return read_task({name: message.get(name) for name in TASK_FIELDS}).assignee


def expires_by(task: Json, moment: int) -> bool:
    deadline = _deadline(task.get("expiresAt"))
    return deadline is not None and deadline <= moment


def transition(
    caller: Caller, task_id: str, new_state: str, expected: str | None = None
) -> TaskMove:
    """Move a task. A move that the caller may not make is refused.

    If another seat moved or claimed the task first, that is no error: the result says so.
    """
    new_state = check_choice("task state", new_state, STATES)
    expected = expected and check_choice("task state", expected, STATES)
    by_owner = caller.is_owner and new_state == "Canceled"
    with caller.db.transaction():
        found = access(caller, task_id, any_message=by_owner)
        task = found.node.properties.get("task")
        if not isinstance(task, dict):
            raise Refused(f"{task_id} is a message without a task")
        if found.node.properties.get("retracted"):
            raise Refused(f"{task_id} was retracted by its sender")
        state, assignee = str(task.get("state")), assignee_of(found.node.properties)
        if expected and expected != state:
            reason = f"The task is {state}, not {expected}"
            return TaskMove(success=False, lost_because=reason, task=task)
        if by_owner and state not in OPEN_STATES:
            raise Refused(f"{task_id} is {state}, and only an open task can be canceled")
        if found.is_broadcast and found.is_recipient and assignee != caller.seat and not by_owner:
            if assignee:
                reason = f"{assignee} has claimed the task"
                return TaskMove(success=False, lost_because=reason, task=task)
            check_not_blocked(caller, str(found.node.properties.get("from")))
            assignee = caller.seat
        if not by_owner:
            _check_move(found, assignee == caller.seat, state, new_state)
        task = move(caller.db, found.node, new_state, assignee, caller.clock(), caller.seat)
        if found.is_recipient:
            # Only agents get a broadcast's receipts, so another seat may have nothing to mark.
            with suppress(Refused):
                mark_own_copy_read(caller, task_id)
    return TaskMove(success=True, task=task)


def note_shown(caller: Caller, task_id: str, at: str) -> None:
    """Record, within an open transaction, that the caller has seen the task's last move."""
    node = require_message(caller.db, task_id)
    entries = {"taskSeenBy": node.properties.get("lastModifiedAt"), "taskSeenAt": at}
    changes = {
        name: mapping(node.properties.get(name)) | {caller.seat: value}
        for name, value in entries.items()
    }
    rows.amend(caller.db, node, changes)


def expire_overdue(db: Graph, now: int) -> int:
    with db.transaction():
        deadlines = [(task_id, _deadline(at)) for task_id, at in mail.expiring_tasks(db)]
        late = (task_id for task_id, at in deadlines if at is not None and at < now)
        nodes = (rows.get_node(db, task_id, "MESSAGE") for task_id in late)
        overdue = [node for node in nodes if node and not node.properties.get("retracted")]
        for node in overdue:
            move(db, node, "Expired", assignee_of(node.properties), now, None)
    return len(overdue)


def _check_move(found: MessageAccess, is_assignee: bool, state: str, new_state: str) -> None:
    roles = [
        role for role, held in zip(_MOVES, (found.is_sender, is_assignee), strict=True) if held
    ]
    if not roles:
        raise Refused("Unauthorized: only a task's originator or assignee may move it")
    allowed = [each for role in roles for each in _MOVES[role].get(state, [])]
    if new_state not in allowed:
        choice = f"only to {' or '.join(allowed)}" if allowed else "nor anywhere else"
        raise Refused(
            f"Unauthorized: its {roles[0]} cannot move a task from {state} to {new_state}, {choice}"
        )


def move(
    db: Graph, node: rows.Row, state: str, assignee: str | None, now: int, actor: str | None
) -> Json:
    old: Json = node.properties["task"]
    # Where the log has no typed events, a move is known by its time, so no two may share one.
    previous = parse_time(node.properties.get("lastModifiedAt")) or 0
    stamp = format_time(previous + 1 if now <= previous < now + SECOND else now)
    task = old | {"state": state, "assignee": assignee}
    moved = {"task": task, "lastModifiedAt": stamp, "taskAssignmentAuthority": TASK_AUTHORITY}
    rows.amend(db, node, moved | _seen_and_moved_by(node.properties, stamp, actor))
    if db.typed_log:
        change = {
            "schemaVersion": TASK_SCHEMA,
            "taskId": node.id,
            "previousState": old.get("state"),
            "newState": state,
            "originator": node.properties.get("from"),
            "assignee": assignee,
            "assignmentAuthority": TASK_AUTHORITY,
            "lastModifiedAt": stamp,
        }
        rows.append_log(
            db, node.id, "task_state_changed", change | ({"actor": actor} if actor else {})
        )
    return task


def _seen_and_moved_by(message: Json, stamp: str, actor: str | None) -> Json:
    """`taskSeenBy` and `taskMovedBy` after a move at `stamp`."""
    before = mapping(message.get("taskSeenBy"))
    # If the clock has stepped back, an entry with a later time would hide this move from its seat.
    seen = {seat: at for seat, at in before.items() if str(at) < stamp}
    if actor is None:
        return {"taskSeenBy": seen}
    # If the actor has not seen the move before its own, its next check must still list the task.
    if message.get("lastModifiedAt") in (None, before.get(actor)):
        seen[actor] = stamp
    return {"taskSeenBy": seen, "taskMovedBy": mapping(message.get("taskMovedBy")) | {actor: stamp}}


def _deadline(expires_at: object) -> int | None:
    try:
        return epoch_ms(datetime.fromisoformat(expires_at)) if isinstance(expires_at, str) else None
    except ValueError:
        return None
