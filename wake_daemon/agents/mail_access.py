"""How an agent that we run reaches its mail tools."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import anyio

from wake_daemon import __version__
from wake_daemon.agents.config import AgentConfig
from wake_daemon.agents.mail_server import (
    MAIL_SERVER,
    TeamMail,
    mail_server_command,
    mail_server_variables,
)
from wake_daemon.agents.process import AgentProcess, running_child
from wake_daemon.config.teams import Team
from wake_daemon.errors import HandoverFailed
from wake_daemon.fields import Json, dig, printable

_ANSWER_WITHIN_SECONDS = 60
_TOKEN_VARIABLE = "WAKE_MCP_TOKEN"


@dataclass(frozen=True, slots=True)
class MailAccess:
    """The ways in which one run of an agent can be given its mail tools."""

    launch: AgentConfig
    team_folder: Path | None
    url: str | None = None  # of the team's own server, which spares the agent a process
    token: str | None = None

    async def servers(self, *, takes_http: bool) -> list[Json]:
        """The agent's `mcpServers`."""
        if self.url and takes_http:
            token = f"${{{_TOKEN_VARIABLE}}}" if self.launch.vendor.expands_headers else self.token
            headers = [{"name": "Authorization", "value": f"Bearer {token}"}]
            return [{"type": "http", "name": MAIL_SERVER, "url": self.url, "headers": headers}]
        launch = self.launch
        if launch.graph is None:
            return []
        command = mail_server_command(launch.seat, self.team_folder)
        settings = {name: value for name, value in os.environ.items() if name.startswith("WAKE_")}
        variables = settings | mail_server_variables(launch.seat, launch.graph, self.team_folder)
        await _try_server(command, launch.folder, variables)  # agents hide one that fails to start
        env = [{"name": name, "value": value} for name, value in variables.items()]
        return [{"name": MAIL_SERVER, "command": command[0], "args": command[1:], "env": env}]

    def environment(self) -> dict[str, str]:
        """The agent's variables. A proxy could not reach our server, and must not see the token."""
        variables = self.launch.environment(self.team_folder)
        if self.token and self.launch.vendor.expands_headers:
            variables[_TOKEN_VARIABLE] = self.token
        if self.url:
            spared = variables.get("no_proxy") or variables.get("NO_PROXY")
            if spared != "*":
                hosts = ",".join(filter(None, [spared, urlsplit(self.url).hostname]))
                variables |= {"no_proxy": hosts, "NO_PROXY": hosts}
        return variables


@contextmanager
def mail_access(
    launch: AgentConfig, team: Team | None, served: TeamMail | None
) -> Iterator[MailAccess]:
    if team is None or launch.graph != team.graph:
        yield MailAccess(launch, None)
    elif served is None:
        yield MailAccess(launch, team.folder)
    else:
        with served.token_for(launch.seat) as token:
            yield MailAccess(launch, team.folder, served.url, token)


async def _try_server(command: list[str], folder: Path, variables: dict[str, str]) -> None:
    try:
        async with running_child(command, folder, os.environ | variables) as server:
            with anyio.fail_after(_ANSWER_WITHIN_SECONDS):
                tools = await _list_tools(server)
    except TimeoutError:
        raise HandoverFailed(
            f"its mail server gave no answer in {_ANSWER_WITHIN_SECONDS} s"
        ) from None
    except ConnectionError:
        cause = printable(server.last_words.rpartition("\n")[2]) or "it exited"
        raise HandoverFailed(f"its mail server does not start: {cause}") from None
    except OSError as error:
        raise HandoverFailed(f"its mail server does not start: {error}") from None
    if not isinstance(tools, list) or "check_inbox" not in [dig(each, "name") for each in tools]:
        raise HandoverFailed("its mail server has no check_inbox tool")


async def _list_tools(server: AgentProcess) -> object:
    client = {"name": "wake-daemon", "version": __version__}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    await _call(server, "initialize", hello)
    await server.send({"jsonrpc": "2.0", "method": "notifications/initialized"})
    return dig(await _call(server, "tools/list", {}), "tools")


async def _call(server: AgentProcess, method: str, params: Json) -> object:
    await server.send({"jsonrpc": "2.0", "id": method, "method": method, "params": params})
    while True:
        message = await server.receive()
        if message is None:
            raise ConnectionError
        if message.get("id") == method:
            return message.get("result")
