"""The owner's commands for the requests that agents' rules have left open."""

import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from wake_daemon.cli.common import Actor, AsJson, Manifest, graph, show
from wake_daemon.config.settings import load_settings
from wake_daemon.errors import Refused
from wake_daemon.fields import Json
from wake_daemon.mailbox import approvals
from wake_daemon.mailbox.alerts import as_daemon
from wake_daemon.mailbox.approvals import Approval
from wake_daemon.mailbox.caller import Caller
from wake_daemon.process.clock import wall_clock
from wake_daemon.storage.graph import rows

app = typer.Typer()

Number = Annotated[int, typer.Argument(metavar="N", help="Its number in `approvals`.")]

# Unicode counts these as letters or symbols, but they are drawn as nothing.
_BLANKS = "\u115f\u1160\u2800\u3164\uffa0"


@app.command("approvals")
def list_approvals(as_json: AsJson = False) -> None:
    """List the requests that agents were refused, and that wait for your answer."""
    with graph() as db:
        found = approvals.waiting(db)
    lines = [line for each in found for line in (*_described(each), _always(each), "")]
    for seat, count in Counter(each.seat for each in found).items():
        if count >= approvals.MAX_WAITING:
            lines.append(f"The list of {seat} is full, so its further requests are only refused.")
    advice = "Answer with `wake-daemon approve N [--always]` or `wake-daemon refuse N`."
    result = {"approvals": [_as_json(each) for each in found]}
    show(result, as_json, *lines, advice if found else "No approvals are waiting.")


@app.command()
def approve(
    number: Number,
    always: Annotated[
        bool, typer.Option("--always", help="Add its rule to the seat's `allow`, and apply it.")
    ] = False,
    manifest: Manifest = None,
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """Grant a request once, and wake its seat to repeat it."""
    changed = []

    def keep(approval: Approval) -> None:
        from wake_daemon.team.lasting_rules import keep_rules

        changed.append(str(keep_rules(sender.db, load_settings(), manifest, approval)))

    with _as_owner(actor) as sender:
        if always:
            approval = approvals.approve_always(sender, number, keep)
            outcome = f"Approved. Added to `allow` in {changed[0]}: {_rules(approval)}"
        else:
            approval, outcome = approvals.approve(sender, number), "Approved once."
    result = _as_json(approval) | {"status": "approved", "always": always, "changedFiles": changed}
    show(result, as_json, *_described(approval), outcome)
    _warn_if_down(approval.seat)


@app.command()
def refuse(
    number: Number,
    body: Annotated[str, typer.Option(metavar="WHY", help="Your reason, for the agent.")] = "",
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """Close a request. Its seat is not woken, and hears at its next check."""
    with _as_owner(actor) as sender:
        approval = approvals.refuse(sender, number, body)
    outcome = f"Refused. {approval.seat} hears of it at its next check."
    show(_as_json(approval) | {"status": "refused"}, as_json, *_described(approval), outcome)


def visible(text: str) -> str:
    """Text on one line, with an escape for each character that a terminal would not show."""
    if not any(map(_is_hidden, text)):
        return text
    return "".join(ascii(char)[1:-1] if _is_hidden(char) or char == "\\" else char for char in text)


@contextmanager
def _as_owner(actor: str | None) -> Iterator[Caller]:
    """Yield the sender of the answer: the owner, or the daemon where no seat is the owner.

    `--as` cannot lift a command out of the seat that its environment gives it.
    """
    settings = load_settings()
    for seat in filter(None, (settings.acting_seat, actor)):
        if not settings.is_owner(seat):
            raise Refused(f"Only the owner may approve or refuse, and this command acts as {seat}")
    with graph(write=True) as db:
        if settings.owner and rows.get_node(db, settings.owner, "AgentIdentity"):
            yield Caller(db, settings.owner, reply_policy="open", owner=settings.owner)
        else:
            yield as_daemon(db, wall_clock)


def _warn_if_down(seat: str) -> None:
    from wake_daemon.process.locks import is_locked
    from wake_daemon.storage.state.schema import LOCK_FILE

    team = load_settings().team
    if team and not is_locked(team.folder / LOCK_FILE):
        print(f"The team is not up, so {seat} waits for `wake-daemon up`.", file=sys.stderr)


def _as_json(approval: Approval) -> Json:
    return {
        "approval": approval.number,
        "seat": approval.seat,
        "kind": approval.kind,
        "detail": approval.detail,
        "rules": approval.rules,
    }


def _described(approval: Approval) -> tuple[str, str]:
    detail = visible(approval.detail)
    note = "" if detail == approval.detail else "  (shown with escapes, such as \\n for a new line)"
    return f"{approval.number}  {approval.seat}  {approval.kind}{note}", f"    {detail}"


def _always(approval: Approval) -> str:
    if not approval.rules:
        return "  It can be approved only once, as no rule is narrow enough."
    return f"  --always adds: {_rules(approval)}"


def _rules(approval: Approval) -> str:
    if approval.rules == (approval.kind,):
        return f"{approval.kind}, which allows other requests of that kind too"
    return visible(", ".join(approval.rules))


def _is_hidden(char: str) -> bool:
    return not char.isprintable() or unicodedata.category(char) in ("Mn", "Me") or char in _BLANKS
