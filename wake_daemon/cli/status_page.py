"""`status` for a person. A team is shown by its seats, since `up` looks after its routes."""

from rich.text import Text

from wake_daemon.cli.common import columns
from wake_daemon.cli.terminal import styled, wrapped
from wake_daemon.diagnosis import board, status
from wake_daemon.diagnosis.advice import start_remedy
from wake_daemon.diagnosis.owner import owner_mail
from wake_daemon.diagnosis.seats import seat_views
from wake_daemon.diagnosis.snapshot import Snapshot


def status_page(snapshot: Snapshot, width: int | None) -> Text:
    """`width` is the terminal's. Without one there are no lanes."""
    mail = board.owner_lines(owner_mail(snapshot), snapshot.now)
    body = _team(snapshot, width) if snapshot.settings.team else _routes(snapshot, width)
    return Text("\n").join([*mail, styled([status.headline(snapshot)]), *body])


def _routes(snapshot: Snapshot, width: int | None) -> list[Text]:
    empty = "No routes yet; `wake-daemon connect` makes one."
    lines = [Text(), styled(columns(status.HEADS, status.table(snapshot), empty))]
    agents = board.agents_among(snapshot, seat_views(snapshot)) if width else []
    return [*lines, Text(), *board.seat_lines(snapshot, agents, width)] if agents else lines


def _team(snapshot: Snapshot, width: int | None) -> list[Text]:
    views = seat_views(snapshot)
    lines = [
        board.piece(f"The team's folder is {snapshot.settings.state_dir}", "dim"),
        Text(),
        *board.seat_lines(snapshot, board.agents_among(snapshot, views), width),
    ]
    for seat, (cause, remedy) in board.troubles(snapshot, views):
        lines += [
            Text(),
            styled([*wrapped("", f"{seat}: {cause}."), *wrapped("  To do: ", remedy)]),
        ]
    if not snapshot.running:
        lines += [Text(), styled(wrapped("", start_remedy(snapshot.settings.team)))]
    return lines
