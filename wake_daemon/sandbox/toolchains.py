"""Which folders the programs on a PATH need, when they lie outside the system's own folders."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from wake_daemon.sandbox.policy import is_beyond_reach, is_within, links_along, real

SYSTEM = [
    Path(each)
    for each in (
        *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
        *("/etc/resolv.conf", "/var/cache/fontconfig", "/var/lib/ca-certificates"),
        *("/nix/store", "/gnu/store", "/snap"),
        *("/System", "/Library", "/Applications", "/private/var/db", "/private/var/select"),
    )
]
# Their links stay within the system, and there are thousands, so they are not followed.
_SYSTEM_BINS = ("/usr/bin", "/usr/sbin", "/bin", "/sbin")
# What an installation keeps beside its `bin`. The folder is not opened whole, because it may be a
# project that has its `bin` on the PATH, or may hold a token, as ~/.cargo does.
_BESIDE_BIN = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "pyvenv.cfg")
# These may hold a project's secrets, so they count only beside a sign of a version manager, of
# conda or of a JDK.
_SIGNS_OF_A_TOOLCHAIN = ("shims", "conda-meta", "jmods", "lib/modules")
_IN_A_TOOLCHAIN = (
    *("shims", "conf", "ssl", "version", "versions", "installs", "plugins", "tools"),
    *("pyenv.d", "rbenv.d"),
)
# A launcher, and where under the home folder it keeps the toolchains that it runs.
_LAUNCHED_FROM = {
    "rustup": (".rustup",),
    "uv": (".local/share/uv/python",),
    "asdf": (".tool-versions",),
    "mise": (".local/share/mise", ".config/mise"),
}


def needed_by(
    search_path: Iterable[Path], files: Iterable[Path], home: Path, writable: Collection[Path]
) -> list[Path]:
    """What must be readable for the programs in these folders, and these files, to run."""
    search = _Search(home, writable)
    for file in files:
        search.add_program(file)
    for folder in search_path:
        search.add_programs_in(folder)
    return list(search.found)


class _Search:
    """Follows programs to their installations, but through nothing that the agent could change."""

    def __init__(self, home: Path, writable: Collection[Path]) -> None:
        self._home, self._writable = home, writable
        self._system = [real(each) for each in SYSTEM]
        self._searched = {real(Path(each)) for each in _SYSTEM_BINS}
        self.found: dict[Path, None] = {}

    def add_program(self, path: Path) -> None:
        """A link may lead through several installations, as a virtual environment's Python does."""
        if not self._add(path):
            return
        for step in (*links_along(path), real(path)):
            if "node_modules" in step.parts:
                self._add(Path(*step.parts[: step.parts.index("node_modules") + 1]))
            elif step.parent.name == "bin" and not is_within(step, self._system):
                self.add_programs_in(step.parent)

    def add_programs_in(self, folder: Path) -> None:
        if not self._add(folder):
            return
        for name in filter(lambda name: _has(folder, name), _LAUNCHED_FROM):
            for below in _LAUNCHED_FROM[name]:
                self._add(self._home / below)
        if real(folder) in self._searched:
            return
        self._searched.add(real(folder))
        for each in _installation_around(folder, self._home):
            self._add(each)
        for link in _links_in(folder):
            if os.access(link, os.X_OK) and link.is_file():
                self.add_program(link)

    def _add(self, path: Path) -> bool:
        is_usable = os.path.exists(path) and not self._home.is_relative_to(real(path))  # noqa: PTH110
        if is_usable and is_beyond_reach(path, self._writable):
            self.found[path] = None
        return path in self.found


def _installation_around(folder: Path, home: Path) -> Iterator[Path]:
    root = folder.parent
    if home.is_relative_to(real(root)):
        return
    if root.name == "node_modules" or _has(root, "go.env"):
        yield root
    elif folder.name in ("bin", "sbin", "shims", "condabin"):
        yield from (root / name for name in _BESIDE_BIN)
        if any(_has(root, name) for name in _SIGNS_OF_A_TOOLCHAIN):
            yield from (root / name for name in _IN_A_TOOLCHAIN)
        if root.name != ".local":  # there it holds every program's data, keyrings too
            yield root / "share"


def _links_in(folder: Path) -> list[Path]:
    """The links in a folder that lead out of it."""
    with suppress(OSError), os.scandir(folder) as entries:
        links = [Path(entry.path) for entry in entries if entry.is_symlink()]
        return [link for link in links if len(link.readlink().parts) > 1]
    return []


def _has(folder: Path, name: str) -> bool:
    return os.path.lexists(folder / name)
