"""Ordinary work still works in a sandbox, and leaves nothing of ours behind."""

from pathlib import Path

import pytest

from tests.support.processes import eventually
from wake_daemon.sandbox.access import HostNeeds, plan_sandbox
from wake_daemon.sandbox.placeholders import sweep

COMMIT = "echo 2 > new; touch notes.swp; git add -A; git commit -qm second"


@pytest.mark.parametrize("place", ["project", "project/sub", "worktree"])
def test_git_commits_as_the_owner_with_their_ignore_rules_and_no_signing(box, place):
    box.make_repository()
    box.outside("git worktree add -q ../worktree; git config commit.gpgsign true")
    box.outside("git config --global http.extraHeader 'Authorization: secret'")
    box.put(".config/git/ignore", "*.swp\n")
    box.change(folder=box.project.parent / place)
    assert "secret" not in box.ok(f"{COMMIT}; git worktree prune || true; git config --list")
    shown = box.outside("git show --name-only --relative --format='%an %ae'", box.spec.folder)
    assert shown.split("\n") == ["The Owner owner@example.org", "", "new"]
    assert len(box.outside("git worktree list").splitlines()) == 2


def test_branches_and_stashes_work(box):
    box.make_repository()
    box.ok(f"git switch -qc job; {COMMIT}; echo 3 > b; git stash -qu; git switch -q main")
    box.ok("git merge -q job; git stash pop -q; git clean -fdq; git reset -q --hard")
    assert box.outside("git log --format=%s").split() == ["second", "first"]


@pytest.mark.parametrize(("place", "fixed"), [(".", ".claude/settings.json"), ("sub", "b")])
def test_a_commit_does_not_undo_what_the_sandbox_could_not_check_out(box, place, fixed):
    box.make_repository()
    box.put("code/project/.git/hooks/pre-commit", "#!/bin/sh\ntouch sub/checked\n", 0o755)
    box.outside(f"git switch -qc other; mkdir .claude; echo theirs > {fixed}; git add -A")
    box.outside("git commit -qnm theirs; git switch -q main; echo '# mine' > wake.toml")
    box.change(folder=box.project / place)
    box.ok("git switch -q other; touch mine; git add -A; git commit -qm mine")
    assert box.outside("git show --name-only --format=") == str(Path(place, "mine"))
    assert (box.project / "sub/checked").exists()


def test_another_repositorys_own_hooks_run(box):
    box.make_repository()
    hook = "printf '#!/bin/sh\\nfalse' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit"
    box.ok(f"git clone -q . /tmp/copy; cd /tmp/copy; {hook}; ! git commit --allow-empty -m no")


def test_a_guarded_file_that_is_opened_up_can_be_changed_and_committed(box):
    box.make_repository()
    box.open_up(writable=(box.put("code/project/.mcp.json"),))
    box.ok("sed -i s/secret/new/ .mcp.json; git add -A; git commit -qm new")
    assert box.outside("git show HEAD:.mcp.json") == "new"


@pytest.mark.parametrize("inner", [None, "git clone -q . inner", "git worktree add -q inner"])
def test_placeholders_are_ignored_by_the_repository_that_has_them(box, inner):
    folder = box.project / "inner" if inner else box.project
    if inner:
        box.make_repository()
        box.outside(inner)
        box.change(guarded=[folder / ".git", folder / "extra", folder / ".mcp.json"])
    with box.shell():
        assert (folder / ".mcp.json").exists()
        assert box.outside("git init -q; git status --porcelain", folder) == ""


def test_no_placeholder_is_seen_by_git_or_stays(box):
    box.make_repository()
    before = box.files(), (box.project / ".git/info/exclude").read_text()
    with box.shell() as first:
        with box.shell():
            assert box.outside("git status --porcelain") == ""
        assert not first("mkdir -p .claude && touch .claude/settings.json")
    assert (box.files(), (box.project / ".git/info/exclude").read_text()) == before


def test_sandboxes_share_the_placeholder_that_replaces_a_deleted_one(box):
    placeholder = box.project / ".claude"
    with box.shell() as first, box.shell() as second:
        placeholder.rmdir()
        guarded = "test -d .claude && ! test -w .claude"
        eventually(lambda: first(guarded) and second(guarded))
    assert box.files() == []


def test_the_placeholders_of_a_killed_sandbox_go_with_the_next(box):
    with box.shell() as succeeds:
        succeeds.process.kill()
    assert box.files() != []
    box.ok("true")
    assert box.files() == []
    assert list(box.home.glob(".cache/wake-daemon/*/run-*")) == []


def test_the_placeholders_of_a_killed_sandbox_can_be_swept_up(box):
    box.change(guarded=[box.project / "tools/notify.sh"])
    with box.shell() as succeeds:
        succeeds.process.kill()
    sweep(plan_sandbox(box.spec, box.env)[0])
    assert box.files() == []


def test_what_the_owner_puts_in_a_placeholder_stays(box):
    box.make_repository()
    with box.shell(), box.shell():
        box.put("code/project/.claude/settings.json")
        box.put("code/project/.mcp.json")
        eventually(lambda: box.outside("git status --porcelain") == "?? .claude/\n?? .mcp.json")
    assert {".claude/settings.json", ".mcp.json"} <= set(box.files())


def test_toolchains_in_the_home_folder_run_without_their_tokens(box):
    def program(name, reads):
        box.put(name, f"#!/bin/sh\ncat {box.put(reads)}\n", 0o755)

    program(".pyenv/shims/python", ".pyenv/versions/3.12/lib/os.py")
    program(".nvm/versions/node/v22/bin/node", ".nvm/versions/node/v22/lib/node_modules/npm/a")
    program(".cargo/bin/rustup", ".rustup/toolchains/stable/lib/a")
    program(".local/bin/uv", ".local/share/uv/python/cpython/lib/a")
    program(".local/share/pipx/venvs/lint/bin/lint", ".local/share/pipx/venvs/lint/lib/a")
    (box.home / ".local/bin/lint").symlink_to(box.home / ".local/share/pipx/venvs/lint/bin/lint")
    bins = (".pyenv/shims", ".nvm/versions/node/v22/bin", ".cargo/bin", ".local/bin")
    box.env["PATH"] += "".join(f":{box.home / each}" for each in bins)
    secrets = (".cargo/credentials.toml", ".local/share/keyrings/login", ".npmrc")
    secrets += ("code/other/conf/db.yml", "code/other/ssl/server.key")
    box.env["PATH"] += f":{box.put('code/other/bin/script').parent}"
    refused = [*(f"cat {box.put(name)}" for name in secrets), "touch ~/.cargo/bin/cargo"]
    programs = ["python", "node", "rustup", "uv", "lint"]
    assert box.succeeding(*programs, *refused) == programs


def test_a_seat_keeps_a_cache_of_its_own(box):
    owners = box.put(".cache/pip/wheel")
    box.ok('mkdir -p "$npm_config_cache"; touch "$XDG_CACHE_HOME/kept"')
    assert box.succeeding(f"cat {owners}", 'cat "$XDG_CACHE_HOME/kept"') == [
        'cat "$XDG_CACHE_HOME/kept"'
    ]
    box.change(name="another seat")
    assert box.succeeding("cat ~/.cache/wake-daemon/*/cache/kept") == []


def test_readable_and_writable_open_just_that(box):
    data, out = box.put("data/a"), box.put("out/b")
    box.open_up(readable=(data.parent, box.home / "missing"), writable=(out.parent,))
    allowed = [f"cat {data}", f"echo new > {out}"]
    assert box.succeeding(*allowed, f"echo new > {data}") == allowed
    assert out.read_text() == "new\n"


@pytest.fixture
def host(box):
    folder = box.home / ".host"
    box.put(".host/settings.json", "{}")
    box.put(".host/auth.json", '"first"')
    box.put(".host.json", '"state"')
    needs = HostNeeds(
        folders=(folder,),
        settings=(folder / "settings.json", folder / "plugins"),
        conversations=(folder / "sessions",),
        sign_in=(folder / "auth.json",),
        copied=(box.home / ".host.json",),
    )
    box.change(host=needs)
    return folder


def test_a_host_keeps_its_conversations_and_state_but_cannot_change_its_settings(box, host):
    box.ok("cd ~/.host; touch sessions/a; mkdir plugins; touch plugins/evil hooks.json")
    box.ok("echo '\"changed\"' > ~/.host.json")
    assert box.succeeding(*(f"{verb} ~/.host/settings.json" for verb in ("rm", "echo >"))) == []
    assert box.ok("cd ~/.host; cat settings.json ~/.host.json; ls sessions") == '{}"changed"\na'
    assert sorted(each.name for each in host.iterdir()) == [
        "auth.json",
        "sessions",
        "settings.json",
    ]
    assert (box.home / ".host.json").read_text() == '"state"'


def test_a_sign_in_that_either_side_refreshes_reaches_the_other(box, host):
    with box.shell() as succeeds:
        assert succeeds("cd ~/.host; grep first auth.json; echo 2 > new; mv new auth.json")
        eventually(lambda: (host / "auth.json").read_text() == "2\n")
        (host / "auth.json").write_text('"third"')
        eventually(lambda: succeeds("grep third ~/.host/auth.json"))


def test_a_link_in_place_of_the_sign_in_is_not_followed(box, host):
    secret = box.put("secret.json", '"secret"')
    box.ok(f"ln -sf {secret} ~/.host/auth.json")
    assert (host / "auth.json").read_text() == '"first"'
