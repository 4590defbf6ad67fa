"""Subscribing a seat, and giving its route to a receiver. Doing either again changes nothing."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from wake_daemon.agents.mail_server import MAIL_SERVER
from wake_daemon.config.settings import RECEIVER_ADDRESS, Settings
from wake_daemon.errors import Refused
from wake_daemon.fields import Json
from wake_daemon.hosts.connect.entries import entries_of, merge_route
from wake_daemon.hosts.connect.host_files import FileReport, paste_lines, update_files
from wake_daemon.hosts.connect.options import FIELD, Choices, choose, read_choices, route_settings
from wake_daemon.hosts.connect.planning import hooks_reach, plan_edits
from wake_daemon.hosts.manifest import read_route
from wake_daemon.hosts.registry import host_for
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.mailbox import seats, subscriptions
from wake_daemon.mailbox.caller import Caller
from wake_daemon.scheduling.inputs.identities import find_seat, normalise
from wake_daemon.scheduling.inputs.routes import (
    Route,
    Subscription,
    group_routes,
    read_subscription,
)
from wake_daemon.storage.daemon_key import DaemonKey
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph

DEFAULT_URL = f"http://{RECEIVER_ADDRESS}/wake"

# A grant is rarely worth a turn of its own, so that trigger is left to `subscription add`.
_TRIGGERS = ("SENT_TO_ME", "TASK_STATE_CHANGED")


@dataclass(frozen=True, slots=True)
class ConnectRequest:
    """What `connect` was asked for. Whatever is None keeps the value that it had."""

    seat: str
    host: str | None
    options: ConnectOptions
    folder: Path
    family: str | None = None
    url: str | None = None
    tuning: Json = field(default_factory=dict)  # metadata such as `pace`
    run: bool | None = None
    write: bool = False  # edit the host's own files
    keep_options: bool = True  # those of the host's that are left out


@dataclass(frozen=True, slots=True)
class ConnectResult:
    """A subscribed seat, the manifest entry that wakes it, and what is left to do."""

    seat: str
    host: str
    subscription_id: str
    entry: Json
    has_other_routes: bool
    changed: bool = False
    changed_files: Collection[str] = ()
    todo: Collection[str] = ()

    def warnings(self) -> list[str]:
        """What would make a wake fail now, such as a target that does not exist."""
        return read_route(self.entry).adapter.problems()


def connect(db: Graph, settings: Settings, routes: Json, request: ConnectRequest) -> ConnectResult:
    """Connect a seat to the receiver whose manifest has these `routes`, which are changed."""
    seat = _seat_name(db, request)
    old_ids = entries_of(routes, seat, _subscriptions(db, seat), settings.graph_path)
    old_entry = routes[old_ids[0]] if old_ids else None
    # Everything is checked first, so that a refusal leaves nothing written.
    choices = choose(request.host, request.options, request.run, old_entry, request.folder)
    if not request.keep_options:
        choices = replace(choices, options=request.options)
    team_folder = settings.team.folder if settings.team else None
    site = Site(
        seat, choices.folder, settings.graph_path, settings.receiver_dir, team_folder=team_folder
    )
    host_settings = route_settings(choices, site, old_entry)
    check_folder_is_free(routes, old_ids, choices, site)
    host = host_for(choices.host, run=choices.options.run)
    edits = plan_edits(host, site, choices.written)
    leader_id, key, has_other_routes = _subscribe(
        db, settings, seat, old_ids, request.url, request.tuning, request.family
    )

    files = FileReport(list(choices.written))
    if request.write:
        files = update_files(edits, choices.written)
    else:
        for edit in edits:
            files.todo += paste_lines(edit, f"Merge this into {edit.path}, or add --write:")
    entry = {
        "agentIdentity": seat,
        **key,
        **host_settings,
        FIELD: replace(choices, written=files.written).as_json(),
    }
    for old_id in old_ids[:1] if leader_id not in old_ids else ():
        del routes[old_id]
    changed = merge_route(routes, leader_id, entry)
    todo = [*files.todo, *host.setup(site)]
    return ConnectResult(
        seat, choices.host, leader_id, entry, has_other_routes, changed, files.changed, todo
    )


def connect_with_adapter(
    db: Graph, settings: Settings, routes: Json, seat: str, adapter: str, url: str, tuning: Json
) -> tuple[str, FileReport]:
    """Give a seat a route that names an adapter and has no host options, as a team's agents do.

    Whatever the seat's earlier route wrote into a host's files is taken out. The result is the
    route's subscription id, and what became of those files.
    """
    seat = seats.require_seat(db, seat)
    old_ids = entries_of(routes, seat, _subscriptions(db, seat), settings.graph_path)
    leader_id, key, _ = _subscribe(db, settings, seat, old_ids, url, tuning)
    files = _undo_writes([routes.pop(each) for each in old_ids])
    routes[leader_id] = {
        "agentIdentity": seat,
        **key,
        "harnessTargetMetadata": {"adapter": adapter},
        "adapterConfig": {"graph": str(settings.graph_path)},
    }
    return leader_id, files


def export(db: Graph, settings: Settings, request: ConnectRequest) -> ConnectResult:
    """Subscribe a seat for a receiver on another machine, so its entry names no local path."""
    if request.write:
        raise Refused("--write edits files on this machine, so it does not go with --export")
    seat = _seat_name(db, request)
    choices = choose(request.host, request.options, request.run, None, request.folder)
    site = Site(seat, choices.folder, None, settings.receiver_dir)
    host_settings = route_settings(choices, site, None)
    host_settings["adapterConfig"].pop("cwd", None)
    leader_id, key, has_other_routes = _subscribe(
        db, settings, seat, (), request.url, request.tuning, request.family
    )
    entry = {"agentIdentity": seat, **key} | host_settings
    return ConnectResult(seat, choices.host, leader_id, entry, has_other_routes)


def disconnect(caller: Caller, routes: Json, graph: Path) -> tuple[int, FileReport]:
    """Remove the seat's webhook subscriptions, their entries, and what `--write` put in files."""
    own = _subscriptions(caller.db, caller.seat)
    old = [routes.pop(each) for each in entries_of(routes, caller.seat, own, graph)]
    doomed = [each.id for each in own if each.webhook]
    for subscription_id in doomed:
        subscriptions.unsubscribe(caller, subscription_id)
    return len(doomed), _undo_writes(old)


def _undo_writes(entries: Collection[Json]) -> FileReport:
    """Take out of the hosts' files what `--write` added for these manifest entries."""
    noted = filter(None, map(read_choices, entries))
    return update_files([], [each for choices in noted for each in choices.written])


def _seat_name(db: Graph, request: ConnectRequest) -> str:
    """A seat that `--family` will register is not looked for."""
    name = find_seat(normalise(request.seat), rows.identities(db)) or request.seat
    return normalise(name) if request.family else seats.require_seat(db, name)


def check_folder_is_free(
    routes: Json, own_ids: Collection[str], choices: Choices, site: Site
) -> None:
    """A host reads its hooks and its mail server from the folder, and each names one seat."""
    host = host_for(choices.host, run=False)
    has_files = not choices.options.run and bool(host.files(site, MAIL_SERVER))
    for entry_id, entry in routes.items():
        other = None if entry_id in own_ids else read_choices(entry)
        if not other or other.host != choices.host:
            continue
        is_same_folder = other.folder.resolve() == choices.folder.resolve()
        if not (is_same_folder or (has_files and hooks_reach(host, site, other.folder))):
            continue
        if host.files_bind_run_agents:
            clashes = bool(other.written) or (has_files and other.options.run)
        else:
            clashes = bool(other.written) and has_files
        if clashes:
            state = "open" if other.written else "run"
            or_run = "" if host.files_bind_run_agents else ", or have it run for you with --run"
            raise Refused(
                f"{entry['agentIdentity']} is already {state} in {choices.host} in"
                f" {other.folder}, whose settings can name only one seat. Connect {site.seat}"
                f" from a folder of its own, such as a git worktree{or_run}"
            )


def _subscribe(
    db: Graph,
    settings: Settings,
    seat: str,
    served_here: Collection[str],
    url: str | None,
    tuning: Json,
    family: str | None = None,
) -> tuple[str, Json, bool]:
    """The route's id, the key for its manifest entry, and whether the seat has other routes.

    A new route is signed with the daemon's key, except in Neo's graph: there the sender may be Neo,
    which knows only HMAC. A route that already has an HMAC key keeps it.

    A route that is already `served_here`, by id, keeps its URL or moves to the one that is given.
    """
    before, daemon_key = _routes(db, seat), DaemonKey(settings)
    here = [
        route for route in before if any(each.id in served_here for each in route.subscriptions)
    ]
    url = url or (here[0].leader.url if here else DEFAULT_URL)
    metadata = {"url": url} | tuning
    subscriptions.check_metadata(metadata)
    kept = [route.leader for route in before if route.leader.url == url or route in here]
    if any(each.uses_daemon_key for each in kept) or (db.ours and not kept):
        daemon_key.public_key()  # a key that cannot be had is refused before anything is written
    if family:
        seats.add_seat(db, seat, family)
    caller = Caller(db, seat)
    for each in (each for route in here for each in route.subscriptions if each.url != url):
        subscriptions.update(caller, each.id, None, None, {"url": url})
    for trigger in _TRIGGERS:
        joined = subscriptions.subscribe(
            caller, trigger, None, metadata, use_daemon_key=db.ours
        ).subscription_id
    routes = _routes(db, seat)
    leader = next(route.leader for route in routes if joined in route.ref.subscription_ids)
    if leader.uses_daemon_key:
        return leader.id, {"publicKey": daemon_key.public_key()}, len(routes) > 1
    return leader.id, {"signingKey": leader.signing_key}, len(routes) > 1


def _subscriptions(db: Graph, seat: str) -> list[Subscription]:
    return [read_subscription(row.id, row.properties) for row in rows.subscription_rows(db, seat)]


def _routes(db: Graph, seat: str) -> list[Route]:
    return group_routes(_subscriptions(db, seat))
