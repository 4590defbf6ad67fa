"""What the graph says about whether seats are at work: the heartbeat's side of the mailbox."""

from collections.abc import Iterable, Iterator

from wake_daemon.config.settings import Settings
from wake_daemon.fields import Unreadable
from wake_daemon.mailbox.checking import NEWS_KEPT_FOR
from wake_daemon.scheduling.heartbeat_targets import (
    HeartbeatTargets,
    resolve_swarm_heartbeat_targets,
)
from wake_daemon.scheduling.inputs.matching import HANDOVER_TAG
from wake_daemon.scheduling.inputs.routes import Subscription, read_subscription
from wake_daemon.scheduling.inputs.turn_state import read_turn
from wake_daemon.storage.graph import inbox, mail, rows, surveys, turn_queries
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.times import HOUR, format_time, parse_time


def active_subscriptions(db: Graph) -> dict[str, list[Subscription]]:
    by_seat: dict[str, list[Subscription]] = {}
    for row in rows.subscription_rows(db):
        subscription = read_subscription(row.id, row.properties)
        if subscription.active:
            by_seat.setdefault(subscription.seat, []).append(subscription)
    return by_seat


def heartbeat_targets(db: Graph, settings: Settings, now: int) -> HeartbeatTargets:
    """Each source is a generator, so that the graph is read only for the one that is chosen."""
    return resolve_swarm_heartbeat_targets(
        self_identity=settings.agent_identity,
        explicit_targets=settings.heartbeat_targets,
        target_source=settings.heartbeat_source,
        active_team=_team(db),
        active_subscribers=_subscribers(db),
        active_participants=_participants(db, now),
    )


def _team(db: Graph) -> Iterator[str]:
    yield from (seat.id for seat in rows.identities(db) if seat.is_agent and not seat.paused)


def _subscribers(db: Graph) -> Iterator[str]:
    yield from active_subscriptions(db)


def _participants(db: Graph, now: int) -> Iterator[str]:
    recent = surveys.correspondents_since(db, format_time(now - 3 * HOUR))
    yield from (seat.id for seat in rows.identities(db) if seat.is_agent and seat.id in recent)


def left_a_handover(db: Graph, seat: str) -> bool:
    note = mail.Selection(seat, "outbox", "unread", to=seat, tags=(HANDOVER_TAG,))
    return mail.count_mail(db, note) > 0


def is_working(db: Graph, seat: str, now: int) -> bool:
    turn = turn_queries.newest_turn(db, seat)
    try:
        return turn is not None and read_turn(turn.id, turn.properties).is_running(now)
    except Unreadable:
        return False


def last_acted_at(db: Graph, seat: str, subscriptions: list[Subscription], now: int) -> int:
    """When it last sent, read or moved something. If never, when it first subscribed."""
    acts = (
        mail.last_sent_at(db, seat),
        inbox.last_read_at(db, seat),
        inbox.last_moved_at(db, seat, format_time(now - NEWS_KEPT_FOR)),
    )
    created = (parse_time(each.created_at) for each in subscriptions)
    return _latest(acts) or min(filter(None, created), default=0)


def last_turn_at(db: Graph, seat: str) -> int:
    """When the seat's newest turn was last reported on, or 0 if it has none."""
    turn = turn_queries.newest_turn(db, seat)
    stored = turn.properties if turn else {}
    return _latest(stored.get(name) for name in ("startedAt", "lastProgressAt", "updatedAt"))


def has_stirred(db: Graph, seat: str, acted_at: int, nudged_stretch: int) -> bool:
    """Whether a seat has shown life of its own since the idle stretch that it was nudged in began.

    The first turn after a nudge is taken to be the nudge's doing. If that counted, an idle seat
    would be woken for ever.
    """
    later_turns = turn_queries.count_turns_after(db, seat, format_time(nudged_stretch))
    return acted_at > nudged_stretch or later_turns > 1


def _latest(times: Iterable[object]) -> int:
    return max(parse_time(each) or 0 for each in times)
