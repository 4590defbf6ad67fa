"""A background task for each route, in which its adapter follows the agent between wakes."""

import anyio
from anyio.abc import TaskGroup

from wake_daemon.hosts.resources import Resources
from wake_daemon.receiver.manifest import ManifestRoute
from wake_daemon.runtime.logs import log

_RETRY_SECONDS = 10


class Followers:
    """Starts and stops those tasks as routes come, change and go."""

    def __init__(self, tasks: TaskGroup, resources: Resources) -> None:
        self._tasks, self._resources = tasks, resources
        self._running: dict[str, tuple[ManifestRoute, anyio.CancelScope]] = {}

    def update(self, routes: dict[str, ManifestRoute]) -> None:
        for route_id, (route, scope) in list(self._running.items()):
            if routes.get(route_id) != route:
                scope.cancel()
                del self._running[route_id]
        for route_id in routes.keys() - self._running.keys():
            self._running[route_id] = (routes[route_id], anyio.CancelScope())
            self._tasks.start_soon(self._follow, *self._running[route_id])

    async def _follow(self, route: ManifestRoute, scope: anyio.CancelScope) -> None:
        with scope:
            while True:
                try:
                    return await route.adapter.follow(route.seat, self._resources)
                except Exception as error:  # one agent's odd answer must not stop the other seats
                    log.error("turns.not_followed", seat=route.seat, why=type(error).__name__)
                await anyio.sleep(_RETRY_SECONDS)
