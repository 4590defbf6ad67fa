"""The roster: which subscriptions there are, and which seats are paused."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from wake_daemon.core.routes import Subscription


@dataclass(slots=True)
class RosterUpdate:
    """What one read of the graph says about subscriptions and seats."""

    subscriptions: dict[str, Subscription | None] = field(default_factory=dict)  # None: deleted
    paused: dict[str, bool] = field(default_factory=dict)
    complete: bool = False  # the whole graph was read, so whatever is not named here is gone
    written: bool = True  # these rows were just written, which ends the rest after a 410


class Roster:
    """The subscriptions and paused seats, as of the last update."""

    def __init__(self) -> None:
        self.paused: set[str] = set()
        self._subscriptions: dict[str, Subscription] = {}
        self._by_seat: dict[str, dict[str, Subscription]] = {}

    def __iter__(self) -> Iterator[Subscription]:
        return iter(self._subscriptions.values())

    def get(self, subscription_id: str) -> Subscription | None:
        return self._subscriptions.get(subscription_id)

    def of(self, seat: str) -> list[Subscription]:
        return list(self._by_seat.get(seat, {}).values())

    def apply(self, update: RosterUpdate) -> set[str]:
        """Take in an update, and return the seats that it touches."""
        subscriptions, paused = update.subscriptions, update.paused
        if update.complete:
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
