"""The team on a terminal, as `status` and `up` draw it: the owner's mail, and a row for each seat.

Lines are built from pieces with styles, and never from markup, so agents' text stays text.
"""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.text import Text

from wake_daemon.core.fields import counted, printable
from wake_daemon.diagnosis.lanes import Lanes, Mark, lanes
from wake_daemon.diagnosis.owner import OwnerMail
from wake_daemon.diagnosis.seats import SeatState, SeatView
from wake_daemon.diagnosis.snapshot import Snapshot
from wake_daemon.diagnosis.words import Trouble, ago, duration, missing_route, route_trouble
from wake_daemon.times import HOUR, parse_time

_STATE_STYLES = {
    SeatState.WORKING: "green",
    SeatState.IDLE: "",
    SeatState.PAUSED: "yellow",
    SeatState.THROTTLED: "yellow",
}
_MARK_STYLES = {Mark.QUIET: "dim", Mark.TURN: "green", Mark.WAKE: "cyan", Mark.TROUBLE: "bold red"}
_NARROWEST_LANE, _WIDEST_LANE = 12, 60


def piece(text: object, style: str = "") -> Text:
    return Text.assemble((printable(str(text)), style))


def aligned(rows: Sequence[Sequence[Text]]) -> list[Text]:
    """Columns, two spaces apart. The last is not padded."""
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        line = Text()
        for cell, width in zip(row[:-1], widths, strict=False):
            line.append_text(cell).append(" " * (width - cell.cell_len + 2))
        lines.append(line.append_text(row[-1]))
    return lines


def heads(*names: str) -> list[Text]:
    return [piece(name, "bold") for name in names]


def owner_lines(mail: OwnerMail | None, now: int) -> list[Text]:
    """Nothing if no mail waits. Otherwise they end in a blank line."""
    if mail is None or not mail.unread:
        return []
    title = piece(f"{counted(mail.unread, 'unread message')} for {mail.seat}", "bold magenta")
    rows = [
        (
            piece(f"  {each['from']}"),
            piece(ago(parse_time(each["sentAt"]) or now, now), "dim"),
            piece(each["subject"], "bold"),
        )
        for each in mail.first
    ]
    return [
        title + piece(". Read with ") + piece(f"`{mail.command}`", "cyan"),
        *aligned(rows),
        Text(),
    ]


def agents_among(snapshot: Snapshot, views: Iterable[SeatView]) -> list[SeatView]:
    """The seats that get a row: a team's in the order of its file, then others with a route."""
    team = snapshot.settings.team.seats if snapshot.settings.team else ()
    by_name = {view.seat: view for view in views if not view.is_person}
    others = [seat for seat in by_name if seat not in team and snapshot.routes[seat]]
    return [by_name[seat] for seat in (*team, *others) if seat in by_name]


def seat_lines(snapshot: Snapshot, views: Sequence[SeatView], width: int | None) -> list[Text]:
    """With a terminal's `width`, each row ends in a lane, if there is room for one."""
    rows = [heads("SEAT", "STATE", "UNREAD", "WAKES/H", "SEEN")]
    for view in views:
        seen = ago(view.last_seen_at, snapshot.now) if view.last_seen_at else "never"
        rows.append(
            [
                piece(view.seat),
                piece(view.state, _STATE_STYLES.get(view.state, "bold red")),
                piece(f"{view.unread:6}", "" if view.unread else "dim"),
                piece(f"{view.wakes_last_hour:7}", "" if view.wakes_last_hour else "dim"),
                piece(seen, "dim"),
            ]
        )
    used = max(line.cell_len for line in aligned(rows)) + 2
    room = min(_WIDEST_LANE, (width or 0) - used - 1)
    if room < _NARROWEST_LANE:
        return aligned(rows)
    drawn = lanes(snapshot, room)
    rows[0].append(_axis(drawn, room))
    for row, view in zip(rows[1:], views, strict=True):
        lane = drawn.by_seat.get(view.seat, [Mark.QUIET] * room)
        row.append(Text.assemble(*((mark.value, _MARK_STYLES[mark]) for mark in lane)))
    legend = _legend()
    return [*aligned(rows), Text(" " * (used + min(0, room - legend.cell_len))) + legend]


def troubles(snapshot: Snapshot, views: Iterable[SeatView]) -> list[tuple[str, Trouble]]:
    """For each seat that mail does not wake, or a failing `notify`: whose it is, and why."""
    found = []
    for view in views:
        trouble = None
        if view.state is SeatState.NO_ROUTE:
            is_expected = snapshot.in_team(view.seat) and not view.is_person
            if is_expected or snapshot.routes[view.seat]:
                trouble = missing_route(snapshot, view.seat)
        elif view.state not in (SeatState.IDLE, SeatState.WORKING):
            causes = (route_trouble(each, snapshot.now) for each in snapshot.routes[view.seat])
            trouble = next(filter(None, causes), None)
        if trouble:
            found.append((view.seat, trouble))
    return found


def _axis(drawn: Lanes, width: int) -> Text:
    start = f"{'1 h' if drawn.span == HOUR else duration(drawn.span)} ago"
    return piece(start + "now".rjust(width - cell_len(start)), "dim")


def _legend() -> Text:
    marks = (Mark.WAKE, Mark.TURN, Mark.TROUBLE)
    return Text("  ").join(
        piece(mark, _MARK_STYLES[mark]) + piece(f" {mark.name.lower()}", "dim") for mark in marks
    )
