"""`wake-daemon up`: make the graph match the team file, and run all of the team in one process."""

import os
import shutil
import socket
import sys
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager, closing
from dataclasses import replace
from pathlib import Path

from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.mail_server import TeamMail
from wake_daemon.config import teams
from wake_daemon.config.paths import own_command
from wake_daemon.config.settings import load_settings, paths_in_environment
from wake_daemon.config.teams import PORT_NAME, TEAM_FILE, FolderIdentity, Team
from wake_daemon.delivery.daemon.service import running_daemon
from wake_daemon.delivery.receiver.service import running_receiver
from wake_daemon.errors import ConfigError, WakeDaemonError
from wake_daemon.process.clock import wall_clock
from wake_daemon.process.files import make_private_folder
from wake_daemon.process.lifecycle import Service, background_tasks, run_until_signalled
from wake_daemon.process.locks import holding_lock, is_locked
from wake_daemon.process.logs import configure_logs, log
from wake_daemon.process.network import Address, address_of, listen
from wake_daemon.server.app import serving_wakes
from wake_daemon.server.mcp.transports import http_app
from wake_daemon.server.monitoring import monitored_daemon
from wake_daemon.storage.graph.connection import create_graph, open_graph
from wake_daemon.storage.state.schema import LOCK_FILE
from wake_daemon.team.live_roster import show_roster
from wake_daemon.team.reconcile import SeatReport, agents_of, read_checked, reconcile
from wake_daemon.team.watch import TeamWatch

# The daemon, the receiver, the agents and the mail tools are stopped one after another.
_STOP_WITHIN_SECONDS = 5


def up(here: Path) -> None:
    project = find_project(here)
    wanted = read_checked(project / TEAM_FILE)
    state_dir, graph = paths_in_environment()
    folder = state_dir or _folder_of(project)
    before = teams.read_team(folder)
    outside = {each.cwd for each in wanted.seats.values() if not each.cwd.is_relative_to(project)}
    team = Team(
        folder,
        project,
        graph or folder / "graph.sqlite",
        tuple(wanted.seats),
        wanted.defaults,
        workplaces=tuple(sorted(outside)),
        identity=FolderIdentity.of(project),
    )
    settings = load_settings(team)
    configure_logs(settings.log_level, settings.log_format)
    make_private_folder(folder)
    if is_locked(folder / "up.lock") or is_locked(folder / LOCK_FILE):
        advice = "`wake-daemon status` shows it"
        if before and before.project != project:
            advice = f"it was started in {before.project}, so stop that `up` and run this again"
        raise WakeDaemonError(f"the team of {project} is already up; {advice}")
    with holding_lock(folder / "up.lock", "up"), _listen(before.port if before else 0) as listener:
        team = replace(team, ports={PORT_NAME: address_of(listener).port})
        create_graph(team.graph, wall_clock())
        with closing(open_graph(team.graph, write=True)) as db:
            reports = reconcile(db, settings, team, wanted, before.seats if before else ())
        watch = TeamWatch(team, reports)
        watch.team.save()
        _report(reports)
        _hand_down(team)
        running = _running_team(watch, agents_of(wanted, team.graph), listener)
        run_until_signalled(running, stop_within=_STOP_WITHIN_SECONDS)
    if watch.graph_is_lost:
        raise ConfigError(
            f"the team has stopped, because {team.graph} was deleted with its mail;"
            " `wake-daemon up` starts it again with an empty mailbox"
        )


def find_project(here: Path) -> Path:
    """This folder, or else the project of the team that it is part of.

    A `wake.toml` further up is not enough, since it may be someone else's, and it names commands.
    One in a seat's `cwd` is only a copy, as in a git worktree, and must not start a second team.
    """
    has_file = (here / TEAM_FILE).is_file()  # a sandbox's placeholder of that name is a folder
    team = teams.team_at(here) if has_file else teams.team_around(here)
    if team is None and has_file:
        return here
    if team is None:
        raise ConfigError(
            f"there is no {TEAM_FILE} in {here}; `wake-daemon init --team` writes one"
        )
    if not team.project.exists():
        raise ConfigError(
            f"this folder's team had its project in {team.project}; run `wake-daemon up` where"
            f" that is now or, to end the team for good, delete {team.folder}"
        )
    return team.project


def _folder_of(project: Path) -> Path:
    """A team keeps its folder when its project moves, since its routes and agents name it."""
    team = teams.team_at(project)
    return team.folder if team else teams.free_folder_for(project)


@asynccontextmanager
async def _running_team(
    watch: TeamWatch, agents: Collection[AgentConfig], listener: socket.socket
) -> AsyncIterator[Service]:
    """Each part is opened before those that send to it, and closed after them."""
    team = watch.team
    settings, address = load_settings(team), address_of(listener)
    mail, monitoring = TeamMail(f"http://{address}/mcp"), settings.http_listen
    async with (
        running_receiver(settings, None, agents, mail) as receiver,
        serving_wakes(receiver, listener, http_app(settings, address, "core", mail)),
        monitored_daemon(settings, monitoring)
        if monitoring
        else running_daemon(settings) as daemon,
    ):

        async def announce() -> None:
            await daemon.wait_until_ready()
            log.info("team.ready", seats=list(team.seats), folder=str(team.folder), mail=mail.url)
            await show_roster(settings)

        async with background_tasks() as group:
            for work in (announce, watch.keep_record, watch.stop_if_graph_is_deleted):
                group.start_soon(work)
            yield daemon


def _listen(last_port: int) -> socket.socket:
    """The last start's port keeps the routes as they are. If it is taken, any free one will do."""
    try:
        return listen(Address("127.0.0.1", last_port))
    except WakeDaemonError:
        return listen(Address("127.0.0.1", 0))


def _report(reports: Sequence[SeatReport]) -> None:
    for report in reports:
        for path in report.changed_files:
            log.info("team.file_changed", seat=report.seat, path=path)
        if report.todo:
            log.warning("team.to_do", seat=report.seat, text="\n".join(report.todo))
        for problem in report.problems:
            log.error("team.seat_cannot_work", seat=report.seat, problem=problem)


def _hand_down(team: Team) -> None:
    """Whatever we start finds this team and this program, in whichever folder it runs."""
    os.environ["WAKE_STATE_DIR"], os.environ["WAKE_GRAPH_DB"] = str(team.folder), str(team.graph)
    if not shutil.which("wake-daemon"):
        scripts = Path(own_command()[0] if len(own_command()) == 1 else sys.executable).parent
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(scripts)])
