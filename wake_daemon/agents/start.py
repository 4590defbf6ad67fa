"""Bringing an agent's conversation to where it can take a prompt."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import anyio

from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.saved import SavedAgent
from wake_daemon.errors import HandoverFailed
from wake_daemon.process.logs import log

if TYPE_CHECKING:
    from wake_daemon.agents.conversation import Conversation

START_WITHIN_SECONDS = 120

# An agent that dies or hangs in this many resumes in a row is taken to choke on its history.
_MOST_FAILED_RESUMES = 2


async def open_conversation(
    conversation: "Conversation", launch: AgentConfig, saved: SavedAgent, save: Callable[[], None]
) -> bool:
    """Go on with the saved conversation, or else begin one. Returns whether it was resumed."""
    try:
        with anyio.fail_after(START_WITHIN_SECONDS) as limit:
            await conversation.greet()
            belongs_to = f"{launch.host or 'acp'} in {launch.folder}"
            is_its_own = saved.conversation_of == belongs_to
            resumed = is_its_own and await _resume(conversation, saved, limit.deadline)
            if not resumed:
                await conversation.begin()
                saved.briefing = None
                if saved.conversation:
                    log.warning("agent.conversation_lost", seat=launch.seat)
            saved.conversation, saved.conversation_of = conversation.id, belongs_to
            saved.failed_resumes = 0
            save()
            await conversation.enter_asking_mode()
            return resumed
    except TimeoutError:
        raise HandoverFailed(
            f"the agent was not ready in {START_WITHIN_SECONDS} s; does its command speak ACP?"
        ) from None


async def _resume(conversation: "Conversation", saved: SavedAgent, deadline: float) -> bool:
    if not saved.conversation or saved.failed_resumes >= _MOST_FAILED_RESUMES:
        return False
    try:
        return await conversation.resume(saved.conversation)
    except ConnectionError:
        saved.failed_resumes += 1
        raise
    finally:
        if anyio.current_time() >= deadline:
            saved.failed_resumes += 1
