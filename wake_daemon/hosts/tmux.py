"""`tmux`: paste the text into the agent's pane, and then Enter."""

import re
import secrets
from pathlib import Path

import anyio
from pydantic import Field

from wake_daemon.core.fields import Json
from wake_daemon.hosts.base import Adapter, Argument, Host
from wake_daemon.hosts.handover import Busy, Failed, Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import ConnectOptions, Site
from wake_daemon.times import SECOND

_SHELL = re.compile(r"-?(.*/)?((a|ba|c|da|fi|k|mk|pw|tc|xon|z)?sh|elvish|nu)")
_TYPING_SECONDS = 5  # a person counts as typing for this long after a key
_PASTE_TIMEOUT_SECONDS = 5
_ENTER_AFTER_SECONDS = 0.3
_PANE_FORMAT = "#{pane_id} #{pane_dead} #{pane_input_off} #{pane_in_mode} #{pane_current_command}"


class TmuxAdapter(Adapter):
    """Wakes any agent that runs in a terminal, by typing as a person would."""

    name = "tmux"

    tmux_session: str = Field(pattern=r"^[^\x00-\x1f;]+$")  # or a pane id, or session:window.pane
    tmux_socket: Argument | None = None

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        pane, in_mode = await self._check_pane(self._exact_target())
        if in_mode:
            raise Busy("its pane is in copy mode")
        clients = await self._tmux("list-clients", "-F", "#{pane_id} #{client_activity}")
        for client in clients.splitlines():
            looking_at, _, last_key = client.partition(" ")
            if looking_at == pane and resources.clock() / SECOND - int(last_key) < _TYPING_SECONDS:
                raise Busy("a person is typing in its pane")
        # The attempt's timeout must not come between the text and its Enter: the text would stay
        # in the pane, and each retry would add to it.
        with anyio.fail_after(_PASTE_TIMEOUT_SECONDS, shield=True):
            await self._paste(pane, wake.text, "-p")
            await _pause_before_enter()
            await self._check_pane(pane)  # if the agent has just exited, a shell would get Enter
            await self._paste(pane, "\r")

    def _exact_target(self) -> str:
        """A bare `agent-1` would also match `agent-10`."""
        target = self.tmux_session.removeprefix("=")
        return target if target.startswith("%") else f"={target}{'' if ':' in target else ':'}"

    async def _check_pane(self, target: str) -> tuple[str, bool]:
        """The id of a pane that may be typed into, and whether it is in a mode such as copy."""
        # `display-message` alone falls back to some other pane when its target is missing.
        found = await self._tmux(
            "has-session", "-t", target, ";", "display-message", "-p", "-t", target, _PANE_FORMAT
        )
        pane, dead, input_off, in_mode, command = found.removesuffix("\n").split(" ", 4)
        if dead == "1" or input_off == "1":
            raise Failed("its pane is dead or takes no input")
        if _SHELL.fullmatch(command):
            raise Failed(f"its pane runs a shell ({command}), so the agent has exited")
        return pane, in_mode != "0"

    async def _paste(self, pane: str, text: str, *flags: str) -> None:
        """`send-keys` would read words as key names, and lose its keys to a mode entered since."""
        buffer = f"wake-{secrets.token_hex(8)}"
        paste = ("paste-buffer", *flags, "-d", "-b", buffer, "-t", pane)
        await self._tmux("load-buffer", "-b", buffer, "-", ";", *paste, stdin=text.encode())

    async def _tmux(self, *arguments: str, stdin: bytes | None = None) -> str:
        server = ("-S", self.tmux_socket) if self.tmux_socket else ()
        done = await anyio.run_process(["tmux", *server, *arguments], input=stdin, check=False)
        if done.returncode:
            raise Failed(f"tmux: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout.decode(errors="replace")


async def _pause_before_enter() -> None:
    """Some agents take an Enter that comes together with the text as a newline within it."""
    await anyio.sleep(_ENTER_AFTER_SECONDS)


def _settings(options: ConnectOptions, site: Site) -> Json:
    socket = options.server and str(Path(options.server).absolute())
    return {"tmuxSession": options.target, "tmuxSocket": socket}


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
