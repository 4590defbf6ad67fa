"""`doctor`: everything that keeps wakes from seats, each with its remedy."""

import os
import shlex
import stat
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from wake_daemon.core.alerts import ALERT_SENDER
from wake_daemon.core.fields import Json, counted
from wake_daemon.core.holds import RouteState
from wake_daemon.core.identities import find_seat
from wake_daemon.diagnosis.advice import RECONNECT, RESTART_UP, start_remedy
from wake_daemon.diagnosis.expiries import unread_expiries
from wake_daemon.diagnosis.snapshot import Snapshot
from wake_daemon.diagnosis.verdicts import full_disk
from wake_daemon.diagnosis.words import held_because, missing_route, route_trouble
from wake_daemon.errors import ConfigError
from wake_daemon.graph import inbox, surveys
from wake_daemon.hosts.hooks.failures import read_failures
from wake_daemon.receiver.manifest import load_manifest
from wake_daemon.receiver.record import RECORD_FILE
from wake_daemon.runtime.config_files import find_env_file, read_env_file
from wake_daemon.runtime.damage import is_damaged
from wake_daemon.runtime.settings import VARIABLES
from wake_daemon.state import history
from wake_daemon.state.saved import read_place
from wake_daemon.state.schema import STATE_FILE
from wake_daemon.times import DAY, format_time

FAULT, NOTE = "fault", "note"

_BROKEN = (RouteState.STUCK, RouteState.DEGRADED, RouteState.INVALID, RouteState.GONE)
_CATCH_UP_SECONDS = 2.0


class _Finding(NamedTuple):
    level: str
    problem: str
    remedy: str
    seat: str | None = None


def doctor(snapshot: Snapshot) -> Json:
    checks = (
        _files,
        _daemon,
        _routes,
        _tasks,
        _alerts,
        _expired,
        _graph_keys,
        _manifest,
        _hooks,
        _unrouted,
        _strays,
        _env_file,
    )
    findings = [finding for check in checks for finding in check(snapshot)]
    return {
        "ok": all(finding.level == NOTE for finding in findings),
        "findings": [each._asdict() for each in sorted(findings, key=lambda each: each.level)],
    }


def _files(snapshot: Snapshot) -> Iterator[_Finding]:
    settings = snapshot.settings
    remedies = {
        settings.state_dir / STATE_FILE: "Restart the daemon, which builds a new one.",
        settings.receiver_dir / RECORD_FILE: "Restart the receiver, which builds a new one.",
    }
    for path, remedy in remedies.items():
        if is_damaged(path):
            yield _Finding(FAULT, f"{path} is damaged.", remedy)
    blocked = full_disk(snapshot)
    if blocked:
        yield _Finding(FAULT, blocked.text, blocked.advice)


def _daemon(snapshot: Snapshot) -> Iterator[_Finding]:
    settings, started = snapshot.settings, snapshot.started
    if not snapshot.running:
        problem = f"No daemon is running on {settings.state_dir}."
        yield _Finding(FAULT, problem, start_remedy(settings.team))
    elif started and Path(started.graph).resolve() != settings.graph_path.resolve():
        problem = f"The daemon reads {started.graph}, and you use {settings.graph_path}."
        yield _Finding(FAULT, problem, "Set WAKE_GRAPH_DB in the env file, which both read.")
    elif snapshot.lag != 0 and not _catches_up(snapshot):
        problem = (
            f"The daemon is lagging, {counted(snapshot.lag or snapshot.head, 'log row')} behind."
        )
        remedy = "Look in its log for a full disk or a locked graph; else restart it."
        yield _Finding(FAULT, problem, remedy)


def _catches_up(snapshot: Snapshot) -> bool:
    """A working daemon is behind for moments at a time."""
    deadline = time.monotonic() + _CATCH_UP_SECONDS
    while time.monotonic() < deadline:
        if past := history.open_history(snapshot.settings.state_dir):
            with closing(past):
                place = read_place(past)
            if place and place.cursor.log_id >= snapshot.head:
                return True
        time.sleep(0.05)
    return False


def _routes(snapshot: Snapshot) -> Iterator[_Finding]:
    for view in snapshot.views:
        if trouble := route_trouble(view, snapshot.now):
            level, seat = FAULT if view.state in _BROKEN else NOTE, view.route.seat
            yield _Finding(level, f"{seat} is {view.label}: {trouble.cause}.", trouble.remedy, seat)


def _tasks(snapshot: Snapshot) -> Iterator[_Finding]:
    for task in snapshot.stalled_tasks():
        seat = task.next_mover
        problem = f"The task {task.id} is stalled: {seat} has not moved it for twelve periods."
        remedy = f"Write to {seat}, or have the owner run `wake-daemon task {task.id} Canceled`."
        yield _Finding(FAULT, problem, remedy, seat)


def _alerts(snapshot: Snapshot) -> Iterator[_Finding]:
    if snapshot.rules.owner is None:
        return
    owner = find_seat(snapshot.rules.owner, snapshot.seats)
    if owner is None:
        problem = f"WAKE_OWNER is {snapshot.rules.owner}, which is no seat, so it gets no alerts."
        yield _Finding(FAULT, problem, f"Run `wake-daemon seat add {snapshot.rules.owner}`.")
        return
    unread = inbox.count_unread(snapshot.db, owner, sender=ALERT_SENDER)
    if unread:
        problem = f"{owner} has {counted(unread, 'unread alert')}."
        yield _Finding(FAULT, problem, f"Run `wake-daemon check --as {owner}`.", owner)


def _expired(snapshot: Snapshot) -> Iterator[_Finding]:
    """Reading the mail clears the finding."""
    unread = Counter(
        (event.seat, held_because(state), NOTE if state == RouteState.PAUSED else FAULT)
        for event, state in unread_expiries(snapshot)
    )
    for (seat, cause, level), count in unread.items():
        missed = counted(count, "message")
        problem = f"{seat} was never woken for {missed}, which expired while {cause}."
        remedy = f"Have it read its inbox; `wake-daemon test-wake {seat}` asks it to."
        yield _Finding(level, problem, remedy, seat)


def _graph_keys(snapshot: Snapshot) -> Iterator[_Finding]:
    """A group may read them where the folder's setgid bit shows that this is meant."""
    graph = snapshot.settings.graph_path.resolve()
    shared = graph.parent.stat().st_mode & stat.S_ISGID
    too_open, mode = (0o006, "660") if shared else (0o066, "600")
    files = [path for path in (graph, Path(f"{graph}-wal")) if path.exists()]
    if exposed := [str(path) for path in files if path.stat().st_mode & too_open]:
        problem = "Other users who can reach the graph can read its signing keys."
        yield _Finding(FAULT, problem, f"Run `{shlex.join(['chmod', mode, *exposed])}`.")


def _manifest(snapshot: Snapshot) -> Iterator[_Finding]:
    """A route that this machine's receiver half knows will fail at its next wake."""
    path = snapshot.settings.manifest_path
    try:
        known = load_manifest(path)[1] if os.access(path, os.F_OK) else {}
    except ConfigError as error:
        problem = f"The receiver refuses its manifest: {error}"
        yield _Finding(FAULT, problem, "Mend it; no restart is needed.")
        return
    keys = {(each.seat, each.signing_key) for each in known.values()}
    for leader in (view.route.leader for view in snapshot.views if view.route.leader.served):
        remedy = (RESTART_UP if snapshot.in_team(leader.seat) else RECONNECT).format(
            seat=leader.seat
        )
        if leader.id in known and known[leader.id].signing_key != leader.signing_key:
            problem = f"{leader.seat} has the wrong signing key in {path}."
            yield _Finding(FAULT, problem, remedy, leader.seat)
        elif leader.id not in known and (leader.seat, leader.signing_key) in keys:
            problem = f"{leader.seat} is in {path} under a subscription that it no longer has."
            yield _Finding(FAULT, problem, remedy, leader.seat)


def _hooks(snapshot: Snapshot) -> Iterator[_Finding]:
    for failure in read_failures(snapshot.settings.receiver_dir):
        if snapshot.now - failure.at > DAY:
            continue
        whose = f"A hook of {failure.seat}" if failure.seat else "A hook"
        problem = f"{whose} failed at {format_time(failure.at)}: {failure.cause}."
        if failure.is_past:
            yield _Finding(NOTE, problem, "None is needed: it has worked since.", failure.seat)
        else:
            again = (
                "restart `wake-daemon up`"
                if snapshot.settings.team
                else "connect with --write again"
            )
            remedy = f"Mend that, or {again}. Then delete {failure.path}."
            yield _Finding(FAULT, problem, remedy, failure.seat)


def _unrouted(snapshot: Snapshot) -> Iterator[_Finding]:
    for seat in (each.id for each in snapshot.seats if not snapshot.takes_mail(each.id)):
        if snapshot.needs_no_route(seat):
            continue
        cause, remedy = missing_route(snapshot, seat)
        unread = inbox.count_unread(snapshot.db, seat)
        if snapshot.in_team(seat):
            yield _Finding(
                FAULT, f"{seat} is in the team, and has no route: {cause}.", remedy, seat
            )
        elif unread:
            problem = f"{seat} has {counted(unread, 'unread message')} and no route: {cause}."
            yield _Finding(NOTE, problem, remedy, seat)


def _strays(snapshot: Snapshot) -> Iterator[_Finding]:
    if orphans := surveys.count_orphans(snapshot.db):
        problem = f"Orphaned, with no SENT_TO edge and in no inbox: {counted(orphans, 'message')}."
        yield _Finding(NOTE, problem, "Their senders should send them again, to a registered seat.")
    for address, count in surveys.unseated_mail(snapshot.db):
        problem = f"{counted(count, 'message')} went to {address}, which wakes nobody."
        yield _Finding(NOTE, problem, "Tell the senders to write to a seat if they want an answer.")


def _env_file(_: Snapshot) -> Iterator[_Finding]:
    path = find_env_file()
    for name in read_env_file(path) if path else ():
        if name.startswith("WAKE_") and name not in VARIABLES:
            near = get_close_matches(name, VARIABLES, n=1)
            remedy = f"Did you mean {near[0]}?" if near else "Remove it."
            yield _Finding(NOTE, f"{name} in {path} is no setting.", remedy)
