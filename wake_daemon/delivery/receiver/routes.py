"""The routes being served, which follow the manifest, and a background task for each of them."""

from collections.abc import Callable
from pathlib import Path

import anyio
from anyio.abc import TaskGroup

from wake_daemon.errors import ConfigError
from wake_daemon.hosts.manifest import ManifestRoute, load_manifest
from wake_daemon.hosts.resources import Resources
from wake_daemon.process.logs import log

_RETRY_SECONDS = 10


class Routes:
    """The routes of the last manifest that was valid, by subscription id."""

    def __init__(self, path: Path, *, required: bool) -> None:
        self.path = path
        self._loaded_stamp = self._stamp()
        self._routes = self._load() if required or self._loaded_stamp else {}
        self._rejected: tuple[object, str] | None = None
        self._on_change: Callable[[dict[str, ManifestRoute]], None] = lambda routes: None

    def watch(self, on_change: Callable[[dict[str, ManifestRoute]], None]) -> None:
        """Call this with the routes now, and whenever `current` finds new ones."""
        self._on_change = on_change
        on_change(self._routes)

    def current(self) -> dict[str, ManifestRoute]:
        """Checking costs one `stat`, so a route that was just written is never unknown."""
        stamp = self._stamp()
        if stamp != self._loaded_stamp:
            self._loaded_stamp = stamp
            try:
                self._routes = self._load()
                self._rejected = None
                self._on_change(self._routes)
                log.info("manifest.reloaded", routes=len(self._routes))
            except (ConfigError, OSError) as error:
                self._reject(stamp, error)
        return self._routes

    def _reject(self, stamp: object, error: Exception) -> None:
        if stamp and isinstance(error.__context__ or error, OSError):
            self._loaded_stamp = object()  # like no stamp: the file may be fine, and is read again
        if self._rejected != (stamp, str(error)):
            self._rejected = (stamp, str(error))
            log.error("manifest.rejected", error=str(error), still_serving=len(self._routes))

    def _load(self) -> dict[str, ManifestRoute]:
        routes = load_manifest(self.path)[1]
        for route in routes.values():
            if route.ignored_settings:
                log.warning(
                    "manifest.ignored_settings", seat=route.seat, names=route.ignored_settings
                )
        return routes

    def _stamp(self) -> object:
        """A value that changes whenever the file does. None if there is no file."""
        try:
            found = self.path.stat()
        except OSError:
            return None
        return (found.st_ino, found.st_size, found.st_ctime_ns, found.st_mode)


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
