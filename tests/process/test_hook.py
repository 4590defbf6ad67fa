"""The `hook` command as a process, run by a stand-in for its host from what `connect` wrote."""

import json
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import anyio
import pytest

from tests.support.desk import ACCEPTED, BUSY, TEXT
from tests.support.graph import GraphWriter
from tests.support.processes import PROGRAM
from tests.support.sink import PATIENCE
from wake_daemon.config import paths, quick_paths
from wake_daemon.config.settings import load_settings
from wake_daemon.hosts.connect.host_files import update_files
from wake_daemon.hosts.hooks.events import MAX_INPUT_BYTES
from wake_daemon.hosts.hooks.failures import read_failures
from wake_daemon.hosts.registry import HOSTS
from wake_daemon.hosts.site import Site

AFTER_A_TOOL = '{"hook_event_name": "PostToolUse", "session_id": "1"}'

# For each line of input it runs a hook, and prints how that ended.
HOST = """
import json, subprocess, sys, threading
def run(command, event):
    done = subprocess.run(command, shell=True, input=event, capture_output=True, text=True)
    print(json.dumps([done.returncode, done.stdout + done.stderr]) + "\\n", end="", flush=True)
for line in sys.stdin:
    threading.Thread(target=run, args=json.loads(line)).start()
"""


class Claude(subprocess.Popen):
    def __init__(self, machine, hooks, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        super().__init__([sys.executable, "-c", HOST, *arguments], env=machine.env, **pipes)
        self._hooks = hooks

    async def fire(self, name, *, waiter=False):
        [hook] = self._hooks[name][waiter]["hooks"]
        event = json.dumps({"hook_event_name": name, "session_id": str(self.pid)})
        print(json.dumps([hook["command"], event]), file=self.stdin, flush=True)
        return None if waiter else await self.outcome()

    async def outcome(self):
        with anyio.fail_after(PATIENCE):
            line = await anyio.to_thread.run_sync(self.stdout.readline, abandon_on_cancel=True)
        return json.loads(line)


@pytest.fixture
def graph(machine):
    return GraphWriter(machine.graph_path)


def write_files(host, machine, folder):
    site = Site("@builder", machine.home, machine.graph_path, folder)
    assert not update_files(HOSTS[host].files(site, "mail"), []).todo


async def test_only_the_seats_own_claude_code_is_woken_and_only_between_turns(machine, graph, desk):
    write_files("claude-code", machine, desk.folder)
    hooks = json.loads((machine.home / ".claude/settings.local.json").read_text())["hooks"]
    desk.serve("wait", graph=str(machine.graph_path))
    with ExitStack() as stack:
        own, second, headless = (Claude(machine, hooks, *each) for each in ([], [], ["-p"]))
        for each in (own, second, headless):
            stack.callback(each.wait)
            stack.callback(each.kill)
        await own.fire("UserPromptSubmit", waiter=True)
        assert await own.fire("UserPromptSubmit") == [0, ""]
        for other in (second, headless):
            await other.fire("Stop", waiter=True)
            assert await other.outcome() == await other.fire("Stop") == [0, ""]
        graph.send()
        assert json.loads((await own.fire("Stop"))[1])["decision"] == "block"
        assert await desk.wake() == BUSY
        assert await own.fire("Stop") == [0, ""]
        with anyio.fail_after(PATIENCE):
            while await desk.wake() != ACCEPTED:  # noqa: ASYNC110
                await anyio.sleep(0.02)
        assert await own.outcome() == [2, f"{TEXT}\n"]


def test_a_bom_is_read_and_the_seat_may_come_from_the_environment(machine, graph):
    graph.send()
    said = machine.ok("hook", stdin=f"\ufeff\r\n{AFTER_A_TOOL}\r\n", WAKE_AGENT_IDENTITY="Builder")
    assert json.loads(said)["hookSpecificOutput"]["additionalContext"].startswith("Mail for @b")


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        ("@builder", "secret", "not JSON"),
        ("@builder", "[" * 100_000, "not JSON"),
        ("@builder", "[]", "no hook_event_name"),
        ("@builder", " " * (MAX_INPUT_BYTES + 100_000), "larger than 32 MiB"),
        ("@builder --wiat", AFTER_A_TOOL, "'--wiat'"),
        ("@builder --wait --graph", AFTER_A_TOOL, "--graph needs a value"),
        ("@builder --graph=missing", AFTER_A_TOOL, "no graph at"),
        ("@typo", AFTER_A_TOOL, "@typo is no seat"),
        ("", AFTER_A_TOOL, "no seat"),
    ],
    ids=range(9),
)
def test_a_failure_is_silent_and_filed(machine, graph, arguments, stdin, cause):
    result = machine.run("hook", *arguments.split(), stdin=stdin)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    [failure] = read_failures(machine.state)
    assert cause in failure.cause
    assert "secret" not in failure.cause


def test_doctor_shows_a_failure_as_a_fault_until_a_hook_works(machine, graph):
    def levels():
        findings = json.loads(machine.run("doctor", "--json").stdout)["findings"]
        return [each["level"] for each in findings if "not JSON" in each["problem"]]

    machine.ok("hook", "@builder")
    assert levels() == ["fault"]
    machine.ok("hook", "@builder", stdin=AFTER_A_TOOL)
    assert levels() == ["note"]


def test_with_no_news_it_imports_little(machine, graph):
    graph.send(priority="low")
    machine.ok("hook", "@builder", stdin=AFTER_A_TOOL)
    graph.seat("@unrelated")
    command = [sys.executable, "-X", "importtime", PROGRAM, "hook", "@builder"]
    options = {"env": machine.env, "input": AFTER_A_TOOL, "capture_output": True, "text": True}
    imported = set(subprocess.run(command, **options).stderr.split())
    assert "sqlite3" in imported
    assert not imported & {
        "dataclasses",
        "dotenv",
        "hashlib",
        "socket",
        "typer",
        "uuid",
    }


@pytest.mark.parametrize("in_file", ["", "WAKE_STATE_DIR=/a", "NEO_MEMORY_DB_PATH=~/b"])
@pytest.mark.parametrize("variables", [{}, {"WAKE_STATE_DIR": " "}, {"WAKE_GRAPH_DB": "c"}])
def test_it_finds_the_places_that_the_settings_name(tmp_path, monkeypatch, in_file, variables):
    (tmp_path / "env").write_text(in_file)
    for name, value in (variables | {"WAKE_ENV_FILE": str(tmp_path / "env")}).items():
        monkeypatch.setenv(name, value)
    settings = load_settings()
    assert quick_paths.find_graph() == settings.graph_path
    assert quick_paths.find_receiver_dir() == settings.receiver_dir


@pytest.mark.parametrize("value", ["", " ", "relative", "/a", "/a b/"])
def test_only_an_absolute_xdg_variable_moves_a_folder(monkeypatch, value):
    for name in ("XDG_CONFIG_HOME", "XDG_CONFIG_DIRS", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, value)
    usual = [Path.home() / ".config", Path("/etc/xdg"), Path.home() / ".local/state"]
    bases = [Path(value)] * 3 if value.startswith("/") else usual
    found = [*paths.config_folders(), paths.user_state()]
    assert found == [base / "wake-daemon" for base in bases]


def test_codex_must_wait_for_the_mail_tools_and_need_not_ask(machine):
    machine.graph_path = machine.home / 'a "graph" \N{SNOWMAN}\\'
    write_files("codex", machine, machine.state)
    server = tomllib.loads((machine.home / ".codex/config.toml").read_text())["mcp_servers"]["mail"]
    assert (server["required"], server["default_tools_approval_mode"]) == (True, "approve")
    assert server["env"]["WAKE_GRAPH_DB"] == str(machine.graph_path)


@pytest.mark.parametrize(
    ("host", "settings", "named"),
    [
        ("claude-code", {"program": "claude"}, "`claude`"),
        ("codex", {"threadId": "00000000-0000-0000-0000-000000000000"}, "no thread 0000"),
        ("gemini", {}, "`gemini`"),
    ],
)
def test_what_is_missing_is_named(monkeypatch, tmp_path, host, settings, named):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert named in " ".join(HOSTS[host].adapter.model_validate(settings).problems())
