"""The mail and seat commands as a person types them, in this process."""

import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from wake_daemon.cli.app import build_app
from wake_daemon.config.settings import load_settings
from wake_daemon.errors import Refused
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.sending import Draft, send
from wake_daemon.storage.graph import rows
from wake_daemon.storage.graph.connection import open_graph
from wake_daemon.times import parse_time
from wake_daemon.views.reach import with_warning

URL = "http://127.0.0.1:9/wake"


@pytest.fixture
def run(team, tmp_path, monkeypatch):
    """Acts as @owner, who is a person."""
    rows.add_node(team.db, "@owner", "AgentIdentity", {"accountType": "human"})
    monkeypatch.setenv("WAKE_GRAPH_DB", str(team.raw.path))
    monkeypatch.setenv("WAKE_STATE_DIR", str(tmp_path))
    monkeypatch.setenv("WAKE_REPLY_POLICY", "open")
    monkeypatch.setenv("WAKE_OWNER", "@owner")
    monkeypatch.setenv("WAKE_AGENT_IDENTITY", "@owner")
    app = build_app()

    def command(*words):
        result = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
        return json.loads(result.stdout) if result.exit_code == 0 else result.output

    return command


def test_a_reply_needs_only_its_text(run):
    asked = run("send", "@owner", "Which blue?", "--thread", "ui", "--as", "@ann")["messageId"]

    def reply(*words):
        got = run("read", run("send", "--reply-to", asked, *words)["messageId"])
        return got["to"], got["subject"], got["body"], got.get("partOfThread")

    assert reply("Navy") == ("@ann", "Re: Which blue?", "Navy", "ui")
    assert reply("--body", "Navy") == ("@ann", "Re: Which blue?", "Navy", "ui")
    assert reply("Colour", "--body", "Navy") == ("@ann", "Colour", "Navy", "ui")
    assert reply("@bob", "--body", "Navy") == ("@bob", "Re: Which blue?", "Navy", "ui")
    assert reply("@bob", "Navy") == ("@bob", "Navy", "", "ui")
    for incomplete in (["@ann"], ["--reply-to", asked], ["@ann", "--reply-to", asked]):
        assert "Usage" in run("send", *incomplete)


def test_the_owners_answer_resumes_a_task_that_waited_for_it(run):
    task = run("send", "@ann", "Add a dark theme", "--task")["messageId"]
    run("task", task, "Working", "--as", "@ann")
    run("task", task, "InputRequired", "--as", "@ann")
    asked = run("send", "--reply-to", task, "Which blue?", "--as", "@ann")["messageId"]
    assert "resumedTask" not in run("send", "@bob", "Any idea?", "--reply-to", asked)
    assert run("send", "--reply-to", asked, "Navy")["resumedTask"] == task
    assert run("task", task, "Completed", "--as", "@ann")["success"]


def test_the_owner_reads_and_answers_mail_to_a_human(run, team):
    early = team.send(team.bob, "human:pat")  # by a writer that knows of no owner
    run("subscription", "add", URL)
    sent = run("send", "human:pat", "Help", "--as", "@ann")
    assert (sent["to"], "warning" in sent) == ("human:pat", False)
    assert run("inbox")["totalCount"] == 2
    assert run("read", early)["status"] == "read"
    assert [each["subject"] for each in run("check")["messages"]] == ["Help"]
    assert run("check")["messages"] == []
    assert run("send", "--reply-to", sent["messageId"], "Yes")["to"] == "@ann"
    assert run("inbox", "--as", "@cat")["totalCount"] == 0


async def test_mail_to_a_human_wakes_the_owner(rig):
    with closing(open_graph(rig.graph.path, write=True)) as db:
        planner = Caller(db, "@planner", lambda: rig.now, owner="@builder")
        sent = send(planner, Draft("human:pat", "Help"))
    await rig.run(1000)
    assert rig.sent == [[sent.message_id]]


def test_the_owner_gets_no_broadcasts(run):
    run("send", "AGENT:*", "News", "--as", "@ann")
    assert (run("inbox")["totalCount"], run("inbox", "--as", "@bob")["totalCount"]) == (0, 1)
    run("seat", "remove", "@bob")
    run("seat", "remove", "@cat")
    with pytest.raises(Refused, match="no other agent"):
        run("send", "AGENT:*", "News", "--as", "@ann")


def test_a_sender_is_warned_when_nobody_is_woken(run):
    assert "@ann has no route" in run("send", "@ann", "Hi")["warning"]
    assert "warning" not in run("send", "@ann", "Hi", "--quiet")
    assert "warning" not in run("send", "AGENT:*", "Hi")
    run("subscription", "add", URL, "--as", "@ann")
    assert "warning" not in run("send", "@ann", "Hi")
    run("seat", "pause", "@ann")
    assert "@ann is paused" in run("send", "@ann", "Hi")["warning"]


@pytest.mark.parametrize(("delay", "seconds"), [("20m", 1200), ("1h30m", 5400), ("1.5d", 129600)])
def test_send_in(run, monkeypatch, delay, seconds):
    monkeypatch.setattr("wake_daemon.mailbox.caller.wall_clock", lambda: 0)
    sent = run("send", "@me", "Look", "--in", delay)
    assert parse_time(sent["deliverAt"]) == seconds * 1000
    assert run("read", sent["messageId"])["subject"] == "Look"
    assert run("inbox", "--box", "scheduled")["totalCount"] == 1
    with pytest.raises(Refused, match="such as 90s"):
        run("send", "@me", "Look", "--in", "soon")


def test_a_removed_seat_keeps_only_its_mail_and_blocks(run):
    run("connect", "@ann", "--host", "print")
    run("token", "mint", "@ann")
    run("grant", "@bob", "CAN_REPLY_TO", "--as", "@ann")
    run("grant", "@ann", "CAN_READ_INBOX_OF", "--as", "@bob")
    run("grant", "@ann", "BLOCKED_BY", "--as", "@cat")
    run("send", "@ann", "Kept")
    assert run("seat", "remove", "ann")["status"] == "removed"
    assert json.loads(load_settings().manifest_path.read_text())["routes"] == {}
    assert run("subscription", "list", "--as", "@ann")["subscriptions"] == []
    assert run("token", "list")["tokens"] == []
    left = run("permissions", "--as", "@ann")
    assert [each["scope"] for each in left["capabilities"] + left["grantedToOthers"]] == [
        "BLOCKED_BY"
    ]
    for listing in (run("seat", "list"), run("seat", "resume", "--all")):
        assert [each["seat"] for each in listing["seats"]] == ["@bob", "@cat", "@owner"]
    for words in ("send @ann Hi", "send @bob Hi --as @ann", "token mint @ann", "seat resume @ann"):
        with pytest.raises(Refused, match="@ann was removed"):
            run(*words.split())
    with pytest.raises(Refused, match="is the owner"):
        run("seat", "remove", "@owner")
    run("send", "AGENT:*", "Missed")
    assert run("inbox", "--as", "@ann")["totalCount"] == 1
    assert run("seat", "add", "@ann")["status"] == "added"
    assert run("send", "@ann", "Hi")["status"] == "sent"


async def test_a_sender_is_warned_of_a_stuck_seat_until_that_reads(rig, monkeypatch):
    monkeypatch.setenv("WAKE_STATE_DIR", str(rig.folder))
    await rig.configure(pace="prompt", follow_up=100)
    ignored = rig.graph.send()
    await rig.run(702)
    with closing(open_graph(rig.graph.path, write=True)) as db:
        planner = Caller(db, "@planner", lambda: rig.now, "open")
        sent = send(planner, Draft("@builder", "Hello?"))
        assert "@builder is stuck" in with_warning(load_settings(), planner, sent).warning
        rig.graph.read(ignored)
        assert with_warning(load_settings(), planner, sent).warning is None


def test_the_inbox_says_how_to_go_on_so_that_reading_skips_nothing(run, team):
    oldest, newest = (team.send(team.ann, "@owner") for _ in range(2))
    page = ["inbox", "--status", "unread", "--limit", "1"]
    assert f"go on with --before {newest}" in CliRunner().invoke(build_app(), page).stdout
    run("read", newest)
    assert [each["messageId"] for each in run(*page, "--before", newest)["messages"]] == [oldest]
