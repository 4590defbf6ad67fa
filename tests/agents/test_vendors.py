"""What each host is given, and keeping an agent in its mode. tests/hosts has the real hosts."""

import json
import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from tests.agents.seat import until
from tests.support.desk import ACCEPTED
from wake_daemon.agents.config import AgentConfig, Launch
from wake_daemon.agents.sandboxing import Sandboxes
from wake_daemon.agents.vendors.base import Surroundings
from wake_daemon.agents.vendors.registry import vendor_of
from wake_daemon.config.access import Access
from wake_daemon.sandbox.mirror import Mirror

KEYRING = 'cli_auth_credentials_store = "keyring"'
BEDROCK = '{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}'
PROVIDER = 'model_provider = "p"\n[model_providers.p]\nenv_key = "A"\nenv_http_headers = {h = "B"}'
OPENCODE = '{"model": "groq/m", // why\n "mcp": {"url": "http://{env:A}"},}'


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    return tmp_path


def put(home, files):
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)


@pytest.mark.parametrize(
    ("host", "files", "given", "kept"),
    [
        (
            "claude-code",
            {},
            "ANTHROPIC_API_KEY CLAUDE_CODE_OAUTH_TOKEN CLAUDE_CODE_MAX_OUTPUT_TOKENS",
            "AWS_PROFILE CLAUDECODE CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_CODE_SSE_PORT",
        ),
        ("claude-code", {".claude/settings.json": BEDROCK}, "AWS_PROFILE", "GOOGLE_API_KEY"),
        ("codex", {".codex/config.toml": PROVIDER}, "A B CODEX_API_KEY", "C CODEX_THREAD_ID"),
        ("gemini", {}, "GEMINI_API_KEY", "GEMINI_CLI_IDE_AUTH_TOKEN OPENAI_API_KEY"),
        ("opencode", {".config/opencode/opencode.jsonc": OPENCODE}, "A GROQ_API_KEY", "HF_TOKEN"),
        ("opencode", {"project/opencode.json": OPENCODE}, "GROQ_API_KEY", "A OPENAI_API_KEY"),
    ],
)
def test_a_host_gets_its_own_variables_and_its_providers(home, host, files, given, kept):
    put(home, files)
    variables = dict.fromkeys(f"{given} {kept}".split(), "x")
    patterns = vendor_of(host).needs(Surroundings(variables, home / "project", ())).variables
    passing = [name for name in variables if any(fnmatchcase(name, each) for each in patterns)]
    assert passing == given.split()


@pytest.mark.parametrize(
    ("host", "name", "ours"),
    [
        ("codex", "CODEX_CONFIG", "features"),
        ("opencode", "OPENCODE_CONFIG_CONTENT", "experimental"),
    ],
)
def test_our_settings_are_merged_into_the_users(home, host, name, ours):
    at = Surroundings({name: json.dumps({"model": "m", ours: {"theirs": 1}})}, home, ())
    config = json.loads(vendor_of(host).tuning(at).variables[name])
    assert (config["model"], config[ours]["theirs"], len(config[ours])) == ("m", 1, 2)


def test_only_codexs_rules_that_allow_nothing_are_given(home):
    forbids, allows = 'prefix_rule(pattern=["rm"], decision="forbidden")\n', 'prefix_rule(["ls"])\n'
    put(home / ".codex/rules", {"a.rules": forbids * 2, "b.rules": allows + forbids})
    settings = vendor_of("codex").needs(Surroundings({}, home, ())).settings
    assert [each.name for each in settings if each.suffix == ".rules"] == ["a.rules"]


@pytest.mark.parametrize(
    ("host", "files", "remedy", "key"),
    [
        ("codex", {".codex/config.toml": KEYRING}, "codex login", "OPENAI_API_KEY"),
        (
            "claude-code",
            {".claude/settings.json": BEDROCK, ".aws/config": ""},
            ".aws to the seat's `readable`",
            "AWS_ACCESS_KEY_ID",
        ),
        (
            "claude-code",
            {".claude/settings.json": '{"apiKeyHelper": "/bin/sh ~/key.sh"}', "key.sh": ""},
            "key.sh to the seat's `readable`",
            "ANTHROPIC_API_KEY",
        ),
    ],
)
def test_a_sign_in_outside_the_sandbox_has_a_remedy(home, host, files, remedy, key):
    def missing(**access):
        launch = Launch(host, (), home / "project", Access(**access))
        return Sandboxes().missing_sign_in(AgentConfig("@builder", None, launch))

    put(home, files)
    (found,) = missing()
    assert remedy in found.remedy
    assert missing(sandbox=False) == []
    assert missing(readable=(found.path or Path("/"),)) == ([] if found.path else [found])
    os.environ[key] = "x"
    assert missing() == []


def test_only_a_refreshed_sign_in_leaves_the_sandbox(tmp_path):
    inside, outside = tmp_path / "inside.json", tmp_path / "outside.json"
    signed_in = {"a": {"type": "api", "key": "k"}, "b": {"type": "oauth", "access": "old"}}
    outside.write_text(json.dumps(signed_in))
    mirror = Mirror(inside, outside)
    mirror.update()
    refreshed = signed_in | {"b": {"type": "oauth", "access": "newer"}}
    for written in (refreshed, refreshed | {"http://settings.invalid": {"type": "wellknown"}}):
        inside.write_text(json.dumps(written))
        mirror.update()
        assert json.loads(outside.read_text()) == refreshed


def as_option(mode):
    return {"configOptions": [{"id": "how", "category": "mode", "currentValue": mode}]}


TO_PLAN = ["update", {"sessionUpdate": "current_mode_update", "currentModeId": "plan"}]


async def test_a_change_of_mode_is_undone_in_a_turn_and_after_one(seat, script):
    script.write([TO_PLAN], [["then", TO_PLAN]], opens_with={"modes": {"currentModeId": "ask"}})
    for count in (1, 2):
        await seat.turn()
        await until(lambda count=count: seat.transcript.count("put back to ask") == count)
    assert [each["modeId"] for each in script.events("session/set_mode")] == ["ask", "ask"]
    assert len(seat.logged("agent.mode_changed")) == 2


async def test_a_mode_that_is_an_option_is_put_back_as_one(seat, script):
    change = {"sessionUpdate": "config_option_update", **as_option("plan")}
    script.write([["update", change]], opens_with=as_option("ask"))
    await seat.turn()
    await seat.reaches("session/set_config_option")
    (request,) = script.events("session/set_config_option")
    assert (request["configId"], request["value"]) == ("how", "ask")


async def test_an_agent_whose_mode_cannot_be_put_back_is_stopped(seat, desk, script):
    script.write([TO_PLAN, ["wait", "never"]])
    assert await desk.wake() == ACCEPTED
    assert await seat.stopped() == "it changed its mode, and could not be put back"
