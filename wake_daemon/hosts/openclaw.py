"""OpenClaw: start a turn through one of the gateway's HTTP hooks."""

import hashlib
import os
from functools import partial
from typing import Literal

from pydantic import Field

from wake_daemon.fields import Json, compact
from wake_daemon.hosts.base import Adapter, BaseUrl, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources, status_of
from wake_daemon.hosts.site import ConnectOptions, Site

# The gateway did not admit the turn: its session is taken, or nothing was free for 15 s.
_NOT_ADMITTED = (409, 503)


class OpenClawAdapter(Adapter):
    """Wakes an agent of an OpenClaw gateway.

    The hook `agent` gives it the text as a turn's task. The hook `wake` only adds the text to a
    heartbeat, as data, and is for routes that name no hook.
    """

    name = "openclaw"

    base_url: BaseUrl = "http://127.0.0.1:18789"
    token: str = Field(min_length=1)
    agent_id: str | None = None
    hook: Literal["agent", "wake"] = "wake"

    @property
    def shows_subjects(self) -> bool:
        """OpenClaw may trust the wake's text, so it must hold no other agent's words."""
        return False

    def problems(self) -> list[str]:
        """A hook that exists refuses a GET with 405, whatever the token, and starts nothing."""
        match status_of(self._url(), {}):
            case 405:
                return []
            case None:
                return [f"No OpenClaw gateway answers at {self.base_url}."]
            case _:
                return [f"{self._url()} is no hook of OpenClaw; is hooks.enabled true?"]

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        body: Json = {"text": wake.text, "mode": "now"}
        if self.hook == "agent":
            # The gateway may admit the turn after we time out. The key stops a retry starting two.
            key = hashlib.sha256(compact([wake.seat, *wake.source_ids]).encode()).hexdigest()
            # `deliver` is off, or the turn's answer would start a heartbeat in the main session.
            body = {"message": wake.text, "name": "Mail", "deliver": False, "idempotencyKey": key}
        if self.agent_id:
            body["agentId"] = self.agent_id
        headers = {"Authorization": f"Bearer {self.token}"}
        post = partial(
            resources.request, "POST", self._url(), expect=200, headers=headers, json=body
        )
        if self.hook == "agent":
            await post(busy=_NOT_ADMITTED)
        else:
            await resources.in_flight.take(wake, self.attempt_timeout_ms, post)

    def _url(self) -> str:
        return f"{self.base_url}/hooks/{self.hook}"


def _settings(options: ConnectOptions, site: Site) -> Json:
    token = os.environ.get("OPENCLAW_HOOKS_TOKEN") or None
    return {"baseUrl": options.server, "agentId": options.target, "token": token, "hook": "agent"}


def _setup(site: Site) -> list[str]:
    return ["In OpenClaw's configuration, set hooks.enabled to true."]


HOST = Host(
    OpenClawAdapter,
    target="agent id",
    target_is_optional=True,
    takes_server=True,
    settings=_settings,
    required_settings={"token": "Put OpenClaw's hooks.token in the variable OPENCLAW_HOOKS_TOKEN"},
    setup=_setup,
)
