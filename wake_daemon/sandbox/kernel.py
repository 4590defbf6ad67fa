"""The few calls into Linux that the warden needs, and that Python has no function for."""

import ctypes
import fcntl
import os
import signal
import struct
from collections.abc import Iterable
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)

# These system calls have the same numbers on every processor.
_OPEN_TREE, _MOVE_MOUNT, _MOUNT_SETATTR = 428, 429, 442
_LANDLOCK_CREATE_RULESET, _LANDLOCK_RESTRICT_SELF = 444, 446
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER, _PR_SET_NO_NEW_PRIVS = 1, 36, 38
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_EMPTY_PATH, _AT_RECURSIVE = -100, 0x100, 0x1000, 0x8000
_OPEN_TREE_CLONE, _MOUNT_ATTR_RDONLY, _MOVE_MOUNT_F_EMPTY_PATH = 1, 1, 4
_LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_NS_GET_USERNS = 0xB701


def follow_parent_and_adopt_orphans() -> None:
    """Get SIGTERM when the parent dies, and be able to wait for every descendant."""
    _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def can_close_abstract_sockets() -> bool:
    """Landlock has the means from its sixth version, which came with Linux 6.12."""
    return bool(_libc.syscall(_LANDLOCK_CREATE_RULESET, None, ctypes.c_size_t(0), 1) >= 6)


def close_abstract_sockets() -> None:
    """Keep this process and its descendants from the abstract sockets of all others.

    Such a socket, as X11 has one, belongs to the network and has no file that could be hidden.
    """
    scoped = struct.pack("QQQ", 0, 0, _LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = _call(_LANDLOCK_CREATE_RULESET, scoped, len(scoped), 0)
    _libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    _call(_LANDLOCK_RESTRICT_SELF, ruleset, 0)


def mount_read_only(pid: int, paths: Iterable[Path]) -> bool:
    """Mount each path on itself, even a link, in the sandbox of a process. False if that failed."""
    child = os.fork()  # entering a namespace cannot be undone
    if child == 0:
        status = 1
        try:
            mounts = os.open(f"/proc/{pid}/ns/mnt", os.O_RDONLY)
            for namespace in (fcntl.ioctl(mounts, _NS_GET_USERNS), mounts):
                _checked(_libc.setns(namespace, 0))
            for path in map(os.fsencode, paths):
                tree = _call(
                    _OPEN_TREE,
                    _AT_FDCWD,
                    path,
                    _OPEN_TREE_CLONE | _AT_SYMLINK_NOFOLLOW | _AT_RECURSIVE,
                )
                change = struct.pack("QQQQ", _MOUNT_ATTR_RDONLY, 0, 0, 0)
                _call(_MOUNT_SETATTR, tree, b"", _AT_EMPTY_PATH, change, len(change))
                _call(_MOVE_MOUNT, tree, b"", _AT_FDCWD, path, _MOVE_MOUNT_F_EMPTY_PATH)
            status = 0
        finally:
            os._exit(status)
    return os.waitpid(child, 0)[1] == 0


def _call(number: int, *arguments: int | bytes) -> int:
    words = (ctypes.c_long(each) if isinstance(each, int) else each for each in arguments)
    return _checked(_libc.syscall(ctypes.c_long(number), *words))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
