"""The routes being served, which follow the manifest as it changes."""

from pathlib import Path

from wake_daemon.errors import ConfigError
from wake_daemon.receiver.manifest import HostRoute, load_manifest
from wake_daemon.runtime.logs import log


class Routes:
    def __init__(self, path: Path, *, required: bool) -> None:
        self._path = path
        self._seen = self._stamp()
        self._routes = self._load() if required or self._seen else {}

    def current(self) -> dict[str, HostRoute]:
        """Checking costs one `stat`, so a route that was just written is never unknown."""
        if (stamp := self._stamp()) != self._seen:
            self._seen = stamp
            try:
                self._routes = self._load()
                log.info("manifest.reloaded", routes=len(self._routes))
            except (ConfigError, OSError) as error:
                log.error("manifest.rejected", error=str(error), still_serving=len(self._routes))
        return self._routes

    def _load(self) -> dict[str, HostRoute]:
        routes = load_manifest(self._path)[1]
        for route in routes.values():
            if route.ignored:
                log.warning("manifest.ignored_settings", seat=route.seat, names=route.ignored)
        return routes

    def _stamp(self) -> object:
        try:
            found = self._path.stat()
        except OSError:
            return None
        return (found.st_ino, found.st_size, found.st_ctime_ns, found.st_mode)
