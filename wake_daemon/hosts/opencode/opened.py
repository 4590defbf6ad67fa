"""opencode: prompt a session through its HTTP API."""

import base64
import os

from pydantic import Field

from wake_daemon.core.fields import Json, Unreadable, load, mapping
from wake_daemon.hosts.base import Adapter, BaseUrl, Host
from wake_daemon.hosts.handover import Busy, Failed, Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import ConnectOptions, Site


class OpencodeAdapter(Adapter):
    """Wakes one session of a running opencode, if that session is idle."""

    name = "opencode-server"

    base_url: BaseUrl = "http://127.0.0.1:4096"
    session_id: str = Field(pattern=r"^[\w-]+$")
    password: str | None = None

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        login = base64.b64encode(f"opencode:{self.password}".encode()).decode()
        headers = {"Authorization": f"Basic {login}"} if self.password else {}
        url = f"{self.base_url}/session/status"
        status = await resources.request("GET", url, expect=200, headers=headers)
        try:
            activity = mapping(load(status)).get(self.session_id)
        except Unreadable:
            raise Failed("the server's status is no JSON; is it opencode?") from None
        if activity is not None and mapping(activity).get("type") != "idle":
            raise Busy("its session is at work")
        url = f"{self.base_url}/session/{self.session_id}/prompt_async"
        prompt = {"parts": [{"type": "text", "text": wake.text}]}
        await resources.request("POST", url, expect=204, headers=headers, json=prompt)


def _settings(options: ConnectOptions, site: Site) -> Json:
    password = os.environ.get("OPENCODE_SERVER_PASSWORD") or None
    return {"baseUrl": options.server, "sessionId": options.target, "password": password}


def _setup(site: Site) -> list[str]:
    return ["Keep opencode running on that address, as with `opencode --port 4096`."]


HOST = Host(
    OpencodeAdapter, target="session id", takes_server=True, settings=_settings, setup=_setup
)
