"""`tmux`: paste the text into the agent's pane, and then press Enter."""

import re
import secrets
import subprocess
from typing import NamedTuple

import anyio
from pydantic import Field

from wake_daemon.config.arguments import Argument, PathArgument
from wake_daemon.config.paths import user_path
from wake_daemon.errors import HandoverFailed, SeatBusy
from wake_daemon.fields import Json
from wake_daemon.hosts.base import Adapter, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.screen import why_busy
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.times import SECOND

_SHELL = re.compile(r"-?(.*/)?((a|ba|c|da|fi|k|mk|pw|tc|xon|z)?sh|elvish|nu)")
_TYPING_SECONDS = 5  # a person counts as typing for this long after a key
_PASTE_TIMEOUT_SECONDS = 5
_ENTER_AFTER_SECONDS = 0.3
_ASK_TIMEOUT_SECONDS = 3

# A restarted server gives out the same pane ids again, so a pane is known together with its server.
_PANE_FORMAT = (
    "#{pane_id} #{pid}-#{start_time} #{pane_dead}#{pane_input_off} #{pane_in_mode} "
    "#{session_windows}x#{window_panes} #{cursor_x} #{cursor_y}\n"
    "#{session_name}\n#{pane_current_command}"
)


class Pane(NamedTuple):
    """What tmux says of a pane."""

    id: str
    server: str
    session: str
    command: str
    takes_input: bool
    in_mode: bool  # such as copy mode
    is_alone: bool  # in its session
    cursor: tuple[int, int]

    def check(self) -> None:
        if not self.takes_input:
            raise HandoverFailed("its pane is dead or takes no input")
        if _SHELL.fullmatch(self.command):
            raise HandoverFailed(f"its pane runs a shell ({self.command}), so the agent has exited")


class TmuxAdapter(Adapter):
    """Wakes any agent that runs in a terminal, by typing as a person would.

    With neither `tmux_pane` nor `tmux_fallback`, a session's name means its active pane.
    """

    name = "tmux"

    tmux_session: str = Field(pattern=r"^[^\x00-\x1f;]+$")  # or a pane id, or session:window.pane
    tmux_socket: PathArgument | None = None
    tmux_pane: str | None = Field(None, pattern=r"^%\d+@[\d-]+$")  # as pane id@server
    tmux_fallback: Argument | None = None  # a one-pane session to use if that pane is gone

    def problems(self) -> list[str]:
        try:
            self._find_pane().check()
        except HandoverFailed as reason:
            return [f"A wake for {self.tmux_session} would fail: {reason}."]
        return []

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        pane = await anyio.to_thread.run_sync(self._find_pane, abandon_on_cancel=True)
        pane.check()
        if pane.in_mode:
            raise SeatBusy("its pane is in copy mode")
        clients = await self._tmux("list-clients", "-F", "#{pane_id} #{client_activity}")
        for client in clients.splitlines():
            looking_at, _, last_key = client.partition(" ")
            since_key = resources.clock() / SECOND - int(last_key)
            if looking_at == pane.id and since_key < _TYPING_SECONDS:
                raise SeatBusy("a person is typing in its pane")
        reason = why_busy(await self._tmux("capture-pane", "-pe", "-t", pane.id), *pane.cursor)
        if reason:
            raise SeatBusy(reason)
        # The attempt's timeout must not come between the text and its Enter: the text would stay
        # in the pane, and each retry would add to it.
        with anyio.fail_after(_PASTE_TIMEOUT_SECONDS, shield=True):
            await self._paste(pane.id, wake.text, "-p")
            await _pause_before_enter()
            # If the agent has just exited, a shell would get Enter.
            _read_pane(await self._tmux(*_describing(pane.id))).check()
            await self._paste(pane.id, "\r")

    def _find_pane(self) -> Pane:
        if not (self.tmux_pane or self.tmux_fallback):
            return _look_up(self.tmux_socket, self.tmux_session)
        pane = _connected_pane(self.tmux_socket, self.tmux_pane)
        if pane:
            return pane
        if not self.tmux_fallback:
            raise HandoverFailed("the pane that was connected is gone; connect again")
        pane = _look_up(self.tmux_socket, self.tmux_fallback)
        if not pane.is_alone:
            raise HandoverFailed(
                "its session has several panes, and none was connected; connect again"
            )
        return pane

    async def _paste(self, pane: str, text: str, *flags: str) -> None:
        """We paste, as `send-keys` reads words as key names and loses its keys in copy mode."""
        buffer = f"wake-{secrets.token_hex(8)}"
        paste = ("paste-buffer", *flags, "-d", "-b", buffer, "-t", pane)
        await self._tmux("load-buffer", "-b", buffer, "-", ";", *paste, stdin=text.encode())

    async def _tmux(self, *arguments: str, stdin: bytes | None = None) -> str:
        command = [*_client(self.tmux_socket), *arguments]
        return _output(await anyio.run_process(command, input=stdin, check=False))


def _client(socket: str | None) -> list[str]:
    """Without -u, a receiver that has no locale would be shown `_` for each prompt sign."""
    return ["tmux", "-u", *(("-S", socket) if socket else ())]


def _output(done: subprocess.CompletedProcess[bytes]) -> str:
    if done.returncode:
        raise HandoverFailed(f"tmux: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def _describing(target: str) -> list[str]:
    """The tmux arguments that describe the pane of exactly this target."""
    target = target.removeprefix("=")
    if not target.startswith("%"):  # a bare `agent-1` would also match `agent-10`
        target = f"={target}{'' if ':' in target else ':'}"
    # `display-message` alone falls back to some other pane when its target is missing.
    return ["has-session", "-t", target, ";", "display-message", "-p", "-t", target, _PANE_FORMAT]


def _read_pane(description: str) -> Pane:
    words, session, command = description.removesuffix("\n").split("\n", 2)
    pane_id, server, dead_or_off, in_mode, layout, column, row = words.split()
    states = (dead_or_off == "00", in_mode != "0", layout == "1x1")
    return Pane(pane_id, server, session, command, *states, (int(column), int(row)))


def _look_up(socket: str | None, target: str) -> Pane:
    command = [*_client(socket), *_describing(target)]
    try:
        done = subprocess.run(
            command, capture_output=True, timeout=_ASK_TIMEOUT_SECONDS, check=False
        )
    except subprocess.TimeoutExpired:
        raise HandoverFailed("the tmux server does not answer") from None
    except (OSError, ValueError) as error:
        raise HandoverFailed(f"cannot run tmux: {error}") from None
    return _read_pane(_output(done))


def _connected_pane(socket: str | None, connected: str | None) -> Pane | None:
    """The pane that `connect` noted, or None if it is gone."""
    if not connected:
        return None
    pane_id, _, server = connected.partition("@")
    try:
        pane = _look_up(socket, pane_id)
    except HandoverFailed:
        return None
    return pane if pane.server == server else None


async def _pause_before_enter() -> None:
    """Some agents take an Enter that comes together with the text as a newline within it."""
    await anyio.sleep(_ENTER_AFTER_SECONDS)


def _settings(options: ConnectOptions, site: Site) -> Json:
    socket = options.server and str(user_path(options.server))
    settings: Json = {"tmuxSession": options.target, "tmuxSocket": socket}
    if site.graph is None or options.target is None:  # an exported route's pane is elsewhere
        return settings
    is_session = not options.target.startswith("%") and ":" not in options.target
    fallback = options.target if is_session else None
    # Connecting again must not move the seat to whichever pane of its session is active by now.
    is_unchanged = all(site.earlier.get(name) == value for name, value in settings.items())
    kept = _connected_pane(socket, site.earlier.get("tmuxPane") if is_unchanged else None)
    if kept and is_session:
        return settings | {"tmuxPane": site.earlier["tmuxPane"], "tmuxFallback": fallback}
    try:
        pane = _look_up(socket, options.target)
    except HandoverFailed:
        return settings | {"tmuxFallback": fallback}
    # A session with several panes is no fallback, since the last pane left may be another agent's.
    fallback = pane.session if pane.is_alone else fallback
    return settings | {"tmuxPane": f"{pane.id}@{pane.server}", "tmuxFallback": fallback}


def _setup(site: Site) -> list[str]:
    return ["Start the agent in that pane. A pane that shows a shell is never typed into."]


HOST = Host(
    TmuxAdapter,
    target="session or pane",
    takes_server=True,
    settings=_settings,
    metadata_settings=("tmuxSession",),
    setup=_setup,
)
