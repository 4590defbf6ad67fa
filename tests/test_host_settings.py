"""`connect` beside the user's own servers and settings, and beside other seats' hooks."""

import json
import tomllib
from pathlib import Path

import pytest
import tomlkit

from tests.support.team import Team
from wake_daemon.config.settings import Settings
from wake_daemon.errors import Refused
from wake_daemon.hosts.connect import connect as connecting
from wake_daemon.hosts.connect.host_files import PastedLine
from wake_daemon.hosts.site import ConnectOptions

THEIRS = {"type": "stdio", "command": "imap-server", "args": ["--all"]}
HOSTS = ("claude-code", "codex", "gemini", "opencode")
DIRECT = "direct_only_tool_namespaces"


class Project:
    def __init__(self, team, root):
        self.team, self.root, self.folder, self.routes = team, root, root / "project", {}
        (self.folder / ".git").mkdir(parents=True)

    def connect(self, host, seat="@ann", folder=None, write=True, on=None):
        on, options = on or self.team, ConnectOptions("ses" if host == "opencode" else None)
        request = connecting.ConnectRequest(seat, host, options, folder or self.folder, write=write)
        settings = Settings(state_dir_setting=self.root, graph_setting=on.raw.path)
        return connecting.connect(on.db, settings, self.routes, request)

    def disconnect(self):
        return connecting.disconnect(self.team.ann, self.routes, self.team.raw.path)[1]

    def put(self, name, content):
        path = self.folder / Path(name).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        dumps = tomlkit.dumps if path.suffix == ".toml" else json.dumps
        path.write_text(content if isinstance(content, str) else dumps(content))
        return path

    def files(self):
        found = (path for top in (self.folder, Path.home()) for path in top.rglob("*"))
        return {p: p.read_text() for p in found if p.suffix in (".json", ".jsonc", ".toml")}

    def refuses(self, cause, *arguments, **options):
        before = self.files(), dict(self.routes)
        with pytest.raises(Refused, match=cause):
            self.connect(*arguments, **options)
        assert (self.files(), self.routes) == before


@pytest.fixture
def project(team, tmp_path):
    return Project(team, tmp_path)


@pytest.mark.parametrize(
    ("host", "file", "content"),
    [
        ("claude-code", ".mcp.json", {"mcpServers": {"mail": THEIRS}}),
        ("claude-code", "~/.claude.json", {"mcpServers": {"mail": THEIRS}}),
        ("claude-code", "~/.claude.json", {"projects": {"HERE": {"mcpServers": {"mail": THEIRS}}}}),
        ("codex", ".codex/config.toml", {"mcp_servers": {"mail": {"url": "http://127.0.0.1:9"}}}),
        ("codex", "~/.codex/config.toml", {"mcp_servers": {"mail": THEIRS}}),
        (
            "gemini",
            ".gemini/settings.json",
            {"mcpServers": {"mail": {"url": "http://127.0.0.1:9"}}},
        ),
        (
            "gemini",
            "~/.gemini/settings.json",
            '{"mcpServers": { // mine\n"mail": {"url": "a//b"}}}',
        ),
        ("opencode", "opencode.json", {"mcp": {"mail_archive": {"command": ["imap"]}}}),
        ("opencode", "~/.config/opencode/opencode.jsonc", '{"mcp": {"mail": {/* mine */},},}'),
    ],
)
def test_a_server_of_the_users_own_is_neither_changed_nor_approved(project, host, file, content):
    path = project.put(file, content)
    path.write_text(mine := path.read_text().replace("HERE", str(project.folder)))
    todo = project.connect(host, write=False).todo
    pasted = "".join(line for line in todo if isinstance(line, PastedLine))
    changed = project.connect(host).changed_files
    written = "".join(Path(each).read_text() for each in changed)
    for text in (pasted, written):
        assert "wakemail" in text
        assert not any(each in text for each in ('mcp__mail"', '"mail_*"'))
    assert '"mail"' not in pasted
    assert project.connect(host).changed_files == []
    project.disconnect()
    left = project.files()
    assert list(left) == [path]
    assert left[path] == mine or json.loads(left[path]) == json.loads(mine)


def test_a_server_that_takes_our_name_later_is_kept_whole_and_loses_our_approval(project):
    project.connect("claude-code")
    path = project.put(".mcp.json", mine := {"mcpServers": {"mail": THEIRS}})
    project.connect("claude-code")
    settings = json.loads((project.folder / ".claude/settings.local.json").read_text())
    assert settings["permissions"] == {"allow": ["mcp__wakemail"]}
    assert settings["enabledMcpjsonServers"] == ["wakemail"]
    project.disconnect()
    assert json.loads(path.read_text()) == mine


def test_settings_that_cannot_be_read_are_not_taken_to_be_free(project):
    project.put("~/.claude.json", '{"mcpServers": {"mail"')
    project.refuses(r"\.claude\.json is not valid", "claude-code")


@pytest.mark.parametrize("host", HOSTS)
def test_a_folder_serves_one_seat_even_if_no_route_tells_of_it(project, host, tmp_path):
    project.connect(host)
    (link := tmp_path / "link").symlink_to(project.folder)
    project.refuses("@ann is already open", host, "@bob", link)
    project.routes.clear()
    project.refuses("of @ann .* only one seat", host, "@bob")
    project.refuses("of @ann .* only one seat", host, "@bob", link, write=False)
    with Team(tmp_path / "other.sqlite", "ours") as other:
        project.refuses("team.sqlite.* only one seat", host, on=other)
    assert project.connect(host, folder=link).changed_files == []


@pytest.mark.parametrize(
    "command", ["wake-daemon hook bob", "uv run python -m wake_daemon hook --host=gemini @bob"]
)
def test_hooks_that_were_written_by_hand_count(project, command):
    project.put("~/.gemini/settings.json", {"hooks": {"Stop": [{"hooks": [{"command": command}]}]}})
    project.refuses("has the hooks of @?bob", "gemini")
    assert project.connect("gemini", "@bob").changed_files


@pytest.mark.parametrize("host", ["codex", "gemini"])
def test_the_file_that_serves_every_project_gets_no_seat(project, host):
    project.refuses("serves all your projects", host, folder=Path.home())


@pytest.mark.parametrize("order", [1, -1])
def test_codex_in_a_subfolder_would_run_the_hooks_of_the_repositorys_root(project, order):
    first, second = [project.folder, project.folder / "inner"][::order]
    project.connect("codex", "@ann", first)
    project.refuses("only one seat", "codex", "@bob", second)


@pytest.mark.parametrize(
    ("mine", "kept"),
    [
        ("[features] # mine\nshell = true\n", {}),
        ("[features]\n# none yet\n", {}),
        ("features.shell = true\n", {}),
        ("features = { shell = true }\n", {}),
        (
            f'[features.code_mode]\n{DIRECT} = ["mcp__x"] # mine\n',
            {DIRECT: ["mcp__x", "mcp__mail"]},
        ),
        ("[features]\ncode_mode.enabled = true\n", {"enabled": True}),
    ],
)
def test_codex_is_shown_the_mail_tools_and_keeps_the_users_features(project, mine, kept):
    path, features = project.put(".codex/config.toml", mine), tomllib.loads(mine)["features"]
    project.connect("codex")
    config = tomllib.loads(path.read_text())
    assert config["features"] == features | {"code_mode": {DIRECT: ["mcp__mail"]} | kept}
    assert list(config["mcp_servers"]) == ["mail"]
    assert project.connect("codex").changed_files == []
    assert project.disconnect().todo == []
    assert path.read_text().split() == mine.split()


@pytest.mark.parametrize(
    ("outer", "expected"),
    [
        (True, {"enabled": True, DIRECT: ["mcp__mail"]}),
        ({DIRECT: ["mcp__x"]}, {DIRECT: ["mcp__x", "mcp__mail"]}),
    ],
)
def test_codex_keeps_the_code_mode_of_the_users_own_file(project, outer, expected):
    project.put("~/.codex/config.toml", {"features": {"code_mode": outer}})
    project.connect("codex")
    config = tomllib.loads((project.folder / ".codex/config.toml").read_text())
    assert config["features"] == {"code_mode": expected}


def test_a_code_mode_switch_in_the_project_stays_and_is_explained(project):
    path = project.put(".codex/config.toml", "[features]\ncode_mode = true\n")
    assert "code_mode.enabled" in project.connect("codex").todo[0]
    config = tomllib.loads(path.read_text())
    assert (config["features"], list(config["mcp_servers"])) == ({"code_mode": True}, ["mail"])
