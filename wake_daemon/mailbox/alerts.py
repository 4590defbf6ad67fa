"""Mail from the daemon to the owner, which says what has happened and what to do."""

import uuid
from collections.abc import Sequence
from typing import assert_never

from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.mailbox.stall_alerts import stall_words
from wake_daemon.process.clock import Clock
from wake_daemon.scheduling.follow_ups.alerts import ALERT_SENDER, Alert, AlertKind
from wake_daemon.scheduling.inputs.turn_state import AbortCause
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph


def send_alerts(db: Graph, owner: str, alerts: Sequence[Alert], clock: Clock) -> None:
    """Send one message, for one alert or for several stalls.

    The message's id is derived from the first alert, so a repeat after a crash is not sent.
    """
    first = alerts[0]
    if words := _words(db, owner, alerts, clock()):
        send_once(db, owner, first.kind, f"{first.about}/{first.at}", words, clock)


def send_once(
    db: Graph, owner: str, kind: str, about: str, words: tuple[str, str], clock: Clock
) -> None:
    """Send an alert, as a subject and a body, unless one of this kind and matter has been sent."""
    name = f"{kind}/{about}"
    message_id = f"MESSAGE:{uuid.uuid5(uuid.NAMESPACE_URL, name)}"
    if rows.get_node(db, message_id, "MESSAGE"):
        return
    send(as_daemon(db, clock), alert_draft(owner, kind, *words), message_id)


def alert_draft(owner: str, kind: str, subject: str, body: str) -> Draft:
    return Draft(owner, subject, body, priority="high", tags=["alert", f"alert:{kind}"])


def as_daemon(db: Graph, clock: Clock) -> Caller:
    """The sender of alerts. It is no agent, so it gets no broadcasts and no heartbeat."""
    identity = {"name": rows.owner(ALERT_SENDER), "accountType": "system", "userId": None}
    rows.add_node(db, ALERT_SENDER, "AgentIdentity", identity)
    return Caller(db, ALERT_SENDER, clock, reply_policy="open")


def _words(db: Graph, owner: str, alerts: Sequence[Alert], now: int) -> tuple[str, str] | None:
    alert = alerts[0]
    seat, why = alert.seat, f"`wake-daemon why {alert.seat}`"
    match alert.kind:
        case AlertKind.STUCK:
            trouble = "its mail is still unread or its turns keep dying"
            if alert.detail:
                trouble = f"its turns die, as {AbortCause(alert.detail).explanation}"
            return (
                f"{seat} is stuck",
                f"{seat} has been woken again and again, and {trouble}. Follow-ups end a day"
                " after they began. Check its model, its usage limit and its mail tools;"
                f" {why} has its history.",
            )
        case AlertKind.THROTTLED:
            return (
                f"{seat} is throttled",
                f"{seat} has had all its wakes for this hour. Its mail waits until one is free, and"
                " yours still passes. If this much work is meant, raise its max-wakes.",
            )
        case AlertKind.DEGRADED:
            return (
                f"{seat} cannot be woken",
                f"Its wakes fail: {alert.detail}. {why} names the cause and the fix.",
            )
        case AlertKind.BUSY:
            return (
                f"{seat} is busy, and shows no turn",
                f"Its receiver has answered seat-busy for six periods, and {seat} has recorded no"
                " turn in that time. Look at the agent: it may have exited, or wait for an answer.",
            )
        case AlertKind.STALLED:
            return stall_words(db, owner, alerts, now)
        case AlertKind.LOOP:
            return (
                f"A loop between {alert.detail} and {seat} was cut",
                f"Mail from {alert.detail} kept waking {seat} while neither moved a task. It now"
                f" waits for the next wake of {seat}, and none is lost. If they only thank each"
                " other, tell them to send that with priority low.",
            )
        case _:
            assert_never(alert.kind)
