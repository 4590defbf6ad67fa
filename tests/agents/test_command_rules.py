"""Patterns in `allow` and `deny`, against the lines that agents send."""

import pytest

from wake_daemon.agents.judging import Ruling, as_request, judge
from wake_daemon.agents.shell_line import MAX_CHARACTERS
from wake_daemon.config.rules import read_rules
from wake_daemon.errors import Refused
from wake_daemon.hosts.acp import HOST, AcpAdapter
from wake_daemon.hosts.site import ConnectOptions, Site

ALLOWED, DENIED, OPEN = Ruling.ALLOWED, Ruling.DENIED, Ruling.OPEN
NARROW = ["execute(pytest *)", "execute(git *)", "execute(cat *)", "execute(ls tests/*)"]
NO_PUSH = ["execute(git push *)"]


def seat(allow, deny=(), agent=None):
    adapter = AcpAdapter(agent=agent, command=["x"], cwd="/project", allow=allow, deny=deny)
    return adapter.config_for("@builder")


def run(command):
    return {"kind": "execute", "title": "pytest", "rawInput": {"command": command}}


def verdicts(lines, *rules):
    return [(line, judge(run(line), seat(*rules), ())) for line in lines]


def all_get(verdict, lines, *rules):
    assert verdicts(lines, *rules) == [(line, verdict) for line in lines]


def test_a_line_is_allowed_if_each_of_its_commands_is():
    lines = [
        "pytest",
        "'py'test -k \"a or b\" 2>&1 | cat >/dev/null",
        "git add . && git commit -m 'rm -rf x; git push `a` $(b)' # rm x",
        "git commit -m \"$(cat <<'EOF'\nUse `rm` (not $(git push))\nEOF\n)\"",
        "git stash push; git --no-pager stash push\ngit log \\\n  --grep push",
        '(pytest $ARGS *.py) || for f in a b; do git -C "$f" status; done',
        "cat <(git diff) <<EOF\n$(git log) $HOME\nEOF",
        "ls tests/*.py",
        "/bin/bash -lc 'pytest -q && git status'",
        ["bash", "-lc", "pytest -q"],
        ["git", "commit", "-m", "a; rm b"],
    ]
    all_get(ALLOWED, lines, NARROW, NO_PUSH)


def test_no_other_command_slips_in():
    joins = (";", "&&", "||", "|", "&", "\n", "\n\\\n", "| cat | cat\n", "# a\n")
    lines = [f"pytest {join} rm x 2>&1" for join in joins] + [
        *('pytest "$(rm x)"', "pytest `rm x`", "pytest <(rm x)", "pytest ${a:-`rm x`}"),
        *("cat <<EOF\n`rm x`\nEOF", "cat <<EOF\n  $(rm x)\nEOF", "cat <<EOF && rm x\na\nEOF"),
        *(
            "pytest\n\\rm x",
            "cat `cat \\`rm x\\``",
            "cat <<< $(rm x)",
            "pytest \"${a:-'$(rm x)'}\"",
        ),
        *("pytest2", "./pytest", "PATH=. pytest", "PATH=.; pytest", "export PATH=.; pytest"),
        *("cd sub && pytest", "sudo pytest", "bash -c 'pytest; rm x'", "./bash -c pytest"),
        *("ls tests/a /etc", "ls tests/$X", "ls tests/a >/dev/null /etc", "pytest > out"),
        *("", "# pytest", "pytest '", "pytest (", "pytest\0", "pytest \ud800", None, ["pytest", 1]),
        "cat|" * 12_000,
        "cat" + "".join(f" >{number}" for number in range(51)),
        "pytest " + "x" * MAX_CHARACTERS,
        "pytest " + "$(pytest " * 300 + ")" * 300,
    ]
    all_get(OPEN, lines, NARROW)
    all_get(OPEN, lines[-3:], [*NARROW, "edit"])


@pytest.mark.parametrize("allow", [NARROW, ["execute"], ["all"]])
def test_deny_sees_through_honest_variants(allow):
    lines = [
        *("git push", 'git "push" origin', "g\\it pu\\\nsh", "git 2>&1 push", "pytest; git push &"),
        *("A=1 git push", "/usr/bin/git push", "git -C x -c a=b --no-pager push", "! git push"),
        *("env A=1 timeout 5 sudo -u me git push", "cat x | xargs git push", "time git push"),
        *("bash -lc 'cd x && git push'", "sudo sh -ec 'git push'", "eval git push"),
        *('cat "$(git push)"', "if true; then git push; fi", "cat | cat | cat\ngit push 2>&1"),
        ["bash", "-lc", "git push"],
    ]
    all_get(DENIED, lines, allow, NO_PUSH)
    unclear = ["git $VERB", "$CMD", 'sh -c "$X"', "git log '", "git {push,-f}", "cat x | sh", None]
    all_get(OPEN, unclear, allow, NO_PUSH)


def test_plain_execute_allows_whatever_deny_cannot_mean():
    lines = [
        "echo git push ${A:-'é'}",
        "$VENV/bin/pytest $X > out",
        "A=$(date); [ -f x ] && sh build.sh",
    ]
    all_get(ALLOWED, lines, ["execute"], NO_PUSH)
    all_get(ALLOWED, ["git log '", None], ["execute"])
    no_force = ["execute(git push --force*)"]
    all_get(DENIED, ["git push origin --force-with-lease main"], ["all"], no_force)
    all_get(ALLOWED, ["git push origin"], ["all"], no_force)


def test_a_redirection_to_a_file_is_an_edit():
    all_get(ALLOWED, ["pytest > out", "pytest &>> out"], [*NARROW, "edit"])
    all_get(OPEN, ["cat x > wake.toml", "cat x > $F", "> out"], [*NARROW, "edit"])


def test_a_title_is_a_command_only_where_the_host_writes_it():
    for agent, expected in (("gemini", ALLOWED), ("claude-code", OPEN), (None, OPEN)):
        config = seat(NARROW, NO_PUSH, agent)
        assert judge({"kind": "execute", "title": "pytest"}, config, ()) is expected
        assert judge({"kind": "execute", "title": "git push"}, config, ()) is DENIED


def test_a_kind_can_be_denied_but_not_the_mail_tools():
    assert judge({"kind": "fetch"}, seat(["all"], ["fetch"]), ()) is DENIED
    assert judge({"name": "mcp__mail__check_inbox"}, seat([], ["all"]), ()) is ALLOWED


@pytest.mark.parametrize(
    ("line", "others"),
    [
        ("rm *.tmp", ["rm a.tmp", "rm *.tmp b"]),
        ("rm '*'", ["rm *", "rm a"]),
        ("make a,b \"it's (so)\" '' && A=1 make [x]?", ["make", "A=1 make xy"]),
    ],
)
def test_the_rules_for_a_line_allow_no_more(line, others):
    rules = as_request(run(line), seat([]), ()).rules
    assert read_rules(rules) == rules
    all_get(ALLOWED, [line], rules)
    all_get(OPEN, others, rules)


def test_some_requests_have_no_rule():
    settings = {"kind": "edit", "locations": [{"path": "wake.toml"}]}
    for call in (*map(run, ("rm $X", "make > out", "make '", None)), settings, {"kind": "other"}):
        assert as_request(call, seat([]), ()).rules == ()
    edit = as_request({"kind": "edit", "locations": [{"path": "a b"}, {"path": "c"}]}, seat([]), ())
    assert (edit.detail, edit.rules) == ("'a b' c", ("edit",))


def test_connect_reads_rules_and_keeps_deny(tmp_path):
    def settings(**options):
        site = Site("@builder", tmp_path, None, tmp_path, earlier={"deny": NO_PUSH})
        return HOST.settings(ConnectOptions(**options), site)

    given = settings(allow=["read, execute(cut -d, -f1 *),edit"])
    assert (given["allow"], given["deny"]) == (["edit", "execute(cut -d, -f1 *)", "read"], NO_PUSH)
    assert settings(deny=[""])["deny"] is None
    for bad in ("execute(git", "execute()", "edit(*.py)", "execute(a && b)", "Bash(ls)", "read,"):
        with pytest.raises(Refused, match=r"^--deny has "):
            settings(deny=[bad])
