"""Permissions and transcripts, which need no running agent."""

import re

import pytest

from wake_daemon.agents import transcript
from wake_daemon.agents.judging import missing_allowance
from wake_daemon.agents.mail_server import MAIL_TOOLS
from wake_daemon.agents.permissions import answer
from wake_daemon.agents.tool_calls import ToolCalls
from wake_daemon.hosts.acp import AcpAdapter
from wake_daemon.server.mcp.tools import Tools

MAIL_INPUT = {"server": "mail", "tool": "check_inbox"}
CODEX_MAIL = {"kind": "execute", "rawInput": MAIL_INPUT, "_meta": {"is_mcp_tool_call": True}}


def gemini(server, tool):
    return {"_meta": {"gemini-cli": {"mcp": {"server_name": server, "tool_name": tool}}}}


@pytest.fixture
def needs(tmp_path):
    def judge(call, *allow, agent=None, folder=tmp_path):
        adapter = AcpAdapter(agent=agent, command=["x"], cwd=str(folder), allow=allow)
        return missing_allowance(call, adapter.config_for("@builder"), [tmp_path / "routes.json"])

    return judge


def edit(*paths, kind="edit"):
    return {"kind": kind, "locations": [{"path": str(each)} for each in paths]}


def test_the_mail_tools_are_those_of_the_server():
    assert set(MAIL_TOOLS) == {name for name in vars(Tools) if not name.startswith("_")}


@pytest.mark.parametrize(
    ("agent", "call"),
    [
        ("gemini", gemini("mail", "check_inbox")),
        ("claude-code", {"name": "mcp__mail__check_inbox"}),
        ("claude-code", {"_meta": {"claudeCode": {"toolName": "mcp__mail__add_message"}}}),
        ("codex", CODEX_MAIL),
    ],
)
def test_mail_tools_are_always_allowed(needs, agent, call):
    assert needs(call, agent=agent) is needs(call) is None


@pytest.mark.parametrize("agent", [None, "opencode", "gemini", "claude-code", "codex"])
def test_nothing_else_passes_for_a_mail_tool(needs, agent):
    for call in (
        {"title": "mail_check_inbox"},
        {"title": "mcp__mail__check_inbox", "kind": "other"},
        {"rawInput": MAIL_INPUT | CODEX_MAIL | gemini("mail", "check_inbox")},
        {"name": "mcp__mail__x__check_inbox"},
        gemini("other", "check_inbox"),
        gemini("mail", []),
    ):
        assert needs(call, agent=agent) == "other"


def test_a_call_inherits_nothing_from_a_mail_call_with_its_id(needs):
    for request, missing in (
        ({}, None),
        ({"rawInput": {"command": "ls"}}, "execute"),
        ({"kind": "fetch"}, "fetch"),
        ({"sessionUpdate": "tool_call", "kind": "execute"}, "execute"),
    ):
        calls = ToolCalls()
        calls.note({"sessionUpdate": "tool_call", "toolCallId": "1"} | CODEX_MAIL)
        assert needs(calls.note({"toolCallId": "1"} | request), agent="codex") == missing


def test_edit_never_covers_settings(needs, tmp_path):
    (tmp_path / ".codex").mkdir()
    (tmp_path / "innocent").symlink_to(".codex")
    (tmp_path / "wake.toml").symlink_to("team.toml")
    (tmp_path / ".codex/config.toml").symlink_to("../shared.toml")
    guarded = (".claude/settings.json", "a/../.GEMINI/x", "sub/opencode.json", ".mcp.json")
    linked = ("innocent/hooks.json", "team.toml", "shared.toml")
    for path in (*guarded, *linked, "routes.json", "~/.config/opencode/x", "a\0b", ""):
        assert needs(edit("main.py", path), "edit") == "all", path
    diff = {"content": [{"type": "diff", "path": str(tmp_path / "wake.toml")}]}
    assert needs(edit("main.py") | diff, "edit") == needs(edit(), "edit") == "all"
    assert needs(edit(tmp_path, kind="delete"), "delete") == "all"
    assert needs(edit("wake.toml"), "all") is needs(edit(), "all") is None
    assert (needs(edit("main.py"), "edit"), needs(edit("main.py"), "read")) == (None, "edit")
    worktree = tmp_path / ".claude/worktrees/a"
    assert needs(edit(worktree / "main.py"), "edit", folder=worktree) is None


def test_nothing_is_allowed_for_always():
    options = [{"kind": "allow_always", "optionId": "a"}]
    assert answer(options, grant=True) == {"outcome": {"outcome": "cancelled"}}


def test_a_transcript_is_followed_across_its_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(transcript, "PART_BYTES", 60)
    monkeypatch.setattr(transcript.time, "sleep", lambda seconds: None)
    writer = transcript.Transcript(tmp_path / "a.log", lambda: 0)
    writer.speech("one \x1b]0;x\x07\r")
    pieces = transcript.read(tmp_path / "a.log", follow=True)
    assert next(pieces) == ""  # a line is shown once it is whole, since it may have to be wrapped
    writer.speech("two\nthree")
    writer.event("turn\ncompleted")
    writer.speech("four\n")
    shown = re.sub(r"\d{4}-\d\d-\d\d \d\d:\d\d:00", "TIME", next(pieces) + next(pieces))
    assert shown == "    one  ]0;x  two\n    three\nTIME turn completed\n    four\n"
