"""One run of a seat's agent: its start, its turns and its end."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from wake_daemon.agents import permissions
from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.mail_access import MailAccess, mail_access
from wake_daemon.agents.mail_server import TeamMail
from wake_daemon.agents.permissions import report_refusal
from wake_daemon.agents.process import AgentProcess, running_child
from wake_daemon.agents.saved import SavedAgent, read_saved, saved_path, transcript_path
from wake_daemon.agents.start import open_conversation
from wake_daemon.agents.tool_calls import ToolCalls
from wake_daemon.agents.transcript import Transcript
from wake_daemon.agents.turn import RunningTurn
from wake_daemon.agents.vendors.base import Joining
from wake_daemon.config.teams import Team
from wake_daemon.errors import HandoverFailed, SeatBusy, WakeDaemonError
from wake_daemon.fields import Json, clip, dig, mapping
from wake_daemon.hosts.handover import Handover
from wake_daemon.mailbox.briefing import briefing
from wake_daemon.mailbox.turn_recorder import PROGRESS_EVERY_SECONDS, TurnRecorder
from wake_daemon.process.clock import Clock
from wake_daemon.process.logs import log
from wake_daemon.process.tree import Process
from wake_daemon.scheduling.inputs.turn_state import Ending
from wake_daemon.times import MINUTE, SECOND

if TYPE_CHECKING:
    from wake_daemon.agents.conversation import Conversation

TURN_SOURCE = "acp"

IDLE_LIMIT = 10 * MINUTE
SILENCE_LIMIT = 30 * MINUTE
_CANCEL_GRACE = 30 * SECOND

# The updates that show the model at work. Others, such as a new title, also come between turns.
_WORK = ("agent_message_chunk", "agent_thought_chunk", "tool_call", "plan")

_EXITED = "the agent exited"
_GO_ON = "That tool call was refused, and will be again. Go on without it."


@dataclass(frozen=True, slots=True)
class AgentContext:
    """What all the agents of one receiver share."""

    receiver_dir: Path
    clock: Clock
    owner: str | None
    own_files: Collection[Path]  # the receiver's, which `--allow edit` does not cover
    team: Team | None = None
    team_mail: TeamMail | None = None


class Agent:
    """An agent from its start to its stop. A seat's next wake after that gets a new `Agent`."""

    _child: AgentProcess
    _conversation: "Conversation"
    _tasks: TaskGroup

    def __init__(self, launch: AgentConfig, context: AgentContext) -> None:
        self.launch, self._context = launch, context
        self.settled = anyio.Event()  # it is ready for a prompt, or never will be
        self.gone = anyio.Event()
        self.failure: str | None = None  # why it did not start
        self.stop_reason: str | None = None

        place = (context.receiver_dir, launch.seat, launch.graph)
        self._saved_path = saved_path(*place)
        self._saved = read_saved(self._saved_path) or SavedAgent(
            launch.seat, str(launch.graph) if launch.graph else None
        )
        self._transcript = Transcript(transcript_path(*place), context.clock)
        self._life = anyio.CancelScope()
        self._recording = anyio.Lock()  # keeps the writes of consecutive turns in order
        self._turn: RunningTurn | None = None
        self._calls = ToolCalls()
        self._helpers: set[int] = set()  # its processes before its first prompt
        self._reported: set[tuple[str, str]] = set()
        self._briefing: str | None = None
        self._was_prompted = False
        self._idle_for = 0

    @property
    def is_working(self) -> bool:
        return self._turn is not None

    async def run(self) -> None:
        """Returns when the agent has stopped and none of its processes is left."""
        try:
            self._save()
            context = self._context
            with self._life, mail_access(self.launch, context.team, context.team_mail) as mail:
                await self._live(mail)
        except (HandoverFailed, OSError, WakeDaemonError) as error:
            self.failure = str(error)
        except Exception as error:  # whatever one agent sets off must not end the receiver
            self.failure = f"the agent's run failed with {type(error).__name__}"
        finally:
            self.stop(self.failure or "the receiver stopped")
            with anyio.CancelScope(shield=True):
                await self._wind_up()

    def stop(self, reason: str) -> None:
        self.stop_reason = self.stop_reason or reason
        self._life.cancel()

    async def take(self, wake: Handover, patience: float) -> None:
        """Start a turn with the wake, or add it to the running one. The agent must be ready."""
        if self._turn:
            if not (wake.is_urgent and await self._join(self._turn, wake.text, patience)):
                raise SeatBusy("its turn is still running")
            self._transcript.event(f"joined the turn: {wake.text}")
            return
        turn = self._begin_turn(wake.text, prompts=1)
        turn.can_be_joined = False  # until its own prompt is on its way
        await self._record_start(turn)
        if self.stop_reason:
            raise SeatBusy("its agent is stopping")
        turn.can_be_joined = self._was_prompted = True
        is_briefed = self._briefing == self._saved.briefing
        self._tasks.start_soon(
            self._prompt, turn, wake.text, None if is_briefed else self._briefing
        )

    def tick(self, elapsed: int) -> None:
        """Apply the time limits, after `elapsed` more milliseconds awake."""
        if not self.settled.is_set() or self.stop_reason:
            return
        if self._child.exit_status is not None:  # one of its children keeps the pipe open
            self.stop(_EXITED)
        elif self._turn:
            self._tick_turn(self._turn, elapsed)
        else:
            self._tick_idle(elapsed)

    async def _live(self, mail: MailAccess) -> None:
        launch = self.launch
        obstacle = launch.obstacle()
        if obstacle:
            raise HandoverFailed(obstacle)
        if launch.graph:
            self._briefing = await anyio.to_thread.run_sync(briefing, launch.graph, launch.seat)
        await anyio.to_thread.run_sync(import_module, "acp", abandon_on_cancel=True)
        from wake_daemon.agents.conversation import Conversation

        try:
            async with running_child(launch.command, launch.folder, mail.environment()) as child:
                self._child, self._saved.tree = child, child.tree
                self._save()
                self._conversation = Conversation(
                    child, launch, mail, self._on_update, self._on_permission
                )
                try:
                    await self._converse()
                finally:
                    with anyio.CancelScope(shield=True):
                        await self._conversation.close()
        except ConnectionError:
            raise HandoverFailed(
                f"the agent ended with status {child.exit_status} before it was ready;"
                f" `wake-daemon transcript {launch.seat}` has its last words"
            ) from None

    async def _converse(self) -> None:
        resumed = await open_conversation(self._conversation, self.launch, self._saved, self._save)
        self._helpers = {each.pid for each in self._processes()}
        log.info("agent.started", seat=self.launch.seat, resumed=resumed)
        self._transcript.event(f"agent started, {'resumed' if resumed else 'new'} conversation")
        async with anyio.create_task_group() as self._tasks:
            self.settled.set()
            await self._child.hung_up.wait()
            self.stop(_EXITED)

    async def _wind_up(self) -> None:
        if self._turn:
            self._turn.fault = self._turn.fault or self.stop_reason
            await self._record_end(self._leave_turn(self._turn))
        self._transcript.event(f"agent stopped: {self.stop_reason}")
        if hasattr(self, "_child") and (self.failure or self.stop_reason == _EXITED):
            self._transcript.speech(self._child.last_words)
            self._transcript.end_line()
        log.info("agent.stopped", seat=self.launch.seat, why=self.stop_reason)
        self._saved.tree = None
        self._save()
        self.settled.set()
        self.gone.set()

    def _begin_turn(self, cause: str, *, prompts: int) -> RunningTurn:
        record = TurnRecorder(self.launch.graph, self.launch.seat, TURN_SOURCE, self._context.clock)
        self._turn = RunningTurn(record, prompts)
        self._transcript.event(f"turn started: {cause}")
        return self._turn

    def _leave_turn(self, turn: RunningTurn) -> RunningTurn:
        """The seat is free before the graph says so, since that may bring the next wake at once."""
        self._turn, self._idle_for = None, 0
        self._calls.end_turn(completed=not turn.fault)
        tokens = turn.tokens()
        ending = f"aborted: {turn.fault}" if turn.fault else "completed"
        self._transcript.event(f"turn {ending}" + (f", {tokens['total']} tokens" if tokens else ""))
        return turn

    async def _record_start(self, turn: RunningTurn) -> None:
        with anyio.CancelScope(shield=True):
            async with self._recording:
                self._saved.turn = turn.record.id
                self._save()
                await turn.record.start()

    async def _record_end(self, turn: RunningTurn) -> None:
        ending, tokens = Ending.ABORTED if turn.fault else Ending.COMPLETED, turn.tokens()
        if turn.fault:
            log.warning("agent.turn_aborted", seat=self.launch.seat, why=turn.fault)
        with anyio.CancelScope(shield=True):
            async with self._recording:
                await turn.record.end(ending, turn.fault, {"tokens": tokens} if tokens else None)
                self._saved.turn = None
                self._save()

    async def _prompt(self, turn: RunningTurn, text: str, preface: str | None = None) -> None:
        try:
            result = await self._conversation.prompt(f"{preface}\n\n{text}" if preface else text)
            while turn.goes_on_after_refusal(result):
                result = await self._conversation.prompt(_GO_ON)
        except ConnectionError:
            self.stop(_EXITED)
            return
        if "error" in result:
            self._transcript.event(f"error: {result['error']}")
        turn.prompt_returned(result)
        if preface and not turn.fault:  # an agent may drop a failed prompt from its history
            self._saved.briefing = preface
        if not turn.prompts:
            await self._record_end(self._leave_turn(turn))

    async def _join(self, turn: RunningTurn, text: str, patience: float) -> bool:
        joining = self.launch.vendor.joining
        if joining is Joining.NEVER or turn.fault or not turn.can_be_joined:
            return False
        if joining is Joining.PROMPT:
            turn.prompts += 1
            self._tasks.start_soon(self._prompt, turn, text)
            return True
        with anyio.move_on_after(patience), suppress(ConnectionError):
            return await self._conversation.steer(text)
        turn.can_be_joined = False  # it may yet act on this text, and must not get it at each retry
        return False

    def _on_update(self, update: Json) -> None:
        if not self._was_prompted or self.stop_reason:  # a loaded conversation is being replayed
            return
        kind, quirks = update.get("sessionUpdate"), self.launch.vendor
        if kind in _WORK:
            self._notice_work()
        if kind == "agent_message_chunk":
            self._transcript.speech(clip(dig(update, "content", "text"), 2**20) or "")
        elif kind in ("tool_call", "tool_call_update"):
            self._transcript.tool_call(self._calls.note(update), is_new=kind == "tool_call")
        turn = self._turn
        if turn is None:
            return
        turn.heard()
        if quirks.reports_model_error(update):
            turn.fault = turn.fault or "the model failed"
        if not turn.prompts and (turn.fault or quirks.ends_own_turn(update)):
            self._tasks.start_soon(self._record_end, self._leave_turn(turn))

    def _on_permission(self, request: Json) -> Json:
        if not self._was_prompted or self.stop_reason:
            return permissions.answer(request.get("options"), grant=False)
        self._notice_work()
        if self._turn:
            self._turn.heard()
        call = self._calls.note(mapping(request.get("toolCall")))
        missing = permissions.missing_allowance(call, self.launch, self._context.own_files)
        if missing and self._turn:
            self._turn.was_refused = True
        if missing:
            self._calls.forget(call)
            self._refuse(call, missing)
        return permissions.answer(request.get("options"), grant=not missing)

    def _refuse(self, call: Json, allowance: str) -> None:
        kind, context = permissions.kind_of(call), self._context
        self._transcript.event(f"refused, needs --allow {allowance}: {call.get('title', kind)}")
        if (kind, allowance) not in self._reported:
            self._reported.add((kind, allowance))
            report = (self.launch, kind, allowance, context.owner, context.clock)
            self._tasks.start_soon(report_refusal, *report)

    def _notice_work(self) -> None:
        self._idle_for = 0
        if self._turn is None and self.launch.vendor.own_turn_silence:
            turn = self._begin_turn("the agent went on by itself", prompts=0)
            self._tasks.start_soon(self._record_start, turn)

    def _tick_turn(self, turn: RunningTurn, elapsed: int) -> None:
        turn.age(elapsed)
        awaits_nothing = not turn.prompts and not self._calls.any_open_in_this_turn
        if turn.cancelled_for is not None:
            if turn.cancelled_for >= _CANCEL_GRACE:
                self.stop("the agent did not end a cancelled turn")
        elif turn.silent_for >= SILENCE_LIMIT:
            turn.fault, turn.cancelled_for = f"no update for {SILENCE_LIMIT // MINUTE} minutes", 0
            self._tasks.start_soon(self._conversation.cancel)
        elif awaits_nothing and turn.silent_for >= (self.launch.vendor.own_turn_silence or 0):
            self._tasks.start_soon(self._record_end, self._leave_turn(turn))
        elif turn.has_progressed and turn.unrecorded_for >= PROGRESS_EVERY_SECONDS * SECOND:
            turn.has_progressed, turn.unrecorded_for = False, 0
            self._tasks.start_soon(turn.record.progress)

    def _tick_idle(self, elapsed: int) -> None:
        minutes_before = self._idle_for // MINUTE
        self._idle_for += elapsed
        if self._idle_for // MINUTE == minutes_before:  # looking for commands means reading /proc
            return
        if self._runs_a_command():
            self._idle_for = 0
        elif self._idle_for >= IDLE_LIMIT:
            self.stop("it was idle")

    def _runs_a_command(self) -> bool:
        return self._calls.reports_a_command or any(
            each.pid not in self._helpers and self._calls.was_running_a_command(each.born)
            for each in self._processes()
        )

    def _processes(self) -> set[Process]:
        return self._child.tree.members() if self._child.tree else set()

    def _save(self) -> None:
        self._saved.write(self._saved_path)
