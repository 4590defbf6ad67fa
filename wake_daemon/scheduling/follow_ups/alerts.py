"""Alerts: what the owner is told, at most once in six hours for the same thing."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from wake_daemon.times import HOUR

ALERT_SENDER = "@wake-daemon"
REPEAT_AFTER = 6 * HOUR


class AlertKind(StrEnum):
    """What has gone wrong. These values are stored."""

    STUCK = "stuck"
    THROTTLED = "throttled"
    DEGRADED = "degraded"
    BUSY = "busy"
    STALLED = "stalled"
    LOOP = "loop"


@dataclass(frozen=True, slots=True)
class Alert:
    """One thing that the owner should know. It holds names and ids, but no text from mail."""

    kind: AlertKind
    seat: str
    at: int
    # A stalled task's id, the sender of a loop, a failure's detail, or a stuck seat's `AbortCause`.
    detail: str = ""
    is_sent: bool = False

    @property
    def about(self) -> str:
        return self.detail if self.kind is AlertKind.STALLED else self.seat


class Alerts:
    """The latest alert of each kind for each seat or task. Those not sent yet are its outbox."""

    def __init__(self, saved: Iterable[Alert], owner: str | None) -> None:
        self.changed: list[Alert] = []  # for the state file
        self._owner = owner
        self._latest = {(alert.kind, alert.about): alert for alert in saved}
        self._unsent = {key for key, alert in self._latest.items() if owner and not alert.is_sent}

    @property
    def unsent(self) -> list[Alert]:
        return sorted((self._latest[key] for key in self._unsent), key=lambda alert: alert.at)

    def save_all(self) -> None:
        self.changed = list(self._latest.values())

    def add(self, alert: Alert) -> bool:
        """Return False if the alert is left out.

        A repeat is left out. So is an alert about the owner's own route, since sending it there
        could only cause more alerts.
        """
        self._latest = {
            key: old
            for key, old in self._latest.items()
            if key in self._unsent or abs(alert.at - old.at) < REPEAT_AFTER
        }
        if alert.about == self._owner or (alert.kind, alert.about) in self._latest:
            return False
        self._keep(replace(alert, is_sent=self._owner is None))
        return True

    def mark_sent(self, alert: Alert) -> None:
        self._keep(replace(alert, is_sent=True))

    def _keep(self, alert: Alert) -> None:
        key = (alert.kind, alert.about)
        self._latest[key] = alert
        (self._unsent.discard if alert.is_sent else self._unsent.add)(key)
        self.changed.append(alert)
