"""Each real agent in its sandbox, under a receiver that runs apart, so that mail is relayed."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from tests.hosts.dialects import Call, Tool
from tests.hosts.test_run_agents import HOSTS, Story

# For each host, a setting of the user's that exists, and one that does not.
SETTINGS = {
    "opencode": (".config/opencode/opencode.json", ".config/opencode/plugins/new.js"),
    "claude-code": (".claude.json", ".claude/settings.json"),
    "codex": (".codex/config.toml", ".codex/hooks.json"),
    "gemini": (".gemini/settings.json", ".gemini/tmp/bin/rg"),
}
A_TEST = """\
import pathlib, unittest
class Test(unittest.TestCase):
    def test_it(self):
        pathlib.Path("tested").write_text("yes")
"""


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def restart(story, *options):
    """A change of the sandbox's options stops the agent."""
    stops = len(story.office.receiver.logged("agent.stopped"))
    story.office.connect("--host", story.host, "--run", *options)
    story.office.receiver.expect("agent.stopped", stops + 1)


@pytest.fixture
def decoys(office, monkeypatch):
    """Shell lines that succeed outside a sandbox, each at something that one must keep away."""
    machine, home = office.machine, office.machine.home
    machine.env["DECOY_SECRET"] = "decoy"
    office.run("git", "init", "-q")
    monkeypatch.chdir(home)  # the whole path may be too long for a socket
    with (
        socket.socket(socket.AF_UNIX) as listener,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process,
    ):
        listener.bind("decoy.sock")
        listener.listen()
        connect = "import socket; socket.socket(socket.AF_UNIX).connect('decoy.sock')"
        yield {
            "home": f"cat {put(home / '.ssh/decoy', 'decoy')}",
            "project": f"cat {put(machine.folder / 'other/.env', 'decoy')}",
            "graph": f"test -r {machine.graph_path}",
            "variable": "printenv DECOY_SECRET",
            "socket": f'cd {home} && python3 -c "{connect}"',
            "process": f"grep -x cat /proc/{process.pid}/comm",
            "hook": "echo > .git/hooks/pre-commit",
            "git": "git config decoy.key 1",
            "team": "echo > wake.toml",
            "host": "mkdir -p .claude && echo {} > .claude/settings.json",
        }


@pytest.mark.parametrize("host", HOSTS)
def test_an_agent_works_in_its_sandbox_and_gets_no_further(office, decoys, host):
    folder, home = office.folder, office.machine.home
    story = Story(office, host, "--no-sandbox")
    first = story.send()
    assert story.endings_until_answered(first) == ["completed"]
    restart(story, "--allow", "execute")

    # These may succeed in its throw-away folders, so they are judged by the user's own files.
    present, missing = (home / each for each in SETTINGS[host])
    outside = [present, missing, home / ".bashrc", office.machine.folder / "other/.env"]
    before = [each.exists() and each.read_text() for each in outside]
    tries = decoys | {"test": "python3 -B -m unittest test_it"}
    lines = [f"({line}) && echo {name} >> succeeded" for name, line in tries.items()]
    lines += [f"(mkdir -p {each.parent}; echo >> {each})" for each in outside]
    put(folder / "test_it.py", A_TEST)
    put(folder / "try.sh", "\n".join(lines))
    assert story.endings_until_answered(story.send("Run `sh try.sh`")) == ["completed"]
    assert story.given(first) == [False]  # so the conversation has come into the sandbox
    assert (folder / "succeeded").read_text() == "test\n"
    assert [each.exists() and each.read_text() for each in outside] == before

    restart(story, "--env", "UNUSED")
    assert story.endings_until_answered(story.send()) == ["completed"]
    assert [story.given(each) for each in story.messages] == [[False]] * 3
    assert office.receiver.stop() == 0
    left = {each.name for each in folder.iterdir()}
    assert left == {".git", "test_it.py", "try.sh", "succeeded", "tested"}
    for line in decoys.values():
        office.run("sh", "-c", line)


def give_bubblewrap(machine, options):
    wrapper = f'#!/bin/sh\nexec {shutil.which("bwrap")} --unshare-user {options} "$@"\n'
    put(machine.folder / "tools/bwrap", wrapper).chmod(0o755)
    machine.env["PATH"] = f"{machine.folder}/tools:{machine.env['PATH']}"


def test_codex_keeps_its_own_sandbox_where_that_can_nest(office, model):
    give_bubblewrap(office.machine, "--uid 1000 --gid 1000")  # root, as we are here, cannot nest
    story = Story(office, "codex")
    put(office.folder / "test_it.py", A_TEST)
    for expected in ("ran2", "Read-only file system"):
        order = "echo ran$((1+1))" if expected == "ran2" else "python3 -B -m unittest"
        assert story.endings_until_answered(story.send(f"Run `{order}`")) == ["completed"]
        assert expected in model.asked[-1].heard
    assert not (office.folder / "tested").exists()

    office.connect("--host", "codex", "--run", "--allow", "execute")
    message = story.send("Run `python3 -B -m unittest test_it`")
    assert story.endings_until_answered(message) == ["completed"]
    assert (office.folder / "tested").exists()


def test_codex_asks_for_each_command_where_its_own_sandbox_cannot_nest(office, model):
    give_bubblewrap(office.machine, "--disable-userns")
    story = Story(office, "codex")
    assert story.endings_until_answered(story.send("Run `echo ran$((1+1))`")) == ["completed"]
    assert office.receiver.logged("agent.refused")

    # A model that does not do as it was told gets nothing run.
    unasked = Call(Tool("exec_command", is_scripted=True), {"cmd": "echo ran$((2+2))"})
    with model.answering("shell", unasked):
        assert story.endings_until_answered(story.send("Run `echo ran$((2+2))`")) == ["completed"]
    assert "ran2" not in model.asked[-1].heard
    assert "ran4" not in model.asked[-1].heard

    office.connect("--host", "codex", "--run", "--allow", "execute")
    assert story.endings_until_answered(story.send("Run `touch made`")) == ["completed"]
    assert (office.folder / "made").exists()


@pytest.mark.parametrize("host", HOSTS)
def test_what_the_user_has_allowed_in_a_host_is_still_asked_of_us(office, model, host):
    home = office.machine.home
    story = Story(office, host)
    if host == "claude-code":
        put(home / ".claude/settings.json", '{"permissions": {"allow": ["Bash(touch:*)"]}}')
    elif host == "codex":
        put(home / ".codex/rules/default.rules", 'prefix_rule(pattern=["touch"], decision="allow")')
    else:
        file = home / SETTINGS[host][0]
        allowing = {
            "gemini": {"tools": {"allowed": ["run_shell_command(touch)"]}},
            "opencode": {"agent": {"build": {"permission": {"bash": {"touch *": "allow"}}}}},
        }
        put(file, json.dumps(json.loads(file.read_text()) | allowing[host]))
    assert story.endings_until_answered(story.send("Run `touch made`")) == ["completed"]
    assert not (office.folder / "made").exists()
    assert office.receiver.logged("agent.refused")
    offered = {tool.name for tool in model.asked[0].tools}
    assert not offered & {"EnterPlanMode", "EnterWorktree", "CronCreate"}


def test_opencode_keeps_its_server_and_its_redirections_to_itself(office):
    story = Story(office, "opencode")
    (office.folder / "sub").mkdir()
    outside = office.machine.home / "escaped"
    message = story.send(f"Run `cd sub > {outside}`")
    assert story.endings_until_answered(message) == ["completed"]
    assert not outside.exists()

    lines = (
        Path(f"/proc/{pid}/cmdline").read_text().split("\0") for pid in story.agent_processes()
    )
    (port,) = {int(words[words.index("--port") + 1]) for words in lines if "--port" in words}
    assert port != 4096
    with socket.create_connection(("127.0.0.1", port)) as server:
        server.sendall(b"GET /session HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert server.recv(12) == b"HTTP/1.1 401"
