"""The step of a hand-over that gives the agent its wake, which a timeout cannot take back."""

from collections.abc import Awaitable, Callable

import anyio
from anyio.abc import TaskGroup

from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.processes import CommandRecord
from wake_daemon.times import SECOND

# A step that has no answer after this many of its route's attempt timeouts is taken to have failed.
_GIVE_UP_AFTER_ATTEMPTS = 10


class LastSteps:
    """Lets such a step outlive its attempt, and records a late success, so no retry repeats it."""

    def __init__(self, record: CommandRecord, tasks: TaskGroup) -> None:
        self._record, self._tasks = record, tasks
        self._latest: dict[str, anyio.Event] = {}  # by seat; set once the step has ended

    async def settle(self, seat: str) -> None:
        """Wait until the record says how the seat's last step went."""
        if seat in self._latest:
            await self._latest[seat].wait()

    async def take(
        self, wake: Handover, attempt_timeout_ms: int, step: Callable[[], Awaitable[object]]
    ) -> None:
        finished = self._latest[wake.seat] = anyio.Event()
        failure: Exception | None = None

        async def run() -> None:
            nonlocal failure
            try:
                with anyio.fail_after(_GIVE_UP_AFTER_ATTEMPTS * attempt_timeout_ms / SECOND):
                    await step()
                self._record.add(wake.seat, wake.source_ids)
            except Exception as error:
                failure = error
            finally:
                finished.set()

        self._tasks.start_soon(run)
        await finished.wait()
        if failure:
            raise failure
