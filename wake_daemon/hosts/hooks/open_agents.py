"""Telling apart the copies of a host that fire hooks in one folder."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from wake_daemon.hosts.hooks.events import CLAUDE_CODE, CODEX, HookEvent
from wake_daemon.process.identity import ProcessIdentity, identify

# A host starts a hook through a shell, and a person may have put these around it.
_WRAPPERS = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh", "env", "timeout", "uv", "uvx"}

# With one of these arguments a host runs headless: it serves a program, and shows no window.
_HEADLESS = {"-p", "--print", "--prompt", "--acp", "--experimental-acp"}
_CODEX_HEADLESS = {"exec", "e", "review"}
_CODEX_NO_WINDOW = _CODEX_HEADLESS | {"app-server", "mcp-server", "queue"}


class OpenAgent(NamedTuple):
    """One running copy of a host."""

    host: str
    session: str
    process: ProcessIdentity  # the one that runs its turns and its hooks
    headless: bool = False  # such as `claude -p`

    # All Codex windows run their turns in one shared process, so the window's own is noted too.
    window: ProcessIdentity | None = None

    def is_for_a_wake(self) -> bool:
        """Whether the `exec` adapter started it and records its turn. Call this only in a hook."""
        return self.headless and {"WAKE_TEXT", "WAKE_GRAPH_DB"} <= os.environ.keys()

    def is_alive(self) -> bool:
        return is_running(self.window or self.process)


def is_running(process: ProcessIdentity) -> bool:
    if process.birth:
        return process.is_running()
    try:
        os.kill(process.pid, 0)  # without /proc, an id is all that is known of it
    except OSError:
        return False
    return True


def calling_agent(event: HookEvent) -> OpenAgent:
    """The agent that started this hook. Its window is left out, since finding that is slow."""
    pid = os.getppid()
    with suppress(OSError):
        while pid > 1:
            head, _, tail = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")
            if head.partition(b"(")[2].decode(errors="replace") not in _WRAPPERS:
                break
            pid = int(tail.split()[1])
    headless = bool(_arguments(pid) & (_CODEX_HEADLESS if event.host == CODEX else _HEADLESS))
    if event.host == CLAUDE_CODE:
        headless |= os.environ.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")
    return OpenAgent(event.host, event.session, identify(pid) or ProcessIdentity(pid, ""), headless)


def codex_windows(folder: str) -> list[ProcessIdentity]:
    """The Codex windows that are open in a folder, ending with the one that was last typed in.

    Nothing in a hook's input or ancestry names its window. But a thread's first hook follows a
    prompt, and a terminal's access time says when it was last read from.
    """
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (entry / "comm").read_bytes() != b"codex\n" or not (entry / "cwd").samefile(folder):
                continue
            pid, keyboard = int(entry.name), entry / "fd/0"
            has_terminal = str(keyboard.readlink()).startswith(("/dev/pts/", "/dev/tty"))
            process = identify(pid)
            if process and has_terminal and not _arguments(pid) & _CODEX_NO_WINDOW:
                found.append((keyboard.stat().st_atime, process))
    return [process for _, process in sorted(found)]


def _arguments(pid: int) -> set[str]:
    try:
        return set(Path(f"/proc/{pid}/cmdline").read_text(errors="replace").split("\0")[1:])
    except OSError:
        return set()
