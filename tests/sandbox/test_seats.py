"""Sandboxed seats under real `up` and `receive` processes, with the stand-in agent."""

import json
import os
import pty
import socket
import subprocess

import pytest

from tests.support.processes import PROGRAM, eventually
from tests.support.standin import Script
from tests.team.test_up import Project

TEAM = """\
notify = ["sh", "-c", "./tools/notify.sh"]
readable = ["~/shared"]
{top}

[seats.builder]
host = "acp"
command = {command}
writable = ["../agent"]
env = ["WANTED"]
{seat}

[seats.open]
host = "wait"
cwd = "other"
"""


@pytest.fixture
def project(machine):
    del machine.env["WAKE_SANDBOX"]
    machine.env |= {"WANTED": "yes", "GITHUB_TOKEN": "secret"}
    script = Script(machine.folder / "agent")
    with Project(machine, "project", "") as made:

        def configure(top="", seat=""):
            text = TEAM.format(top=top, seat=seat, command=json.dumps(script.command))
            (machine.cwd / "wake.toml").write_text(text)

        (machine.cwd / "other").mkdir()
        made.script, made.configure = script, configure
        configure()
        yield made


def subjects_read(script):
    [checked] = eventually(lambda: script.events("mail"))
    return [each["subject"] for each in checked["result"]["structuredContent"]["messages"]]


def sandboxes(machine):
    return {each["seat"]: each["sandbox"] for each in machine.json("status")["seats"]}


def in_shell(machine, line):
    return machine.run("shell", "@builder", "--", "sh", "-c", line)


@pytest.mark.parametrize("http", [True, False])
def test_a_teams_agent_reads_its_mail_with_nothing_but_a_token(machine, project, http):
    project.script.write(always=[["mail", "check_inbox"]], http=http)
    up = project.up()
    machine.ok("send", "@builder", "Hello")
    assert subjects_read(project.script) == ["Hello"]
    variables = project.script.events("started")[0]["env"]
    assert (variables["WANTED"], variables.get("GITHUB_TOKEN")) == ("yes", None)
    assert str(project.folder) not in json.dumps([variables, project.script.events("session/new")])
    assert sandboxes(machine) == {"@builder": True, "@open": None, "@owner": None}
    assert up.stop() == 0
    assert sorted(each.name for each in machine.cwd.rglob("*")) == ["below", "other", "wake.toml"]


def test_an_agent_of_a_receiver_that_runs_apart_reads_its_mail(machine, script):
    del machine.env["WAKE_SANDBOX"]
    script.write(always=[["mail", "check_inbox"]], http=True)
    machine.cwd = script.folder
    machine.ok("init")
    url = machine.receiver().url
    options = ("--host", "acp", "--family", "gpt", "--url", url, "--env", "WANTED")
    machine.ok("connect", "@builder", *options, "--readable", "~/shared", "--", *script.command)
    machine.ok("send", "@builder", "Hello", "--as", "@builder")
    machine.ok("test-wake", "@builder")
    assert subjects_read(script) == ["Hello"]
    described = machine.json("shell", "@builder", WANTED="1")
    assert "WANTED" in described["env"]
    assert str(machine.home / "shared") in described["readable"]
    assert in_shell(machine, f"cat {machine.graph_path}").returncode == 1

    [server] = script.events("session/new")[0]["mcpServers"]
    with socket.create_connection(("127.0.0.1", int(server["args"][-1]))) as stranger:
        stranger.sendall(b'wake_guess\n{"jsonrpc":"2.0","id":1,"method":"ping"}\n')
        assert stranger.recv(1) == b""


def test_the_shell_shows_what_a_seat_can_and_cannot_do(machine, project):
    (machine.home / "shared").write_text("shared\n")
    project.up()
    done = in_shell(machine, "cat ~/shared; echo $WAKE_AGENT_IDENTITY; touch made; exit 7")
    assert (done.returncode, done.stdout) == (7, "shared\n@builder\n")
    tries = (
        f"ls {project.folder}/graph.sqlite",
        "echo >> wake.toml",
        "mkdir -p tools; touch tools/notify.sh",
        "mkdir -p other/.claude; touch other/.claude/settings.json",
        "wake-daemon send @open Hello --as @owner",
    )
    lines = "".join(f"({each}) >&2 && echo {number}\n" for number, each in enumerate(tries))
    assert in_shell(machine, lines).stdout == ""
    described = json.loads(machine.ok("shell", "builder", "--json", "--", "echo", "hi"))
    assert (described["status"], described["stdout"], described["sandbox"]) == (0, "hi\n", True)
    assert "runs no agent for @open" in machine.run("shell", "@open").stderr


def test_on_a_terminal_the_shell_gets_another(machine, project):
    project.up()
    ours, theirs = pty.openpty()
    line = 'test -t 0 && test "$(stat -Lc %t:%T /dev/stdin)" != "$0"'
    device = os.fstat(theirs).st_rdev
    command = [PROGRAM, "shell", "@builder", "--", "sh", "-c", line]
    command.append(f"{os.major(device):x}:{os.minor(device):x}")
    done = subprocess.run(command, env=machine.env, cwd=machine.cwd, stdin=theirs, stdout=theirs)
    os.close(ours)
    os.close(theirs)
    assert done.returncode == 0


@pytest.mark.parametrize("way", ["top", "seat", "variable"])
def test_without_a_sandbox_the_command_works_as_the_seat_and_status_says_so(machine, project, way):
    project.configure(**({} if way == "variable" else {way: "sandbox = false"}))
    machine.env |= {"WAKE_SANDBOX": "false"} if way == "variable" else {}
    project.up()
    machine.env.pop("WAKE_SANDBOX", None)
    assert sandboxes(machine)["@builder"] is False
    assert "With no sandbox: @builder." in machine.ok("status")
    assert in_shell(machine, "wake-daemon send @owner $GITHUB_TOKEN").returncode == 0
    [message] = machine.json("check")["messages"]
    assert (message["from"], message["subject"]) == ("@builder", "secret")


def test_with_no_bubblewrap_a_seat_does_not_start_and_the_remedy_is_named(machine, project):
    machine.env["PATH"] = str(machine.folder / "nothing")
    up = project.up()
    problems = {each["seat"]: each["problem"] for each in up.logged("team.seat_cannot_work")}
    assert "bubblewrap" in problems["@builder"]
    assert "bubblewrap" in machine.run("doctor", "--json").stdout
    machine.ok("send", "@builder", "Hello")
    assert "needs bwrap" in up.expect("wake.refused")["why"]
    assert project.script.events("started") == []


def test_connect_and_doctor_name_the_remedy_unless_the_sandbox_is_off(machine, script):
    del machine.env["WAKE_SANDBOX"]
    machine.cwd, machine.env["PATH"] = script.folder, str(machine.folder / "nothing")
    machine.ok("init")
    connect = ("connect", "@builder", "--host", "acp", "--family", "gpt")
    assert "bubblewrap" in machine.run(*connect, "--", *script.command).stderr
    assert "bubblewrap" in machine.run("doctor", "--json").stdout
    assert machine.run(*connect, "--no-sandbox", "--", *script.command).stderr == ""
    assert "bubblewrap" not in machine.run("doctor", "--json").stdout
    assert sandboxes(machine) == {"@builder": False}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('env = ["KEY=hunter2"]', "line 3: env takes names without values: set 'KEY' in"),
        ('writable = "~/out"', "writable must be a list of text"),
        ('writable = [""]', "writable has an empty path"),
        ('sandbox = "no"', "sandbox must be true or false"),
    ],
)
def test_a_mistake_in_a_sandbox_key_is_named(machine, project, line, complaint):
    project.configure(top=line)
    refusal = machine.run("up").stderr
    assert complaint in refusal
    assert "hunter2" not in refusal
