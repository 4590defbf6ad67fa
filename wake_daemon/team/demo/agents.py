"""The demo's agents. Each run of this module is one turn, with a script in place of a model."""

import os
import signal
import time

from wake_daemon.config.settings import load_settings
from wake_daemon.mailbox.caller import Caller, acting_as
from wake_daemon.mailbox.checking import check
from wake_daemon.mailbox.results import Checked
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.mailbox.tasks import transition

# Longer than an `exec` command's grace, within which a failure counts as a failed hand-over.
_WORK_SECONDS = 1.2


def _plan(me: Caller, inbox: Checked) -> None:
    finished_by = {task.assignee for task in inbox.tasks if task.state == "Completed"}
    for job in inbox.open:
        if job.state == "Submitted":
            transition(me, job.task_id, "Working")
            send(me, Draft("@builder", "Write the dark palette", task={}))
        elif "@builder" in finished_by:
            send(me, Draft("@reviewer", "Review the dark palette", task={}))
        elif "@reviewer" in finished_by:
            report = "It is built and reviewed."
            send(me, Draft("@owner", "The dark theme is done", report, in_reply_to=job.task_id))
            transition(me, job.task_id, "Completed")


def _work(me: Caller, inbox: Checked) -> None:
    for task in inbox.open:
        is_first_try = task.state == "Submitted"
        if is_first_try:
            transition(me, task.task_id, "Working")
        time.sleep(_WORK_SECONDS)
        if is_first_try and me.seat == "@builder":
            os.kill(os.getpid(), signal.SIGKILL)
        transition(me, task.task_id, "Completed")


def _take_turn() -> None:
    with acting_as(load_settings(), None) as me:
        script = _plan if me.seat == "@planner" else _work
        script(me, check(me))


if __name__ == "__main__":
    _take_turn()
