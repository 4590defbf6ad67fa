"""The roster: which subscriptions there are, which seats are paused, and their newest turns."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wake_daemon.scheduling.inputs.routes import Subscription
from wake_daemon.scheduling.inputs.turn_state import Turn


@dataclass(slots=True)
class RosterUpdate:
    """What one read of the graph says about subscriptions and seats."""

    subscriptions: dict[str, Subscription | None] = field(default_factory=dict)  # None: deleted
    paused: dict[str, bool] = field(default_factory=dict)
    turns: list[Turn] = field(default_factory=list)
    complete: bool = False  # the whole graph was read, so whatever is not named here is gone
    written: bool = True  # these rows were just written, so a route that got a 410 is tried again


class Roster:
    """The subscriptions, paused seats and turns, as of the last update."""

    def __init__(self) -> None:
        self.is_read = False  # until then, no seat is known to have a route or a turn
        self.paused: set[str] = set()
        self.turns: dict[str, Turn] = {}  # each seat's newest turn
        self._subscriptions: dict[str, Subscription] = {}
        self._by_seat: dict[str, dict[str, Subscription]] = {}

    def __iter__(self) -> Iterator[Subscription]:
        return iter(self._subscriptions.values())

    def get(self, subscription_id: str) -> Subscription | None:
        return self._subscriptions.get(subscription_id)

    def of(self, seat: str) -> list[Subscription]:
        return list(self._by_seat.get(seat, {}).values())

    def apply_turns(self, update: RosterUpdate) -> set[str]:
        """Take in an update's turns, and return the seats whose newest turn has changed."""
        touched = set()
        if update.complete:
            touched, self.turns = set(self.turns), {}
        for turn in update.turns:
            newest = self.turns.get(turn.seat)
            if newest is None or newest.id == turn.id or newest.started_at <= turn.started_at:
                self.turns[turn.seat] = turn
                touched.add(turn.seat)
        return touched

    def apply(self, update: RosterUpdate) -> set[str]:
        """Take in an update's subscriptions and pauses, and return the seats that they touch."""
        subscriptions, paused = update.subscriptions, update.paused
        if update.complete:
            self.is_read = True
            subscriptions = dict.fromkeys(self._subscriptions) | subscriptions
            paused = dict.fromkeys(self.paused, False) | paused
        touched = {seat for seat in paused if paused[seat] != (seat in self.paused)}
        self.paused ^= touched
        for subscription_id, new in subscriptions.items():
            old = self._subscriptions.pop(subscription_id, None)
            if old:
                touched.add(old.seat)
                del self._by_seat[old.seat][subscription_id]
                if not self._by_seat[old.seat]:
                    del self._by_seat[old.seat]
            if new:
                touched.add(new.seat)
                self._subscriptions[subscription_id] = new
                self._by_seat.setdefault(new.seat, {})[subscription_id] = new
        return touched
