"""A route's queue and its entries. Anyone may read them; only the `Scheduler` changes them."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from wake_daemon.core.events import Event
from wake_daemon.core.pacing import Pacing
from wake_daemon.core.routes import Route, RouteRef, Subscription


@dataclass(slots=True, eq=False)
class Entry:
    """One event, waiting in one queue."""

    id: int  # rises in arrival order
    event: Event
    arrived: int
    ref: RouteRef
    window: int = 0  # from the subscriptions as they are now, so it is not stored
    in_doubt: bool = False  # it was sent and not answered, so the receiver may have acted on it


@dataclass(slots=True, eq=False)
class Queue:
    """What waits for one route, and what the route's past means for its next attempt.

    A queue without a `route` is parked: its subscriptions are inactive or invalid, and its entries
    wait for them to be served again.
    """

    seat: str
    ref: RouteRef
    route: Route | None = None
    pacing: Pacing = field(default_factory=Pacing)
    backfilled_for: str = ""  # the route's fingerprint when it was last given its waiting mail
    entries: dict[str, Entry] = field(default_factory=dict)  # by source id, in arrival order
    paused: bool = False  # its seat is
    invalid: Subscription | None = None  # the subscription that parks it, if one is invalid


def same_route(ref: RouteRef, queues: Iterable[Queue]) -> list[Queue]:
    """The queues of the route that `ref` names, closest first.

    A shared subscription counts for more than a shared URL, so that a queue follows its
    subscription to a new URL even if another subscription takes the old one.
    """
    own = set(ref.subscription_ids)

    def distance(queue: Queue) -> tuple[bool, bool]:
        return own.isdisjoint(queue.ref.subscription_ids), queue.ref.route_key != ref.route_key

    return sorted((queue for queue in queues if ref.is_same_route(queue.ref)), key=distance)
