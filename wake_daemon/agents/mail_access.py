"""How an agent that we run reaches its mail tools."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import anyio

from wake_daemon import __version__
from wake_daemon.agents.config import AgentConfig, AgentContext
from wake_daemon.agents.mail_server import MAIL_SERVER, mail_server_command, mail_server_variables
from wake_daemon.agents.process import running_process
from wake_daemon.agents.rpc import JsonRpc, RpcError, no_such_method
from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, dig, printable
from wake_daemon.process.lifecycle import in_background
from wake_daemon.process.tree import Reaper

_ANSWER_WITHIN_SECONDS = 60
_TOKEN_VARIABLE = "WAKE_MCP_TOKEN"


@dataclass(frozen=True, slots=True)
class MailAccess:
    """The ways in which one run of an agent can be given its mail tools."""

    config: AgentConfig
    reaper: Reaper
    team_folder: Path | None = None
    url: str | None = None  # of the team's own server, which spares the agent a process
    token: str | None = None

    async def servers(self, *, takes_http: bool) -> list[Json]:
        """The agent's `mcpServers`."""
        seat, graph, launch = self.config.seat, self.config.graph, self.config.launch
        if self.url and takes_http:
            token = f"${{{_TOKEN_VARIABLE}}}" if launch.vendor.expands_headers else self.token
            headers = [{"name": "Authorization", "value": f"Bearer {token}"}]
            return [{"type": "http", "name": MAIL_SERVER, "url": self.url, "headers": headers}]
        if graph is None:
            return []
        command = mail_server_command(seat, self.team_folder)
        settings = {name: value for name, value in os.environ.items() if name.startswith("WAKE_")}
        variables = settings | mail_server_variables(seat, graph, self.team_folder)
        await self._try_server(command, variables)  # agents hide a server that fails to start
        env = [{"name": name, "value": value} for name, value in variables.items()]
        return [{"name": MAIL_SERVER, "command": command[0], "args": command[1:], "env": env}]

    def environment(self) -> dict[str, str]:
        """The agent's variables. A proxy could not reach our server, and must not see the token."""
        seat, graph, vendor = self.config.seat, self.config.graph, self.config.launch.vendor
        own = mail_server_variables(seat, graph, self.team_folder) if graph else {}
        variables = {**os.environ, **vendor.variables, **own, "WAKE_AGENT_IDENTITY": seat}
        if self.token and vendor.expands_headers:
            variables[_TOKEN_VARIABLE] = self.token
        if self.url:
            spared = variables.get("no_proxy") or variables.get("NO_PROXY")
            if spared != "*":
                hosts = ",".join(filter(None, [spared, urlsplit(self.url).hostname]))
                variables |= {"no_proxy": hosts, "NO_PROXY": hosts}
        return variables

    async def _try_server(self, command: list[str], variables: dict[str, str]) -> None:
        folder, environment = self.config.launch.folder, os.environ | variables
        try:
            async with running_process(command, folder, environment, self.reaper) as server:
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


@contextmanager
def mail_access(config: AgentConfig, context: AgentContext) -> Iterator[MailAccess]:
    team, served = context.team, context.team_mail
    if team is None or config.graph != team.graph:
        yield MailAccess(config, context.reaper)
    elif served is None:
        yield MailAccess(config, context.reaper, team.folder)
    else:
        with served.token_for(config.seat) as token:
            yield MailAccess(config, context.reaper, team.folder, served.url, token)


async def _list_tools(server: JsonRpc) -> object:
    client = {"name": "wake-daemon", "version": __version__}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    async with in_background(server.listen):
        await server.request("initialize", hello)
        server.notify("notifications/initialized", {})
        return (await server.request("tools/list", {})).get("tools")
