"""The hook input of Claude Code, Codex and Gemini CLI, read as one kind of event."""

import json
import os
from enum import Enum, auto
from typing import NamedTuple

from wake_daemon.errors import Refused
from wake_daemon.fields import Json, clip

CLAUDE_CODE, CODEX, GEMINI = HOSTS = ("claude-code", "codex", "gemini")

MAX_INPUT_BYTES = 32 * 1024 * 1024  # the input holds a tool's whole result


class HookKind(Enum):
    """What an event means for the seat."""

    OPENED = auto()
    PROMPTED = auto()
    WORKED = auto()  # a sign of life, from a hook whose answer the agent does not see
    USED_TOOL = auto()
    MODEL_FAILED = auto()  # one request failed, and the host may try again
    STOPPED = auto()
    INTERRUPTED = auto()
    DIED = auto()
    CLOSED = auto()
    OTHER = auto()


_KINDS = {
    "SessionStart": HookKind.OPENED,
    "UserPromptSubmit": HookKind.PROMPTED,
    "BeforeAgent": HookKind.PROMPTED,
    "PreToolUse": HookKind.WORKED,
    "BeforeTool": HookKind.WORKED,
    "PreModelRequest": HookKind.WORKED,
    "PostModelRequest": HookKind.WORKED,
    "PostToolUse": HookKind.USED_TOOL,
    "PostToolUseFailure": HookKind.USED_TOOL,
    "AfterTool": HookKind.USED_TOOL,
    "Stop": HookKind.STOPPED,
    "AfterAgent": HookKind.STOPPED,
    "Interrupt": HookKind.INTERRUPTED,
    "StopFailure": HookKind.DIED,
    "SessionEnd": HookKind.CLOSED,
}


class HookEvent(NamedTuple):
    """One firing of a hook."""

    host: str
    name: str  # the host's own name for it
    kind: HookKind
    session: str
    fields: Json

    def text(self, name: str) -> str:
        return clip(self.fields.get(name), 4096) or ""


def read_event(raw: bytes, host: str | None) -> HookEvent:
    """Parse a hook's input. The input may hold mail, so no error message quotes it."""
    if len(raw) > MAX_INPUT_BYTES:
        raise Refused(f"its input is larger than {MAX_INPUT_BYTES >> 20} MiB")
    try:
        fields = json.loads(raw.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        raise Refused("its input is not JSON") from None
    name = clip(fields.get("hook_event_name")) if isinstance(fields, dict) else None
    if not name:
        raise Refused("its input has no hook_event_name")
    host = host or _guess_host(name, fields)
    session = clip(fields.get("session_id")) or ""
    return HookEvent(host, name, _kind(name, fields), session, fields)


def _kind(name: str, fields: Json) -> HookKind:
    kind = _KINDS.get(name, HookKind.OTHER)
    if fields.get("agent_id"):
        # A subagent cannot act on the seat's mail, and its end is not the end of the turn.
        return HookKind.WORKED
    if name == "PostModelRequest" and fields.get("status") == "failed":
        return HookKind.MODEL_FAILED
    if name == "AfterAgent" and _gemini_reported_an_error(fields):
        return HookKind.DIED
    return kind


def _gemini_reported_an_error(fields: Json) -> bool:
    """Gemini CLI's hook input does not show an error, but its transcript then ends with one."""
    try:
        with open(str(fields.get("transcript_path")), "rb") as record:  # noqa: PTH123
            record.seek(max(0, record.seek(0, os.SEEK_END) - 64 * 1024))
            lines = record.read().splitlines()
        entries = (json.loads(line) for line in reversed(lines))
        kinds = (each["type"] for each in entries if "type" in each)
        return bool(next(kind for kind in kinds if kind not in ("info", "warning")) == "error")
    except (OSError, ValueError, TypeError, StopIteration):
        return False


def _guess_host(name: str, fields: Json) -> str:
    """Tell the host from its input, for a hook that was written by hand without `--host`."""
    session = fields.get("session_id")
    if name.startswith(("Before", "After")) or os.environ.get("GEMINI_SESSION_ID", "") == session:
        return GEMINI
    if "turn_id" in fields or "/rollout-" in str(fields.get("transcript_path")):
        return CODEX
    return CLAUDE_CODE
