"""Each program works with the mock model when no wake is involved.

If a newly pinned version fails here, it is the mock or the offline set-up that needs the change.
"""

import json

import pytest

PROMPT = "Check your inbox."


def run_opencode(office, server):
    mail = {"type": "local", "command": [server["command"], *server["args"]]}
    (office.folder / "opencode.json").write_text(json.dumps({"mcp": {"mail": mail}}))
    office.run("opencode", "run", PROMPT)


def run_codex(office, server):
    mail = server | {"required": True, "default_tools_approval_mode": "approve"}
    options = [f"--config=mcp_servers.mail.{name}={json.dumps(mail[name])}" for name in mail]
    options.append('--config=features.code_mode.direct_only_tool_namespaces=["mcp__mail"]')
    office.run("codex", "exec", "--skip-git-repo-check", *options, PROMPT)


def run_claude_code(office, server):
    config = json.dumps({"mcpServers": {"mail": server}})
    options = ("--mcp-config", config, "--allowedTools", "mcp__mail")
    office.run("claude", "-p", PROMPT, *options)


def run_gemini(office, server):
    (office.folder / ".gemini").mkdir()
    config = json.dumps({"mcpServers": {"mail": server | {"trust": True}}})
    (office.folder / ".gemini/settings.json").write_text(config)
    office.run("gemini", "-p", PROMPT)


RUNS = {
    "opencode": run_opencode,
    "codex": run_codex,
    "claude-code": run_claude_code,
    "gemini": run_gemini,
}


@pytest.mark.parametrize("host", RUNS)
def test_the_model_reads_mail_and_replies_in_each_dialect(office, model, host):
    office.set_up(host)
    message = office.send()
    RUNS[host](office, {"command": "wake-daemon", "args": ["mcp", "--as", "@builder"]})
    assert [reply["to"] for reply in office.replies(message)] == ["@planner"]
    assert [step for step in model.steps if step != "search"] == ["check", "reply", "end"]
