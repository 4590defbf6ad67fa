"""When a team's work is finished, and who must hear of it until then.

Mail that a turn has read is not finished until a turn that read it has completed, and every open
task has someone who is woken for it or told of it. This shares no code with the daemon or the
mailbox. Times are in seconds, and count only while the daemon runs and no seat is in a turn.
"""

from dataclasses import dataclass

from tests.reliability.model import Violation

PERIOD = 60
WAKE_WITHIN = 13 * PERIOD  # the longest gap between follow-ups, and a period to spare
ALERT_WITHIN = 15 * PERIOD  # a reminder, a stall, and three periods to spare


class MailModel:
    """One seat's direct mail."""

    def __init__(self):
        self.unfinished = set()
        self.read_in_turn = set()
        self.read_by_dead_turns = set()
        self.finished = set()
        self.taken_over = set()  # what dead turns had read when a person interrupted a later one
        self.owed = set()  # what of the unfinished mail the daemon must wake the seat for
        self.unwoken_for = 0

    def sent(self, message):
        self.unfinished.add(message)
        self.owed.add(message)

    def checked(self, given, *, interruption_is_late):
        # A check cannot know of an interruption that is not yet written, so it may repeat mail.
        if interruption_is_late:
            self.finished -= given & self.taken_over
            self.unfinished |= given & self.taken_over
        else:
            self.taken_over.clear()
        if self.unfinished - self.read_in_turn - given:
            raise Violation("a check left out mail that is not finished")
        if given & self.finished:
            raise Violation("a check gave mail that was finished")
        self.read_in_turn |= given & self.unfinished

    def turn_ended(self, ending):
        if ending == "aborted":
            self.read_by_dead_turns |= self.read_in_turn
            self.owed |= self.read_in_turn
        else:
            # A person who interrupts a turn takes charge of what the dead turns had read, too.
            done = self.read_in_turn | (self.read_by_dead_turns if ending == "blocked" else set())
            self.taken_over = (self.taken_over | done) - self.read_in_turn
            self.finished |= done
            for each in (self.unfinished, self.read_by_dead_turns, self.owed):
                each.difference_update(done)
        self.read_in_turn = set()

    def woken(self):
        self.unwoken_for = 0

    def state_lost(self):
        """Only that file knew which unread mail was announced. Dead turns are in the graph."""
        self.owed &= self.read_by_dead_turns
        self.unwoken_for = 0

    def waited(self, seconds):
        if self.owed and self.unwoken_for > WAKE_WITHIN:
            raise Violation("unfinished mail wakes nobody")
        self.unwoken_for = self.unwoken_for + seconds if self.owed else 0


@dataclass
class OpenTask:
    holder: str | None  # None while any seat may claim it
    state: str = "Submitted"
    still_for: int = 0


class TaskModel:
    """The team's open tasks, by id."""

    def __init__(self):
        self.open = {}

    def movable_by(self, seat):
        return [id_ for id_, task in self.open.items() if task.holder in (seat, None)]

    def checked(self, seat, listed):
        if set(self.movable_by(seat)) - listed:
            raise Violation("a check left out an open task")

    def moved(self, task_id, seat, state):
        self.open[task_id] = OpenTask(seat, state)
        if state == "Completed":
            del self.open[task_id]

    def state_lost(self):
        for task in self.open.values():
            task.still_for = 0

    def waited(self, seconds, alerts):
        """`alerts` is all that the owner has been told. It may name a task by its short id."""
        for task_id, task in self.open.items():
            task.still_for += seconds
            if task.still_for > ALERT_WITHIN and task_id.removeprefix("MESSAGE:")[:8] not in alerts:
                raise Violation("nobody is told of an open task")
