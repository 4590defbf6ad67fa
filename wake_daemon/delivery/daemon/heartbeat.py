"""The heartbeat: nudges, task expiry, and trimming the log and old turns."""

import sqlite3
import uuid
from contextlib import closing

from wake_daemon.config.settings import Settings
from wake_daemon.mailbox import presence, tasks, turns
from wake_daemon.process.clock import Clock
from wake_daemon.process.logs import log
from wake_daemon.scheduling.heartbeat_targets import HeartbeatTargets
from wake_daemon.scheduling.inputs.events import NUDGE_SOURCE
from wake_daemon.scheduling.inputs.matching import PULSE_PREFIX
from wake_daemon.scheduling.inputs.routes import Subscription
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph, open_graph
from wake_daemon.storage.graph.log import trim_log
from wake_daemon.storage.state import store
from wake_daemon.storage.state.saved import read_durable_cursor
from wake_daemon.storage.state.schema import STATE, STATE_FILE
from wake_daemon.times import SECOND

# Every Neo shell sets NEO_AGENT_IDENTITY, so its user may have a target without having chosen one.
_NEO_HINT = (
    "Nudges will be written into Neo's graph; NEO_AGENT_IDENTITY alone is enough for that. To only"
    " read it, list no targets and set WAKE_HEARTBEAT_TARGET_SOURCE=disabled"
)


class Heartbeat:
    """Housekeeping that runs on a thread, once in each interval."""

    def __init__(self, settings: Settings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self._resolved: HeartbeatTargets | None = None

    def beat(self) -> None:
        try:
            with closing(open_graph(self._settings.graph_path)) as db:
                self._check_targets(db)
                if db.ours:
                    self._tidy()
        except Exception as error:  # whatever a row may hold, housekeeping must not end delivery
            log.error("heartbeat.failed", error=str(error))

    def _check_targets(self, db: Graph) -> None:
        resolved = presence.heartbeat_targets(db, self._settings, self._clock())
        if resolved != self._resolved:
            self._resolved = resolved
            write = log.warning if resolved.warning else log.info
            # A team has follow-ups, so it needs no advice on how to start a heartbeat.
            if resolved.targets or resolved.warning or not self._settings.team:
                write("heartbeat.targets", targets=resolved.targets, reason=resolved.reason)
            if resolved.targets and not db.ours:
                log.warning("heartbeat.writes_to_graph", targets=resolved.targets, hint=_NEO_HINT)
        if not resolved.targets:
            return
        subscriptions = presence.active_subscriptions(db)
        is_paused = {seat.id: seat.paused for seat in rows.identities(db)}
        for seat in resolved.targets:
            if seat not in is_paused:
                log.warning("heartbeat.checked", seat=seat, outcome="unknown-seat")
                continue
            try:
                outcome = self._check(db, seat, subscriptions.get(seat, []), paused=is_paused[seat])
                log.info("heartbeat.checked", seat=seat, outcome=outcome)
            except Exception as error:
                log.error("heartbeat.checked", seat=seat, outcome="failed", error=str(error))

    def _check(
        self, db: Graph, seat: str, subscriptions: list[Subscription], *, paused: bool
    ) -> str:
        if not subscriptions or presence.left_a_handover(db, seat):
            return "signed-off"
        if paused:
            return "paused"
        now = self._clock()
        if presence.is_working(db, seat, now):
            return "working"
        acted_at = presence.last_acted_at(db, seat, subscriptions, now)
        since = max(acted_at, presence.last_turn_at(db, seat))
        if now - since < self._settings.heartbeat_idle_seconds * SECOND:
            return "active"
        with self._state() as state:
            nudged = store.nudged_stretch(state, seat)
            if nudged is not None and not presence.has_stirred(db, seat, acted_at, nudged):
                return "already-nudged"
            # The id names the stretch, so a pulse repeated after a crash here still wakes once.
            stretch = uuid.uuid5(uuid.NAMESPACE_URL, f"{seat}/{since}")
            with self._writing() as graph:
                rows.append_log(
                    graph, f"{PULSE_PREFIX}{seat}:{NUDGE_SOURCE}.{stretch}", "heartbeat_pulse"
                )
            store.note_nudge(state, seat, since)
        return "nudged"

    def _tidy(self) -> None:
        with self._writing() as graph:
            if expired := tasks.expire_overdue(graph, self._clock()):
                log.info("tasks.expired", count=expired)
            turns.prune(graph, self._clock())
            with self._state() as state:
                cursor = read_durable_cursor(state)
            if cursor and (trimmed := trim_log(graph, cursor)):
                log.debug("log.trimmed", rows=trimmed)

    def _state(self) -> closing[sqlite3.Connection]:
        return closing(STATE.open(self._settings.state_dir / STATE_FILE))

    def _writing(self) -> closing[Graph]:
        return closing(open_graph(self._settings.graph_path, write=True))
