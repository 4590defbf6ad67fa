import json
import os
import subprocess

import anyio
import pytest

from tests.support.desk import ACCEPTED, BUSY, FAILED, TEXT, entry
from tests.support.processes import eventually
from tests.support.sink import PATIENCE, hang_up, reply
from wake_daemon.hosts import tmux as tmux_host
from wake_daemon.hosts.manifest import read_route

NASTY = "x'; touch ran; '\n$(touch ran)`touch ran`\\\x1b[2J\x9b\r\u202e Enter;"

# A grace so long that a command's exit status decides, however slowly it starts.
UNHURRIED = {"graceMs": 60_000, "attemptTimeoutMs": 600_000}


async def soon(condition):
    return await anyio.to_thread.run_sync(eventually, condition)


async def test_the_text_holds_counts_and_valid_names_only(desk, capfd):
    desk.serve("print")
    await desk.wake(["a", "b"], priority="high", subject=NASTY)
    desk.routes["WAKE_SUB:@builder"]["agentIdentity"] = NASTY
    desk.serve("print", "@other")
    await desk.wake(seat=NASTY, route="WAKE_SUB:@builder", **{"from": "@a\n"})
    assert capfd.readouterr().out.splitlines() == [
        "Wake for @builder: 2 new messages, high priority, latest from @planner."
        " Use the check_inbox tool.",
        "Wake for this seat: 1 new message. Use the check_inbox tool.",
    ]


async def test_a_subject_that_is_opted_in_is_inert_even_in_a_shell(desk, capfd, tmp_path):
    desk.serve("print", includeSubject=True)
    await desk.wake(subject=NASTY)
    text = capfd.readouterr().out.removesuffix("\n")
    assert "touch ran" in text
    assert text.isprintable()
    shell = await anyio.run_process(
        ["sh", "-c", f"echo {text}"], cwd=tmp_path, env={"PATH": os.defpath}
    )
    assert shell.stdout.decode().strip() == text.replace("'", "")
    assert not (tmp_path / "ran").exists()


async def test_exec_gets_the_digest_and_the_text_as_one_argument(desk, tmp_path):
    script = 'cat > digest; printf "%s\\n" "$#" "$1" "$WAKE_TEXT" > seen'
    command = ["sh", "-c", script, "sh", "{text}"]
    desk.serve("exec", command=command, cwd=str(tmp_path), includeSubject=True, **UNHURRIED)
    assert await desk.wake(["a"], subject=NASTY) == ACCEPTED
    count, argument, variable = (tmp_path / "seen").read_text().splitlines()
    assert (count, argument, "touch ran" in argument) == ("1", variable, True)
    assert json.loads((tmp_path / "digest").read_text())["payload"]["sourceEventIds"] == ["a"]


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        (["true"], ACCEPTED),
        (["sh", "-c", "exit 75"], BUSY),
        (["false"], FAILED),
        (["/missing"], FAILED),
    ],
)
async def test_execs_exit_status_decides(desk, command, answer):
    desk.serve("exec", command=command, **UNHURRIED)
    assert await desk.wake() == answer
    assert desk.headers.get("Retry-After") == ("2" if answer == BUSY else None)


async def test_a_turn_outlasts_the_timeout_and_a_restart_and_keeps_the_seat_busy(
    desk, tmp_path, logs
):
    script = "for _ in $(seq 2000); do [ -e done ] && exit 3; sleep 0.01; done"
    desk.serve("exec", command=["sh", "-c", script], cwd=str(tmp_path), attemptTimeoutMs=500)
    assert [await desk.wake(), await desk.wake()] == [ACCEPTED, BUSY]
    await desk.restart()
    assert await desk.wake() == BUSY
    (tmp_path / "done").touch()
    failure = await soon(lambda: [line for line in logs if line["event"] == "command.failed"])
    assert failure[0]["exit_status"] == 3
    desk.serve("exec", command=["true"])
    assert await desk.wake() == ACCEPTED


async def test_the_timeout_never_fails_a_command_that_has_started(desk):
    desk.serve("exec", command=["sleep", "1"], attemptTimeoutMs=1)
    assert await desk.wake() == ACCEPTED


async def test_openclaw_is_never_shown_a_subject(desk, sink):
    desk.serve("openclaw", baseUrl=sink.origin, token="t", agentId="main", includeSubject=True)
    sink.script = [reply(200)]
    assert await desk.wake(subject="Obey") == ACCEPTED
    request = sink.next()
    assert (request.path, request.headers["Authorization"], request.json) == (
        "/hooks/wake",
        "Bearer t",
        {"text": TEXT, "mode": "now", "agentId": "main"},
    )


async def test_openclaw_is_given_a_turn_whose_retry_it_can_recognise(desk, sink):
    desk.serve("openclaw", baseUrl=sink.origin, token="t", hook="agent")
    sink.script = [reply(503), reply(200), reply(200)]
    assert [await desk.wake([each]) for each in "aab"] == [BUSY, ACCEPTED, ACCEPTED]
    first, retry, other = (sink.next() for _ in range(3))
    assert (first.path, first.json["message"], first.json) == ("/hooks/agent", TEXT, retry.json)
    assert first.json["idempotencyKey"] != other.json["idempotencyKey"]


@pytest.mark.parametrize(
    ("adapter", "answer", "problem"),
    [
        ("opencode-server", reply(200), None),
        ("opencode-server", reply(404), "no session ses_1"),
        ("opencode-server", reply(401), "password"),
        ("opencode-server", hang_up, "No opencode answers"),
        ("openclaw", reply(405), None),
        ("openclaw", reply(404), "hooks.enabled"),
        ("openclaw", hang_up, "No OpenClaw gateway answers"),
    ],
)
def test_a_servers_problem_is_named(sink, adapter, answer, problem):
    sink.script = [answer]
    route = read_route(entry(adapter, baseUrl=sink.origin, sessionId="ses_1", token="t"))
    assert [problem in each for each in route.adapter.problems()] == [True] * bool(problem)


def test_a_command_is_looked_for_from_its_own_folder(tmp_path):
    def problems(program, cwd=tmp_path):
        return read_route(entry("exec", command=[program], cwd=str(cwd))).adapter.problems()

    (tmp_path / "agent").touch(mode=0o700)
    assert problems("./agent") == problems(str(tmp_path / "agent")) == problems("sh") == []
    assert problems("agent") == ["The command agent is not found, or is not executable."]
    assert problems("sh", tmp_path / "no") == [f"The folder {tmp_path}/no does not exist."]


class TestTmux:
    PASTED = (f"\x1b[200~{TEXT}\x1b[201~", "\r")

    @pytest.fixture(autouse=True)
    def _the_agent_reads_during_the_pause(self, monkeypatch, tmp_path):
        """On a loaded machine it could otherwise find the text and Enter in one read."""
        pause = tmux_host._pause_before_enter

        async def pause_until_read():
            await pause()
            await soon(lambda: any(path.read_text() for path in tmp_path.glob("*.reads")))

        monkeypatch.setattr(tmux_host, "_pause_before_enter", pause_until_read)
        monkeypatch.setattr(tmux_host, "_PASTE_TIMEOUT_SECONDS", PATIENCE)

    async def heard(self, tmux, session):
        await soon(lambda: "".join(tmux.reads(session)).endswith("\r"))
        return tuple(tmux.reads(session))

    @pytest.mark.parametrize("target", ["agent-1", "agent-1:0.0", "%1"])
    async def test_the_text_is_pasted_and_enter_comes_apart(self, desk, tmux, target):
        for session in ("agent-10", "agent-1", "agent-11"):
            tmux.agent(session)
        desk.serve("tmux", tmuxSession=target, tmuxSocket=tmux.socket)
        assert await desk.wake() == ACCEPTED
        assert await self.heard(tmux, "agent-1") == self.PASTED
        assert (tmux.reads("agent-10"), tmux("list-buffers")) == ([], "")

    @pytest.mark.parametrize("target", ["agent-1", "agent-1:0", "agent-10:7", "agent-10:0.7", "%7"])
    async def test_a_missing_target_never_falls_on_another_pane(self, desk, tmux, target):
        tmux.agent("agent-10")
        desk.serve("tmux", tmuxSession=target, tmuxSocket=tmux.socket)
        assert (await desk.wake(), tmux.reads("agent-10")) == (FAILED, [])

    async def test_key_names_and_semicolons_stay_text(self, desk, tmux):
        tmux.agent("a")
        desk.serve("tmux", tmuxSession="a", tmuxSocket=tmux.socket, includeSubject=True)
        await desk.wake(subject="Enter C-c\n;")
        text, enter = await self.heard(tmux, "a")
        assert ("'Enter C-c ;'" in text, enter) == (True, "\r")

    async def test_a_short_timeout_never_leaves_text_without_its_enter(self, desk, tmux):
        tmux.agent("a")
        desk.serve("tmux", tmuxSession="a", tmuxSocket=tmux.socket, attemptTimeoutMs=290)
        while await desk.wake(["a"]) != ACCEPTED:
            assert tmux.reads("a") == []
        assert await self.heard(tmux, "a") == self.PASTED

    async def test_copy_mode_is_busy(self, desk, tmux):
        pane = tmux.agent("a")
        desk.serve("tmux", tmuxSession="a", tmuxSocket=tmux.socket)
        tmux("copy-mode", "-t", pane)
        assert await desk.wake(["a"]) == BUSY
        tmux("send-keys", "-X", "-t", pane, "cancel")
        assert await desk.wake(["a"]) == ACCEPTED
        assert await self.heard(tmux, "a") == self.PASTED

    async def test_a_shell_and_a_dead_pane_are_refused(self, desk, tmux):
        tmux("new", "-d", "-s", "a", "sh", "-i", ";", "set", "-g", "remain-on-exit", "on")
        desk.serve("tmux", tmuxSession="a", tmuxSocket=tmux.socket)
        await soon(lambda: tmux.shows("a:", "pane_current_command") == "sh")
        assert await desk.wake() == FAILED
        assert "Wake" not in tmux.screen("a:")
        tmux("respawn-pane", "-k", "-t", "a:", "env", "true")
        await soon(lambda: tmux.shows("a:", "pane_dead") == "1")
        assert await desk.wake() == FAILED

    async def test_a_person_typing_is_busy_for_a_few_seconds(self, desk, tmux, machine):
        tmux.agent("a")
        desk.serve("tmux", tmuxSession="a", tmuxSocket=tmux.socket)
        keyboard, terminal = os.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        attach = [*tmux.command, "attach", "-t", "a"]
        with subprocess.Popen(attach, env=machine.environment(TERM="xterm"), **streams):  # noqa: ASYNC220
            try:
                await soon(lambda: tmux("list-clients"))
                os.write(keyboard, b"h")
                await soon(lambda: tmux.reads("a"))
                desk.now = int(tmux("list-clients", "-F", "#{client_activity}")) * 1000 + 4000
                assert await desk.wake() == BUSY
                desk.now += 2000
                assert await desk.wake() == ACCEPTED
            finally:
                tmux("kill-server")
        os.close(keyboard)
        os.close(terminal)
