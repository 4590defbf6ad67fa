"""Whom a command acts for in the shell of an agent that a person has open."""

import os
import subprocess

import pytest
from typer.testing import CliRunner

from wake_daemon.cli.app import build_app
from wake_daemon.config.settings import load_settings
from wake_daemon.config.teams import Team
from wake_daemon.hosts.connect import connect as connecting
from wake_daemon.hosts.hooks.holder import Holder, HolderFile
from wake_daemon.hosts.hooks.open_agents import OpenAgent
from wake_daemon.hosts.manifest import editing
from wake_daemon.hosts.site import ConnectOptions
from wake_daemon.mailbox.seats import add_seat
from wake_daemon.process.identity import identify


@pytest.fixture
def connect(team, tmp_path, monkeypatch):
    """The test runs in the project of a team of @ann and @bob."""
    add_seat(team.db, "@owner", None)
    (tmp_path / "state").mkdir(mode=0o700)
    Team(tmp_path / "state", tmp_path, team.raw.path, ("@ann", "@bob")).save()
    monkeypatch.setenv("WAKE_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.chdir(tmp_path)

    def call(seat, host, folder=tmp_path, run=False, **options):
        request = connecting.ConnectRequest(seat, host, ConnectOptions(**options), folder, run=run)
        with editing(load_settings().manifest_path) as routes:
            connecting.connect(team.db, load_settings(), routes, request)

    return call


def acting(**variables):
    with pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        return load_settings().acting_seat


def hold(seat, host, session, pid):
    settings = load_settings()
    file = HolderFile(settings.receiver_dir, settings.graph_path, seat)
    with file.locked():
        file.write(Holder(OpenAgent(host, session, identify(pid))))


@pytest.mark.parametrize(
    ("host", "mark"),
    [
        ("claude-code", "CLAUDE_CODE_SESSION_ID"),
        ("codex", "CODEX_THREAD_ID"),
        ("gemini", "GEMINI_CLI"),
        ("opencode", "OPENCODE"),
    ],
)
def test_a_hosts_shell_has_the_seat_that_is_open_in_its_folder(connect, tmp_path, host, mark):
    shell, options = {mark: "1"}, {"target": "ses"} if host == "opencode" else {}
    connect("@ann", host, run=True)
    assert acting(**shell) == "@owner"
    connect("@ann", host, tmp_path / "elsewhere", **options)
    assert acting(**shell) == "@owner"
    connect("@ann", host, **options)
    assert (acting(), acting(**shell)) == ("@owner", "@ann")
    assert acting(**shell, WAKE_AGENT_IDENTITY="Owner") == "@ann"
    assert acting(**shell, WAKE_AGENT_IDENTITY="@bob") == "@bob"


def test_the_holder_keeps_its_seat_in_another_seats_folder(connect, tmp_path):
    connect("@ann", "codex")
    connect("@bob", "codex", tmp_path / "elsewhere")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as unrelated:
        hold("@bob", "codex", "thread", unrelated.pid)
        assert (acting(CODEX_THREAD_ID="thread"), acting(CODEX_THREAD_ID="x")) == ("@bob", "@ann")
    hold("@bob", "codex", "thread", os.getppid())
    assert acting(CODEX_THREAD_ID="of a subagent") == "@bob"
    (tmp_path / "gone").mkdir()
    os.chdir(tmp_path / "gone")
    (tmp_path / "gone").rmdir()
    assert acting(CODEX_THREAD_ID="of a subagent") == "@bob"


def test_a_tmux_seat_is_its_pane_or_else_its_sessions_only_pane(connect, tmux):
    def acting_in(pane):
        return acting(TMUX=f"{tmux.socket},{tmux.shows(pane, 'pid')},0", TMUX_PANE=pane)

    def start(*command):
        return tmux(*command, "-dP", "-F", "#{pane_id}", "cat")

    own, other = start("new", "-s", "ann"), start("new", "-s", "other")
    connect("@ann", "tmux", target="ann", server=tmux.socket)
    split = start("split-window", "-t", own)
    assert [acting_in(pane) for pane in (own, other, split)] == ["@ann", "@owner", "@owner"]
    tmux("kill-pane", "-t", own)
    assert acting_in(split) == "@ann"


@pytest.mark.parametrize("shell", [{"GEMINI_CLI": "1"}, {"WAKE_AGENT_IDENTITY": "bob"}, {}])
def test_only_the_person_may_act_as_the_owner(connect, shell):
    connect("@ann", "gemini")
    words = ["send", "@owner", "Hello", "--as", "Owner"]
    result = CliRunner().invoke(build_app("send"), words, env=shell)
    assert ("may not act as @owner" in str(result.exception), result.exit_code) == (
        (True, 1) if shell else (False, 0)
    )
