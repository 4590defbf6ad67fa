"""Commands find their team from a seat's folder and after a move, and never start a second."""

import json
import shutil
from dataclasses import replace

import pytest

from tests.support.processes import eventually
from tests.team.test_up import Project
from wake_daemon.config.teams import FolderIdentity, Team, folder_for, read_team, team_around
from wake_daemon.errors import ConfigError

TEAM = """\
[seats.near]
host = "exec"
command = ["true"]

[seats.far]
host = "print"
cwd = "../worktree"
"""


@pytest.fixture
def project(machine):
    (machine.folder / "worktree/src").mkdir(parents=True)
    (machine.folder / "worktree/wake.toml").write_text(TEAM)
    with Project(machine, "project", TEAM) as here:
        yield here


def noted(project, *workplaces):
    project.mkdir(parents=True)
    (project / "wake.toml").touch()
    folder = folder_for(project)
    folder.mkdir(parents=True)
    identity = FolderIdentity.of(project)
    team = Team(folder, project, folder / "graph.sqlite", workplaces=workplaces, identity=identity)
    team.save()
    return team


def states(machine):
    return {each["seat"]: each["state"] for each in machine.json("status")["seats"]}


def test_a_seats_worktree_belongs_to_the_team(machine, project):
    up = project.up()
    machine.cwd = machine.folder / "worktree/src"
    machine.ok("send", "@owner", "Kept")
    machine.cwd = machine.folder / "worktree"
    assert f"the team of {project.path} is already up" in machine.run("up").stderr
    up.stop()
    first = project.folder
    project.up()
    assert (project.folder, machine.json("status")["owner"]["unread"]) == (first, 1)


def test_a_renamed_project_keeps_its_team(machine, project):
    up, first = project.up(), project.folder
    machine.ok("send", "@owner", "Kept")
    machine.cwd = moved = project.path.rename(machine.folder / "renamed")
    eventually(lambda: states(machine)["@near"] == "broken")
    advice = machine.json("why", "@near")["advice"]
    assert f"stop `up`. Start the team: `wake-daemon up`, in {moved}" in advice
    assert "stop that `up`" in machine.run("up").stderr
    up.stop()
    project.up()
    assert (project.folder, states(machine)["@near"]) == (first, "idle")
    assert machine.json("status")["owner"]["unread"] == 1
    with Project(machine, "project", "[seats.new]\nhost = 'print'") as newcomer:
        newcomer.up()
        assert (newcomer.folder != first, machine.json("status")["owner"]["unread"]) == (True, 0)


def test_up_stops_when_its_folder_is_deleted_and_starts_again(machine, project):
    up = project.up()
    shutil.rmtree(project.folder, ignore_errors=True)
    assert up.finish() == 78
    assert "`wake-daemon up` starts it again" in up.lines[-1]
    for command in ("status", "doctor"):
        refusal = machine.run(command).stderr
        assert ("`wake-daemon up`" in refusal, "init" in refusal) == (True, False)
    again = project.up()
    machine.ok("send", "@far", "Hello")
    assert "Wake for @far" in again.stdout.readline()


def test_a_missing_command_shows_until_it_is_mended(machine, project):
    project.write("[seats.a]\nhost='exec'\ncommand=['./a']\n[seats.b]\nhost='acp'\ncommand=['./a']")
    project.up()
    assert (states(machine)["@a"], states(machine)["@b"]) == ("broken", "broken")
    for command in (["status"], ["doctor"], ["why", "@b"]):
        assert "./a is not found" in " ".join(machine.run(*command).stdout.split())
    (project.path / "a").touch(mode=0o700)
    eventually(lambda: (states(machine)["@a"], states(machine)["@b"]) == ("idle", "idle"))
    assert machine.ok("doctor") == "No faults.\n"


def test_two_claims_on_a_folder_are_named(tmp_path):
    shared = tmp_path / "shared"
    first, second = noted(tmp_path / "first", shared), noted(tmp_path / "second", shared)
    with pytest.raises(ConfigError, match=f"{first.project} and {second.project}"):
        team_around(shared)
    shutil.rmtree(second.project)
    assert team_around(shared) == first


def test_a_wide_cwd_captures_no_other_project(tmp_path, monkeypatch):
    home = tmp_path / "people/me"
    monkeypatch.setenv("HOME", str(home))
    (home / "work/clone/.git").mkdir(parents=True)
    team = noted(home / "code/project", home, home.parent, home / "code", home / "work")
    for outside in (home, home.parent, home / "other", home / "code/other", home / "work/clone"):
        assert team_around(outside) is None
    assert team_around(home / "code") == team_around(home / "work/notes") == team


def test_a_reused_inode_is_not_the_project(tmp_path):
    team = noted(tmp_path / "old")
    new = team.project.rename(tmp_path / "new")
    assert team_around(new) == replace(team, project=new, moved_from=team.project)
    # To its inode, a folder whose entries are all new looks just like one that was made anew.
    marker = new / "wake.toml"
    marker.unlink()
    eventually(lambda: marker.touch() or marker.stat().st_ctime_ns > team.identity.last_change)
    assert team_around(new) is None


def test_a_team_follows_a_copy_once_its_folder_is_named_for_that(tmp_path):
    team = noted(tmp_path / "old")
    copy = shutil.copytree(team.project, tmp_path / "copy")
    shutil.rmtree(team.project)
    assert team_around(copy) is None
    folder = team.folder.rename(folder_for(copy))
    assert (team_around(copy).folder, team_around(copy).project) == (folder, copy)


def test_a_record_without_the_optional_fields_opens(tmp_path):
    stored = {"project": "/p", "graph": "/g", "seats": ["@a"], "defaults": {}, "ports": {}}
    (tmp_path / "team.json").write_text(json.dumps({"version": 1} | stored))
    assert (read_team(tmp_path).seats, read_team(tmp_path).workplaces) == (("@a",), ())
