"""When a seat's subscriptions change, which new queue carries on from which old one."""

from collections.abc import Sequence, Set

from wake_daemon.core.follow_ups import FollowUps
from wake_daemon.core.policy import Pace, Policy
from wake_daemon.core.queue import Entry, Queue, same_route
from wake_daemon.core.routes import Route, Subscription
from wake_daemon.core.spending import Spending


def successor(
    route: Route, policy: Policy, old: Queue | None, written: Set[str], now: int
) -> Queue:
    """An empty queue for `route`, with what it inherits from the queue that it had before.

    `written` are the ids of the subscriptions whose rows were just written. A route that someone
    has repaired is tried at once, and is given the mail that it may have missed.
    """
    queue = Queue(route.seat, route.ref, route, policy=policy)
    if old:
        changed = old.backfilled_for not in ("", route.fingerprint)
        moved = old.ref.route_key != route.key
        revived = old.pacing.gone and not written.isdisjoint(route.ref.subscription_ids)
        is_repaired = changed or moved or revived
        queue.pacing = old.pacing.without_backoff() if is_repaired else old.pacing
        queue.backfilled_for = "" if is_repaired else old.backfilled_for
        queue.spending, queue.follow_ups = old.spending, old.follow_ups
    was_followed = queue.follow_ups.since is not None
    if was_followed != bool(policy.follow_up):
        queue.follow_ups = FollowUps(since=now if policy.follow_up else None)
    if policy.pace is not Pace.PROMPT:
        queue.spending = Spending(queue.spending.wakes)  # only the prompt pace cuts loops
    return queue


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
