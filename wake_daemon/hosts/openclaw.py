"""OpenClaw: call the gateway's wake hook."""

import os

from pydantic import Field

from wake_daemon.core.fields import Json
from wake_daemon.hosts.base import Adapter, BaseUrl, Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import ConnectOptions, Site


class OpenClawAdapter(Adapter):
    """Wakes an agent of an OpenClaw gateway, which never says that it is busy."""

    name = "openclaw"

    base_url: BaseUrl = "http://127.0.0.1:18789"
    token: str = Field(min_length=1)
    agent_id: str | None = None

    @property
    def shows_subjects(self) -> bool:
        """OpenClaw trusts this text as a system event, so another agent's words stay out."""
        return False

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        event = {"text": wake.text, "mode": "now"}
        if self.agent_id:
            event["agentId"] = self.agent_id
        url, headers = f"{self.base_url}/hooks/wake", {"Authorization": f"Bearer {self.token}"}
        await resources.request("POST", url, expect=200, headers=headers, json=event)


def _settings(options: ConnectOptions, site: Site) -> Json:
    token = os.environ.get("OPENCLAW_HOOKS_TOKEN") or None
    return {"baseUrl": options.server, "agentId": options.target, "token": token}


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
