"""The step of a hand-over that gives the agent its wake, which a timeout cannot take back."""

from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from wake_daemon.hosts.handover import Busy, Failed, Handover
from wake_daemon.hosts.processes import CommandRecord

_GIVE_UP_SECONDS = 60


class LastSteps:
    """Lets such a step outlive its attempt, and records a late success, so no retry repeats it."""

    def __init__(self, record: CommandRecord, tasks: TaskGroup) -> None:
        self._record, self._tasks = record, tasks
        self._under_way: set[str] = set()  # seats

    def check_none_for(self, seat: str) -> None:
        if seat in self._under_way:
            raise Busy("its agent has yet to answer an earlier wake")

    async def take(self, wake: Handover, step: Callable[[], Awaitable[object]]) -> None:
        finished = anyio.Event()
        failure: Exception | None = None

        async def run() -> None:
            nonlocal failure
            try:
                with anyio.fail_after(_GIVE_UP_SECONDS):
                    await step()
                self._record.add(wake.seat, wake.source_ids)
            except TimeoutError:
                failure = Failed(f"its agent did not answer within {_GIVE_UP_SECONDS} s")
            except Exception as error:
                failure = error
            finally:
                self._under_way.remove(wake.seat)
            finished.set()

        self._under_way.add(wake.seat)
        self._tasks.start_soon(run)
        await finished.wait()
        if failure:
            raise failure
