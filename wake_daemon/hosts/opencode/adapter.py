"""opencode: prompt a session through its HTTP API."""

import base64
import os
from pathlib import Path

import anyio
from pydantic import Field

from wake_daemon.agents.mail_server import mail_server_command, mail_server_variables
from wake_daemon.errors import Refused, SeatBusy
from wake_daemon.fields import Json, mapping
from wake_daemon.hosts.base import Adapter, BaseUrl, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.opencode.session import Session
from wake_daemon.hosts.opencode.turn_follower import TurnFollower
from wake_daemon.hosts.resources import Resources, status_of
from wake_daemon.hosts.settings_files import SettingsFiles, folder_named_by, read_settings
from wake_daemon.hosts.site import ConnectOptions, JsonEdit, Site
from wake_daemon.times import SECOND

_CONFIG_FILE = "opencode.json"


class OpencodeAdapter(Adapter):
    """Wakes one session of a running opencode, and records its turns."""

    name = "opencode-server"

    base_url: BaseUrl = "http://127.0.0.1:4096"
    session_id: str = Field(pattern=r"^[\w-]+$")
    password: str | None = None

    def problems(self) -> list[str]:
        match status_of(f"{self.base_url}/session/{self.session_id}", self._headers()):
            case 200:
                return []
            case None:
                return [f"No opencode answers at {self.base_url}."]
            case 401:
                return ["opencode wants its password: set OPENCODE_SERVER_PASSWORD, and connect."]
            case status:
                return [f"{self.base_url} has no session {self.session_id} (HTTP {status})."]

    async def follow(self, seat: str, resources: Resources) -> None:
        if self.graph:
            await TurnFollower(self._session(resources), seat, self.graph).run()

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        session = await self._session(resources).look_up()
        if self.graph:
            # Wait until the follower listens to a newly started server, or it would miss the turn.
            with anyio.move_on_after(self.attempt_timeout_ms / 2 / SECOND):
                await resources.following[wake.seat].wait()
            # opencode reads its configuration only as it starts, which may be before `--write`.
            server = _mail_server(wake.seat, self.graph, resources.team_folder)
            if session.folder and (name := _configured_name(Path(session.folder), server)):
                await session.ensure_mcp_server(name, server)
        activity = await session.activity()
        # A prompt joins a running turn at its next call of the model, and interrupts nothing.
        may_join = activity == "busy" and wake.is_urgent and self.graph
        if activity != "idle" and not may_join:
            raise SeatBusy("its session is at work")
        await resources.in_flight.take(
            wake, self.attempt_timeout_ms, lambda: session.prompt(wake.text)
        )

    def _session(self, resources: Resources) -> Session:
        return Session(resources, self.base_url, self._headers(), self.session_id)

    def _headers(self) -> dict[str, str]:
        login = base64.b64encode(f"opencode:{self.password}".encode()).decode()
        return {"Authorization": f"Basic {login}"} if self.password else {}


def _mail_server(seat: str, graph: Path, team_folder: Path | None) -> Json:
    command = mail_server_command(seat, team_folder)
    variables = mail_server_variables(seat, graph, team_folder)
    return {"type": "local", "command": command, "environment": variables}


def _configured_name(folder: Path, server: Json) -> str | None:
    """The name under which the project's file has exactly this server."""
    try:
        servers = mapping(read_settings(folder / _CONFIG_FILE).get("mcp"))
    except Refused:
        return None
    return next((name for name in servers if servers[name] == server), None)


def _settings(options: ConnectOptions, site: Site) -> Json:
    password = os.environ.get("OPENCODE_SERVER_PASSWORD") or None
    return {"baseUrl": options.server, "sessionId": options.target, "password": password}


def _files(site: Site, server_name: str) -> list[JsonEdit]:
    if site.graph is None:
        return []
    additions = {
        "mcp": {server_name: _mail_server(site.seat, site.graph, site.team_folder)},
        "permission": {f"{server_name}_*": "allow"},
    }
    return [JsonEdit(site.folder / _CONFIG_FILE, additions)]


def _reads(folder: Path) -> SettingsFiles:
    names = (_CONFIG_FILE, "opencode.jsonc")
    usual = folder_named_by("XDG_CONFIG_HOME", Path.home() / ".config") / "opencode"
    homes = (usual, Path.home() / ".opencode", folder_named_by("OPENCODE_CONFIG_DIR", usual))
    user = [usual / "config.json", *(home / name for home in homes for name in names)]
    user += map(Path, filter(None, [os.environ.get("OPENCODE_CONFIG")]))
    upwards = (folder, *folder.parents)  # outside git, opencode looks all the way up
    places = (each / inner for each in reversed(upwards) for inner in (".", ".opencode"))
    return SettingsFiles(tuple(user), tuple(place / name for place in places for name in names))


def _setup(site: Site) -> list[str]:
    return ["Keep opencode running on that address, as with `opencode --port 4096`."]


HOST = Host(
    OpencodeAdapter,
    target="session id",
    takes_server=True,
    settings=_settings,
    files=_files,
    reads=_reads,
    setup=_setup,
)
