"""One `up` after another, with real processes and the stand-in ACP agent."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

from tests.support.processes import eventually
from tests.support.standin import Script
from tests.team.test_up import Project

HOSTS_PAGE = Path(__file__).parents[2] / "docs/hosts.md"

TEAM = """\
notify = ["no-such-notifier", "{{text}}"]
follow-up = 0.2

[seats.builder]
host = "acp"
command = {command}
cwd = "../elsewhere"

[seats.open]
host = "claude-code"
run = false
role = "Review."
cwd = "../elsewhere"

[seats.lost]
host = "codex"

[seats.ci]
host = "print"
"""


def send_with_curl(machine, url, token):
    """The manual's own call."""
    [call] = re.findall(r"```sh\n(curl .*?)```", HOSTS_PAGE.read_text(), re.DOTALL)
    variables = machine.environment(MAIL_URL=url, WAKE_MCP_TOKEN=token)
    return subprocess.run(["sh", "-c", call], env=variables, capture_output=True, text=True)


def instructions_of(server, folder):
    client = {"name": "test", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    variables = server["env"] | {"HOME": str(folder)}
    command = [server["command"], *server["args"]]
    with subprocess.Popen(command, env=variables, cwd=folder, **pipes) as process:
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())["result"]["instructions"]


def test_a_team_is_served_killed_and_stopped(machine):
    script, elsewhere = Script(machine.folder / "agent"), machine.folder / "elsewhere"
    elsewhere.mkdir()
    work = [["mail", "check_inbox"], ["spawn"], ["hang"]]
    script.write(always=work, http=True)
    machine.env["PATH"] = machine.env["PATH"].partition(os.pathsep)[0] + ":/usr/bin:/bin"
    machine.env["NO_PROXY"] = "example.test"
    with Project(machine, "project", TEAM.format(command=json.dumps(script.command))) as project:
        first = project.up()
        try:
            problems = {e["seat"]: e["problem"] for e in first.logged("team.seat_cannot_work")}
            assert "npm install -g @agentclientprotocol/codex-acp" in problems["@lost"]
            assert re.search("no-such-notifier is not found.*change notify", problems["@owner"])

            url, token = first.expect("team.ready")["mail"], machine.json("token", "mint", "@ci")
            assert '"isError":false' in send_with_curl(machine, url, token["token"]).stdout
            eventually(lambda: script.events("hanging"))
            [message] = script.events("mail")[0]["result"]["structuredContent"]["messages"]
            assert (message["from"], message["subject"]) == ("@ci", "The build failed")
            [started], [server] = (
                script.events("started"),
                script.events("session/new")[0]["mcpServers"],
            )
            given = [
                started["env"][name]
                for name in ("WAKE_STATE_DIR", "WAKE_AGENT_IDENTITY", "no_proxy")
            ]
            assert given == [str(project.folder), "@builder", "example.test,127.0.0.1"]
            assert (started["cwd"], server["url"]) == (str(elsewhere), url)

            written = json.loads((elsewhere / ".mcp.json").read_text())["mcpServers"]["mail"]
            assert written["args"][-2:] == ["--tools", "core"]
            assert written["env"]["WAKE_STATE_DIR"] == str(project.folder)
            assert "You are @open" in instructions_of(written, elsewhere)
            hooks = (elsewhere / ".claude/settings.local.json").read_text()
            assert f"--graph {project.folder}/graph.sqlite --receiver-dir {project.folder}" in hooks

            orphans = script.living()
            first.kill()
            first.finish()
            second = project.up()
            assert (len(orphans), set(orphans) & set(script.living())) == (2, set())
            assert second.expect("team.ready")["mail"] == url
            old_token = server["headers"][0]["value"].removeprefix("Bearer ")
            assert "401" in send_with_curl(machine, url, old_token).stderr
            eventually(lambda: len(script.events("hanging")) == 2)
            [again] = script.events("mail")[1]["result"]["structuredContent"]["messages"]
            assert (again["messageId"], again["again"]) == (message["messageId"], True)

            second.send_signal(signal.SIGINT)
            assert (second.finish(), script.living()) == (0, [])
            assert second.logged("receiver.stopped")
        finally:
            for pid in script.living():
                os.kill(pid, signal.SIGKILL)
