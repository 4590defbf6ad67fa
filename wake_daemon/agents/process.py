"""An agent's process: starting it, passing lines through its pipes, and ending all of it."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import psutil

from wake_daemon.agents.framing import END_BYTES, MAX_LINE_BYTES, LongLine
from wake_daemon.process.identity import ProcessIdentity, identify
from wake_daemon.process.tree import MARK_VARIABLE, ProcessTree, Reaper, members_of

_STDERR_KEPT_BYTES = 2000


class AgentProcess:
    """A running child process. Whatever it writes, the memory that we spend on it is bounded."""

    def __init__(self, process: asyncio.subprocess.Process, mark: str) -> None:
        assert process.stdin and process.stdout and process.stderr  # noqa: PT018
        self._process = process
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._stderr_tail = b""
        self._draining = asyncio.create_task(self._drain_stderr())
        # One that has already exited may have left children, which its mark still finds.
        self.tree = ProcessTree(identify(process.pid) or ProcessIdentity(process.pid, ""), mark)

    @property
    def exit_status(self) -> int | None:
        return self._process.returncode

    @property
    def last_words(self) -> str:
        """The end of its stderr, which may hold anything that the process has seen."""
        return self._stderr_tail.decode(errors="replace").strip()

    async def members(self) -> set[psutil.Process]:
        """This process, and all that it has started."""
        return await anyio.to_thread.run_sync(members_of, [self.tree])

    def write_line(self, line: bytes) -> None:
        """Raises `ConnectionError` if the process has gone, or has long stopped reading."""
        is_backed_up = self._stdin.transport.get_write_buffer_size() > MAX_LINE_BYTES
        if is_backed_up or self._stdin.is_closing():
            raise ConnectionError
        self._stdin.write(line + b"\n")

    def close_input(self) -> None:
        self._stdin.close()

    async def read_line(self) -> bytes | LongLine:
        """The next line, or nothing at the end. Of a line over the limit only the ends are kept."""
        piece, is_last = await self._read_piece()
        if is_last:
            return piece
        head, tail = piece[:END_BYTES], piece[-END_BYTES:]
        while not is_last:
            piece, is_last = await self._read_piece()
            tail = (tail + piece[-END_BYTES:])[-END_BYTES:]
        return LongLine(head, tail)

    async def end(self, reaper: Reaper) -> None:
        self.close_input()
        await reaper.end(self.tree)
        with anyio.move_on_after(0.1):
            while await self._stdout.read(2**20):  # asyncio closes a pipe only once it is empty
                pass
            await self._process.wait()
            await self._draining
        self._draining.cancel()

    async def _read_piece(self) -> tuple[bytes, bool]:
        """As much of a line as the limit allows, and whether the line ends there."""
        await anyio.lowlevel.checkpoint()  # a flood must leave time for the other seats
        try:
            return await self._stdout.readuntil(b"\n"), True
        except asyncio.IncompleteReadError as end:
            return end.partial, True
        except asyncio.LimitOverrunError as overrun:
            return await self._stdout.readexactly(overrun.consumed), False

    async def _drain_stderr(self) -> None:
        while chunk := await self._stderr.read(2**20):
            self._stderr_tail = (self._stderr_tail + chunk)[-_STDERR_KEPT_BYTES:]
            await anyio.lowlevel.checkpoint()


@asynccontextmanager
async def running_process(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], reaper: Reaper
) -> AsyncIterator[AgentProcess]:
    """Run a command during the block, and end all its processes afterwards."""
    mark, pipe = uuid.uuid4().hex, asyncio.subprocess.PIPE
    # Programs trust these two variables, and ours name the folders of the shell that started us.
    environment = {**variables, "PWD": str(folder), MARK_VARIABLE: mark}
    environment.pop("OLDPWD", None)
    with anyio.CancelScope(shield=True):
        child = await asyncio.create_subprocess_exec(
            *command,
            cwd=folder,
            env=environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            limit=MAX_LINE_BYTES,
            start_new_session=True,
        )
    process = AgentProcess(child, mark)
    reaper.watch(process.tree)
    try:
        yield process
    finally:
        with anyio.CancelScope(shield=True):
            await process.end(reaper)
