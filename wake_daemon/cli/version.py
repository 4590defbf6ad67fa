"""`wake-daemon --version`."""

from wake_daemon import __version__


def run(arguments: list[str]) -> None:
    """Whatever follows `--version` is ignored."""
    print(f"wake-daemon {__version__}")
