"""All the agents that one receiver runs."""

from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from wake_daemon.agents.agent import TURN_SOURCE, Agent, AgentContext
from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.saved import FOLDER, read_saved
from wake_daemon.agents.transcript import Transcript
from wake_daemon.errors import HandoverFailed, SeatBusy
from wake_daemon.hosts.handover import Handover
from wake_daemon.mailbox.turn_recorder import TurnRecorder
from wake_daemon.process.clock import Clock
from wake_daemon.process.lifecycle import background_tasks
from wake_daemon.process.logs import log
from wake_daemon.scheduling.inputs.turn_state import Ending
from wake_daemon.times import MINUTE

POLL_SECONDS = 0.5

# When the clock moves further than this between two polls, the machine was asleep.
_LONGEST_STEP = 2 * MINUTE

_ROUTE_CHANGED = "its route was changed or removed"


class Supervisor:
    """Keeps at most one agent for each seat of each graph, and starts it when it is woken."""

    def __init__(
        self, context: AgentContext, wanted: Callable[[], Collection[AgentConfig]], tasks: TaskGroup
    ) -> None:
        self._context, self._wanted, self._tasks = context, wanted, tasks
        self._agents: dict[tuple[str, Path | None], Agent] = {}
        self._polling = anyio.CancelScope()
        self._has_agents = anyio.Event()
        self._is_stopping = False

    async def hand_over(self, launch: AgentConfig, wake: Handover, patience: float) -> None:
        """An agent that is not ready after `patience` seconds is busy, and goes on starting."""
        with anyio.move_on_after(patience) as waiting:
            agent = await self._agent_for(launch)
            await agent.settled.wait()
        if waiting.cancelled_caught:
            raise SeatBusy("its agent is starting")
        if agent.failure:
            del self._agents[launch.seat, launch.graph]
            raise HandoverFailed(agent.failure)
        if agent.stop_reason:
            raise SeatBusy("its agent is stopping")
        await agent.take(wake, max(0, waiting.deadline - anyio.current_time()))

    def stop(self) -> None:
        """Begin to end every agent, and start no more."""
        self._is_stopping = True
        self._polling.cancel()
        for agent in self._agents.values():
            agent.stop("the receiver stopped")

    async def poll(self) -> None:
        with self._polling:
            await self._has_agents.wait()
            before = self._context.clock()
            while True:
                await anyio.sleep(POLL_SECONDS)
                now = self._context.clock()
                elapsed, before = now - before, now
                wanted = self._wanted()
                for agent in self._agents.values():
                    if agent.launch not in wanted:
                        agent.stop(_ROUTE_CHANGED)
                    agent.tick(elapsed if 0 <= elapsed <= _LONGEST_STEP else 0)

    async def _agent_for(self, launch: AgentConfig) -> Agent:
        old = self._agents.get((launch.seat, launch.graph))
        if old:
            # A start that failed while nobody waited for it is still reported, once.
            if old.launch == launch and (old.failure or not old.stop_reason):
                return old
            if old.launch != launch and old.is_working and old.launch in self._wanted():
                raise SeatBusy("the agent of another of its routes is at work")
            old.stop(_ROUTE_CHANGED)
            await old.gone.wait()
        if self._is_stopping:
            raise SeatBusy("the receiver is stopping")
        agent = self._agents[launch.seat, launch.graph] = Agent(launch, self._context)
        self._tasks.start_soon(agent.run)
        self._has_agents.set()
        return agent


@asynccontextmanager
async def running_agents(
    context: AgentContext, wanted: Callable[[], Collection[AgentConfig]]
) -> AsyncIterator[Supervisor]:
    """`wanted` gives the launches of the routes that are served now."""
    async with anyio.create_task_group() as recovery:
        for path in (context.receiver_dir / FOLDER).glob("*.json"):
            recovery.start_soon(_clear_up, path, context.clock)
    async with background_tasks(stop=lambda: agents.stop()) as tasks:
        agents = Supervisor(context, wanted, tasks)
        tasks.start_soon(agents.poll)
        yield agents


async def _clear_up(path: Path, clock: Clock) -> None:
    """End what a killed receiver left of one agent."""
    saved = read_saved(path)
    if saved is None or not (saved.tree or saved.turn):
        return
    why = "the receiver was killed"
    if saved.tree:
        await saved.tree.end()
    if saved.turn:
        graph = Path(saved.graph) if saved.graph else None
        turn = TurnRecorder(graph, saved.seat, TURN_SOURCE, clock, saved.turn)
        await turn.end(Ending.ABORTED, why)
    Transcript(path.with_suffix(".log"), clock).event(f"agent stopped: {why}")
    log.info("agent.stopped", seat=saved.seat, why=why)
    saved.tree = saved.turn = None
    saved.write(path)
