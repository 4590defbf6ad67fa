"""The command that shows what an agent that we run has said and done."""

from typing import Annotated

import typer

from wake_daemon.core.identities import normalise
from wake_daemon.errors import Refused
from wake_daemon.hosts.acp import transcript as transcripts
from wake_daemon.hosts.acp.seat_files import transcript_path
from wake_daemon.runtime.settings import load_settings

app = typer.Typer()


@app.command()
def transcript(
    seat: str,
    follow: Annotated[bool, typer.Option("--follow", help="Keep printing what is added.")] = False,
) -> None:
    """Show what an agent that the receiver runs has said and done."""
    settings, name = load_settings(), normalise(seat)
    # A route that was imported from another machine has no graph.
    paths = [transcript_path(settings.receiver_dir, name, g) for g in (settings.graph_path, None)]
    found = [path for path in paths if transcripts.exists(path)]
    if not found:
        absence = f"{name} has no transcript yet. One begins when the receiver runs its agent"
        if not follow and settings.team:
            raise Refused(f"{absence}, at its first wake. An agent that you open has none")
        if not follow:
            raise Refused(f"{absence}, after `connect --run` or `connect --host acp`")
        typer.echo(f"{absence}; waiting for that.", err=True)
    for text in transcripts.read(transcripts.wait_for_one(paths), follow=follow):
        print(text, end="", flush=True)
