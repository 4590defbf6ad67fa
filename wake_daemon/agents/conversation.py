"""One conversation with an agent, which ACP calls a session: opening it, and prompting in it."""

from contextlib import suppress

import anyio

from wake_daemon import __version__
from wake_daemon.agents.config import Launch
from wake_daemon.agents.files import AgentFiles
from wake_daemon.agents.mail_access import MailAccess
from wake_daemon.agents.rpc import AUTHENTICATION_REQUIRED, METHOD_NOT_FOUND, JsonRpc, RpcError
from wake_daemon.agents.sign_in import SignInNeeded, unattended_methods
from wake_daemon.agents.vendors.base import Tuning
from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, clip, dig, mapping
from wake_daemon.process.logs import log

PROTOCOL_VERSION = 1
START_WITHIN_SECONDS = 120
SIGN_IN_WITHIN_SECONDS = 20  # a method that takes longer is waiting for a person
# An agent that dies or hangs in this many resumes in a row is taken to choke on its history.
_MOST_FAILED_RESUMES = 2


def mode_in(message: Json) -> str | None:
    """The mode that an update or an answer names, in either of ACP's two ways."""
    named = message.get("currentModeId") or dig(message, "modes", "currentModeId")
    return clip(named or _mode_option(message).get("currentValue"))


def _mode_option(message: Json) -> Json:
    listed = message.get("configOptions")
    options = map(mapping, listed if isinstance(listed, list) else [])
    return next((each for each in options if each.get("category", each.get("id")) == "mode"), {})


class Conversation:
    """ACP's requests. Each raises `ConnectionError` once the agent is gone."""

    def __init__(self, rpc: JsonRpc, launch: Launch, files: AgentFiles, tuning: Tuning) -> None:
        self._rpc, self._launch, self._files = rpc, launch, files
        self._session: Json = {"cwd": str(launch.folder)}  # what a session is opened with
        if tuning.session_meta:
            self._session["_meta"] = tuning.session_meta
        self._reminder = tuning.reminder
        self._offers: Json = {}
        self._id = ""
        self._opened: Json = {}  # the answer to the request that opened the session
        self.mode: str | None = None  # the one to stay in; None if the agent has named none

    async def open(self, mail: MailAccess, briefing: str | None) -> bool:
        """Go on with the saved conversation, or else begin one. Returns whether it was resumed."""
        saved, launch = self._files.saved, self._launch
        belongs_to = f"{launch.host or 'acp'} in {launch.folder}"
        try:
            with anyio.fail_after(START_WITHIN_SECONDS) as limit:
                await self._initialize(mail, briefing)
                resumed = saved.conversation_of == belongs_to and await self._resume(limit.deadline)
                if not resumed:
                    await self._begin()
                saved.conversation, saved.conversation_of = self._id, belongs_to
                saved.failed_resumes = 0
                self._files.save()
                self.mode = launch.vendor.mode or mode_in(self._opened)
                if launch.vendor.mode:
                    await self.enter_mode()  # an agent without modes has no laxer one
                return resumed
        except TimeoutError:
            raise HandoverFailed(
                f"the agent was not ready in {START_WITHIN_SECONDS} s; does its command speak ACP?"
            ) from None

    async def prompt(self, text: str) -> Json | RpcError:
        try:
            return await self._rpc.request("session/prompt", self._saying(text))
        except RpcError as error:
            return error

    async def steer(self, text: str) -> bool:
        """Add text to the running turn, and return whether it has joined it."""
        if dig(self._offers, "_meta", "steering", "supported") is not True:
            return False
        only_if_running = {"_meta": {"steering": {"idleBehavior": "promptRequired"}}}
        try:
            result = await self._rpc.request(
                "_session/steering", self._saying(text) | only_if_running
            )
        except RpcError:
            return False
        return result.get("outcome") == "injected"

    async def enter_mode(self) -> bool:
        """Put the agent into `mode`. False if it has no way to, or says that it is in another."""
        if self.mode is None:
            return False
        method, params = "session/set_mode", {"modeId": self.mode}
        option = _mode_option(self._opened)
        if option and not self._opened.get("modes") and not self._launch.vendor.mode:
            method = "session/set_config_option"
            params = {"configId": str(option.get("id")), "value": self.mode}
        try:
            answer = await self._rpc.request(method, {"sessionId": self._id, **params})
        except RpcError as error:
            if error.code == METHOD_NOT_FOUND:
                return False
            raise HandoverFailed(f"the agent refused the mode {self.mode}: {error}") from None
        return mode_in(answer) in (None, self.mode)

    def cancel(self) -> None:
        self._rpc.notify("session/cancel", {"sessionId": self._id})

    async def _initialize(self, mail: MailAccess, briefing: str | None) -> None:
        hello = {
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "wake-daemon", "version": __version__},
        }
        self._offers = await self._require("initialize", hello)
        if self._offers.get("protocolVersion") != PROTOCOL_VERSION:
            raise HandoverFailed(f"the agent does not speak version {PROTOCOL_VERSION} of ACP")
        able = self._offers.get("agentCapabilities")
        if briefing and dig(able, "sessionCapabilities", "systemPrompt") not in (None, False):
            # A compaction may drop any prompt from the history, but it keeps the system prompt.
            content = [{"type": "text", "text": briefing}]
            self._session["systemPrompt"] = {"mode": "append", "content": content}
        takes_http = dig(able, "mcpCapabilities", "http") is True
        self._session["mcpServers"] = await mail.servers(takes_http=takes_http)

    async def _resume(self, deadline: float) -> bool:
        saved = self._files.saved
        if not saved.conversation or saved.failed_resumes >= _MOST_FAILED_RESUMES:
            return False
        able = self._offers.get("agentCapabilities")
        # Resuming is tried before loading, because loading replays the whole history.
        offered = {
            "session/resume": dig(able, "sessionCapabilities", "resume") is not None,
            "session/load": dig(able, "loadSession"),
        }
        try:
            for method in filter(offered.get, offered):
                # If it is the sign-in that fails, a new session fails too, and the saved one stays.
                with suppress(RpcError, SignInNeeded):
                    wanted = self._session | {"sessionId": saved.conversation}
                    self._opened = await self._signed_in(method, wanted)
                    self._id = saved.conversation
                    return True
            return False
        except ConnectionError:
            saved.failed_resumes += 1
            raise
        finally:
            if anyio.current_time() >= deadline:
                saved.failed_resumes += 1

    async def _begin(self) -> None:
        self._opened = await self._require("session/new", self._session)
        session_id = self._opened.get("sessionId")
        if not isinstance(session_id, str) or not session_id:
            raise HandoverFailed("the agent answered session/new without a session")
        self._id, saved = session_id, self._files.saved
        saved.briefing = None
        if saved.conversation:
            log.warning("agent.conversation_lost", seat=saved.seat)

    def _saying(self, text: str) -> Json:
        text = f"{text}\n\n{self._reminder}" if self._reminder else text
        return {"sessionId": self._id, "prompt": [{"type": "text", "text": text}]}

    async def _require(self, method: str, params: Json) -> Json:
        try:
            return await self._signed_in(method, params)
        except RpcError as error:
            raise HandoverFailed(f"the agent refused {method}: {error}") from None

    async def _signed_in(self, method: str, params: Json) -> Json:
        """Make a request. If the agent wants a sign-in first, try those that need no person."""
        listed = self._offers.get("authMethods")
        offered = [mapping(each) for each in listed] if isinstance(listed, list) else []
        untried = unattended_methods(offered)
        while True:
            try:
                return await self._rpc.request(method, params)
            except RpcError as error:
                # Some agents give this code to any error, so it counts only beside a method.
                if error.code != AUTHENTICATION_REQUIRED or not offered:
                    raise
                self._files.transcript.event(f"error: {error}")
            if not untried:
                raise SignInNeeded(self._launch.command[0], offered)
            with anyio.move_on_after(SIGN_IN_WITHIN_SECONDS), suppress(RpcError):
                await self._rpc.request("authenticate", {"methodId": untried.pop(0)})
