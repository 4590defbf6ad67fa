"""Keeping a host's configuration files in step with a route, and saying what was done."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from wake_daemon.connecting import config_edits
from wake_daemon.connecting.config_edits import Unsafe, Written
from wake_daemon.hosts.edits import Edit


@dataclass(slots=True)
class FileReport:
    """What became of a host's files."""

    written: list[Written] = field(default_factory=list)  # what is in them now, of ours
    changed: list[str] = field(default_factory=list)  # their paths
    todo: list[str] = field(default_factory=list)  # lines for what the person must do by hand


def update_files(edits: Sequence[Edit], before: Sequence[Written]) -> FileReport:
    """Carry out `edits`, and take out of any other file what was written `before`."""
    report, earlier = FileReport(), {Path(each.path): each for each in before}
    for edit in edits:
        old = earlier.pop(edit.path, None)
        try:
            written, changed = config_edits.apply(edit, old)
        except Unsafe as reason:
            report.written += [old] if old else []
            report.todo += paste_lines(edit, f"Left {edit.path} alone, as {reason}. Merge this:")
            continue
        report.written.append(written)
        report.changed += [written.path] if changed else []
    for old in earlier.values():
        try:
            report.changed += [old.path] if config_edits.take_out(old) else []
        except Unsafe as reason:
            report.todo.append(f"Left {old.path} alone, as {reason}. Take wake-daemon out of it.")
    return report


def paste_lines(edit: Edit, heading: str) -> list[str]:
    return [heading, *config_edits.text_to_paste(edit).splitlines()]
