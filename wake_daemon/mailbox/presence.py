"""What the graph says about whether seats are at work: the heartbeat's side of the mailbox."""

from wake_daemon.core.heartbeat import HeartbeatTargets, resolve_swarm_heartbeat_targets
from wake_daemon.core.matching import HANDOVER_TAG
from wake_daemon.core.routes import Subscription, read_subscription
from wake_daemon.graph import mail, rows
from wake_daemon.graph.connection import Graph
from wake_daemon.runtime.settings import Settings
from wake_daemon.times import parse_time


def active_subscriptions(db: Graph) -> dict[str, list[Subscription]]:
    by_seat: dict[str, list[Subscription]] = {}
    for row in rows.subscription_rows(db):
        subscription = read_subscription(row.id, row.properties)
        if subscription.active:
            by_seat.setdefault(subscription.seat, []).append(subscription)
    return by_seat


def heartbeat_targets(db: Graph, settings: Settings) -> HeartbeatTargets:
    return resolve_swarm_heartbeat_targets(
        self_identity=settings.agent_identity,
        explicit_targets=settings.heartbeat_targets,
        target_source=settings.heartbeat_source,
        active_team=[seat.id for seat in rows.identities(db) if seat.is_agent and not seat.paused],
        active_subscribers=active_subscriptions(db),
    )


def left_a_handover(db: Graph, seat: str) -> bool:
    note = mail.Selection(seat, "outbox", "unread", to=seat, tags=(HANDOVER_TAG,))
    return mail.count_mail(db, note) > 0


def idle_since(db: Graph, seat: str, subscriptions: list[Subscription]) -> int:
    """Its last message or, if it never sent one, the creation of its oldest subscription."""
    created = (parse_time(each.created_at) for each in subscriptions)
    return parse_time(mail.last_sent_at(db, seat)) or min(filter(None, created), default=0)
