"""`tasks` for a person: each task's subject, and under it who has it and the id to act on."""

from rich.text import Text

from wake_daemon.cli.terminal import print_lines
from wake_daemon.core.fields import Json, counted
from wake_daemon.diagnosis.board import aligned, piece
from wake_daemon.diagnosis.words import duration
from wake_daemon.times import SECOND

STATE_STYLES = {
    "Working": "cyan",
    "InputRequired": "bold yellow",
    "Completed": "green",
    "Failed": "red",
    "Expired": "red",
    "Canceled": "dim",
}


def print_tasks(result: Json, *, only_open: bool) -> None:
    tasks, noun = result["tasks"], "open task" if only_open else "task"
    if not tasks:
        hint = "--all lists those that have ended." if only_open else "`send --task` makes one."
        print_lines([piece(f"No {noun}s; {hint}")])
        return
    rows = []
    for task in tasks:
        age = "" if task["ageSeconds"] is None else f"{duration(task['ageSeconds'] * SECOND)} old"
        state = piece(task["state"], STATE_STYLES.get(task["state"], ""))
        rows += [
            (state, piece(task["subject"], "bold")),
            (piece(age, "dim"), _parties(task)),
            (Text(), piece(task["taskId"], "dim")),
        ]
    total = counted(result["totalCount"], noun)
    if result["totalCount"] > len(tasks):
        total += f", of which these are the newest {len(tasks):,}; --limit shows more"
    print_lines([*aligned(rows), Text(), piece(f"{total}.")])


def _parties(task: Json) -> Text:
    line = piece(f"{task['originator']} → {task['assignee'] or 'nobody yet'}")
    if task["stalled"]:
        return line + piece(f", stalled with {task['waitsFor']}", "bold red")
    if task["state"] == "InputRequired":
        return line + piece(f", waits for an answer from {task['waitsFor']}", "yellow")
    return line
