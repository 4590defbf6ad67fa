"""The protocol's requests. This is the only file that imports the SDK, which takes 0.6 s."""

from collections.abc import Callable
from contextlib import suppress

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from wake_daemon import __version__
from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.mail_access import MailAccess
from wake_daemon.agents.process import AgentProcess
from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, clip, dig, mapping, printable

_METHOD_NOT_FOUND = -32601


class Conversation:
    """One session with an agent. Any request raises `ConnectionError` once the agent is gone.

    Messages stay plain JSON. Agents add kinds of update and fields that the SDK's models refuse.
    """

    def __init__(
        self,
        child: AgentProcess,
        launch: AgentConfig,
        mail: MailAccess,
        on_update: Callable[[Json], None],
        on_permission: Callable[[Json], Json],
    ) -> None:
        self._on_update, self._on_permission = on_update, on_permission
        self._connection = Connection(self._handle, child)
        self._mode, self._mail = launch.vendor.mode, mail
        self._setting: Json = {"cwd": str(launch.folder)}
        if launch.vendor.session_meta:
            self._setting["_meta"] = launch.vendor.session_meta
        self._offers: Json = {}
        self.id = ""

    async def greet(self) -> None:
        hello = {
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {},
            "clientInfo": {"name": "wake-daemon", "version": __version__},
        }
        self._offers = await self._require("initialize", hello)
        if self._offers.get("protocolVersion") != PROTOCOL_VERSION:
            raise HandoverFailed(f"the agent does not speak version {PROTOCOL_VERSION} of ACP")
        takes_http = dig(self._offers, "agentCapabilities", "mcpCapabilities", "http") is True
        self._setting["mcpServers"] = await self._mail.servers(takes_http=takes_http)

    async def resume(self, session_id: str) -> bool:
        """Resuming is tried before loading, which replays the whole history."""
        able = self._offers.get("agentCapabilities")
        offered = {
            "session/resume": dig(able, "sessionCapabilities", "resume") is not None,
            "session/load": dig(able, "loadSession"),
        }
        for method in filter(offered.get, offered):
            with suppress(RequestError):
                await self._request(method, self._setting | {"sessionId": session_id})
                self.id = session_id
                return True
        return False

    async def begin(self) -> None:
        session_id = (await self._require("session/new", self._setting)).get("sessionId")
        if not isinstance(session_id, str) or not session_id:
            raise HandoverFailed("the agent answered session/new without a session")
        self.id = session_id

    async def enter_asking_mode(self) -> None:
        if self._mode is None:
            return
        try:
            await self._request("session/set_mode", {"sessionId": self.id, "modeId": self._mode})
        except RequestError as error:
            if error.code != _METHOD_NOT_FOUND:  # then it has no modes, and so no laxer one
                raise HandoverFailed(
                    f"the agent refused the mode {self._mode}: {_words(error)}"
                ) from None

    async def prompt(self, text: str) -> Json:
        """The result, or `{"error": words}` if the agent answers with an error."""
        try:
            return await self._request("session/prompt", self._saying(text))
        except RequestError as error:
            return {"error": _words(error)}

    async def steer(self, text: str) -> bool:
        """Whether the text has joined the running turn."""
        if dig(self._offers, "_meta", "steering", "supported") is not True:
            return False
        only_if_running = {"_meta": {"steering": {"idleBehavior": "promptRequired"}}}
        try:
            result = await self._request("_session/steering", self._saying(text) | only_if_running)
        except RequestError:
            return False
        return result.get("outcome") == "injected"

    async def cancel(self) -> None:
        with suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": self.id})

    async def close(self) -> None:
        await self._connection.close()

    def _saying(self, text: str) -> Json:
        return {"sessionId": self.id, "prompt": [{"type": "text", "text": text}]}

    async def _request(self, method: str, params: Json) -> Json:
        return mapping(await self._connection.send_request(method, params))

    async def _require(self, method: str, params: Json) -> Json:
        try:
            return await self._request(method, params)
        except RequestError as error:
            raise HandoverFailed(f"the agent refused {method}: {_words(error)}") from None

    async def _handle(self, method: str, params: object, is_notification: bool) -> Json | None:
        if not is_notification:
            if method != "session/request_permission":
                raise RequestError.method_not_found(method)
            return self._on_permission(mapping(params))
        if method == "session/update":
            self._on_update(mapping(dig(params, "update")))
        return None


def _words(error: RequestError) -> str:
    return printable(clip(f"{error} ({error.code})", 300) or "")
