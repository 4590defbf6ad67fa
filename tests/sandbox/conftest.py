import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace

import pytest

from tests.support.sink import PATIENCE
from wake_daemon.config.access import Access
from wake_daemon.sandbox.access import SandboxSpec
from wake_daemon.sandbox.confine import confine


@pytest.fixture(autouse=True)
def _needs_bubblewrap():
    if sys.platform != "linux" or not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")


class Box:
    """A home folder with a project in it, and a shell in that project's sandbox."""

    def __init__(self, home):
        self.home, self.project = home, home / "code/project"
        self.project.mkdir(parents=True)
        self.env = {"HOME": str(home), "PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
        self.spec = SandboxSpec("seat", self.project, ["/bin/sh"])

    def put(self, name, text="secret\n", mode=0o644):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def change(self, **fields):
        self.spec = replace(self.spec, **fields)

    def open_up(self, **fields):
        self.change(access=Access(**fields))

    def outside(self, line, cwd=None):
        options = {"env": self.env, "cwd": cwd or self.project, "text": True}
        return subprocess.check_output(["sh", "-ec", line], **options).strip()

    def start(self, line):
        command, variables, _ = confine(self.spec, ["/bin/sh", "-ec", line], self.env)
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(command, env=variables, text=True, start_new_session=True, **pipes)

    def ok(self, line):
        with self.start(line) as process:
            out, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, errors
        return out.strip()

    def succeeding(self, *lines):
        """Those of these shell lines that succeed, all in one sandbox."""
        tries = (f"if ({line}) >/dev/null 2>&1; then echo {n}; fi" for n, line in enumerate(lines))
        return [lines[int(n)] for n in self.ok("\n".join(tries)).split()]

    @contextmanager
    def shell(self):
        """Yield a function that runs a line in one lasting sandbox, and says if it succeeded."""
        loop = 'while read -r line; do if (eval "$line") >&2; then echo y; else echo n; fi; done'
        with self.start(loop) as process:

            def succeeds(line):
                print(line, file=process.stdin, flush=True)
                return {"y\n": True, "n\n": False}[process.stdout.readline()]

            succeeds.process = process
            assert succeeds("true")
            yield succeeds

    def make_repository(self):
        self.put(".gitconfig", "[user]\nname = The Owner\nemail = owner@example.org\n")
        self.outside("git init -q -b main; mkdir sub; echo 1 > sub/a; echo 1 > b")
        self.outside("git add .; git commit -qm first")

    def files(self):
        """All that is in the project, but for what git itself keeps."""
        skipped = ("objects", "refs", "logs")
        found = (path.relative_to(self.project) for path in self.project.rglob("*"))
        return sorted(str(path) for path in found if not set(path.parts) & set(skipped))


@pytest.fixture
def box(tmp_path, monkeypatch):
    made = Box(tmp_path / "home")
    monkeypatch.setenv("PATH", os.path.dirname(shutil.which("bwrap")) + ":" + made.env["PATH"])  # noqa: PTH120
    return made
