"""Making a team's graph and manifest match its file. Doing it again changes nothing."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import permutations

from wake_daemon.config.settings import Settings
from wake_daemon.config.teams import OWNER, TEAM_FILE
from wake_daemon.errors import Refused
from wake_daemon.fields import Json
from wake_daemon.hosts.connect import connect as connecting
from wake_daemon.hosts.manifest import editing
from wake_daemon.mailbox import seats, subscriptions
from wake_daemon.mailbox.caller import Caller
from wake_daemon.process.clock import wall_clock
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import Graph
from wake_daemon.team.team_file import SeatSpec, TeamFile
from wake_daemon.times import format_time


@dataclass(frozen=True, slots=True)
class SeatReport:
    """What the person should know of one seat at the start."""

    seat: str
    problems: Collection[str] = ()  # each keeps it from working, and has its remedy
    changed_files: Collection[str] = ()
    todo: Collection[str] = ()


def reconcile(
    db: Graph, settings: Settings, wanted: TeamFile, seats_before: Collection[str], url: str
) -> list[SeatReport]:
    """`url` is the team's own receiver."""
    names = [spec.seat for spec in wanted.seats]
    _set_seat(db, OWNER, {"accountType": "human", "role": "The person in charge."})
    for spec in wanted.seats:
        _set_seat(db, spec.seat, {"modelFamily": spec.family, "role": spec.role, "inTeam": True})
    _let_write_to_each_other(db, [OWNER, *names])
    dropped = [seat for seat in seats_before if seat not in names]
    with editing(settings.manifest_path) as routes:
        # First, since a seat that takes another's place may need its files.
        reports = [*_disconnect(db, settings, routes, dropped + [OWNER] * (not wanted.notify))]
        for spec in (*wanted.seats, *filter(None, [wanted.notify])):
            reports.append(_connect(db, settings, routes, spec, url))
    for seat in dropped:
        if any(each.id == seat for each in rows.identities(db)):  # a removed seat stays removed
            _set_seat(db, seat, {"role": None, "inTeam": None})
    return reports


def _set_seat(db: Graph, seat: str, properties: Json) -> None:
    seats.add_seat(db, seat, None)
    with db.transaction():
        node = rows.get_node(db, seat, "AgentIdentity")
        if node and any(node.properties.get(name) != properties[name] for name in properties):
            rows.amend(db, node, properties)


def _let_write_to_each_other(db: Graph, team: Collection[str]) -> None:
    """The grants are marked as seen, or each agent's first check would list them as news."""
    stamp = format_time(wall_clock())
    with db.transaction():
        for writer, reader in permutations(team, 2):
            if not rows.edges_between(db, writer, "CAN_REPLY_TO", reader):
                grant = {"grantedAt": stamp, "seenAt": stamp, "userId": rows.owner(reader)}
                rows.add_edge(db, writer, "CAN_REPLY_TO", reader, grant)


def _disconnect(
    db: Graph, settings: Settings, routes: Json, names: Collection[str]
) -> Iterator[SeatReport]:
    """Only routes to the team's own receiver count: the owner may have added one elsewhere."""
    connected = {entry["agentIdentity"] for entry in routes.values()}
    for seat in connected.intersection(names):
        _, files = connecting.disconnect(Caller(db, seat), routes, settings.graph_path)
        yield SeatReport(seat, changed_files=files.changed, todo=files.todo)


def _connect(db: Graph, settings: Settings, routes: Json, spec: SeatSpec, url: str) -> SeatReport:
    choices = spec.choices
    request = connecting.ConnectRequest(
        spec.seat,
        choices.host,
        choices.options,
        choices.folder,
        url=spec.url or url,
        tuning=spec.tuning,
        run=choices.options.run,
        write=spec.write,
        keep_options=False,
    )
    try:
        if not choices.folder.is_dir():
            raise Refused(f"Its cwd {choices.folder} is no folder. Create it, or change cwd")
        made = connecting.connect(db, settings, routes, request)
    except Refused as refusal:
        # A route of an earlier start would wake it in a way that the file no longer asks for.
        for _ in _disconnect(db, settings, routes, [spec.seat]):
            pass
        return SeatReport(spec.seat, [f"{refusal}."])
    _reset_tuning(Caller(db, spec.seat), made.subscription_id, spec.tuning)
    if spec.seat == OWNER:
        del routes[made.subscription_id]["adapterConfig"]["graph"]  # a notification is no turn
    # An agent's set-up needs telling only when it has changed.
    todo = made.todo if made.changed or made.changed_files else ()
    problems = made.warnings()
    if choices.host == "exec":  # any other host knows its own remedy
        key = "notify" if spec.seat == OWNER else "its command"
        problems = [f"{each} Install it, or change {key} in {TEAM_FILE}." for each in problems]
    return SeatReport(spec.seat, problems, made.changed_files, todo)


def _reset_tuning(caller: Caller, leader_id: str, tuning: Json) -> None:
    """`connect` keeps a setting that is left out, and the file is the whole truth."""
    own = subscriptions.list_subscriptions(caller)
    url = next(each.metadata["url"] for each in own if each.subscription_id == leader_id)
    for each in own:
        stale = {name: None for name in tuning if tuning[name] is None and name in each.metadata}
        if stale and each.metadata.get("url") == url:
            subscriptions.update(caller, each.subscription_id, None, None, stale)
