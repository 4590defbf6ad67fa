"""What each command imports. How long that takes is the `startup` benchmark's to say."""

import json
import subprocess
import sys

import pytest
from typer.main import get_command

import wake_daemon
from tests.support.graph import GraphWriter
from wake_daemon.cli.app import COMMANDS, build_app
from wake_daemon.hosts.hooks.failures import read_failures

COMMAND = "from wake_daemon.cli import main; main()"
HEAVY = {"aiohttp", "cryptography", "mcp", "rich", "structlog"}


def imported_by(machine, code, *arguments, stdin=""):
    """The modules that the code adds to those of a bare Python."""
    report = "atexit.register(lambda: print(*sys.modules.keys() - bare, file=sys.stderr))"
    program = f"import atexit, sys; bare = set(sys.modules); {report}; {code}"
    command = [sys.executable, "-c", program, *arguments]
    result = subprocess.run(
        command, env=machine.env, input=stdin, capture_output=True, text=True, check=True
    )
    return set(result.stderr.split())


def test_the_version_needs_nothing_but_the_entry_point(machine):
    modules = imported_by(machine, COMMAND, "--version")
    ours = {"wake_daemon", "wake_daemon.cli"}
    assert (
        ours
        <= modules
        <= ours | {"importlib", "importlib._bootstrap", "importlib._bootstrap_external", "warnings"}
    )
    assert machine.ok("--version").split() == ["wake-daemon", wake_daemon.__version__]


@pytest.mark.parametrize("arguments", [["send", "@me", "Hello"], ["inbox"]])
def test_a_mail_command_loads_no_heavy_library_and_no_other_commands(machine, arguments):
    GraphWriter(machine.graph_path).db.close()
    machine.env["WAKE_AGENT_IDENTITY"] = "@builder"
    modules = imported_by(machine, COMMAND, *arguments)
    assert not modules & HEAVY
    assert [name for name in COMMANDS if f"wake_daemon.cli.{name}" in modules] == ["mail"]


@pytest.mark.parametrize("is_generated", [True, False])
@pytest.mark.parametrize("event", ["SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"])
def test_a_hook_loads_no_settings_and_no_library(machine, event, is_generated):
    GraphWriter(machine.graph_path).db.close()
    # A hook leaves through `os._exit`, which would skip the report of what it has imported.
    code = f"import os; os._exit = sys.exit; {COMMAND}"
    arguments = ["hook", "@builder", "--host", "claude-code"]
    if is_generated:
        arguments += ["--graph", str(machine.graph_path), "--receiver-dir", str(machine.state)]
        machine.env["WAKE_ENV_FILE"] = "/no/such/file"  # looking for it would fail the hook
    told = json.dumps({"hook_event_name": event, "session_id": "1"})
    modules = imported_by(machine, code, *arguments, stdin=told)
    assert not read_failures(machine.state)
    assert {name.partition(".")[0] for name in modules} - sys.stdlib_module_names == {"wake_daemon"}
    assert "wake_daemon.config.settings" not in modules


def test_recording_a_turn_needs_only_a_light_part_of_the_standard_library(machine):
    modules = imported_by(machine, "import wake_daemon.mailbox.turns")
    packages = {name.partition(".")[0] for name in modules}
    assert packages - sys.stdlib_module_names == {"wake_daemon"}
    assert not packages & {"asyncio", "dataclasses", "logging", "tempfile"}


def test_the_table_names_every_command_under_its_module():
    for names in COMMANDS.values():
        assert tuple(get_command(build_app(names[0])).commands) == names


def test_a_mistyped_command_gets_a_suggestion(machine):
    assert "Did you mean 'doctor'?" in machine.run("docter").stderr
