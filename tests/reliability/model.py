"""What the promise demands, in terms that share no code with the daemon."""

from collections import defaultdict
from dataclasses import dataclass

HOUR, CAP, RETRY_MAX, URGENT_REFRACTORY = 3_600_000, 300_000, 60_000, 5_000


class Violation(AssertionError):
    pass


@dataclass
class Item:
    """A message for one seat, or a pulse, which has no `sent_at`."""

    sent_at: int | None  # by the wall clock, which may step
    written: int  # by true time, like every other time here
    urgent: bool = False
    read: bool = False
    handed: bool = False
    confirmed: bool = False  # the daemon was told so, and lived to record it
    timely: bool = True  # False once a step of the clock may have made it stale


class Model:
    def __init__(self):
        self.items = defaultdict(dict)  # by seat, then by id
        self.excused_until = defaultdict(
            int
        )  # an outage, a pause or a refusal holds wakes till then
        self.started = 0
        self.last_delivery = defaultdict(lambda: -HOUR)

    def excuse(self, seat, until):
        self.excused_until[seat] = max(self.excused_until[seat], until)

    def check_digest(self, seat, ids, wall):
        for source_id in ids:
            item = self.items[seat][source_id]
            if item.sent_at is not None and not 0 <= wall - item.sent_at <= HOUR:
                raise Violation(f"stale mail in a digest for {seat}")
            if item.read:
                raise Violation(f"read mail in a digest for {seat}")
            if item.confirmed:
                raise Violation(f"announced twice to {seat}, after a 2xx")

    def is_duplicate(self, seat, ids):
        return all(self.items[seat][each].handed for each in ids)

    def hand_over(self, seat, ids):
        if any(self.items[seat][each].handed for each in ids):
            raise Violation(f"announced twice to {seat}, beside something new")
        for each in ids:
            self.items[seat][each].handed = True

    def confirm(self, seat, ids, time):
        self.last_delivery[seat] = time
        for each in ids:
            self.items[seat][each].confirmed = True

    def check_deadlines(self, seat, time, wall):
        for item in self.items[seat].values():
            if item.handed or item.read or not item.timely:
                continue
            arrived = max(item.written, self.started)
            due = arrived + CAP
            if item.urgent:
                due = min(due, max(arrived + 50, self.last_delivery[seat] + URGENT_REFRACTORY))
            due = max(due, self.excused_until[seat])
            fresh_then = item.sent_at is None or 0 <= wall - (time - due) - item.sent_at <= HOUR
            if time > due and fresh_then:
                raise Violation(f"a deadline was missed for {seat}, by {time - due} ms")

    def unheard(self, seat):
        return {
            id_: item for id_, item in self.items[seat].items() if not (item.handed or item.read)
        }
