"""The macOS profile, read by its documented rule that the last match wins. No Mac has run it."""

import json
import re
from pathlib import Path

import pytest

from wake_daemon.sandbox import macos
from wake_daemon.sandbox.access import HostNeeds, plan_sandbox

RULE = re.compile(r'\((allow|deny) ([a-z* -]+) \(subpath (".*")\)\)')


def permits(profile, operation, path):
    verdict = "deny"
    for line in profile.splitlines():
        if (rule := RULE.fullmatch(line)) and path.is_relative_to(json.loads(rule[3])):
            names = (name.rstrip("*") for name in rule[2].split())
            verdict = rule[1] if operation.startswith(tuple(names)) else verdict
    return verdict == "allow"


@pytest.mark.parametrize(
    ("name", "can_read", "can_write"),
    [
        ("code/project/main.py", True, True),
        ("code/project/wake.toml", True, False),
        ("code/project/.claude/settings.json", True, False),
        ("code/project/data/graph.sqlite", False, False),
        ('odd "name\\/file', True, False),
        (".host/state", True, True),
        (".host/plugins/new", True, False),
        (".ssh/id_ed25519", False, False),
        ("/usr/bin/env", True, False),
    ],
)
def test_the_profile_has_the_policys_walls(box, name, can_read, can_write):
    host = HostNeeds(folders=(box.home / ".host",), settings=(box.home / ".host/plugins",))
    box.change(host=host, secrets=[box.project / "data"])
    box.open_up(readable=(box.home / 'odd "name\\',))
    profile, path = macos.profile(plan_sandbox(box.spec, box.env)[0]), Path(box.home, name)
    found = [permits(profile, each, path) for each in ("file-read-data", "file-write-data")]
    assert found == [can_read, can_write]
