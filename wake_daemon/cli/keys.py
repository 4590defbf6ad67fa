"""Commands for the daemon's Ed25519 key, and for the routes that are signed with it."""

from pathlib import Path
from typing import Annotated

import typer

from wake_daemon.cli.common import AsJson, Manifest, acting, graph, show
from wake_daemon.config.settings import load_settings
from wake_daemon.fields import counted
from wake_daemon.hosts.connect.entries import adopt_daemon_key, sync_public_key
from wake_daemon.hosts.manifest import editing
from wake_daemon.storage.daemon_key import DaemonKey

app = typer.Typer()
group = typer.Typer(help="Manage the key with which the daemon signs wakes.", no_args_is_help=True)
app.add_typer(group, name="key")


@group.command()
def sync(manifest: Manifest = None, as_json: AsJson = False) -> None:
    """Give this machine's receiver the daemon's present public key, as after a lost key."""
    _sync(manifest, as_json, rotating=False)


@group.command()
def rotate(manifest: Manifest = None, as_json: AsJson = False) -> None:
    """Replace the daemon's key, and give this machine's receiver the new public key."""
    _sync(manifest, as_json, rotating=True)


@group.command()
def adopt(
    seat: Annotated[str, typer.Argument(help="The seat whose route has an HMAC key.")],
    manifest: Manifest = None,
    as_json: AsJson = False,
) -> None:
    """Move a seat's route to this machine's receiver from its HMAC key to the daemon's key."""
    settings = load_settings()
    path = manifest or settings.manifest_path
    with acting(seat) as caller, editing(path) as routes:
        public_key = DaemonKey(settings).public_key()
        moved = adopt_daemon_key(caller, routes, public_key)
    show(
        {"seat": caller.seat, "publicKey": public_key, "subscriptionIds": moved},
        as_json,
        f"{caller.seat} is signed for with the daemon's key, and has no secret in {path}",
    )


def _sync(manifest: Path | None, as_json: bool, *, rotating: bool) -> None:
    settings = load_settings()
    path, key = manifest or settings.manifest_path, DaemonKey(settings)
    # The graph and the manifest are opened first, so that a fault in either costs no key.
    with graph() as db, editing(path) as routes:
        if rotating:
            key.rotate()
        public_key = key.public_key()
        updated, elsewhere = sync_public_key(db, routes, public_key)
    result = {
        "publicKey": public_key,
        "manifest": str(path),
        "updated": [{"seat": each.seat, "subscriptionId": each.id} for each in updated],
        "elsewhere": [{"seat": each.seat, "subscriptionId": each.id} for each in elsewhere],
    }
    show(
        result,
        as_json,
        f"The daemon's public key is {public_key}",
        f"Updated {counted(len(updated), 'route')} in {path}",
        *(
            f"{each.seat} has a receiver elsewhere. If that is another user's, have them run"
            " `wake-daemon key sync`; if it is on another machine, export the route again."
            for each in elsewhere
        ),
    )
