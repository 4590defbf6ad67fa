"""Recording an open session's turns, whoever starts them, from opencode's event stream."""

from pathlib import Path

import anyio

from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, mapping
from wake_daemon.hosts.opencode.session import Session
from wake_daemon.mailbox.turn_recorder import PROGRESS_EVERY_SECONDS, TurnRecorder
from wake_daemon.process.logs import log
from wake_daemon.scheduling.inputs.turn_state import Ending
from wake_daemon.times import SECOND

TURN_SOURCE = "opencode"

_RECONNECT_SECONDS = 1.0
_ANSWER_SECONDS = 30.0

# A server that is starting accepts requests and never answers them, so we soon ask again.
_ASK_AGAIN_SECONDS = 2.0


class TurnFollower:
    """Keeps a seat's turns in step with its session, across restarts of either side."""

    def __init__(self, session: Session, seat: str, graph: Path) -> None:
        self._session, self._seat, self._graph = session, seat, graph
        self._clock, self._following = session.resources.clock, session.resources.following
        self._turn: TurnRecorder | None = None
        self._error: Json | None = None  # the turn's last error, unless it has worked since
        self._progress_at = 0
        self._is_listening = False

    async def run(self) -> None:
        left_active = self._new_turn()
        if await left_active.take_over():
            self._turn = left_active
        while True:
            why = "its event stream ended"
            try:
                await self._listen()
            except (HandoverFailed, TimeoutError) as error:
                why = str(error) or "its server does not answer"
            finally:
                was_listening, self._is_listening = self._is_listening, False
                # Release any wake that waits for us: the wake matters more than recording its turn.
                self._following[self._seat].set()
                self._following[self._seat] = anyio.Event()
            # A stream can break while the turn goes on, so the server is given one more try.
            if was_listening:
                log.warning("turns.not_followed", seat=self._seat, why=why)
            else:
                await self._end(Ending.ABORTED, "Its server went away")
            await anyio.sleep(_RECONNECT_SECONDS)

    async def _listen(self) -> None:
        with anyio.fail_after(_ANSWER_SECONDS) as starting:
            session = await self._look_up()
            async with session.events() as events:
                await self._catch_up(session)
                starting.deadline = float("inf")
                self._is_listening = True
                self._following[self._seat].set()
                async for event in events:
                    await self._hear(event)

    async def _look_up(self) -> Session:
        while True:
            with anyio.move_on_after(_ASK_AGAIN_SECONDS):
                return await self._session.look_up()

    async def _catch_up(self, session: Session) -> None:
        if await session.activity() != "idle":
            await self._work()
        elif self._turn:
            last = await session.last_message()
            if last.get("error") or mapping(last.get("time")).get("completed"):
                await self._end(*_outcome(last.get("error")))
            else:
                await self._end(Ending.ABORTED, "Its server went away")

    async def _hear(self, event: Json) -> None:
        kind, facts = event.get("type"), mapping(event.get("properties"))
        is_ours = facts.get("sessionID") == self._session.id
        if is_ours and kind == "session.error":
            self._error = mapping(facts.get("error"))
        elif is_ours and kind == "session.status":
            if mapping(facts.get("status")).get("type") == "idle":
                await self._end(*_outcome(self._error))
            else:
                await self._work()
        if self._turn and abs(self._clock() - self._progress_at) >= PROGRESS_EVERY_SECONDS * SECOND:
            self._progress_at = self._clock()
            await self._turn.progress()

    async def _work(self) -> None:
        self._error = None
        if self._turn is None:
            self._turn, self._progress_at = self._new_turn(), self._clock()
            await self._turn.start()

    async def _end(self, ending: Ending, note: str | None) -> None:
        turn, self._turn = self._turn, None
        if turn:
            await turn.end(ending, note)

    def _new_turn(self) -> TurnRecorder:
        return TurnRecorder(self._graph, self._seat, TURN_SOURCE, self._clock)


def _outcome(error: object) -> tuple[Ending, str | None]:
    """The note holds only the error's name, since its message may quote the conversation."""
    if error is None:
        return Ending.COMPLETED, None
    name = str(mapping(error).get("name", "An error"))[:80]
    return (Ending.BLOCKED, None) if name == "MessageAbortedError" else (Ending.ABORTED, name)
