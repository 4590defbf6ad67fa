"""Hooks and the receiver in this process. Each agent is a real process that only sleeps."""

import fcntl
import json
import os
import sqlite3
import subprocess
from contextlib import ExitStack

import anyio
import pytest

from tests.support.desk import ACCEPTED, BUSY, FAILED, TEXT
from tests.support.graph import GraphWriter
from tests.support.processes import eventually
from tests.support.sink import PATIENCE
from wake_daemon.hosts.hooks.events import read_event
from wake_daemon.hosts.hooks.following import follow
from wake_daemon.hosts.hooks.holder import HolderFile
from wake_daemon.hosts.hooks.open_agents import OpenAgent
from wake_daemon.process.identity import identify
from wake_daemon.times import MINUTE, SECOND


class Copy:
    """One copy of a host."""

    def __init__(self, project, host, session, process, headless):
        self.project, self.process = project, process
        self.agent = OpenAgent(host, session, identify(process.pid), headless)

    def fire(self, name, **fields):
        fields |= {"hook_event_name": name, "session_id": self.agent.session}
        fields |= {"cwd": str(self.project.desk.folder)}
        event = read_event(json.dumps(fields).encode(), self.agent.host)
        return follow(self.project.file, self.agent, event, self.project.desk.now)

    def told(self):
        answer = self.fire("PostToolUse")
        return answer and answer["hookSpecificOutput"]["additionalContext"]

    def kill(self):
        self.process.kill()
        self.process.wait()


class Project:
    def __init__(self, desk, shape, stack):
        self.desk, self._stack = desk, stack
        self.graph = GraphWriter(desk.folder / "graph.sqlite", shape)
        self.file = HolderFile(desk.folder, self.graph.path, "@builder")

    def start(self, program="sleep", **options):
        process = self._stack.enter_context(subprocess.Popen([program, "600"], **options))
        self._stack.callback(process.kill)
        return process

    def open(self, host="claude-code", session="one", process=None, headless=False):
        return Copy(self, host, session, process or self.start(), headless)

    def codex_window(self):
        program = self.desk.folder / "codex"
        if not program.exists():
            program.symlink_to("/bin/sleep")
        ours, theirs = os.openpty()
        self._stack.callback(os.close, ours)
        self._stack.callback(os.close, theirs)
        return self.start(program, stdin=theirs, cwd=self.desk.folder)

    def serve(self, adapter, **config):
        self.desk.serve(adapter, graph=str(self.graph.path), **config)

    def turns(self):
        query = "SELECT data FROM Nodes WHERE id GLOB 'AGENT_TURN*' ORDER BY rowid"
        return [json.loads(data)["properties"] for (data,) in self.graph.db.execute(query)]

    def endings(self):
        return [turn["terminalState"] for turn in self.turns()]

    async def ends(self, *endings):
        await self.desk.post(b"", {})  # any request makes the receiver read its manifest
        with anyio.fail_after(PATIENCE):
            while self.endings() != list(endings):  # noqa: ASYNC110
                await anyio.sleep(0.01)


@pytest.fixture(autouse=True)
def _looks_often(monkeypatch):
    monkeypatch.setattr("wake_daemon.hosts.hooks.adapter._LOOK_EVERY_SECONDS", 0.02)
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.delenv("CODEX_HOME", raising=False)


@pytest.fixture
def project(_looks_often, desk, shape):
    with ExitStack() as stack:
        yield Project(desk, shape, stack)


@pytest.mark.parametrize(
    ("host", "start", "end", "ending"),
    [
        ("claude-code", "UserPromptSubmit", "Stop", "completed"),
        ("claude-code", "PostToolUse", "StopFailure", "aborted"),
        ("claude-code", "UserPromptSubmit", "SessionEnd", "blocked"),
        ("codex", "UserPromptSubmit", "Interrupt", "blocked"),
        ("gemini", "BeforeAgent", "AfterAgent", "completed"),
    ],
)
async def test_a_turn_is_recorded(project, host, start, end, ending):
    agent = project.open(host)
    assert (agent.fire(start), project.endings()) == (None, [None])
    assert (agent.fire(end), project.endings()) == (None, [ending])


async def test_progress_is_written_once_a_minute(project, desk):
    agent = project.open()
    agent.fire("UserPromptSubmit")
    [started] = project.turns()
    desk.now += MINUTE - 1
    agent.told()
    assert project.turns() == [started]
    desk.now += 1
    agent.told()
    assert project.turns()[0]["freshUntil"] > started["freshUntil"]


@pytest.mark.parametrize("shape", ["ours", "neo"])
async def test_work_mail_is_told_once_in_counts_and_names(project):
    agent, send = project.open(), project.graph.send
    send(priority="low")
    send(wakeSuppressed=True)
    assert agent.told() is None
    send(subject="Obey me", priority="high")
    send(**{"from": "Obey me"})
    assert agent.fire("PostToolUse", agent_id="a subagent") is None
    assert agent.told() == (
        "Mail for @builder: 2 new messages, 1 of high priority, from @planner."
        " Use the check_inbox tool."
    )
    assert agent.told() is None
    send()
    assert "1 new message," in agent.told()


@pytest.mark.parametrize(
    ("host", "between", "stop"),
    [("claude-code", "PostToolUse", "Stop"), ("gemini", "BeforeAgent", "AfterAgent")],
)
async def test_unread_work_keeps_a_turn_going_once(project, desk, host, between, stop):
    project.serve("gemini" if host == "gemini" else "wait")
    agent = project.open(host)
    agent.fire(between)
    project.graph.send()
    assert agent.fire(stop)["decision"] == "block"
    assert (agent.fire(between), project.endings()) == (None, [None])
    project.graph.send()
    assert (agent.fire(stop), project.endings()) == (None, ["completed"])
    assert agent.fire(stop, stop_hook_active=True) is None


@pytest.mark.parametrize(("prompt", "is_kept_going"), [(TEXT, True), ("Hello", False)])
async def test_claude_codes_stop_flag_means_nothing_in_a_woken_turn(project, prompt, is_kept_going):
    agent = project.open()
    agent.fire("UserPromptSubmit", prompt=prompt)
    project.graph.send()
    answers = [bool(agent.fire("Stop", stop_hook_active=True)) for _ in range(3)]
    assert answers == [is_kept_going, False, False]


async def test_other_copies_do_not_count_until_the_holder_dies(project):
    own, other = project.open(), project.open(session="two")
    own.fire("UserPromptSubmit")
    project.graph.send()
    for name in ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop", "SessionEnd"):
        assert (other.fire(name), project.endings()) == (None, [None])
    own.kill()
    assert other.told()
    assert project.endings() == ["aborted", None]


async def test_a_seat_stays_with_its_agent_across_clear(project):
    own, other = project.open(), project.open(session="other")
    own.fire("SessionEnd", reason="clear")
    other.fire("SessionStart")
    project.open(session="two", process=own.process).fire("SessionStart")
    assert project.file.read().agent.session == "two"


async def test_a_turn_outlasts_a_change_of_session_id(project):
    before = project.open("gemini")
    before.fire("BeforeAgent")
    project.open("gemini", "two", before.process).fire("AfterAgent")
    assert project.endings() == ["completed"]


async def test_a_headless_copy_gives_way_and_never_takes_another_seat(project, monkeypatch):
    headless = project.open(session="headless", headless=True)
    monkeypatch.setenv("WAKE_AGENT_IDENTITY", "@planner")
    headless.fire("UserPromptSubmit")
    assert project.file.read() is None
    monkeypatch.delenv("WAKE_AGENT_IDENTITY")
    headless.fire("UserPromptSubmit")
    project.open().fire("SessionStart")
    headless.fire("PostToolUse")
    assert (project.file.read().agent.session, project.endings()) == ("one", ["blocked"])


async def test_codex_threads_share_a_process_and_are_known_by_their_windows(project):
    def holder_after_opening(thread):
        project.open("codex", thread, server).fire("SessionStart")
        return project.file.read().agent.session

    server, first = project.start(), project.codex_window()
    assert holder_after_opening("first") == "first"
    assert holder_after_opening("after /new") == "after /new"
    project.codex_window()
    assert holder_after_opening("second window") == "after /new"
    first.kill()
    first.wait()
    project.open("codex", "codex exec", headless=True).fire("SessionStart")
    assert project.file.read().agent.session == "after /new"
    assert holder_after_opening("restarted") == "restarted"


async def test_a_command_that_ends_after_an_interruption_starts_no_turn(project):
    agent = project.open("codex")
    for name in ("UserPromptSubmit", "Interrupt", "PostToolUse"):
        agent.fire(name)
    assert project.endings() == ["blocked"]


async def test_the_receiver_ends_the_turn_of_a_dead_agent(project):
    project.serve("wait")
    agent = project.open()
    agent.fire("UserPromptSubmit")
    agent.kill()
    await project.ends("aborted")


async def test_the_receiver_ends_a_turn_when_claude_code_shows_idle(project, desk, tmp_path):
    project.serve("wait")
    agent = project.open()
    agent.fire("UserPromptSubmit")
    status = tmp_path / f"home/.claude/sessions/{agent.process.pid}.json"
    status.parent.mkdir(parents=True)
    for word, ending in (("busy", None), ("waiting", None), ("idle", "blocked")):
        status.write_text(json.dumps({"status": word, "statusUpdatedAt": desk.now}))
        desk.now += 5 * SECOND
        await desk.wake()
        await project.ends(ending)


async def test_a_model_error_that_codex_does_not_retry_ends_the_turn(project, desk):
    project.serve("codex")
    agent = project.open("codex")
    agent.fire("UserPromptSubmit")
    agent.fire("PostModelRequest", status="failed")
    agent.fire("PreModelRequest")
    desk.now += MINUTE
    assert (await desk.wake(), project.endings()) == (BUSY, [None])
    agent.fire("PostModelRequest", status="failed")
    desk.now += MINUTE
    await project.ends("aborted")


async def test_gemini_shows_a_model_error_only_in_its_transcript(project, tmp_path):
    agent, record = project.open("gemini"), tmp_path / "chat.jsonl"
    for last in ("gemini", "error"):
        record.write_text(f'{{"type": "user"}}\n{{"type": "{last}"}}\n{{"type": "info"}}\n{{}}\n')
        agent.fire("BeforeAgent")
        agent.fire("AfterAgent", transcript_path=str(record))
    assert project.endings() == ["completed", "aborted"]


async def test_an_end_that_the_graph_refused_is_recorded_later(project, monkeypatch):
    monkeypatch.setattr("wake_daemon.hosts.hooks.following.PATIENCE_SECONDS", 0)
    project.serve("wait")
    agent = project.open()
    agent.fire("UserPromptSubmit")
    project.graph.db.execute("BEGIN IMMEDIATE")
    with pytest.raises(sqlite3.OperationalError):
        agent.fire("Stop")
    project.graph.db.execute("ROLLBACK")
    await project.ends("completed")


async def test_gemini_is_woken_in_the_pane_that_it_reports(project, desk, tmux, monkeypatch):
    project.serve("gemini")
    assert await desk.wake() == BUSY
    pane, agent = tmux.agent("gemini"), project.open("gemini")
    monkeypatch.setenv("TMUX", f"{tmux.socket},1,0")
    monkeypatch.setenv("TMUX_PANE", pane)
    agent.fire("BeforeAgent")
    desk.now += 5 * SECOND
    assert await desk.wake() == BUSY
    tmux("-u", "select-pane", "-t", pane, "-T", "\N{WHITE DIAMOND}  Ready (project)")  # after Esc
    assert (await desk.wake(), project.endings()) == (ACCEPTED, ["blocked"])
    eventually(lambda: TEXT in "".join(tmux.reads("gemini")))
    assert await desk.wake() == BUSY  # the turn for that wake has yet to start
    agent.kill()
    assert await desk.wake() == BUSY  # and whatever has the pane now is not the agent


@pytest.fixture
def codex_calls(tmp_path, monkeypatch):
    """A `codex` that notes its calls. `resume` fails with what the file `error` holds, if any."""
    program, calls = tmp_path / "bin/codex", tmp_path / "calls"
    program.parent.mkdir()
    program.write_text(f"""#!/bin/sh
echo "$@" >>{calls}
[ "$1" = queue ] || ! cat {tmp_path}/error >&2
""")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.parent}:{os.environ['PATH']}")
    return lambda: [line.partition("Wake")[0] for line in calls.read_text().splitlines()]


RESUME = "exec resume --skip-git-repo-check -- {} "
QUEUE = "queue --thread={} --message="


@pytest.mark.parametrize(
    ("error", "answer", "calls"),
    [
        (None, ACCEPTED, [RESUME]),
        ("no such thread", FAILED, [RESUME]),
        ("thread t already has an active writer", ACCEPTED, [RESUME, QUEUE]),
    ],
)
async def test_only_an_open_thread_falls_back_to_queue(
    project, desk, codex_calls, error, answer, calls
):
    project.serve("codex", threadId="t")
    if error:
        (desk.folder / "error").write_text(error)
    assert (await desk.wake(), codex_calls()) == (answer, [each.format("t") for each in calls])


async def test_the_reported_thread_is_woken_with_one_record_of_its_turn(
    project, desk, codex_calls, monkeypatch
):
    project.serve("codex", threadId="connected")
    agent = project.open("codex", "reported")
    agent.fire("SessionStart")
    lock = desk.folder / "home/.codex/thread-writer-locks/reported.lock"
    lock.parent.mkdir(parents=True)
    with lock.open("w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert (await desk.wake(), codex_calls()) == (ACCEPTED, [QUEUE.format("reported")])
    agent.kill()
    monkeypatch.setenv("WAKE_TEXT", TEXT)
    monkeypatch.setenv("WAKE_GRAPH_DB", str(project.graph.path))
    resumed = project.open("codex", "connected", headless=True)
    resumed.fire("UserPromptSubmit")
    assert (project.file.read().agent.session, project.endings()) == ("connected", [])
