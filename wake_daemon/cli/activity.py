"""Commands that show what the team did and said, and what it still has to do."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Annotated

import typer

from wake_daemon.agents import transcript as transcripts
from wake_daemon.agents.files import transcript_path
from wake_daemon.cli.common import AsJson, show
from wake_daemon.config.settings import Settings, load_settings
from wake_daemon.errors import Refused
from wake_daemon.fields import Json, compact
from wake_daemon.mailbox.seats import require_seat
from wake_daemon.process.clock import wall_clock
from wake_daemon.scheduling.inputs.identities import normalise
from wake_daemon.storage.graph.activity import TimeRange
from wake_daemon.times import MINUTE, epoch_ms, time_before
from wake_daemon.views import log as logbook
from wake_daemon.views.seats import owner_mail
from wake_daemon.views.snapshot import ChangeDetector, take_snapshot

app = typer.Typer()

Limit = Annotated[int, typer.Option(min=1, max=10**9, metavar="N", help="Show only the newest N.")]

# An event is dated before it is committed, so each look goes back over the one before it.
_OVERLAP = MINUTE
_MOST_IN_A_LOOK = 100_000


@app.command()
def log(
    since: Annotated[str, typer.Option(help="Such as 30m, 8h, 22:00 or 2030-01-31T18:00.")] = "8h",
    seat: Annotated[str | None, typer.Option(help="Only what concerns this seat.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until Ctrl-C.")] = False,
    limit: Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """Show what the team did: mail, wakes, turns, tasks and alerts."""
    from wake_daemon.cli.pages import LogPrinter

    settings, now = load_settings(), wall_clock()
    start = _start_of(since, now)
    with take_snapshot(settings, now) as snapshot:
        stretch = TimeRange(start, now, require_seat(snapshot.db, seat) if seat else None)
        result, mail = logbook.log(snapshot, stretch, limit), owner_mail(snapshot)
        page = LogPrinter(each.id for each in snapshot.seats)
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
                whole = TimeRange(start, snapshot.now, stretch.seat)
                result["summary"] = logbook.summary(snapshot, whole)
        page.end(result)


@app.command()
def tasks(
    everything: Annotated[bool, typer.Option("--all", help="Also those that have ended.")] = False,
    limit: Limit = 1000,
    as_json: AsJson = False,
) -> None:
    """List the open tasks, and whose move it is."""
    from wake_daemon.cli.pages import print_tasks
    from wake_daemon.views.status import tasks as list_tasks

    with take_snapshot(load_settings(), wall_clock()) as snapshot:
        result = list_tasks(snapshot, only_open=not everything, limit=limit)
    if as_json:
        show(result, as_json)
    else:
        print_tasks(result, only_open=not everything)


@app.command()
def transcript(
    seat: str,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing what is added.")] = False,
) -> None:
    """Show what an agent that the receiver runs has said and done."""
    settings, name = load_settings(), normalise(seat)
    # A route that was imported from another machine has no graph.
    paths = [transcript_path(settings.receiver_dir, name, g) for g in (settings.graph_path, None)]
    found = [path for path in paths if transcripts.exists(path)]
    if not found:
        absence = f"{name} has no transcript yet. One begins when the receiver runs its agent"
        if not follow and settings.team:
            raise Refused(f"{absence}, at its first wake. An agent that you open has none")
        if not follow:
            raise Refused(f"{absence}, after `connect --run` or `connect --host acp`")
        typer.echo(f"{absence}; waiting for that.", err=True)
    for text in transcripts.read(transcripts.wait_for_one(paths), follow=follow):
        print(text, end="", flush=True)


def _start_of(since: str, now: int) -> int:
    start = time_before(since, now)
    if start is not None:
        return max(0, start)
    try:
        return max(0, epoch_ms(datetime.fromisoformat(since).astimezone()))
    except (ValueError, OverflowError):
        raise Refused(
            f"--since {since[:40]!r} is no length such as 30m, 8h or 2d, and no time such as"
            " 22:00 or 2030-01-31T18:00"
        ) from None


def _new_events(settings: Settings, shown: TimeRange, result: Json) -> Iterator[list[Json]]:
    """What happens after the `result` that was shown, each event once."""
    changes, looked_at = ChangeDetector(settings), shown.until
    known = set(map(compact, result["events"]))
    # What the limit left out of that result is not new.
    left_out_until = result["events"][0]["at"] if result["truncated"] else ""
    while True:
        time.sleep(0.5)
        now = wall_clock()
        if not changes.may_have_changed(now):
            continue
        with take_snapshot(settings, now) as snapshot:
            stretch = TimeRange(max(shown.since, looked_at - _OVERLAP), now, shown.seat)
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
