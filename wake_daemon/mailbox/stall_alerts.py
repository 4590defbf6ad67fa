"""The words of the alert for tasks that have stalled: who waits for whom, and what to do."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wake_daemon.fields import clip, mapping, printable, short_id
from wake_daemon.scheduling.follow_ups.alerts import Alert
from wake_daemon.scheduling.inputs.task_state import TASK_FIELDS, TaskState, read_task
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.times import parse_time

_MOST_SEATS = 10  # in the subject
_MOST_TASKS = 100  # in the body
_SUBJECT_CHARACTERS = 200


class _Stall(NamedTuple):
    short_id: str
    subject: str
    is_question: bool  # it is InputRequired
    task: TaskState


def stall_words(db: Graph, owner: str, alerts: Sequence[Alert], now: int) -> tuple[str, str] | None:
    """The subject and the body, or None if all of these tasks have moved on since they stalled."""
    stalls = list(_still_stalled(db, alerts, now))
    if not stalls:
        return None
    paragraphs = [
        f'Task {each.short_id}, "{each.subject}"\n{_advice(each, owner)}'
        for each in stalls[:_MOST_TASKS]
    ]
    if len(stalls) > _MOST_TASKS:
        paragraphs.append(f"`wake-daemon tasks` lists the other {len(stalls) - _MOST_TASKS}.")
    return _subject(stalls, owner), "\n\n".join(paragraphs)


def _still_stalled(db: Graph, alerts: Sequence[Alert], now: int) -> Iterator[_Stall]:
    for alert in alerts:
        node = rows.get_node(db, alert.detail, "MESSAGE")
        stored = node.properties if node else {}
        task = read_task({name: stored.get(name) for name in TASK_FIELDS})
        has_moved = alert.at < (parse_time(stored.get("lastModifiedAt")) or 0) <= now
        if task.next_mover and not has_moved:
            subject = printable(clip(stored.get("subject"), _SUBJECT_CHARACTERS) or "")
            is_question = mapping(stored.get("task")).get("state") == "InputRequired"
            yield _Stall(printable(short_id(alert.detail)), subject, is_question, task)


def _subject(stalls: Sequence[_Stall], owner: str) -> str:
    seats = sorted({printable(str(each.task.next_mover))[:65] for each in stalls})
    named = ", ".join(seats[:_MOST_SEATS])
    if len(seats) > _MOST_SEATS:
        named += f" and {len(seats) - _MOST_SEATS} more"
    if len(stalls) > 1:
        return f"{len(stalls)} tasks have stalled with {named}"
    [only] = stalls
    if only.is_question and only.task.next_mover == owner:
        return f"Task {only.short_id} waits for an answer from {named}"
    return f"Task {only.short_id} has stalled with {named}"


def _advice(stall: _Stall, owner: str) -> str:
    originator, assignee, mover = stall.task.originator, stall.task.assignee, stall.task.next_mover
    move = f"wake-daemon task --as {owner} {stall.short_id}"
    cancel = f"cancel it with `{move} Canceled`."
    if assignee is None:
        waits = "You wait" if originator == owner else f"{originator} waits"
        return f"{waits} for a seat to claim it. Ask one to, or {cancel}"
    if stall.is_question and mover == owner:
        reply = f'wake-daemon send --as {owner} --reply-to {stall.short_id} "YOUR ANSWER"'
        return f"{assignee} waits for your answer. Give it with `{reply}`, or {cancel}"
    if mover == owner:
        return (
            f"{originator} waits for you. Move it with `{move} Working` and then"
            f" `{move} Completed`, or {cancel}"
        )
    waiter, wanted = (assignee, "answer") if stall.is_question else (originator, "do it")
    waits = "You wait" if waiter == owner else f"{waiter} waits"
    return (
        f"{waits} for {mover} to {wanted}. See `wake-daemon why {mover}`, and write to {mover},"
        f" or {cancel}"
    )
