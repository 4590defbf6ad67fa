"""Prometheus metrics. Every label value is from a fixed set, so the series never grow."""

from collections.abc import Iterable

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from wake_daemon.scheduling.follow_ups.alerts import AlertKind
from wake_daemon.scheduling.inputs.answers import Outcome
from wake_daemon.scheduling.inputs.events import Bucket, FollowUpSource
from wake_daemon.scheduling.queues.admission import DropReason
from wake_daemon.scheduling.timing.holds import RouteState

_DELAYS = (0.01, 0.1, 1, 5, 30, 60, 120, 180, 240, 330, 600, 1800, 3600)
_SIZES = (1, 2, 5, 10, 25, 100, 1000)


class Metrics:
    """The series behind `/metrics`, in a registry of their own."""

    def __init__(self) -> None:
        registry = self.registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counters(name: str, text: str, label: str, values: Iterable[str]) -> dict[str, Counter]:
            family = Counter(name, text, [label], registry=registry)
            return {value: family.labels(value) for value in values}

        self.events = counters("wake_events", "Events queued.", "kind", Bucket)
        self.suppressed = counters(
            "wake_events_suppressed", "Events that woke nobody.", "reason", DropReason
        )
        self.deliveries = counters("wake_deliveries", "Attempts to deliver.", "outcome", Outcome)
        self.follow_ups = counters(
            "wake_follow_ups", "Follow-ups delivered.", "source", FollowUpSource
        )
        self.alerts = counters("wake_alerts", "Alerts raised.", "kind", AlertKind)
        self.stalled = Gauge("wake_stalled_tasks", "Tasks that have stalled.", registry=registry)
        self.skipped = Counter("wake_log_rows_skipped", "Unreadable rows.", registry=registry)
        self.delay = Histogram(
            "wake_delay_seconds",
            "From a digest's first event to its delivery.",
            buckets=_DELAYS,
            registry=registry,
        )
        self.size = Histogram(
            "wake_digest_events", "Events in a digest.", buckets=_SIZES, registry=registry
        )
        routes = Gauge("wake_routes", "Routes.", ["state"], registry=registry)
        self.routes = {state: routes.labels(state) for state in RouteState}
        self.queued = Gauge("wake_queued_events", "Events waiting.", registry=registry)
        self.lag = Gauge("wake_log_lag_rows", "Log rows not yet read.", registry=registry)
        self.healthy = Gauge("wake_healthy", "1 while /healthz passes.", registry=registry)

    def attempted(self, outcome: Outcome, events: int, seconds: float) -> None:
        self.deliveries[outcome].inc()
        if outcome is Outcome.DELIVERED:
            self.delay.observe(seconds)
            self.size.observe(events)
