"""`/metrics` and `/healthz`."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import generate_latest

from wake_daemon.delivery.daemon.metrics import Metrics
from wake_daemon.delivery.daemon.report import Health
from wake_daemon.delivery.daemon.step import Daemon
from wake_daemon.process.clock import wall_clock
from wake_daemon.process.connections import Gate, peer_of


@asynccontextmanager
async def serve_endpoints(
    listener: socket.socket, daemon: Daemon, health: Health
) -> AsyncIterator[None]:
    metrics = daemon.report.metrics = Metrics()

    async def show_metrics(_: web.Request) -> web.Response:
        census = daemon.scheduler.census(wall_clock())
        for state, gauge in metrics.routes.items():
            gauge.set(census[state])
        metrics.queued.set(sum(len(queue.entries) for queue in daemon.scheduler.queues))
        metrics.stalled.set(len(daemon.scheduler.stalled_tasks))
        metrics.lag.set(daemon.pump.lag)
        metrics.healthy.set(health.problem is None)
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(metrics.registry), headers=headers)

    async def show_health(_: web.Request) -> web.Response:
        problem = health.problem
        return web.Response(text=f"{problem or 'ok'}\n", status=503 if problem else 200)

    gate = Gate("metrics")

    @web.middleware
    async def serve(request: web.Request, handler: Handler) -> web.StreamResponse:
        with gate.serving(peer_of(request.transport)):
            return await handler(request)

    app = web.Application(middlewares=[serve])
    app.add_routes([web.get("/metrics", show_metrics), web.get("/healthz", show_health)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    assert runner.server
    try:
        async with gate.admitting(listener, runner.server):
            yield
    finally:
        await runner.cleanup()
