"""Keeping out of an agent's commits what its sandbox cannot change.

When git switches branches and cannot write a file, it only warns. The old file then looks like a
change of the agent's, and `commit -a` would undo somebody's work. The owner's own edits would be
committed in the same way. So in the sandbox a hook of ours runs first, and unstages such files.
"""

import os
import re
import shlex
from collections.abc import Collection
from pathlib import Path

from wake_daemon.process.files import make_private_folder, replace_private_file
from wake_daemon.sandbox.policy import is_within, real
from wake_daemon.sandbox.repository import Tree, config_text

# A staged file that differs from the one on disk came from a merge, and stays.
_LEAVE_OUT = """\
leave_out() {
    git diff --cached --no-renames --name-only -z -- "$@" | xargs -0 sh -c 'for path; do
        git --literal-pathspecs diff --quiet -- "$path" || continue
        git --literal-pathspecs reset -q -- "$path"
        echo "Left out of the commit, since this sandbox cannot change it: $path" >&2
    done' sh
}
"""


def install_hooks(
    tree: Tree, folder: Path, writable: Collection[Path], guarded: Collection[Path]
) -> str:
    """Write the hooks into `folder`. Returns the setting that turns them on for this tree alone."""
    owners = (each for each in tree.hooks.glob("*") if os.access(each, os.X_OK) and not each.suffix)
    scripts = {
        each.name: f'[ ! -x {shlex.quote(str(each))} ] || exec {shlex.quote(str(each))} "$@"\n'
        for each in owners
    }
    calls = "".join(f"leave_out {shlex.join(each)}\n" for each in _fixed(tree, writable, guarded))
    scripts["pre-commit"] = _LEAVE_OUT + calls + scripts.get("pre-commit", "")
    make_private_folder(folder)
    for name, script in scripts.items():
        replace_private_file(folder / name, f"#!/bin/sh\n{script}")
        (folder / name).chmod(0o700)
    replace_private_file(folder / "config", config_text({"core.hookspath": str(folder)}))
    pattern = re.sub(r"([][*?\\])", r"\\\1", str(tree.git_folder))
    return _parameter(f"includeif.gitdir:{pattern}.path", str(folder / "config"))


def _fixed(tree: Tree, writable: Collection[Path], guarded: Collection[Path]) -> list[list[str]]:
    """Git's pathspecs for the guarded files, and for all that lies outside the writable folders."""

    def specs(magic: str, paths: Collection[Path]) -> list[str]:
        inside = (each.relative_to(tree.top) for each in paths if is_within(each, [tree.top]))
        return [f":(top,literal{magic}){each}" for each in inside if ".git" not in each.parts]

    kept = [real(each) for each in guarded if real(each) not in writable]
    opened = specs(",exclude", [each for each in writable if is_within(each, kept)])
    found = [specs("", kept) + opened] if specs("", kept) else []
    if not is_within(tree.top, writable):
        found.append([":/", *specs(",exclude", writable)])
    return found


def _parameter(name: str, value: str) -> str:
    """One setting as GIT_CONFIG_PARAMETERS has it. Git reads only this way of quoting."""
    return "'" + f"{name}={value}".replace("'", "'\\''") + "'"
