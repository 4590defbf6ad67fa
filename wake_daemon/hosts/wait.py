"""`wait`: give the text to the seat's `wake-daemon wait` process."""

from wake_daemon.config.arguments import Argument
from wake_daemon.errors import HandoverFailed, SeatBusy
from wake_daemon.hosts.base import Host
from wake_daemon.hosts.handover import Handover
from wake_daemon.hosts.hooks.adapter import HookedAdapter, missing_program
from wake_daemon.hosts.resources import Resources
from wake_daemon.hosts.site import Site
from wake_daemon.hosts.waiters.client import waiter_name


class WaitAdapter(HookedAdapter):
    """Wakes an agent that runs `wake-daemon wait` whenever it is idle, or `hook --wait`."""

    name = "wait"

    program: Argument | None = None  # the host whose hooks do the waiting

    def problems(self) -> list[str]:
        return missing_program(self.program) if self.program else []

    async def hand_over(self, wake: Handover, resources: Resources) -> None:
        async with self.between_turns(wake.seat, resources):
            file, waiters = self.holder_file(wake.seat, resources), resources.waiters
            of_hook = waiters.pop(waiter_name(wake.seat, file.key), None) if file else None
            waiter = of_hook or waiters.pop(wake.seat, None)
            if waiter is None:
                raise SeatBusy("nobody is waiting")
            if not await waiter.give(wake.text):
                raise HandoverFailed("the waiter left without taking the wake")


def _setup(site: Site) -> list[str]:
    return [f"The seat is woken only while `wake-daemon wait {site.seat}` runs."]


HOST = Host(WaitAdapter, setup=_setup)
