"""A policy as bubblewrap's mounts.

The sandbox starts with an empty, read-only root, and gets only what the policy names. A guarded
path is a read-only mount within a writable one. A mount point can be neither replaced nor renamed,
so each folder on the way to a guarded path is mounted on itself too.
"""

import os
from enum import Enum, auto
from itertools import chain
from pathlib import Path

from wake_daemon.sandbox.policy import SandboxPolicy, links_along, real

# The sandbox shares only the network and the machine's name with us. Some hosts use that name to
# encrypt their sign-in.
_ISOLATION = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-cgroup-try"),
    *("--cap-drop", "ALL", "--die-with-parent", "--proc", "/proc", "--dev", "/dev"),
)


class Mount(Enum):
    """What a path is in the sandbox. If a policy names a path twice, the later of these wins."""

    SCRATCH = auto()
    READ = auto()
    WRITE = auto()
    HIDDEN = auto()


class Mounts:
    """The mounts of one sandbox, by real path."""

    def __init__(self, policy: SandboxPolicy) -> None:
        self._policy = policy
        self._kinds = {real(each): Mount.SCRATCH for each in policy.scratch}
        self._kinds |= {real(each): Mount.WRITE for each in policy.writable if each.exists()}
        existing = {real(each) for each in policy.readable if os.path.exists(each)}  # noqa: PTH110
        for path in sorted(existing):
            if self.kind_of(path) not in (Mount.READ, Mount.WRITE):
                self._kinds[path] = Mount.READ
        for path in sorted(map(real, policy.hidden)):
            if self.kind_of(path) in (Mount.READ, Mount.WRITE):
                if self.kind_of(path.parent) is Mount.WRITE and not path.exists():
                    path.mkdir(mode=0o700, parents=True)  # or the agent could make it
                if path.exists():
                    self._pin_folders_above(path)
                    self._kinds[path] = Mount.HIDDEN
        self.guarded: list[Path] = []
        self.guarded_links: list[Path] = []  # which bubblewrap would follow, and so cannot mount

    @property
    def scratch(self) -> list[Path]:
        return sorted(path for path, kind in self._kinds.items() if kind is Mount.SCRATCH)

    @property
    def hidden(self) -> list[Path]:
        return [path for path, kind in self._kinds.items() if kind is Mount.HIDDEN]

    def kind_of(self, path: Path) -> Mount | None:
        """The kind of the nearest mount at or above a path."""
        return next(filter(None, map(self._kinds.get, chain([path], path.parents))), None)

    def guard(self, asked: Path) -> Path | None:
        """Keep a path as it is. Returns the path to mount on, which may need a placeholder."""
        for link in links_along(asked):
            if self.kind_of(link) is Mount.WRITE and link not in self.guarded_links:
                self._pin_folders_above(link)
                self.guarded_links.append(link)
        path = real(asked)
        while not path.parent.exists():
            path = path.parent
        is_opened_on_purpose = path in map(real, self._policy.writable)
        if (
            self.kind_of(path) is not Mount.WRITE
            or is_opened_on_purpose
            or not path.parent.is_dir()
        ):
            return None
        self._pin_folders_above(path)
        self._kinds[path] = Mount.READ
        self.guarded.append(path)
        return path

    def arguments(self, backing: dict[Path, Path]) -> list[str]:
        """For bubblewrap. `backing` has the real folder behind each scratch folder."""
        mounts: dict[Path, list[object]] = {}
        for path, kind in self._kinds.items():
            if kind is Mount.SCRATCH:
                mounts[path] = ["--bind", backing[path], path]
            elif kind is Mount.HIDDEN:
                mounts[path] = (
                    ["--tmpfs", path] if path.is_dir() else ["--ro-bind", "/dev/null", path]
                )
            elif kind is Mount.READ:
                mounts[path] = ["--ro-bind", path, path]
            # A file in a writable folder needs no mount, and one would keep it from being replaced.
            elif path.is_dir() or self.kind_of(path.parent) is not Mount.WRITE:
                mounts[path] = ["--bind", path, path]
        policy = self._policy
        for link in (
            link
            for each in (*policy.scratch, *policy.readable, *policy.writable)
            for link in links_along(each)
        ):
            if self.kind_of(link) not in (Mount.READ, Mount.WRITE):
                mounts[link] = ["--symlink", link.readlink(), link]
        words = [word for path in sorted(mounts) for word in mounts[path]]
        for path in (*filter(Path.is_dir, self.hidden), Path("/")):
            words += ["--remount-ro", path]
        return [*_ISOLATION, *map(str, words), "--chdir", str(policy.folder)]

    def _pin_folders_above(self, path: Path) -> None:
        for folder in path.parents:
            if self.kind_of(folder) is Mount.WRITE:
                self._kinds[folder] = Mount.WRITE
