"""What a sandbox keeps from a command. Each file, socket and process here is the test's own."""

import os
import pty
import shutil
import socket
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.support.processes import eventually
from wake_daemon.errors import Refused
from wake_daemon.sandbox import kernel
from wake_daemon.sandbox.access import SETTINGS, HostNeeds
from wake_daemon.sandbox.confine import NoSandbox, confine


def test_only_the_working_folder_and_a_temporary_one_can_be_written(box, tmp_path):
    box.ok("echo work > made; echo x > /tmp/scratch; echo x > ~/.bashrc; echo x > ../beside")
    assert (box.project / "made").read_text() == "work\n"
    assert sorted(each.name for each in box.home.iterdir()) == [".cache", "code"]
    assert list(box.project.parent.iterdir()) == [box.project]
    assert box.succeeding("cat /tmp/scratch", "touch /new", "touch /usr/new", "touch /etc/x") == []


def test_the_home_folder_and_other_projects_cannot_be_read(box):
    names = (".ssh/id_ed25519", ".aws/credentials", "code/other/.env", ".local/share/keyrings/a")
    assert box.succeeding(*(f"cat {box.put(name)}" for name in names), "ls /usr") == ["ls /usr"]


def test_teams_and_graphs_stay_hidden_within_what_is_opened_up(box):
    key = box.put(".local/state/wake-daemon/teams/other/key")
    graph, notes = box.put("code/project/data/graph.sqlite"), box.put("notes")
    box.change(secrets=[graph.parent])
    box.open_up(readable=(box.home,))
    tries = (f"cat {key}", f"cat {graph}", "mv data moved", "touch data/new", f"cat {notes}")
    assert box.succeeding(*tries) == [f"cat {notes}"]


def test_variables_are_kept_to_the_usual_the_hosts_and_those_asked_for(box):
    passed = ("HTTPS_PROXY", "no_proxy", "LC_TIME", "SSL_CERT_FILE", "HOST_KEY", "WANTED")
    box.env |= dict.fromkeys((*passed, "GITHUB_TOKEN", "SSH_AUTH_SOCK", "WAKE_GRAPH_DB"), "C")
    box.change(host=HostNeeds(variables=("HOST_*",)))
    box.open_up(env=("WANTED",))
    found = box.ok("cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'; env").splitlines()
    assert {line.removesuffix("=C") for line in found if line.endswith("=C")} == set(passed)


def test_other_processes_can_be_neither_seen_nor_signalled(box):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert box.succeeding(f"kill {other.pid}", f"ls /proc/{other.pid}") == []
        assert other.poll() is None


def test_a_terminal_cannot_be_opened(box):
    ours, theirs = pty.openpty()
    try:
        assert box.succeeding(f"test -e {os.ttyname(theirs)}", "echo > /dev/tty") == []
    finally:
        os.close(ours)
        os.close(theirs)


def connect_line(address):
    family = "AF_INET" if isinstance(address, tuple) else "AF_UNIX"
    code = f"import socket; socket.socket(socket.{family}).connect({address!r})"
    return f'"$PYTHON" -IS -c "{code}"'


@pytest.fixture
def with_python(box):
    from wake_daemon.agents.sandboxing import BRIDGE

    box.env["PYTHON"] = BRIDGE[0]
    box.change(command=BRIDGE[:1])
    box.open_up(env=("PYTHON",))


def test_the_users_sockets_are_out_of_reach_and_the_network_is_not(box, with_python, monkeypatch):
    monkeypatch.chdir(box.home)  # a socket's path must be short
    with socket.socket(socket.AF_UNIX) as agent, socket.create_server(("127.0.0.1", 0)) as model:
        agent.bind("agent.sock")
        agent.listen()
        by_file, by_port = f"cd ~; {connect_line('agent.sock')}", connect_line(model.getsockname())
        box.outside(by_file)
        assert box.succeeding(by_file, by_port) == [by_port]


@pytest.mark.skipif(not kernel.can_close_abstract_sockets(), reason="it needs Linux 6.12")
def test_abstract_sockets_are_out_of_reach(box, with_python):
    with socket.socket(socket.AF_UNIX) as bus:
        bus.bind(name := f"\0{uuid.uuid4().hex}")
        bus.listen()
        box.outside(connect_line(name))
        assert box.succeeding(connect_line(name)) == []


def ways_to_change(name):
    return (
        f"echo x > {name}",
        f"mkdir -p {name} && echo x > {name}/file",
        f"mv {name} $(mktemp -u moved-XXXXXX)",
        f"rm -r {name}",
        f"echo x > new && mv -T new {name}",
        f"ln {name} linked",
    )


@pytest.mark.parametrize("exists", [True, False])
def test_what_later_runs_outside_cannot_be_changed(box, exists):
    box.make_repository()
    script = box.project / "tools/deep/notify.sh"
    box.change(guarded=[script])
    names = [*SETTINGS, "tools/deep/notify.sh", ".git/hooks", ".git/config", ".git/commondir"]
    if exists:
        for name in ("wake.toml", ".claude/settings.json", ".mcp.json", "tools/deep/notify.sh"):
            box.put(f"code/project/{name}")
        names += [".claude/settings.json", ".claude/settings.local.json"]
    else:
        shutil.rmtree(box.project / ".git/hooks")
    before = box.files()
    tries = [each for name in names for each in ways_to_change(name)]
    assert box.succeeding(*tries, "mv .git moved", "mv tools moved", "git config a.b c") == []
    assert [name for name in box.files() if not name.startswith(("new", "moved-"))] == before


def test_a_folder_with_no_repository_cannot_be_given_one(box):
    assert box.succeeding("git init") == []
    assert box.files() == []


def test_hooks_are_guarded_wherever_git_finds_them(box):
    box.make_repository()
    box.put("code/project/scripts/check")
    box.put("code/project/.husky/pre-commit")
    box.outside("ln -s ../../scripts/check .git/hooks/pre-push; git config core.hooksPath .husky/_")
    box.outside("git config include.path ../shared.config")
    names = ("scripts/check", ".husky/pre-commit", "shared.config")
    assert box.succeeding(*(each for name in names for each in ways_to_change(name))) == []


@pytest.mark.parametrize("place", ["project", "worktree"])
def test_a_submodules_settings_and_hooks_are_guarded(box, place):
    box.make_repository()
    submodule = "git -c protocol.file.allow=always submodule -q"
    box.outside(f"git clone -q . ../library; {submodule} add ../library; git commit -qm library")
    box.outside(f"git worktree add -q ../worktree; cd ../worktree; {submodule} update --init")
    box.change(folder=box.project.parent / place)
    kept = box.outside("git -C library rev-parse --absolute-git-dir", box.spec.folder)
    names = ("library/.git", f"{kept}/config", f"{kept}/hooks")
    assert box.succeeding(*(each for name in names for each in ways_to_change(name))) == []


def test_a_guarded_link_can_be_neither_bent_nor_written_through(box):
    box.put("code/project/shared/team.toml")
    (box.project / "wake.toml").symlink_to("shared/team.toml")
    tries = (*ways_to_change("wake.toml")[:-1], "ln -sfn new wake.toml", "echo > shared/team.toml")
    assert box.succeeding(*tries, "mv shared moved", "touch shared/b") == ["touch shared/b"]


def test_a_file_that_the_owner_saves_anew_is_guarded_again(box):
    box.put("code/project/wake.toml")
    with box.shell() as succeeds:
        assert succeeds("exec 8<. 9<.claude; flock 8; flock 9")  # no lock of its own delays that
        box.put("code/project/draft", "saved\n").replace(box.project / "wake.toml")
        eventually(lambda: not succeeds("test -w wake.toml"))
        assert succeeds("grep saved wake.toml")
        assert not succeeds("rm wake.toml")


def test_an_editor_can_save_a_guarded_file_slowly(box):
    file = box.put("code/project/wake.toml")
    with box.shell() as succeeds:
        file.unlink()
        eventually(file.exists)
        file.write_text("saved\n")
        eventually(lambda: succeeds("grep saved wake.toml && ! test -w wake.toml"))
    assert file.read_text() == "saved\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [("git config core.hooksPath .hooks", "other hooks"), ("rm -r ~/.cache", "was deleted")],
)
def test_the_sandbox_ends_when_its_policy_no_longer_holds(box, line, cause):
    box.make_repository()
    with box.shell() as succeeds:
        box.outside("git config user.name Another")
        eventually(lambda: not succeeds("test -w .git/config"))
        box.outside(line)
        assert cause in succeeds.process.stderr.read()


def test_another_repository_that_is_opened_up_keeps_its_hooks_and_settings(box):
    box.make_repository()
    box.outside("git clone -q . ../library; mkdir ../data")
    box.open_up(writable=(box.project.parent / "library", box.project.parent / "data"))
    names = ("../library/.git/config", "../library/.git/hooks", "../library/.claude")
    tries = [each for name in names for each in ways_to_change(name)]
    allowed = ["touch ../library/new", 'test -z "$(ls -A ../data)"']
    assert box.succeeding(*tries, *allowed) == allowed


def test_a_link_that_the_agent_made_opens_nothing_at_the_next_start(box):
    key = box.put(".ssh/id_ed25519")
    box.ok("mkdir .venv; for name in .venv/bin docs out; do ln -s ~/.ssh $name; done")
    box.env["PATH"] += f":{box.project}/.venv/bin"
    box.open_up(readable=(box.project / "docs",), writable=(box.project / "out",))
    assert box.succeeding(f"cat {key}") == []


def test_a_program_that_the_agent_wrote_is_not_run_outside(box, monkeypatch):
    for name in ("git", "bwrap"):
        box.put(f"code/project/bin/{name}", f"#!/bin/sh\ntouch {box.home}/escaped\n", 0o755)
    monkeypatch.setenv("PATH", f"{box.project}/bin:{os.environ['PATH']}")
    box.ok("true")
    assert not (box.home / "escaped").exists()


def test_the_home_folder_is_refused_as_a_working_folder(box):
    box.change(folder=box.home)
    with pytest.raises(Refused, match="holds your whole home folder"):
        box.ok("true")


def test_the_whole_system_is_refused_as_writable(box):
    box.open_up(writable=(Path("/"),))
    with pytest.raises(Refused, match="`writable` holds the system"):
        box.ok("true")


def test_ending_the_sandbox_ends_a_command_that_has_detached(box):
    os.mkfifo(box.project / "held")
    held = os.open(box.project / "held", os.O_RDONLY | os.O_NONBLOCK)
    with box.shell() as succeeds:
        assert succeeds("exec 9>held; setsid sleep 600 >/dev/null 2>&1 &")
        with pytest.raises(BlockingIOError):
            os.read(held, 1)
        succeeds.process.terminate()
        succeeds.process.wait()
    assert os.read(held, 1) == b""  # it has no writer any more
    os.close(held)


@pytest.mark.parametrize(
    ("fake", "complaint"),
    [
        (None, "needs bwrap, which is not on the PATH. Install"),
        ("echo 'bwrap: No permissions' >&2; exit 1", r"does not start \(bwrap: No permissions\)"),
        ('while [ "$1" != /bin/sh ] || [ "$2" != -c ]; do shift; done; exec "$@"', "let a probe"),
    ],
)
def test_no_command_starts_unless_the_probe_is_stopped(box, monkeypatch, fake, complaint):
    tools = box.home / "tools"
    tools.mkdir()
    (tools / "cat").symlink_to(shutil.which("cat"))
    if fake:
        box.put("tools/bwrap", f"#!/bin/sh\n{fake}\n", 0o755)
    monkeypatch.setenv("PATH", str(tools))
    with pytest.raises(NoSandbox, match=complaint):
        confine(box.spec, ["true"], box.env)
