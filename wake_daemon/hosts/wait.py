"""`wait`: give the text to the seat's `wake-daemon wait` process."""

from wake_daemon.hosts.base import Adapter, Host
from wake_daemon.hosts.handover import Busy, Failed, Handover
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import Site


class WaitAdapter(Adapter):
    """Wakes an agent that runs `wake-daemon wait` whenever it is idle."""

    name = "wait"

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        waiter = resources.waiters.pop(wake.seat, None)
        if waiter is None:
            raise Busy("nobody is waiting")
        if not await waiter.give(wake.text):
            raise Failed("the waiter left without taking the wake")


def _setup(site: Site) -> list[str]:
    return [f"The seat is woken only while `wake-daemon wait {site.seat}` runs."]


HOST = Host(WaitAdapter, setup=_setup)
