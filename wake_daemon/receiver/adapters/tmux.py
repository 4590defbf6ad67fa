"""`tmux`: paste the text into the agent's pane, and then Enter."""

import re
import secrets

import anyio
from pydantic import Field

from wake_daemon.receiver.adapters.base import Adapter, Argument, Busy, Failed, Handover, Host
from wake_daemon.times import SECOND

_SHELL = re.compile(r"-?(.*/)?((a|ba|c|da|fi|k|mk|pw|tc|xon|z)?sh|elvish|nu)")
_TYPING_SECONDS = 5
_PASTE_SECONDS = 5
_ENTER_AFTER_SECONDS = 0.3  # some agents take an Enter that comes with the text as a newline
_PANE = "#{pane_id} #{pane_dead} #{pane_input_off} #{pane_in_mode} #{pane_current_command}"


class Tmux(Adapter):
    name = "tmux"

    tmux_session: str = Field(pattern=r"^[^\x00-\x1f;]+$")  # or a pane id, or session:window.pane
    tmux_socket: Argument | None = None

    async def hand_over(self, wake: Handover, host: Host) -> None:
        pane, in_mode = await self._agents_pane(self._exact_target())
        if in_mode:
            raise Busy("its pane is in copy mode")
        for client in (
            await self._tmux("list-clients", "-F", "#{pane_id} #{client_activity}")
        ).splitlines():
            looking_at, _, last_key = client.partition(" ")
            if looking_at == pane and host.clock() / SECOND - int(last_key) < _TYPING_SECONDS:
                raise Busy("a person is typing in its pane")
        # Cut short here, the text would stay in the pane and each retry would add to it.
        with anyio.fail_after(_PASTE_SECONDS, shield=True):
            await self._paste(pane, wake.text, "-p")
            await anyio.sleep(_ENTER_AFTER_SECONDS)
            await self._agents_pane(pane)
            await self._paste(pane, "\r")

    def _exact_target(self) -> str:
        """A bare `agent-1` would also match `agent-10`."""
        target = self.tmux_session.removeprefix("=")
        return target if target.startswith("%") else f"={target}{'' if ':' in target else ':'}"

    async def _agents_pane(self, target: str) -> tuple[str, bool]:
        # `display-message` alone falls back to some other pane when its target is missing.
        found = await self._tmux(
            "has-session", "-t", target, ";", "display-message", "-p", "-t", target, _PANE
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
