"""What commands share: common options, opening the graph, and printing results."""

import json
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, closing
from pathlib import Path
from typing import Annotated

import typer

from wake_daemon.config.paths import expand_home
from wake_daemon.config.settings import load_settings
from wake_daemon.config.teams import OWNER
from wake_daemon.errors import Refused
from wake_daemon.fields import Json, printable
from wake_daemon.mailbox.caller import Caller, acting_as
from wake_daemon.scheduling.inputs.identities import normalise
from wake_daemon.storage.graph.connection import Graph, open_graph
from wake_daemon.times import parse_seconds


def _seconds(text: str) -> float:
    try:
        return parse_seconds(text)
    except ValueError:
        raise typer.BadParameter("give seconds, or a length such as 90s, 5m or 1h30m") from None


def _path(text: str) -> Path:
    """A shell does not expand the ~ in `--manifest=~/x`."""
    return Path(expand_home(text))


def _allowed_actor(seat: str | None) -> str | None:
    """In a team, an agent's shell may not act as the owner. This guards against a mistake only."""
    if seat and normalise(seat).casefold() == OWNER:
        settings = load_settings()
        own = normalise(settings.acting_seat or OWNER).casefold()
        if settings.team and own in map(str.casefold, settings.team.seats):
            raise Refused(
                f"This shell belongs to {settings.acting_seat}, which may not act as {OWNER}."
                " Leave out --as, or have the owner run this in their own terminal"
            )
    return seat


AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Actor = Annotated[
    str | None,
    typer.Option(
        "--as",
        metavar="SEAT",
        callback=_allowed_actor,
        help="The acting seat. Default: WAKE_AGENT_IDENTITY.",
    ),
]
Window = Annotated[
    float | None,
    typer.Option(
        metavar="LENGTH",
        parser=_seconds,
        help="This seat's own coalescing window; 0 wakes it at once.",
    ),
]
Pace = Annotated[
    str | None,
    typer.Option(help="timers, or prompt to wake at once for work. Default: WAKE_PACE."),
]
FollowUp = Annotated[
    float | None,
    typer.Option(
        metavar="LENGTH", parser=_seconds, help="The period of follow-ups, as in 5m; 0 is off."
    ),
]
MaxWakes = Annotated[
    int | None, typer.Option(metavar="N", help="The most wakes in an hour; 0 is no limit.")
]
Manifest = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", parser=_path, help="Default: ~/.config/wake-daemon/manifest.json."
    ),
]


def acting(seat: str | None) -> AbstractContextManager[Caller]:
    return acting_as(load_settings(), seat)


def tuning(
    window: float | None, pace: str | None, follow_up: float | None, max_wakes: int | None
) -> Json:
    """The options that tune a route, as a subscription's metadata. None leaves one as it is."""
    return {
        "coalesceWindow": window,
        "pace": pace,
        "followUp": follow_up,
        "maxWakesPerHour": max_wakes,
    }


def graph(*, write: bool = False) -> closing[Graph]:
    return closing(open_graph(load_settings().graph_path, write=write))


def show(result: Json, as_json: bool, *lines: str) -> None:
    """Print the JSON or the lines. An agent's text in a line cannot control the terminal."""
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        for line in lines:
            print(printable(line))


def columns(heads: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> list[str]:
    cells = [["-" if cell is None else str(cell) for cell in row] for row in rows]
    if not cells:
        return [empty]
    widths = [max(map(len, column)) for column in zip(heads, *cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in (heads, *cells)]
