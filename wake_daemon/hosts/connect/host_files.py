"""Merging our settings into a host's configuration files, and taking them out again.

What was put in is noted in the route's manifest entry, so that exactly that can be taken out. A
setting that the user already had is not noted, and so stays.
"""

import json
import os
import stat
import tempfile
import tomllib
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomlkit

from wake_daemon.errors import ConfigError
from wake_daemon.fields import Json
from wake_daemon.hosts.site import Edit, JsonEdit, TomlEdit
from wake_daemon.process.files import read_text


class Unsafe(Exception):
    """A file cannot be changed without risk to what it holds. The message says why."""


@dataclass(frozen=True, slots=True)
class Written:
    """What we added to one file: merged settings, or the text of appended TOML tables."""

    path: str
    added: Json | str
    created: bool  # the file was not there, so it goes again once it is empty


def text_to_paste(edit: Edit) -> str:
    return edit.tables if isinstance(edit, TomlEdit) else json.dumps(edit.additions, indent=2)


def apply(edit: Edit, before: Written | None) -> tuple[Written, bool]:
    """Replace what we wrote `before` with `edit`, and say whether that changed the file."""
    existed = edit.path.exists()
    old = _read(edit.path) if existed else ""
    added: Json | str
    if isinstance(edit, JsonEdit):
        document = _parse_json(old)
        found = deepcopy(document)
        if before and isinstance(before.added, dict):
            _subtract(document, before.added)
        added = _merge(document, edit.additions)
        new = old if _same(document, found) else _format_json(document, old)
    else:
        new, added = _with_tables(_without_tables(old, before.added if before else ""), edit.tables)
        if before and _same(tomllib.loads(new), _parse_toml(old)):
            new, added = old, before.added  # the file keeps its own spelling, so the note must too
    if new != old:
        _replace(edit.path, new)
    return Written(str(edit.path), added, before.created if before else not existed), new != old


def take_out(written: Written) -> bool:
    """Say whether that changed the file."""
    path = Path(written.path)
    if not path.exists():
        return False
    old = _read(path)
    if isinstance(written.added, str) or path.suffix == ".toml":
        new = _without_tables(old, written.added)
        is_empty, changed = not new.strip(), new != old
    else:
        document = _parse_json(old)
        _subtract(document, written.added)
        new, is_empty, changed = (
            _format_json(document, old),
            not document,
            document != _parse_json(old),
        )
    if is_empty and written.created:
        path.unlink()
    elif changed:
        _replace(path, new)
    return changed


def forget(settings: Json, written: Written) -> None:
    """Take what we wrote out of settings that were read from its file."""
    added = written.added
    _subtract(settings, tomllib.loads(added) if isinstance(added, str) else added)


@dataclass(slots=True)
class FileReport:
    """What became of a host's files."""

    written: list[Written] = field(default_factory=list)  # what is in them now, of ours
    changed: list[str] = field(default_factory=list)  # their paths
    todo: list[str] = field(default_factory=list)  # lines for what the person must do by hand


def update_files(edits: Sequence[Edit], before: Sequence[Written]) -> FileReport:
    """Carry out `edits`, and take out of any other file what was written `before`."""
    report, earlier = FileReport(), {Path(each.path).resolve(): each for each in before}
    for edit in edits:
        old = earlier.pop(edit.path.resolve(), None)
        try:
            written, changed = apply(edit, old)
        except Unsafe as reason:
            report.written += [old] if old else []
            report.todo += paste_lines(edit, f"Left {edit.path} alone, as {reason}. Merge this:")
            continue
        report.written.append(written)
        report.changed += [written.path] if changed else []
    for old in earlier.values():
        try:
            report.changed += [old.path] if take_out(old) else []
        except Unsafe as reason:
            report.todo.append(f"Left {old.path} alone, as {reason}. Take wake-daemon out of it.")
    return report


class PastedLine(str):
    """A line that the user is to paste into a file, so it must never be wrapped."""

    __slots__ = ()


def paste_lines(edit: Edit, heading: str) -> list[str]:
    return [heading, *map(PastedLine, text_to_paste(edit).splitlines())]


def _merge(document: Json, additions: Json, place: str = "") -> Json:
    """Add to `document` in place, and return what was not there yet."""
    added: Json = {}
    for key, value in additions.items():
        own = document.get(key)
        if own is None:
            document[key] = added[key] = deepcopy(value)
        elif isinstance(value, dict) and isinstance(own, dict):
            added[key] = _merge(own, value, f"{place}{key}.")
        elif isinstance(value, list) and isinstance(own, list) and not _is_command(key):
            added[key] = [item for item in value if item not in own]
            own += deepcopy(added[key])
        elif own != value:
            raise Unsafe(f"its {place}{key} is set to something else")
    return {key: value for key, value in added.items() if value not in ({}, [])}


def _is_command(key: str) -> bool:
    """A command line is one value, though it is written as a list."""
    return key in ("args", "command")


def _subtract(document: Json, added: Json) -> None:
    """What the user has changed since is no longer ours, and stays."""
    for key, value in added.items():
        own = document.get(key)
        if isinstance(value, dict) and isinstance(own, dict):
            if any(own.get(name) != value[name] for name in value if _is_command(name)):
                continue  # another server has taken the name, and all its settings are its own
            _subtract(own, value)
        elif isinstance(value, list) and isinstance(own, list) and not _is_command(key):
            for item in [item for item in own if item in value]:
                own.remove(item)
        if key in document and own in (value, {}, []):
            del document[key]


def _same(one: Any, other: Any) -> bool:
    """Equal but for the order of lists, which taking ours out and adding it again may change."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(
            one[key] == other[key] if _is_command(key) else _same(one[key], other[key])
            for key in one
        )
    if isinstance(one, list) and isinstance(other, list):
        return sorted(map(json.dumps, one)) == sorted(map(json.dumps, other))
    return bool(one == other)


def _parse_json(text: str) -> Json:
    def without_repeats(pairs: list[tuple[str, Any]]) -> Json:
        if len(dict(pairs)) != len(pairs):
            raise Unsafe("it has a key twice")
        return dict(pairs)

    try:
        document = json.loads(text.strip() or "{}", object_pairs_hook=without_repeats)
    except (ValueError, RecursionError):
        raise Unsafe("it is not plain JSON, and comments would be lost") from None
    if not isinstance(document, dict):
        raise Unsafe("it does not hold a JSON object")
    return document


def _format_json(document: Json, old: str) -> str:
    """With the file's own indent, so that its diff shows only our lines."""
    indents = (line[: -len(line.lstrip())] for line in old.splitlines() if line.strip())
    return json.dumps(document, indent=next(filter(None, indents), "  "), ensure_ascii=False) + "\n"


def _parse_toml(text: str) -> Json:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise Unsafe(f"it is not valid TOML: {error}") from None


def _with_tables(text: str, tables: str) -> tuple[str, Json | str]:
    """The new text, and what of it is ours. Tables are appended, unless the file has them."""
    expected = _parse_toml(text)
    added = _merge(expected, tomllib.loads(tables))
    if not added:
        return text, ""
    block = ("\n" if text.strip() else "") + tables.strip() + "\n"
    new = text + ("\n" if text and not text.endswith("\n") else "") + block
    try:
        tomllib.loads(new)
    except tomllib.TOMLDecodeError:
        document = tomlkit.parse(text)  # it keeps the user's comments and layout
        _merge(document, added)
        if _parse_toml(document.as_string()) != expected:
            raise Unsafe("it already has one of these tables") from None
        return document.as_string(), added
    return new, block


def _without_tables(text: str, added: Json | str) -> str:
    if not added:
        return text
    expected = _parse_toml(text)
    if isinstance(added, str):
        rest = text.replace(added, "", 1)
        _subtract(expected, tomllib.loads(added))
    else:
        document = tomlkit.parse(text)
        _subtract(document, added)
        rest = document.as_string()
        _subtract(expected, added)
    if _without_empty_tables(_parse_toml(rest)) != _without_empty_tables(expected):
        raise Unsafe("the tables that were added to it have been edited")
    return rest


def _without_empty_tables(document: Json) -> Json:
    """A header of the user's, such as `[features]`, may be left with nothing under it."""
    return {key: value for key, value in document.items() if value != {}}


def _read(path: Path) -> str:
    try:
        return read_text(path)
    except ConfigError as error:
        raise Unsafe(str(error)) from None


def _replace(path: Path, text: str) -> None:
    """Whole or not at all, through a link, and with the mode that the file had."""
    path = path.resolve()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as draft:
            os.fchmod(draft.fileno(), stat.S_IMODE(path.stat().st_mode))
            draft.write(text.encode(errors="backslashreplace"))
        Path(draft.name).replace(path)
    except OSError as error:
        raise Unsafe(f"it cannot be written: {error.strerror}") from None
