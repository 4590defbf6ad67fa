"""Commands that show what the team did, and what it still has to do."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated

import typer

from wake_daemon.cli.common import AsJson, show
from wake_daemon.core.fields import Json, compact
from wake_daemon.diagnosis import log as logbook
from wake_daemon.diagnosis.changes import Changes
from wake_daemon.diagnosis.owner import owner_mail
from wake_daemon.diagnosis.snapshot import take_snapshot
from wake_daemon.errors import Refused
from wake_daemon.graph.activity import Stretch
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.runtime.clock import wall_clock
from wake_daemon.runtime.settings import Settings, load_settings
from wake_daemon.times import MINUTE, epoch_ms, parse_length

app = typer.Typer()

Limit = Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="Show only the newest N.")]

# An event is dated before it is committed, so each look goes back over the one before it.
_OVERLAP = MINUTE
_MOST_IN_A_LOOK = 100_000


@app.command()
def log(
    since: Annotated[str, typer.Option(help="Such as 30m, 8h, 2d or 2030-01-31T18:00.")] = "8h",
    seat: Annotated[str | None, typer.Option(help="Only what concerns this seat.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    limit: Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """Show what the team did: mail, wakes, turns, tasks and alerts."""
    from wake_daemon.cli.log_page import LogPage

    settings, now = load_settings(), wall_clock()
    start = _start_of(since, now)
    with take_snapshot(settings, now) as snapshot:
        stretch = Stretch(start, now, require_seat(snapshot.db, seat) if seat else None)
        result, mail = logbook.log(snapshot, stretch, limit), owner_mail(snapshot)
        page = LogPage(each.id for each in snapshot.seats)
    if as_json and not follow:
        show(result | {"owner": mail and mail.as_json()}, as_json)
    elif as_json:
        with suppress(KeyboardInterrupt):
            _print_json_lines(result["events"])
            for events in _new_events(settings, stretch, result):
                _print_json_lines(events)
    else:
        page.begin(result, mail, now)
        if follow:
            with suppress(KeyboardInterrupt):
                for events in _new_events(settings, stretch, result):
                    page.add(events)
            with take_snapshot(settings, wall_clock()) as snapshot:
                whole = Stretch(start, snapshot.now, stretch.seat)
                result["summary"] = logbook.summary(snapshot, whole)
        page.end(result)


@app.command()
def tasks(
    everything: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    limit: Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """List the open tasks, and whose move it is."""
    from wake_daemon.cli.task_page import print_tasks
    from wake_daemon.diagnosis.tasks import tasks as list_tasks

    with take_snapshot(load_settings(), wall_clock()) as snapshot:
        result = list_tasks(snapshot, only_open=not everything, limit=limit)
    if as_json:
        show(result, as_json)
    else:
        print_tasks(result, only_open=not everything)


def _start_of(since: str, now: int) -> int:
    length = parse_length(since)
    if length is not None:
        return max(0, now - length)
    try:
        return max(0, epoch_ms(datetime.fromisoformat(since).astimezone()))
    except (ValueError, OverflowError):
        raise Refused(
            f"--since {since[:40]!r} is no length such as 30m, 8h or 2d, and no time such as"
            " 2030-01-31T18:00"
        ) from None


def _new_events(settings: Settings, shown: Stretch, result: Json) -> Iterator[list[Json]]:
    """What happens after the `result` that was shown, each event once."""
    changes, looked_at = Changes(settings), shown.until
    known = set(map(compact, result["events"]))
    # What the limit left out of that result is not new.
    left_out_until = result["events"][0]["at"] if result["truncated"] else ""
    while True:
        time.sleep(0.5)
        now = wall_clock()
        if not changes.is_worth_a_look(now):
            continue
        with take_snapshot(settings, now) as snapshot:
            stretch = Stretch(max(shown.since, looked_at - _OVERLAP), now, shown.seat)
            found = {compact(e): e for e in logbook.events(snapshot, stretch, _MOST_IN_A_LOOK)}
        yield [
            event
            for key, event in found.items()
            if key not in known and event["at"] > left_out_until
        ]
        known, looked_at = set(found), now


def _print_json_lines(events: list[Json]) -> None:
    for event in events:
        print(json.dumps(event), flush=True)
