"""What follow-ups, turns and budgets demand of one seat's route. It shares no code with the daemon.

Times are in milliseconds.
"""

from dataclasses import dataclass

from tests.reliability.model import CAP, HOUR, RETRY_MAX, Violation

DAY, TURN_FRESH_FOR = 24 * HOUR, HOUR // 2


@dataclass
class Cause:
    """A reason to follow up: a turn that died, or a message."""

    follow_ups: int = 0
    followed_for: int = 0

    def next_gap(self, period):
        """None once its day has no room for another follow-up."""
        gap = period * min(2**self.follow_ups, 12)
        return gap if self.followed_for + gap <= DAY else None


@dataclass(kw_only=True)
class Mail(Cause):
    sent: int
    urgent: bool
    from_owner: bool
    announced: bool = False

    def has_expired(self, now):
        return now - self.sent > HOUR


class SeatModel:
    def __init__(self, prompt, period, budget):
        self.prompt, self.period, self.budget = prompt, period, budget
        self.unread = {}  # by id
        self.paused = False
        self.working_until = None  # None unless a turn is active
        self.turn_read_mail = False
        self.dead_turn = None
        self.excused_until = 0
        self.wakes = []  # when the agent was woken
        self.deliveries = []  # when the daemon was told so
        self.planned_gap = 0  # the gap that was next at the last delivery
        self.handed = set()
        self.unanswered = set()  # the ids in POSTs that got no answer, since the last delivery

    # What happens at the seat

    def advance(self, now):
        if self.working_until is not None and self.working_until <= now:
            self.end_turn("stale", self.working_until)

    def excuse(self, until):
        self.excused_until = max(self.excused_until, until)

    def progress(self, now):
        self.working_until = now + TURN_FRESH_FOR

    def read(self, message):
        del self.unread[message]
        self.turn_read_mail |= self.working_until is not None

    def end_turn(self, ending, now):
        if ending == "blocked" or (ending == "completed" and self.turn_read_mail):
            self.dead_turn = None
        elif self.turn_read_mail:
            self.dead_turn = self.dead_turn or Cause()
        self.working_until, self.turn_read_mail = None, False
        self.excuse(now)

    # What the daemon does

    def check_post(self, ids, is_follow_up, now):
        self.advance(now)
        is_repeat = self.unanswered.issuperset(ids)
        # A POST that got no answer is repeated first, so it goes wherever the mail behind it may.
        reasons = [
            mail
            for id_, mail in self.unread.items()
            if id_ in ids or (is_repeat and not mail.announced and not mail.has_expired(now))
        ]
        if self.paused:
            raise Violation("a POST to a paused seat")
        if is_follow_up:
            self._check_follow_up(is_repeat, now)
        is_working = self.working_until is not None
        if self.prompt and is_working and not any(mail.urgent for mail in reasons):
            raise Violation("mail that is not urgent went into a turn")
        is_free = self.handed.issuperset(ids) or any(mail.from_owner for mail in reasons)
        if not is_free and now < self._budget_frees(self.wakes):
            raise Violation("a wake over the budget")

    def hand_over(self, ids, now):
        if not self.handed.issuperset(ids):
            self.handed.update(ids)
            self.wakes.append(now)

    def refused(self, now):
        self.excuse(now + RETRY_MAX)

    def confirm(self, ids, is_follow_up, now):
        gap = self._gap(now) or 0
        for cause in self._causes(now) if is_follow_up else ():
            cause.follow_ups += 1
            cause.followed_for += gap
        for id_, mail in self.unread.items():
            mail.announced |= id_ in ids or mail.has_expired(now)
        has_mail = any(id_ in self.unread for id_ in ids)
        if has_mail and self.dead_turn and not self.dead_turn.next_gap(self.period):
            self.dead_turn.followed_for = 0  # new mail earns the seat's turns another day
        if self.budget and self.unanswered:
            self.excuse(now + HOUR)  # the daemon may have counted those POSTs as wakes
        self.unanswered.clear()
        self.deliveries.append(now)
        self.planned_gap = self._gap(now) or 0

    # What it owes

    def hold(self, now):
        """The name of what keeps wakes back, if anything does."""
        if self.paused:
            return "paused"
        if self.working_until is not None:
            return "working"
        if now <= self._budget_frees(self.deliveries) or (self.budget and self.unanswered):
            return "throttled"
        return "refused" if now <= self.excused_until else None

    def owed_by(self, now):
        """When the next wake must have gone out. None: all is read, or followed to the end."""
        # Mail that no wake announces in its hour is found expired at the next sweep of its queue.
        times = [mail.sent + HOUR + 1 + CAP for mail in self.unread.values() if not mail.announced]
        gap = self._gap(now)
        if gap and not self._has_expired_mail(now):
            # Nothing announces a read, so one that shortens the gap may be noticed only at its end.
            times.append(self._last_delivery + max(gap, self.planned_gap))
        return min(times, default=None)

    def check_deadline(self, now):
        self.advance(now)
        due = self.owed_by(now)
        if due is not None and due < now and not self.hold(now):
            raise Violation(f"a wake is {now - due} ms overdue, and nothing holds it")

    def _check_follow_up(self, is_repeat, now):
        if not self._causes(now):
            raise Violation("a follow-up for mail that was read")
        if self.working_until is not None:
            raise Violation("a follow-up went into a turn")
        if is_repeat or self._has_expired_mail(now):
            return
        gap = self._gap(now)
        if gap is None or now < self._last_delivery + gap:
            raise Violation("a follow-up came before its gap had passed")

    def _causes(self, now):
        mail = [each for each in self.unread.values() if each.announced or each.has_expired(now)]
        return [*mail, self.dead_turn] if self.dead_turn else mail

    def _has_expired_mail(self, now):
        return any(mail.has_expired(now) and not mail.announced for mail in self.unread.values())

    def _gap(self, now):
        gaps = (cause.next_gap(self.period) for cause in self._causes(now))
        return max(filter(None, gaps), default=None)

    @property
    def _last_delivery(self):
        return max(self.deliveries, default=0)

    def _budget_frees(self, times):
        return times[-self.budget] + HOUR if 0 < self.budget <= len(times) else 0
