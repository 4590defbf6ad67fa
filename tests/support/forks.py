"""Running a short command in a fork of a process that has already imported the product.

Importing is most of such a command's time, and the tests run hundreds. Each fork is still a process
of its own, with its own variables, folder and exit status.
"""

import multiprocessing
import os
import pkgutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import wake_daemon
from wake_daemon.cli import main

_NEVER_IN_A_SHORT_COMMAND = ("__main__", ".mcp", ".team.up", ".team.demo")

_forks = multiprocessing.get_context("forkserver")
_modules = [each.name for each in pkgutil.walk_packages(wake_daemon.__path__, "wake_daemon.")]
_forks.set_forkserver_preload(
    [__name__, "rich.console", "rich.table"]
    + [name for name in _modules if not any(part in name for part in _NEVER_IN_A_SHORT_COMMAND)]
)


def run_forked(command, env, cwd, stdin, timeout):
    """Like `subprocess.run`, with its output captured as text."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder) / name for name in ("stdin", "stdout", "stderr")]
        for path, text in zip(streams, (stdin, "", ""), strict=True):
            path.write_text(text)
        child = _forks.Process(target=_become, args=(command, env, cwd, streams))
        child.start()
        child.join(timeout)
        if child.exitcode is None:
            child.kill()
            raise subprocess.TimeoutExpired(command, timeout)
        output = (path.read_text() for path in streams[1:])
        return subprocess.CompletedProcess(command, child.exitcode, *output)


def _become(command, env, cwd, streams):
    for descriptor, path in enumerate(streams):
        os.dup2(os.open(path, os.O_RDWR), descriptor)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv = command
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    main()
