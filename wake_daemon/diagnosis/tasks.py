"""`tasks`: the work that has been handed out, and whose move it is."""

from wake_daemon.core.fields import Json, clip, mapping
from wake_daemon.core.tasks import read_task
from wake_daemon.diagnosis.snapshot import Snapshot
from wake_daemon.graph import activity
from wake_daemon.times import SECOND, parse_time


def tasks(snapshot: Snapshot, *, only_open: bool, limit: int) -> Json:
    """The newest `limit` of them, oldest first."""
    stalled = {task.id for task in snapshot.stalled_tasks()}
    newest = activity.newest_tasks(snapshot.db, only_open=only_open, limit=limit)
    total = len(newest)
    if total == limit:
        total = activity.count_tasks(snapshot.db, only_open=only_open)
    listed = [_describe(each, each.id in stalled, snapshot.now) for each in reversed(newest)]
    return {"tasks": listed, "totalCount": total}


def _describe(message: activity.Message, is_stalled: bool, now: int) -> Json:
    fields, task = message.fields, read_task(message.fields)
    sent_at = parse_time(fields["sentAt"])
    return {
        "taskId": message.id,
        "subject": clip(fields["subject"]) or "",
        "state": clip(mapping(fields["task"]).get("state")),
        "originator": task.originator,
        "assignee": task.assignee,
        "waitsFor": task.next_mover,
        "sentAt": clip(fields["sentAt"]),
        "movedAt": clip(fields["lastModifiedAt"]),
        "ageSeconds": sent_at and max(0, now - sent_at) // SECOND,
        "stalled": is_stalled,
    }
