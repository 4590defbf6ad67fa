"""The command line's entry point. It imports only what the command that was asked for needs."""

import sys
from importlib import import_module

# Commands that must start about as fast as Python does, so that they cannot wait for typer. Each
# names a module here whose `run(arguments)` parses the rest of the line and reports its own errors.
_PLAIN_COMMANDS = {"--version": "version", "hook": "hook"}


def main() -> None:
    arguments = sys.argv[1:]
    if arguments and arguments[0] in _PLAIN_COMMANDS:
        import_module(f"{__name__}.{_PLAIN_COMMANDS[arguments[0]]}").run(arguments[1:])
    else:
        from wake_daemon.cli.app import run

        run(arguments)
