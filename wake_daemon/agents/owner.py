"""Mail to the owner about an agent that needs something which only a person can give."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import anyio

from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.context import AgentContext
from wake_daemon.errors import WakeDaemonError
from wake_daemon.mailbox.alerts import send_once
from wake_daemon.process.logs import log
from wake_daemon.storage.graph.connection import Graph, open_graph
from wake_daemon.times import DAY

_PATIENCE_SECONDS = 5


async def tell_owner(
    config: AgentConfig, context: AgentContext, send: Callable[[Graph, str], None]
) -> None:
    """Call `send` with the seat's graph and its owner, if it has both. A failure is only logged."""

    def write(graph: Path, owner: str) -> None:
        with closing(open_graph(graph, write=True, patience=_PATIENCE_SECONDS)) as db:
            send(db, owner)

    graph, owner = config.graph, context.owner
    if graph and owner:
        try:
            await anyio.to_thread.run_sync(write, graph, owner, abandon_on_cancel=True)
        except (WakeDaemonError, sqlite3.Error, OSError) as error:
            log.warning("agent.owner_not_told", seat=config.seat, error=str(error))


async def ask_to_sign_in(config: AgentConfig, context: AgentContext, how: str) -> None:
    """The owner is asked at most once a day for a seat."""
    seat, clock = config.seat, context.clock
    words = (
        f"{seat} needs you to sign in",
        f"{seat} cannot start, as {how}. Its mail waits, and its wake is tried again by itself.",
    )
    about = f"{seat}/{clock() // DAY}"
    await tell_owner(
        config, context, lambda db, owner: send_once(db, owner, "sign-in", about, words, clock)
    )
