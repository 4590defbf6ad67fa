"""`connect` and `disconnect` in this process: kept options, host files, and several projects."""

import json
import tomllib
from contextlib import nullcontext
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from tests.support.team import Team
from wake_daemon.cli.app import build_app
from wake_daemon.config.settings import Settings, load_settings
from wake_daemon.errors import Refused
from wake_daemon.hosts.connect import connect as connecting
from wake_daemon.hosts.connect.host_files import update_files
from wake_daemon.hosts.connect.options import FIELD
from wake_daemon.hosts.site import ConnectOptions, JsonEdit, TomlEdit
from wake_daemon.mailbox.caller import Caller
from wake_daemon.server.mcp.tools import Tools

OURS = {
    "hooks": {"Stop": [{"hooks": [{"command": "wake-daemon hook @ann"}]}]},
    "servers": {"mail": {"command": "wake-daemon", "args": ["mcp", "@ann"]}},
}
TABLES = '[servers.mail]\ncommand = "wake-daemon"\n'


@pytest.fixture
def routes():
    return {}


@pytest.fixture
def connect(team, routes, tmp_path):
    def call(seat="@ann", host=None, on=team, options=None, **more):
        request = connecting.ConnectRequest(seat, host, ConnectOptions(**options or {}), tmp_path)
        settings = Settings(state_dir_setting=tmp_path, graph_setting=on.raw.path)
        return connecting.connect(on.db, settings, routes, replace(request, **more))

    return call


def test_connecting_again_keeps_all_but_the_subjects(team, connect, routes):
    options = {"target": "a", "server": str(team.raw.path.with_name("tmux")), "subjects": True}
    first = connect(
        host="tmux", options=options, url="http://127.0.0.1:9/w", tuning={"pace": "prompt"}
    )
    for again in ({}, {"host": "tmux"}, {"options": {"target": "b"}}):
        entry = connect(**again).entry
        assert entry["adapterConfig"] == {
            "tmuxSocket": options["server"],
            "tmuxFallback": entry["harnessTargetMetadata"]["tmuxSession"],
            "graph": str(team.raw.path),
        }
    assert entry["harnessTargetMetadata"]["tmuxSession"] == "b"
    metadata = team.raw.properties(first.subscription_id)["harnessTargetMetadata"]
    assert (metadata["url"], metadata["pace"], len(routes)) == ("http://127.0.0.1:9/w", "prompt", 1)


def test_a_route_that_does_not_note_its_options_needs_them_again(connect, routes):
    first = connect(host="print").subscription_id
    del routes[first][FIELD]
    with pytest.raises(Refused, match="give --host and that host's options again"):
        connect()
    assert [connect(host="wait").subscription_id] == list(routes) == [first]


def test_a_command_keeps_its_folder_until_its_host_is_named_again(connect, tmp_path):
    connect(host="exec", options={"command": ["true"]})
    folders = [
        connect(host=host, folder=tmp_path / "other").entry["adapterConfig"]["cwd"]
        for host in (None, "exec")
    ]
    assert folders == [str(tmp_path), str(tmp_path / "other")]


def test_a_first_connect_needs_a_host_and_another_host_keeps_no_option(connect):
    with pytest.raises(Refused, match="--host"):
        connect()
    connect(host="tmux", options={"target": "a"})
    with pytest.raises(Refused, match="needs --target"):
        connect(host="opencode")


def test_another_projects_seat_of_the_same_name_is_left_alone(team, connect, routes, tmp_path):
    with Team(tmp_path / "other.sqlite", "ours") as other:
        theirs = connect(host="print", on=other).subscription_id
        connect(host="wait")
        assert connecting.disconnect(team.ann, routes, team.raw.path)[0] == 2
    assert list(routes) == [theirs]


def test_only_write_edits_files_and_disconnect_restores_them(team, connect, routes, tmp_path):
    settings = tmp_path / ".claude/settings.local.json"
    settings.parent.mkdir()
    settings.write_text(mine := '{\n\t"model": "é"\n}\n')
    assert "--write" in connect(host="claude-code").todo[0]
    assert settings.read_text() == mine
    assert str(settings) in connect(write=True).changed_files
    assert "hooks" in json.loads(settings.read_text())
    again = connect(write=True)
    assert (again.changed, again.changed_files) == (False, [])
    with team.refused("a folder of its own"):
        connect("@bob", "claude-code", write=True)
    connect()
    connecting.disconnect(team.ann, routes, team.raw.path)
    assert (settings.read_text(), (tmp_path / ".mcp.json").exists()) == (mine, False)


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n")])
def test_a_merge_keeps_the_users_settings_also_those_added_later(tmp_path, save):
    path, mine = tmp_path / "settings.json", {"hooks": [{"command": "lint"}]}
    path.write_text(save(json.dumps({"hooks": {"Stop": [mine]}, "x": 1}, indent=2)))
    written = update_files([JsonEdit(path, OURS)], []).written
    merged = json.loads(path.read_text())
    assert merged == OURS | {"hooks": {"Stop": [mine, *OURS["hooks"]["Stop"]]}, "x": 1}
    merged["servers"]["theirs"] = {"command": "other"}
    path.write_text(json.dumps(merged))
    update_files([], written)
    left = {"hooks": {"Stop": [mine]}, "x": 1, "servers": {"theirs": {"command": "other"}}}
    assert json.loads(path.read_text()) == left


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"a": 1} // mine', "comments"),
        (b"[]", "JSON object"),
        (b'{"a": 1, "a": 2}', "twice"),
        (b'{"hooks": []}', "hooks is set"),
        (b'{"servers": {"mail": {"args": ["mcp", "@bob"]}}}', "servers.mail.args is set"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_file_that_cannot_be_merged_is_left_with_the_text_to_paste(tmp_path, content, cause):
    (tmp_path / "f.json").write_bytes(content)
    report = update_files([JsonEdit(tmp_path / "f.json", OURS)], [])
    assert (cause in report.todo[0], json.loads("".join(report.todo[1:]))) == (True, OURS)
    assert ((tmp_path / "f.json").read_bytes(), report.written) == (content, [])


@pytest.mark.parametrize("mine", [None, '# mine\nmodel = "x"\n[servers.other]\ncommand = "y"\n'])
def test_tables_are_appended_replaced_and_taken_out(tmp_path, mine):
    path = tmp_path / "config.toml"
    if mine:
        path.write_text(mine)
    first = update_files([TomlEdit(path, TABLES)], [])
    assert update_files([TomlEdit(path, TABLES)], first.written).changed == []
    second = update_files([TomlEdit(path, TABLES.replace("wake-daemon", "moved"))], first.written)
    assert tomllib.loads(path.read_text())["servers"]["mail"] == {"command": "moved"}
    update_files([], second.written)
    assert (path.read_text() if path.exists() else None) == mine


def test_tables_that_were_noted_in_another_spelling_are_still_taken_out(tmp_path):
    path = tmp_path / "config.toml"
    inline = update_files([TomlEdit(path, TABLES + 'env = { A = "b" }\n')], [])
    again = update_files([TomlEdit(path, TABLES + '[servers.mail.env]\nA = "b"\n')], inline.written)
    assert (again.changed, update_files([], again.written).todo, path.exists()) == ([], [], False)


def test_tables_that_the_user_has_added_to_are_left_alone(tmp_path):
    path = tmp_path / "config.toml"
    written = update_files([TomlEdit(path, TABLES)], []).written
    path.write_text(edited := path.read_text() + "timeout = 5\n")
    assert "edited" in update_files([], written).todo[0]
    assert path.read_text() == edited


@pytest.mark.parametrize("first_is_run", [False, True])
def test_a_codex_that_we_run_shares_no_folder_with_an_open_one(connect, first_is_run):
    connect("@one", "codex", family="gpt", run=first_is_run, write=True)
    with pytest.raises(Refused, match=r"@one is already .* a git worktree$"):
        connect("@two", "codex", family="gpt", run=not first_is_run, write=True)
    connect("@one", "gemini", run=first_is_run, write=True)
    assert connect("@two", "gemini", family="gpt", run=not first_is_run, write=True).changed


@pytest.fixture
def run(team, monkeypatch):
    monkeypatch.setenv("WAKE_GRAPH_DB", str(team.raw.path))
    monkeypatch.setenv("WAKE_AGENT_IDENTITY", "@ann")
    return lambda *words, stdin=None: CliRunner().invoke(
        build_app(words[0]), words, stdin, catch_exceptions=False
    )


def manifest_routes():
    return json.loads(load_settings().manifest_path.read_text())["routes"]


def test_the_manifest_follows_a_new_key_and_a_new_leader(team, run):
    def served():
        return {name: entry["signingKey"] for name, entry in manifest_routes().items()}

    run("subscription", "add", connecting.DEFAULT_URL)  # so that the route has an HMAC key
    run("connect", "ann", "--host", "print")
    [leader] = served()
    key = json.loads(run("subscription", "rotate-key", leader, "--json").stdout)["signingKey"]
    assert served() == {leader: key}
    tools = Tools(load_settings(), lambda: nullcontext(Caller(team.db, "@ann")))
    key = tools.manage_wake_subscription("rotate-key", subscriptionId=leader)["signingKey"]
    run("subscription", "remove", leader)
    [left] = json.loads(run("subscription", "list", "--json").stdout)["subscriptions"]
    [successor] = served()
    assert successor in left.values()
    assert served() == {successor: key}
    load_settings().manifest_path.unlink()
    assert "@ann is not woken until" in run("subscription", "rotate-key", successor).stderr


def test_a_command_and_a_body_are_kept_byte_for_byte(team, run):
    command = ["echo", "", " a ", "--", "--json", "$HOME %s '\"\\", "~", "*", "é\r\n😀"]
    run("connect", "ann", "--host", "exec", "--", *command)
    run("connect", "ann")
    assert [each["adapterConfig"]["command"] for each in manifest_routes().values()] == [command]
    body = "\ufeff a\r\n\r\nb\r\n"
    sent = run("send", "@ann", "Hello", "--body", "-", "--json", stdin=body.encode())
    assert team.raw.properties(json.loads(sent.stdout)["messageId"])["bodyText"] == body
