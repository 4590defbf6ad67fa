"""The supervisor, which owns all the agents that one process runs."""

import sqlite3
from collections import defaultdict
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from wake_daemon.agents.agent import RECEIVER_STOPPED, Agent
from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.context import AgentContext
from wake_daemon.agents.endings import shut_down
from wake_daemon.agents.files import FOLDER, AgentFiles, read_saved
from wake_daemon.agents.turn_runner import TURN_SOURCE
from wake_daemon.errors import HandoverFailed, SeatBusy, WakeDaemonError
from wake_daemon.mailbox.control import read_orders
from wake_daemon.mailbox.turn_recorder import TurnRecorder
from wake_daemon.process.lifecycle import at_stop_deadline, background_tasks
from wake_daemon.process.logs import log
from wake_daemon.scheduling.inputs.turn_state import AbortCause, Ending
from wake_daemon.times import MINUTE

POLL_SECONDS = 0.5
# When the clock moves further than this between two polls, the machine was asleep.
_LONGEST_STEP = 2 * MINUTE
_ROUTE_CHANGED = shut_down("its route was changed or removed")
_FOLDER_LOST = shut_down("its folder was deleted or replaced")
_ORDERED_TO_STOP = shut_down("`wake-daemon stop` ended it")


class Supervisor:
    """Keeps at most one agent for each seat of each graph, and starts it when it is woken."""

    def __init__(
        self, context: AgentContext, team: Collection[AgentConfig], tasks: TaskGroup
    ) -> None:
        self._context, self._tasks = context, tasks
        self.team = {config.seat: config for config in team}  # the agents of the team's file
        self._routed: Collection[AgentConfig] = ()
        self._agents: dict[tuple[str, Path | None], Agent] = {}
        self._polling = anyio.CancelScope()
        self._has_agents = anyio.Event()
        self._is_stopping = False

    def keep_only(self, routed: Collection[AgentConfig]) -> None:
        """Take in the agents that routes lead to now, and stop any other."""
        self._routed = routed
        for agent in self._agents.values():
            if not self._is_routed(agent):
                agent.stop(_ROUTE_CHANGED)
            elif agent.config not in routed:
                agent.config = next(each for each in routed if _same_process(each, agent.config))

    async def hand_over(
        self, config: AgentConfig, text: str, *, is_urgent: bool, patience: float
    ) -> None:
        """An agent that is not ready after `patience` seconds is busy, and goes on starting."""
        with anyio.move_on_after(patience) as waiting:
            agent = await self._agent_for(config)
            await agent.settled.wait()
        if waiting.cancelled_caught:
            raise SeatBusy("its agent is starting")
        if agent.failure:
            self._agents.pop(config.key, None)
            raise HandoverFailed(agent.failure)
        patience = max(0, waiting.deadline - anyio.current_time())
        await agent.take(text, is_urgent=is_urgent, patience=patience)

    def stop(self) -> None:
        """Begin to end every agent, and start no more."""
        self._is_stopping = True
        self._polling.cancel()
        for agent in self._agents.values():
            agent.stop(RECEIVER_STOPPED)

    async def poll(self) -> None:
        """Run the agents' timers, and carry out what commands have ordered."""
        with self._polling:
            await self._has_agents.wait()
            before = self._context.clock()
            while True:
                await anyio.sleep(POLL_SECONDS)
                await self._follow_orders()
                now = self._context.clock()
                elapsed, before = now - before, now
                for agent in self._agents.values():
                    agent.tick(elapsed if 0 <= elapsed <= _LONGEST_STEP else 0)

    async def _follow_orders(self) -> None:
        by_graph: defaultdict[Path, dict[str, Agent]] = defaultdict(dict)
        for (seat, graph), agent in self._agents.items():
            if graph and not agent.stop_reason:
                by_graph[graph][seat] = agent
        for graph, agents in by_graph.items():
            with suppress(WakeDaemonError, sqlite3.Error, OSError):  # the next poll asks again
                found = await anyio.to_thread.run_sync(read_orders, graph, agents)
                for seat, orders in found.items():
                    if orders.stop:
                        agents[seat].stop(_ORDERED_TO_STOP)

    async def _agent_for(self, config: AgentConfig) -> Agent:
        old = self._agents.get(config.key)
        if old:
            if old.has_lost_its_folder and not old.is_working:
                old.stop(_FOLDER_LOST)
            is_same = _same_process(old.config, config)
            # A start that failed while nobody waited for it is still reported, once.
            if is_same and (old.failure or not old.stop_reason):
                if not old.is_working:
                    old.config = config  # a turn has the permissions of the route that began it
                return old
            if not is_same and old.is_working and self._is_routed(old):
                raise SeatBusy("the agent of another of its routes is at work")
            old.stop(_ROUTE_CHANGED)
            await old.gone.wait()
        if self._is_stopping:
            raise SeatBusy("the receiver is stopping")
        agent = self._agents[config.key] = Agent(config, self._context)
        self._tasks.start_soon(agent.run)
        self._has_agents.set()
        return agent

    def _is_routed(self, agent: Agent) -> bool:
        return any(_same_process(each, agent.config) for each in self._routed)


@asynccontextmanager
async def supervising(
    context: AgentContext, team: Collection[AgentConfig] = ()
) -> AsyncIterator[Supervisor]:
    """Run agents during the block. First it ends what a killed receiver has left behind."""
    async with anyio.create_task_group() as recovery:
        for path in (context.receiver_dir / FOLDER).glob("*.json"):
            recovery.start_soon(_clear_up, path, context)
    with at_stop_deadline(context.reaper.kill_all):
        async with background_tasks(stop=lambda: supervisor.stop()) as tasks:
            supervisor = Supervisor(context, team, tasks)
            tasks.start_soon(supervisor.poll)
            yield supervisor


def _same_process(one: AgentConfig, other: AgentConfig) -> bool:
    return (one.key, one.launch) == (other.key, other.launch)


async def _clear_up(path: Path, context: AgentContext) -> None:
    saved = read_saved(path)
    if saved is None or not (saved.tree or saved.turn):
        return
    files, why = AgentFiles(path, saved, context.clock), "the receiver was killed"
    if saved.tree:
        await context.reaper.end(saved.tree)
    if saved.turn:
        graph = Path(saved.graph) if saved.graph else None
        turn = TurnRecorder(graph, saved.seat, TURN_SOURCE, context.clock, saved.turn)
        await turn.end(Ending.ABORTED, why, {"cause": AbortCause.SHUT_DOWN})
    files.transcript.event(f"agent stopped: {why}")
    log.info("agent.stopped", seat=saved.seat, why=why)
    saved.tree = saved.turn = None
    files.save()
