"""How an agent that we run reaches its mail tools."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import anyio
from anyio.abc import TaskGroup

from wake_daemon import __version__
from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.context import AgentContext
from wake_daemon.agents.mail_relay import MailRelay
from wake_daemon.agents.mail_server import (
    MAIL_SERVER,
    mail_server_command,
    mail_server_variables,
    new_token,
)
from wake_daemon.agents.process import AgentProcess, running_process
from wake_daemon.agents.rpc import JsonRpc, RpcError, no_such_method
from wake_daemon.agents.sandboxing import BRIDGE
from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, dig, printable
from wake_daemon.process.lifecycle import background_tasks, in_background
from wake_daemon.process.tree import Reaper

_ANSWER_WITHIN_SECONDS = 60
_TOKEN_VARIABLE = "WAKE_MCP_TOKEN"


@dataclass(frozen=True, slots=True)
class MailAccess:
    """The ways in which one run of an agent can be given its mail tools."""

    config: AgentConfig
    reaper: Reaper
    tasks: TaskGroup  # which last as long as the run
    is_sandboxed: bool
    token: str
    team_folder: Path | None = None
    url: str | None = None  # of the team's own server, which spares the agent a process

    async def servers(self, *, takes_http: bool) -> list[Json]:
        """The agent's `mcpServers`."""
        expands = self.config.launch.vendor.expands_variables
        token = f"${{{_TOKEN_VARIABLE}}}" if expands else self.token
        if self.url and takes_http:
            headers = [{"name": "Authorization", "value": f"Bearer {token}"}]
            return [{"type": "http", "name": MAIL_SERVER, "url": self.url, "headers": headers}]
        if self.config.graph is None:
            return []
        await self._try_server()  # agents hide a server that fails to start
        if self.is_sandboxed:
            port = await MailRelay(self.token, self._running_server).open(self.tasks)
            command, variables = [*BRIDGE, str(port)], {_TOKEN_VARIABLE: token}
        else:
            command = mail_server_command(self.config.seat, self.team_folder)
            ours = (name for name in os.environ if name.startswith("WAKE_"))
            variables = {name: os.environ[name] for name in ours} | self._graph_variables()
        env = [{"name": name, "value": value} for name, value in variables.items()]
        return [{"name": MAIL_SERVER, "command": command[0], "args": command[1:], "env": env}]

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """The agent's variables. A proxy could not reach our server, and must not see the token."""
        vendor, variables = self.config.launch.vendor, dict(inherited)
        if not self.is_sandboxed:
            variables |= self._graph_variables()
        if vendor.expands_variables:
            variables[_TOKEN_VARIABLE] = self.token
        if self.url:
            spared = variables.get("no_proxy") or variables.get("NO_PROXY")
            if spared != "*":
                hosts = ",".join(filter(None, [spared, urlsplit(self.url).hostname]))
                variables |= {"no_proxy": hosts, "NO_PROXY": hosts}
        return variables

    def _graph_variables(self) -> dict[str, str]:
        seat, graph = self.config.seat, self.config.graph
        return mail_server_variables(seat, graph, self.team_folder) if graph else {}

    def _running_server(self) -> AbstractAsyncContextManager[AgentProcess]:
        """It does not start in the agent's folder, from which `python -m` would import code."""
        command = mail_server_command(self.config.seat, self.team_folder)
        environment = os.environ | self._graph_variables()
        return running_process(command, Path("/"), environment, self.reaper)

    async def _try_server(self) -> None:
        try:
            async with self._running_server() as server:
                with anyio.fail_after(_ANSWER_WITHIN_SECONDS):
                    tools = await _list_tools(JsonRpc(server, no_such_method))
        except TimeoutError:
            raise HandoverFailed(
                f"its mail server gave no answer in {_ANSWER_WITHIN_SECONDS} s"
            ) from None
        except ConnectionError:
            cause = printable(server.last_words.rpartition("\n")[2]) or "it exited"
            raise HandoverFailed(f"its mail server does not start: {cause}") from None
        except (OSError, RpcError) as error:
            raise HandoverFailed(f"its mail server does not start: {error}") from None
        if not isinstance(tools, list) or "check_inbox" not in [
            dig(each, "name") for each in tools
        ]:
            raise HandoverFailed("its mail server has no check_inbox tool")


@asynccontextmanager
async def mail_access(config: AgentConfig, context: AgentContext) -> AsyncIterator[MailAccess]:
    team, served = context.team, context.team_mail
    async with background_tasks() as tasks:
        run = (config, context.reaper, tasks, context.sandboxes.covers(config))
        if team is None or config.graph != team.graph:
            yield MailAccess(*run, new_token())
        elif served is None:
            yield MailAccess(*run, new_token(), team.folder)
        else:
            with served.token_for(config.seat) as token:
                yield MailAccess(*run, token, team.folder, served.url)


async def _list_tools(server: JsonRpc) -> object:
    client = {"name": "wake-daemon", "version": __version__}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    async with in_background(server.listen):
        await server.request("initialize", hello)
        server.notify("notifications/initialized", {})
        return (await server.request("tools/list", {})).get("tools")
