"""The command line's entry point. It imports only what the command that was asked for needs."""

import sys

from wake_daemon import __version__


def main() -> None:
    """`--version` and `hook` must start about as fast as Python does, so they skip typer."""
    arguments = sys.argv[1:]
    if arguments[:1] == ["--version"]:
        print(f"wake-daemon {__version__}")
    elif arguments[:1] == ["hook"] and arguments[1:] != ["--help"]:
        from wake_daemon.cli.hook import run_hook

        run_hook(arguments[1:])
    else:
        from wake_daemon.cli.app import run

        run(arguments)
