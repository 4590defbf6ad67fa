"""Commands that record a seat's turns."""

import sys
from typing import Annotated

import typer

from wake_daemon.cli.common import Actor, AsJson, acting, show
from wake_daemon.core.fields import Json
from wake_daemon.core.turns import Ending
from wake_daemon.mailbox import turns
from wake_daemon.mailbox.replies import turn_to_json

app = typer.Typer()
group = typer.Typer(help="Record when a seat is at work.", no_args_is_help=True)
app.add_typer(group, name="turn")

_SOURCE = "cli"


@app.command()
def hook(
    seat: Annotated[str | None, typer.Argument(help="Default: WAKE_AGENT_IDENTITY.")] = None,
    host: Annotated[
        str | None, typer.Option(help="claude-code, codex or gemini. Default: told from the input.")
    ] = None,
    graph: Annotated[str | None, typer.Option(help="Default: WAKE_GRAPH_DB.")] = None,
    receiver_dir: Annotated[str | None, typer.Option(help="Default: WAKE_STATE_DIR.")] = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="For Claude Code: block, and exit 2 on a wake.")
    ] = False,
) -> None:
    """Take an agent's hook input on stdin: record its turn, and tell it of work mail."""
    # This gives the command its help. `main` runs it without typer, unless it stands after `--`.
    from wake_daemon.cli.hook import run

    run(sys.argv[sys.argv.index("hook") + 1 :])


@group.command()
def start(actor: Actor = None, as_json: AsJson = False) -> None:
    """Start a turn."""
    with acting(actor) as caller:
        _report(turns.start(caller.db, caller.seat, caller.clock(), source=_SOURCE), as_json)


@group.command()
def progress(actor: Actor = None, as_json: AsJson = False) -> None:
    """Keep the turn fresh for 30 minutes more, or start one."""
    with acting(actor) as caller:
        _report(turns.progress(caller.db, caller.seat, caller.clock(), source=_SOURCE), as_json)


@group.command()
def end(
    failed: Annotated[
        bool, typer.Option("--failed", help="It died, so the next check gives its mail again.")
    ] = False,
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """End the turn."""
    ending = Ending.ABORTED if failed else Ending.COMPLETED
    with acting(actor) as caller:
        _report(turns.end(caller.db, caller.seat, caller.clock(), ending), as_json)


def _report(turn: Json | None, as_json: bool) -> None:
    line = "No turn was active."
    if turn:
        line = f"Turn {turn.get('turnId')} is {turn.get('terminalState') or 'active'}"
    show(turn_to_json(turn), as_json, line)
