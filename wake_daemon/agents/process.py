"""A child process that speaks JSON-RPC, one message a line."""

import asyncio
import json
import os
import signal
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio

from wake_daemon.fields import Json, Unreadable, load
from wake_daemon.process.identity import identify
from wake_daemon.process.tree import MARK_VARIABLE, ProcessTree

MAX_LINE_BYTES = 8 * 2**20
_STDERR_KEPT_BYTES = 2000


class AgentProcess:
    """The SDK's `Transport` over a process's pipes. Unlike the SDK's own, its memory is bounded."""

    def __init__(self, process: asyncio.subprocess.Process, mark: str) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._process = process
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._stderr_tail = b""
        self._draining = asyncio.create_task(self._drain_stderr())
        leader = identify(process.pid)
        self.tree = ProcessTree(leader, mark) if leader else None
        self.hung_up = anyio.Event()

    @property
    def exit_status(self) -> int | None:
        return self._process.returncode

    @property
    def last_words(self) -> str:
        """The end of its stderr, which may hold anything that the process has seen."""
        return self._stderr_tail.decode(errors="replace").strip()

    async def send(self, message: Json) -> None:
        # Waiting for a child that does not read would let its requests pile up without limit.
        if self._stdin.transport.get_write_buffer_size() > MAX_LINE_BYTES:
            self.hung_up.set()
        if self.hung_up.is_set() or self._stdin.is_closing():
            raise ConnectionError
        self._stdin.write(json.dumps(message).encode() + b"\n")

    async def receive(self) -> Json | None:
        """The next message, or None at the end. Other lines, and overlong ones, are skipped."""
        while True:
            await anyio.lowlevel.checkpoint()  # a flood must leave time for the other seats
            try:
                line = await self._stdout.readline()
                if not line:
                    self.hung_up.set()
                    return None
                message = load(line)
            except (Unreadable, ValueError):
                continue
            if isinstance(message, dict):
                return message

    async def close(self) -> None:
        self._stdin.close()

    async def _drain_stderr(self) -> None:
        while chunk := await self._stderr.read(2**20):
            self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_KEPT_BYTES:]
            await anyio.lowlevel.checkpoint()

    async def end(self) -> None:
        self._stdin.close()
        if self.tree:
            await self.tree.end()
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)  # all that can be done without /proc
        with anyio.move_on_after(0.1):
            while await self._stdout.read(2**20):  # asyncio closes a pipe only once it is empty
                pass
            await self._process.wait()
            await self._draining
        self._draining.cancel()


@asynccontextmanager
async def running_child(
    command: Sequence[str], folder: Path, variables: Mapping[str, str]
) -> AsyncIterator[AgentProcess]:
    """Run a command for the block, and end all its processes afterwards."""
    mark, pipe = uuid.uuid4().hex, asyncio.subprocess.PIPE
    with anyio.CancelScope(shield=True):
        process = await asyncio.create_subprocess_exec(
            *command,
            cwd=folder,
            env={**variables, MARK_VARIABLE: mark},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            limit=MAX_LINE_BYTES,
            start_new_session=True,
        )
    child = AgentProcess(process, mark)
    try:
        yield child
    finally:
        with anyio.CancelScope(shield=True):
            await child.end()
