"""Telling the owner that an agent was refused something."""

import sqlite3
from contextlib import closing
from pathlib import Path

import anyio

from wake_daemon.errors import WakeDaemonError
from wake_daemon.graph.connection import open_graph
from wake_daemon.hosts.acp.launch import Launch
from wake_daemon.mailbox.alerts import send_refusal_alert
from wake_daemon.runtime.clock import Clock
from wake_daemon.runtime.logs import log

_PATIENCE_SECONDS = 5


async def report_refusal(
    launch: Launch, kind: str, allowance: str, owner: str | None, clock: Clock
) -> None:
    def write(graph: Path, to: str) -> None:
        with closing(open_graph(graph, write=True, patience=_PATIENCE_SECONDS)) as db:
            send_refusal_alert(db, to, launch.seat, kind, allowance, clock)

    log.warning("agent.refused", seat=launch.seat, kind=kind, option=f"--allow {allowance}")
    if launch.graph and owner:
        try:
            await anyio.to_thread.run_sync(write, launch.graph, owner, abandon_on_cancel=True)
        except (WakeDaemonError, sqlite3.Error, OSError) as error:
            log.warning("agent.owner_not_told", seat=launch.seat, error=str(error))
