"""When a seat's subscriptions change, which new queue carries on from which old one."""

from collections.abc import Sequence, Set

from wake_daemon.core.queue import Entry, Queue, same_route
from wake_daemon.core.routes import Route, Subscription


def successor(route: Route, old: Queue | None, written: Set[str]) -> Queue:
    """An empty queue for `route`, with what it inherits from the queue that it had before.

    `written` are the ids of the subscriptions whose rows were just written. A route that someone
    has repaired is tried at once, and is given the mail that it may have missed.
    """
    if old is None:
        return Queue(route.seat, route.ref, route)
    changed = old.backfilled_for not in ("", route.fingerprint)
    moved = old.ref.route_key != route.key
    revived = old.pacing.gone and not written.isdisjoint(route.ref.subscription_ids)
    if changed or moved or revived:
        return Queue(route.seat, route.ref, route, old.pacing.without_backoff())
    return Queue(route.seat, route.ref, route, old.pacing, old.backfilled_for)


def served_home(entry: Entry, served: Sequence[Queue]) -> Queue | None:
    """The queue of the entry's route as it is now, if that route still wants the event."""
    for queue in same_route(entry.ref, served):
        if queue.route and queue.route.wanting(entry.event):
            return queue
    return None


def may_be_parked(entry: Entry, subscriptions: Sequence[Subscription]) -> bool:
    """Whether a subscription of the entry's would want it, if it were served again."""
    own = (each for each in subscriptions if each.id in entry.ref.subscription_ids)
    return any(not each.served and each.wants(entry.event) for each in own)
