"""The warden: the parent of one bubblewrap sandbox, which stays outside it.

Before the command starts, it makes the scratch folders and the placeholders. While the command
runs, it keeps the host's sign-in in step, and guards again any file that the owner replaces: saving
a file under its old name takes away the mount that was on it. Afterwards it clears up, which it
also does when `up` has been killed.

It runs as `python -IS`, so it can import only the standard library and this folder.
"""

import fcntl
import json
import os
import re
import shutil
import signal
import socket
import stat
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from wake_daemon.sandbox import kernel
from wake_daemon.sandbox.linux import Mounts
from wake_daemon.sandbox.mirror import Mirror
from wake_daemon.sandbox.placeholders import Placeholders
from wake_daemon.sandbox.policy import SandboxPolicy, real

_CHECK_EVERY_SECONDS = 0.1
_STOP_SIGNALS = {signal.SIGTERM, signal.SIGHUP, signal.SIGINT}
# Bubblewrap runs this once the mounts are in place. It says so on descriptor 3, and waits there
# for our word before it becomes the command.
_HANDSHAKE = 'echo >&3 && read -r _ <&3 && exec "$@" 3>&-'


class _CannotGuard(Exception):
    """The sandbox would be weaker than its policy. The message is one line for the owner."""


def main() -> None:
    """The arguments are the policy as JSON, the path of bubblewrap, and the command."""
    policy, bubblewrap, command = _decoded(json.loads(sys.argv[1])), sys.argv[2], sys.argv[3:]
    signal.pthread_sigmask(signal.SIG_BLOCK, {*_STOP_SIGNALS, signal.SIGCHLD})
    kernel.follow_parent_and_adopt_orphans()
    try:
        status = _run(policy, bubblewrap, command)
    except (_CannotGuard, OSError) as error:
        print(f"wake-daemon: the sandbox has ended, since {error}", file=sys.stderr, flush=True)
        status = os.EX_OSERR
    os._exit(status)


def _run(policy: SandboxPolicy, bubblewrap: str, command: Sequence[str]) -> int:
    mounts = Mounts(policy)
    with ExitStack() as stack:
        temporary = stack.enter_context(_temporary_folder(policy.own_folder))
        backing = {path: temporary / str(number) for number, path in enumerate(mounts.scratch)}
        for folder in backing.values():
            folder.mkdir(mode=0o700)
        placeholders = Placeholders(policy)
        stack.callback(placeholders.release_all)
        for path in filter(None, map(mounts.guard, _with_links_in_them(policy.guarded))):
            placeholders.hold(path)
        mirrors = [
            Mirror(backing[real(inside.parent)] / inside.name, outside)
            for inside, outside in policy.mirrored
            if real(inside.parent) in backing
        ]

        def update_mirrors() -> None:
            for mirror in mirrors:
                mirror.update()

        update_mirrors()
        stack.callback(update_mirrors)
        watch = _Watch(mounts, placeholders, temporary)
        arguments = [
            bubblewrap,
            *mounts.arguments(backing),
            "/bin/sh",
            "-c",
            _HANDSHAKE,
            "sh",
            *command,
        ]
        with _sandbox(arguments, mounts.guarded_links) as (child, inner):
            while True:
                received = signal.sigtimedwait(
                    {*_STOP_SIGNALS, signal.SIGCHLD}, _CHECK_EVERY_SECONDS
                )
                if received and received.si_signo in _STOP_SIGNALS:
                    return 128 + received.si_signo
                ended = os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT)
                if ended:
                    return ended.si_status + (0 if ended.si_code == os.CLD_EXITED else 128)
                watch.guard_again(inner)
                placeholders.release_filled()
                update_mirrors()


class _Watch:
    """Notices when a path that the sandbox rests on has come to name another file."""

    def __init__(self, mounts: Mounts, placeholders: Placeholders, temporary: Path) -> None:
        self._placeholders, self._irreplaceable = placeholders, [*mounts.hidden, temporary]
        self._files: dict[Path, int] = {}
        for path in (*mounts.guarded, *mounts.guarded_links, *self._irreplaceable):
            self._note(path)

    def guard_again(self, pid: int) -> None:
        for path, file in self._files.items():
            before = os.fstat(file)
            with suppress(FileNotFoundError):
                if os.path.samestat(path.lstat(), before):
                    continue
            if path in self._irreplaceable:
                raise _CannotGuard(f"{path} was deleted or replaced")
            was_file = stat.S_ISREG(before.st_mode)
            is_git_config = was_file and path.name in ("config", "config.worktree")
            led_to = _leads_in(file) if is_git_config else None
            self._placeholders.hold(path, as_file=was_file)
            self._note(path)
            if not kernel.mount_read_only(pid, [path]):
                raise _CannotGuard(f"{path} was replaced, and could not be guarded again")
            if is_git_config and _leads_in(self._files[path]) != led_to:
                raise _CannotGuard(f"{path} now names other hooks or settings to guard")

    def _note(self, path: Path) -> None:
        """The file is kept open, so that no file that replaces it gets its inode's number."""
        if path in self._files:
            os.close(self._files[path])
        self._files[path] = os.open(path, os.O_PATH | os.O_NOFOLLOW)


def _leads_in(git_config: int) -> list[bytes] | None:
    """The lines that say where git finds hooks and further settings, in an open file."""
    if not stat.S_ISREG(os.fstat(git_config).st_mode):
        return None
    text = Path(f"/proc/self/fd/{git_config}").read_bytes()
    return re.findall(rb"(?im)^\s*(?:hooks)?path\s*=.*", text)


@contextmanager
def _sandbox(arguments: list[str], links: Sequence[Path]) -> Iterator[tuple[int, int]]:
    """Yield the ids of bubblewrap and of the sandbox's first process. None outlives the block."""
    ours, theirs = socket.socketpair()
    child = os.fork()
    if child == 0:
        _become(arguments, theirs.fileno())
    theirs.close()
    try:
        with ours:
            inner = _child_of(child) if ours.recv(1) else None
            if inner and links and not kernel.mount_read_only(inner, links):
                raise _CannotGuard(
                    f"the link {links[0]} cannot be guarded here; make it a plain file or folder"
                )
            if inner:
                ours.send(b"\n")
        for descriptor in (0, 1):  # or our copies would hide that the command has closed its own
            os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
        yield child, inner or child
    finally:
        os.kill(child, signal.SIGKILL)
        with suppress(ChildProcessError):
            while True:
                os.wait()


def _become(arguments: list[str], handshake: int) -> None:
    try:
        os.dup2(handshake, 3)
        os.set_inheritable(3, True)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores these two
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        if kernel.can_close_abstract_sockets():
            kernel.close_abstract_sockets()
        os.execv(arguments[0], arguments)
    except OSError as error:
        print(f"{arguments[0]}: {error.strerror}", file=sys.stderr, flush=True)
    finally:
        os._exit(os.EX_OSERR)


def _child_of(pid: int) -> int:
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return int(children[0]) if children else pid


@contextmanager
def _temporary_folder(parent: Path) -> Iterator[Path]:
    """It is on disk, so that an agent cannot fill the memory. Its lock shows that it is in use."""
    for old in parent.glob("run-*"):
        with suppress(OSError), (old / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(old, ignore_errors=True)
    folder = parent / f"run-{os.urandom(6).hex()}"
    folder.mkdir(mode=0o700)
    with (folder / "new").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (folder / "new").rename(folder / "lock")
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _with_links_in_them(paths: Sequence[Path]) -> Iterator[Path]:
    """A git hook, for one, is often a link to a script in the project."""
    for path in paths:
        yield path
        with suppress(OSError):
            yield from [each for each in path.iterdir() if each.is_symlink()]


def _decoded(fields: list[Any]) -> SandboxPolicy:
    def paths(value: Any) -> Any:
        return Path(value) if isinstance(value, str) else value and [paths(each) for each in value]

    return SandboxPolicy(*paths(fields))
