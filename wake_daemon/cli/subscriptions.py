"""Commands for wake subscriptions."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from wake_daemon.cli.common import (
    Actor,
    AsJson,
    FollowUp,
    Manifest,
    MaxWakes,
    Pace,
    Window,
    acting,
    show,
    tuning,
)
from wake_daemon.cli.wrapping import fit
from wake_daemon.config.settings import load_settings
from wake_daemon.fields import compact
from wake_daemon.hosts.connect.entries import manifest_following
from wake_daemon.mailbox import subscriptions
from wake_daemon.mailbox.caller import Caller
from wake_daemon.mailbox.replies import list_to_json, to_json
from wake_daemon.mailbox.results import SubscriptionChange

app = typer.Typer()
group = typer.Typer(help="Manage the webhooks that wake a seat.", no_args_is_help=True)
app.add_typer(group, name="subscription")


@group.command()
def add(
    url: str,
    trigger: Annotated[
        str, typer.Option(help="SENT_TO_ME, TASK_STATE_CHANGED or PERMISSION_GRANTED.")
    ] = "SENT_TO_ME",
    window: Window = None,
    priority: Annotated[str | None, typer.Option(help="Only mail of this priority.")] = None,
    senders: Annotated[
        list[str] | None, typer.Option("--from", metavar="SEAT", help="Only mail from these.")
    ] = None,
    tags: Annotated[
        list[str] | None, typer.Option("--tag", help="Only mail with one of these.")
    ] = None,
    pace: Pace = None,
    follow_up: FollowUp = None,
    max_wakes: MaxWakes = None,
    actor: Actor = None,
    as_json: AsJson = False,
) -> None:
    """Send a seat's wakes to URL. A new route's signing key is printed once."""
    filters = {"priority": priority, "senderFilter": senders, "taggedConcepts": tags}
    with acting(actor) as caller:
        metadata = {"url": url} | tuning(window, pace, follow_up, max_wakes)
        _report(subscriptions.subscribe(caller, trigger, filters, metadata), as_json)


@group.command("list")
def list_all(actor: Actor = None, as_json: AsJson = False) -> None:
    """List a seat's subscriptions, without their keys."""
    with acting(actor) as caller:
        found = subscriptions.list_subscriptions(caller)
    lines = []
    for each in found:
        lines.append(f"{each.subscription_id}  {each.trigger}  {each.status}")
        settings = each.metadata | {"filters": each.filters and compact(each.filters)}
        for name, value in settings.items():
            lines += [] if value in (None, {}) else fit(f"  {name}: {value}", "    ")
    show(list_to_json("subscriptions", found), as_json, *lines or ["No subscriptions."])


@group.command()
def remove(
    subscription_id: str, actor: Actor = None, manifest: Manifest = None, as_json: AsJson = False
) -> None:
    """Remove a subscription."""
    _change(subscriptions.unsubscribe, subscription_id, actor, manifest, as_json)


@group.command()
def resume(
    subscription_id: str, actor: Actor = None, manifest: Manifest = None, as_json: AsJson = False
) -> None:
    """Serve a subscription again that is inactive, or whose receiver answered 410."""
    _change(subscriptions.resume, subscription_id, actor, manifest, as_json)


@group.command()
def rotate_key(
    subscription_id: str, actor: Actor = None, manifest: Manifest = None, as_json: AsJson = False
) -> None:
    """Give the subscription's whole route a new key, in the receiver's manifest too."""
    _change(subscriptions.rotate_key, subscription_id, actor, manifest, as_json)


def _change(
    action: Callable[[Caller, str], SubscriptionChange],
    subscription_id: str,
    actor: str | None,
    manifest: Path | None,
    as_json: bool,
) -> None:
    path = manifest or load_settings().manifest_path
    with acting(actor) as caller, manifest_following(caller, path) as todo:
        change = action(caller, subscription_id)
    _report(change, as_json)
    for line in todo:
        print(*fit(line, "  "), sep="\n", file=sys.stderr)


def _report(change: SubscriptionChange, as_json: bool) -> None:
    key = [f"Signing key: {change.signing_key}"] if change.signing_key else []
    show(to_json(change), as_json, f"{change.subscription_id} {change.status}", *key)
