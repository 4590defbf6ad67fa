"""One set of rules, read from the requests of each real agent."""

import pytest

from tests.support.processes import eventually


@pytest.mark.parametrize("host", ["opencode", "claude-code", "codex", "gemini"])
def test_patterns_and_approvals(office, host):
    office.set_up(host)
    rules = ("--allow", "execute(touch *)", "--deny", "execute(touch secret *)")
    office.connect("--host", host, "--run", *rules)
    lines = ("touch 'a b' 2>&1", "touch secret", "touch c && mkdir 'd e'")
    office.replied(office.send(" ".join(f"Run `{line}`" for line in lines)))
    office.idle()
    assert office.receiver.stop() == 0  # which takes the placeholders away
    assert [each.name for each in office.folder.iterdir()] == ["a b"]
    [approval] = eventually(lambda: office.machine.json("approvals")["approvals"])
    assert (approval["detail"], approval["rules"]) == (lines[2], ["execute(mkdir 'd e')"])
