"""Codex: a wake is queued for an open thread, and resumes a closed one."""

import fcntl
import re
from pathlib import Path
from subprocess import DEVNULL

import aiohttp
import anyio
import tomlkit
from pydantic import Field

from wake_daemon import __version__
from wake_daemon.config.arguments import Argument, PathArgument
from wake_daemon.errors import HandoverFailed, SeatBusy
from wake_daemon.fields import Json, dig, mapping, strings
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.exec import PLACEHOLDER, ExecAdapter
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.hooks.adapter import (
    HookedAdapter,
    hook_entry,
    mail_server_entry,
    missing_program,
)
from wake_daemon.hosts.hooks.events import CODEX
from wake_daemon.hosts.hooks.holder import Holder
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.settings_files import (
    SettingsFiles,
    folder_named_by,
    from_repository_root,
    read_settings,
)
from wake_daemon.hosts.site import ConnectOptions, Edit, JsonEdit, Site, TomlEdit
from wake_daemon.process.logs import log

_EVENTS = (
    "SessionStart",
    "UserPromptSubmit",
    "PreModelRequest",
    "PostModelRequest",  # the only sign of a model error
    "PostToolUse",
    "Stop",
    "Interrupt",
    "SessionEnd",
)

# `queue` succeeds on a closed thread too, and then starts no turn. So it follows only the one
# failure of `resume` which says that the thread is open after all.
_RESUME = """
said=$(codex exec resume --skip-git-repo-check -- "$1" "$2" 2>&1 >/dev/null </dev/null) && exit
case $said in *"already has an active writer"*) exec codex queue --thread="$1" --message="$2"; esac
exit 1
"""

_START_SECONDS = 3

_CONFIG_FILE = ".codex/config.toml"

# Under most models, a tool that is not listed here must be looked up from a script.
_DIRECT_TOOLS = "direct_only_tool_namespaces"

_THREAD_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class CodexAdapter(HookedAdapter):
    """Wakes the seat's living thread. Without one it wakes `thread_id`, or else the last."""

    name = "codex"

    thread_id: Argument | None = None
    cwd: PathArgument | None = None
    grace_ms: int = Field(3000, ge=0)  # Codex takes a while to find that it cannot resume

    def problems(self) -> list[str]:
        problems = missing_program("codex")
        is_an_id = _THREAD_ID.fullmatch(self.thread_id or "")  # and not a thread's name
        if is_an_id and not any(_home().glob(f"sessions/**/rollout-*{self.thread_id}*")):
            problems.append(f"Codex has no thread {self.thread_id} in {_home()}.")
        return problems

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        async with self.between_turns(wake.seat, resources) as holder:
            thread = self._thread(holder)
            if not thread:
                raise SeatBusy(
                    "no thread has reported; give Codex a first prompt, and trust its hooks"
                )
            if resources.commands.runs_one_for(wake.seat):
                raise SeatBusy("the turn that its last wake resumed still runs")
            if _is_open(thread):
                await resources.in_flight.take(
                    wake, self.attempt_timeout_ms, lambda: self._queue(thread, wake.text)
                )
            else:
                await self._resuming(thread).hand_over(wake, resources)

    def _thread(self, holder: Holder | None) -> str | None:
        if holder is None or holder.agent.host != CODEX:
            return self.thread_id
        if holder.agent.is_alive() and not holder.closed:
            return holder.agent.session
        return self.thread_id or holder.agent.session

    async def _queue(self, thread: str, text: str) -> None:
        """The turn runs elsewhere, so it is left to the thread's hooks to record it."""
        command = ["codex", "queue", f"--thread={thread}", f"--message={text}"]
        done = await anyio.run_process(command, cwd=self.cwd, stdin=DEVNULL, check=False)
        if done.returncode:
            raise HandoverFailed(f"`codex queue` exited {done.returncode}")
        # The wake is queued, so nothing here may fail the hand-over: a retry would queue another.
        with anyio.move_on_after(_START_SECONDS, shield=True):
            try:
                await start_queued(_home(), thread, text)
            except (aiohttp.ClientError, LookupError, OSError, TypeError, ValueError) as error:
                log.warning("codex.queue_not_started", why=type(error).__name__)

    def _resuming(self, thread: str) -> ExecAdapter:
        settings = self.model_dump(by_alias=True, exclude={"thread_id"})
        command = ["sh", "-c", _RESUME, "sh", thread, PLACEHOLDER]
        return ExecAdapter.model_validate(settings | {"command": command})


def _settings(options: ConnectOptions, site: Site) -> Json:
    return {"threadId": options.target, "cwd": str(site.folder)}


def _files(site: Site, server_name: str) -> list[Edit]:
    hooks = {name: [hook_entry(site, CODEX)] for name in _EVENTS}
    return [
        JsonEdit(site.folder / ".codex/hooks.json", {"hooks": hooks}),
        TomlEdit(site.folder / _CONFIG_FILE, _tables(site, server_name)),
    ]


def _reads(folder: Path) -> SettingsFiles:
    names = ("hooks.json", "config.toml")
    layers = [each / ".codex" for each in from_repository_root(folder)]
    project = tuple(layer / name for layer in layers for name in names)
    return SettingsFiles(tuple(_home() / name for name in names), project)


def _setup(site: Site) -> list[str]:
    make_room = (
        f"In {site.folder / _CONFIG_FILE}, rename `code_mode` to `code_mode.enabled`, and connect"
        " again. Until then, most models are not shown the mail tools."
    )
    return [
        *([make_room] if _has_code_mode_switch(site) else []),
        f"Start or restart `codex` in {site.folder}. Trust that folder, and then its hooks.",
        "Give it one prompt: its hooks report the thread only then.",
    ]


HOST = Host(
    CodexAdapter,
    target="thread id",
    target_is_optional=True,
    files_bind_run_agents=True,
    settings=_settings,
    files=_files,
    reads=_reads,
    setup=_setup,
)


async def start_queued(home: Path, thread: str, text: str) -> None:
    """Start the queued message with this text, unless it has started by itself.

    Esc pauses a thread's queue until a person's next prompt. Messages that the person has queued
    are left paused. The server refuses while a turn runs, and then goes on with its queue anyway.
    """
    path = (home / "app-server-control/app-server-control.sock").resolve()
    async with (
        aiohttp.ClientSession(connector=aiohttp.UnixConnector(str(path))) as http,
        http.ws_connect("ws://localhost/") as server,
    ):

        async def call(method: str, **params: object) -> Json:
            await server.send_json({"id": method, "method": method, "params": params})
            while True:
                message = await server.receive_json()
                if message.get("id") == method:
                    return message.get("result") or {}

        client = {"name": "wake-daemon", "version": __version__}
        await call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        await server.send_json({"method": "initialized"})
        queued = (await call("thread/queue/list", threadId=thread)).get("data", [])
        ours = [each for each in queued if any(part.get("text") == text for part in each["input"])]
        if ours:
            await call("thread/queue/start", threadId=thread, queuedSubmissionId=ours[0]["id"])


def _home() -> Path:
    return folder_named_by("CODEX_HOME", Path.home() / ".codex")


def _is_open(thread: str) -> bool:
    """Whichever process of Codex has a thread open holds its lock."""
    try:
        with (_home() / "thread-writer-locks" / f"{thread}.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (OSError, ValueError) as error:
        return isinstance(error, BlockingIOError)
    return False


def _tables(site: Site, server_name: str) -> str:
    # Unless the server is required, a turn may start before the mail tools are there.
    server = mail_server_entry(site) | {"required": True, "default_tools_approval_mode": "approve"}
    code_mode = _inherited_code_mode(site.folder)
    code_mode[_DIRECT_TOOLS] = [*strings(code_mode.get(_DIRECT_TOOLS)), f"mcp__{server_name}"]
    features = {} if _has_code_mode_switch(site) else {"features": {"code_mode": code_mode}}
    return tomlkit.dumps({"mcp_servers": {server_name: server}} | features)


def _has_code_mode_switch(site: Site) -> bool:
    """Whether the project says `code_mode = true` or `false`, which leaves no room for a table."""
    return isinstance(dig(read_settings(site.folder / _CONFIG_FILE), "features", "code_mode"), bool)


def _inherited_code_mode(folder: Path) -> Json:
    """What the project's table must repeat, since it replaces an outer file's switch or list."""
    files, inherited = _reads(folder.resolve()), dict[str, object]()
    *outer, own = (
        dig(read_settings(path), "features", "code_mode")
        for path in (*files.user, *files.project)
        if path.suffix == ".toml"
    )
    for each in outer:
        inherited = {"enabled": each} if isinstance(each, bool) else inherited | mapping(each)
    repeated = {key: inherited[key] for key in ("enabled", _DIRECT_TOOLS) if key in inherited}
    if mapping(own).get("enabled", inherited.get("enabled")) != inherited.get("enabled"):
        repeated.pop("enabled", None)  # the project has made its own choice
    return repeated
