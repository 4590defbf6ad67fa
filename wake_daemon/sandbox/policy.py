"""What a sandboxed command may see and change. All that is not named here is out of its reach.

The warden loads this module at each start of an agent, so it imports little. It is asked about
hundreds of paths, and so works on their text where `pathlib` would be slow.
"""

# ruff: noqa: PTH114, PTH118

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

_MOST_LINKS = 40  # as in the kernel


class SandboxPolicy(NamedTuple):
    """Where two paths overlap, the longer one counts."""

    folder: Path  # where the command starts
    own_folder: Path  # ours, for this seat's temporary files
    readable: list[Path]
    writable: list[Path]
    # These stay as they are, even within a writable folder, and are not made if they are missing.
    guarded: list[Path]
    # These cannot be read, even within a readable folder.
    hidden: list[Path]
    # These folders start empty but for what the other lists put in them, and are thrown away.
    scratch: list[Path]
    # A file in a scratch folder, and the file outside that it is kept equal to.
    mirrored: list[tuple[Path, Path]]
    # The top of each working tree, and git's own list of the files to ignore in it.
    git_excludes: list[tuple[Path, Path]]


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(each.parts)] == each.parts for each in folders)


def real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def links_along(path: Path) -> Iterator[Path]:
    """Each symbolic link that is followed on the way to an absolute path."""
    reached, remaining, followed = "/", list(reversed(path.parts)), 0
    while remaining and followed < _MOST_LINKS:
        step = os.path.normpath(os.path.join(reached, remaining.pop()))
        if os.path.islink(step):
            yield Path(step)
            remaining += reversed(Path(step).readlink().parts)
            followed += 1
        else:
            reached = step


def is_beyond_reach(path: Path, writable: Iterable[Path]) -> bool:
    """Whether an agent that can write in these folders has no say in what this path names.

    Only such a path may be opened up to a sandbox, or run outside one. Otherwise the agent could
    turn it into a link to a secret, or into a program of its own.
    """
    folders = list(writable)
    return not any(is_within(each, folders) for each in (*links_along(path), real(path)))
