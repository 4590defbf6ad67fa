"""`/metrics` and `/healthz`. They have an address of their own, which may be open to a network."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from prometheus_client import generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from wake_daemon.config.settings import Settings
from wake_daemon.delivery.daemon.metrics import Metrics
from wake_daemon.delivery.daemon.service import DaemonService, running_daemon
from wake_daemon.process.clock import wall_clock
from wake_daemon.process.logs import log
from wake_daemon.process.network import Address, address_of, listen
from wake_daemon.server.http import serving


@asynccontextmanager
async def monitored_daemon(settings: Settings, address: Address) -> AsyncIterator[DaemonService]:
    """Run the daemon during the block, and serve its metrics and its health at `address`."""
    async with running_daemon(settings) as service:
        app, listener = _monitoring_app(service), listen(address)
        async with serving(app, listener, "metrics"):
            log.info("http.ready", listen=str(address_of(listener)))
            yield service


def _monitoring_app(service: DaemonService) -> Starlette:
    daemon, health = service.daemon, service.health
    metrics = daemon.report.metrics = Metrics()

    async def show_metrics(_: Request) -> Response:
        census = daemon.scheduler.census(wall_clock())
        for state, gauge in metrics.routes.items():
            gauge.set(census[state])
        metrics.queued.set(sum(len(queue.entries) for queue in daemon.scheduler.queues))
        metrics.stalled.set(len(daemon.scheduler.stalled_tasks))
        metrics.lag.set(daemon.pump.lag)
        metrics.healthy.set(health.problem is None)
        return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    async def show_health(_: Request) -> Response:
        problem = health.problem
        return PlainTextResponse(f"{problem or 'ok'}\n", status_code=503 if problem else 200)

    return Starlette(routes=[Route("/metrics", show_metrics), Route("/healthz", show_health)])
