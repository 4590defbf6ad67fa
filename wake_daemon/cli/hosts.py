"""Commands for the agent's side: connecting a seat, and waiting for its wake."""

import json
import sys
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from wake_daemon.cli.common import (
    AsJson,
    FollowUp,
    Manifest,
    MaxWakes,
    Pace,
    Window,
    acting,
    graph,
    show,
    tuning,
)
from wake_daemon.cli.wrapping import fit
from wake_daemon.config.access import Access, read_names, read_paths
from wake_daemon.config.paths import expand_home
from wake_daemon.config.settings import RECEIVER_ADDRESS, load_settings
from wake_daemon.config.teams import HOST_NAMES
from wake_daemon.errors import Refused
from wake_daemon.fields import Json, counted
from wake_daemon.hosts.waiters import client
from wake_daemon.process.files import read_text
from wake_daemon.scheduling.inputs.identities import normalise

app = typer.Typer()

_HOSTS = f"{', '.join(HOST_NAMES[:-1])} or {HOST_NAMES[-1]}."


@app.command()
def connect(
    seat: str,
    host: Annotated[str | None, typer.Option(help=_HOSTS)] = None,
    command: Annotated[
        list[str] | None,
        typer.Argument(help="After --, for exec and acp. In exec, {text} is the wake text."),
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="The agent's session, pane, thread or id in its host.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(help="The tmux socket, or the URL of opencode or OpenClaw.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(help="Register the seat too, with this model family.")
    ] = None,
    url: Annotated[
        str | None, typer.Option(help=f"The receiver. Default: http://{RECEIVER_ADDRESS}/wake.")
    ] = None,
    run: Annotated[
        bool | None, typer.Option("--run/--no-run", help="Have the receiver start the agent.")
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="With --run: a kind of tool, execute(PATTERN) or all."),
    ] = None,
    deny: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="With --run: what it may never do. It beats --allow."),
    ] = None,
    readable: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="With --run: more that it may read.")
    ] = None,
    writable: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="With --run: more that it may write.")
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --run: a variable that it gets.")
    ] = None,
    sandbox: Annotated[
        bool | None,
        typer.Option("--sandbox/--no-sandbox", help="With --run. Default: WAKE_SANDBOX, or on."),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write", help="Merge hooks and mail tools into the host's files.")
    ] = False,
    window: Window = None,
    pace: Pace = None,
    follow_up: FollowUp = None,
    max_wakes: MaxWakes = None,
    subjects: Annotated[
        bool, typer.Option("--subjects", help="Put the latest subject in the wake text.")
    ] = False,
    export: Annotated[
        bool,
        typer.Option("--export", help="Print the route for `import-route`; write no manifest."),
    ] = False,
    manifest: Manifest = None,
    as_json: AsJson = False,
) -> None:
    """Subscribe a seat, and tell the receiver how to wake it.

    Connecting again keeps the options that are left out, except those that widen what the agent
    may do or see.
    """
    from wake_daemon.hosts.connect import connect as connecting
    from wake_daemon.hosts.manifest import editing, new_manifest
    from wake_daemon.hosts.site import ConnectOptions

    access = _access(sandbox, readable or [], writable or [], env or [])
    options = ConnectOptions(
        target, server, command or (), subjects, allow=allow or (), deny=deny or (), access=access
    )
    tuned = tuning(window, pace, follow_up, max_wakes)
    request = connecting.ConnectRequest(
        seat, host, options, Path.cwd(), family, url, tuned, run, write
    )
    settings = load_settings()
    path = manifest or settings.manifest_path
    with graph(write=True) as db:
        if export:
            made = connecting.export(db, settings, request)
            print(json.dumps(new_manifest({made.subscription_id: made.entry}), indent=2))
        else:
            with editing(path) as routes:
                made = connecting.connect(db, settings, routes, request)
    if made.has_other_routes:
        note = f"It is also woken elsewhere; `wake-daemon disconnect {made.seat}` ends all routes."
        print(*fit(note, "  "), sep="\n", file=sys.stderr)
    if export:
        return
    warnings, when = made.warnings(), "now" if made.changed else "already"
    _warn(warnings)
    result = {
        "seat": made.seat,
        "subscriptionId": made.subscription_id,
        "manifest": str(path),
        "changed": made.changed or bool(made.changed_files),
        "changedFiles": list(made.changed_files),
        "warnings": warnings,
        "next": "\n".join(made.todo),
    }
    _tell(
        result,
        as_json,
        f"{made.seat} is {when} connected to {made.host}, in {path}",
        *(f"Changed {file}" for file in made.changed_files),
        *made.todo,
        f"With `wake-daemon receive` running, try it: `wake-daemon test-wake {made.seat}`",
    )


@app.command()
def disconnect(seat: str, manifest: Manifest = None, as_json: AsJson = False) -> None:
    """Stop waking a seat, and undo what `connect --write` did. Its mail still arrives."""
    from wake_daemon.hosts.connect import connect as connecting
    from wake_daemon.hosts.manifest import editing

    settings = load_settings()
    with acting(seat) as caller, editing(manifest or settings.manifest_path) as routes:
        removed, files = connecting.disconnect(caller, routes, settings.graph_path)
    _tell(
        {"seat": caller.seat, "removed": removed, "changedFiles": files.changed},
        as_json,
        f"Removed {counted(removed, 'subscription')} of {caller.seat}",
        *(f"Changed {file}" for file in files.changed),
        *files.todo,
    )


@app.command()
def import_route(
    file: Annotated[Path | None, typer.Argument(help="Default: stdin.")] = None,
    manifest: Manifest = None,
    as_json: AsJson = False,
) -> None:
    """Add a route that `connect --export` printed."""
    from wake_daemon.hosts.connect.entries import merge_route
    from wake_daemon.hosts.manifest import editing, parse_manifest
    from wake_daemon.hosts.registry import setup_text
    from wake_daemon.hosts.site import Site

    text = (
        read_text(Path(expand_home(str(file))))
        if file
        else sys.stdin.buffer.read().decode("utf-8-sig")
    )
    if not text.strip():
        raise Refused("There is no route to import; did `connect --export` fail?")
    document, imported = parse_manifest(text, file or "stdin")
    path = manifest or load_settings().manifest_path
    with editing(path) as routes:
        for subscription_id, entry in document["routes"].items():
            merge_route(routes, subscription_id, entry)
    lines, receiver_dir = [], load_settings().receiver_dir
    for route in imported.values():
        site = Site(route.seat, Path.cwd(), None, receiver_dir)
        lines += [f"{route.seat} is connected, in {path}", *setup_text(route.adapter, site)]
        _warn(route.adapter.problems())
    _tell({"manifest": str(path), "subscriptionIds": list(imported)}, as_json, *lines)


@app.command("test-wake")
def try_wake(seat: str, as_json: AsJson = False) -> None:
    """Send a signed wake along a seat's real route. It costs the agent a turn."""
    import anyio

    from wake_daemon.views.wake_test import try_seat

    result = anyio.run(try_seat, load_settings(), seat)
    lines, indent = [], " " * len("FAIL  ")
    for step in result["steps"]:
        lines += fit(f"{'ok  ' if step['ok'] else 'FAIL'}  {step['detail']}", indent)
        lines += [] if step["ok"] else fit(f"{indent}{step['remedy']}", indent)
    show(result, as_json, *lines)
    if not result["ok"]:
        raise typer.Exit(1)


@app.command()
def wait(
    seat: Annotated[str | None, typer.Argument(help="Default: WAKE_AGENT_IDENTITY.")] = None,
) -> None:
    """Block until the seat is woken, and print the wake text."""
    settings = load_settings()
    if not (name := seat or settings.agent_identity):
        raise Refused("Name the seat, or set WAKE_AGENT_IDENTITY")
    folder = settings.receiver_dir

    def show_wake(text: str) -> None:
        print(text, flush=True)

    def on_absence() -> None:
        print(f"No receiver is running on {folder}; waiting for one.", file=sys.stderr)

    client.wait_for_wake(folder, normalise(name), show_wake, on_absence)


def _access(
    sandbox: bool | None, readable: list[str], writable: list[str], env: list[str]
) -> Access:
    try:
        to_read, to_write = read_paths(readable, Path.cwd()), read_paths(writable, Path.cwd())
        return Access(sandbox, to_read, to_write, read_names(env))
    except ValueError as error:
        raise Refused(f"--readable, --writable or --env {error}") from None


def _tell(result: Json, as_json: bool, *lines: str) -> None:
    """Show the result, with its sentences fitted to the terminal."""
    from wake_daemon.hosts.connect.host_files import PastedLine

    fitted = ([line] if isinstance(line, PastedLine) else fit(line, "  ") for line in lines)
    show(result, as_json, *chain.from_iterable(fitted))


def _warn(problems: list[str]) -> None:
    for problem in problems:
        print(*fit(f"Warning: {problem}", "  "), sep="\n", file=sys.stderr)
