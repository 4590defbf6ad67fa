"""Keeping an agent in the mode that it began in, since in another it may act without asking."""

from collections.abc import Callable

import anyio
from anyio.abc import TaskGroup

from wake_daemon.agents.conversation import Conversation
from wake_daemon.agents.endings import Abort, shut_down
from wake_daemon.agents.transcript import Transcript
from wake_daemon.errors import HandoverFailed
from wake_daemon.process.logs import log

PUT_BACK_WITHIN_SECONDS = 10
_MOST_CHANGES = 10  # in one run, or an agent could leave its mode as fast as we put it back
_LEFT_ITS_MODE = shut_down("it changed its mode, and could not be put back")


class ModeKeeper:
    """Records each change of mode and undoes it, or else stops the agent."""

    def __init__(
        self,
        seat: str,
        conversation: Conversation,
        transcript: Transcript,
        tasks: TaskGroup,
        stop_agent: Callable[[Abort], object],
    ) -> None:
        self._seat, self._conversation, self._transcript = seat, conversation, transcript
        self._tasks, self._stop_agent = tasks, stop_agent
        self._reported = conversation.mode
        self._changes = 0

    def note(self, mode: str | None) -> None:
        """Take in the mode that an update names, if any. An agent may name one change twice."""
        if mode is None or mode == self._reported:
            return
        self._reported = mode
        if mode != self._conversation.mode:
            self._changes += 1
            log.warning("agent.mode_changed", seat=self._seat)
            self._transcript.event(f"the agent changed its mode to {mode}")
            self._tasks.start_soon(self._put_back)

    async def _put_back(self) -> None:
        mode = self._conversation.mode
        try:
            with anyio.fail_after(PUT_BACK_WITHIN_SECONDS):
                is_back = self._changes <= _MOST_CHANGES and await self._conversation.enter_mode()
        except (HandoverFailed, TimeoutError):
            is_back = False
        except ConnectionError:
            return  # its exit is reported as such
        if is_back:
            self._reported = mode
            self._transcript.event(f"its mode was put back to {mode}")
        else:
            self._stop_agent(_LEFT_ITS_MODE)
