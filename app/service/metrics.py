"""GET /metrics. `serve` names a folder in which its processes share their counts."""

import os
from collections.abc import Iterator
from datetime import datetime
from functools import cache

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from app.api.access import AsAdmin
from app.api.live import Live
from app.store.database import UNAVAILABLE
from app.store.models import active_listing
from app.store.notices import open_notices
from app.store.workers import count_live_workers

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"
REQUESTS = Histogram(
    "threadlift_request_seconds",
    "How long requests took.",
    ["method", "route", "status"],
    buckets=[0.0005, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10],
    registry=None,
)

router = APIRouter(tags=["Status"])


@cache
def request_timer(method: str, route: str, status: int) -> Histogram:
    return REQUESTS.labels(method, route, status)


class SiteGauges:
    """They are of the whole site, so they are not added up over processes."""

    def __init__(self, live: Live) -> None:
        self._live = live

    def collect(self) -> list[Metric]:
        try:
            gauges = list(self._read())
        except UNAVAILABLE:
            gauges = []
        return [*gauges, GaugeMetricFamily("threadlift_database_up", "1 if the database answers.", bool(gauges))]

    def _read(self) -> Iterator[Metric]:
        with self._live.database.read() as connection:
            workers, notices = count_live_workers(connection), len(open_notices(connection, 10_000))
            model = active_listing(connection)
        made_at = datetime.fromisoformat(model["created_at"]).timestamp() if model else 0
        for name, meaning, value in (
            ("model_version", "The active model, or 0.", model["version"] if model else 0),
            ("model_timestamp_seconds", "When it was made.", made_at),
            ("newest_post_timestamp_seconds", "As this process knows it.", self._live.replica.state.now),
            ("workers", "Job workers that are alive.", workers),
            ("jobs_queued", "Jobs that wait for a worker.", self._live.jobs.count_queued()),
            ("unconfirmed_webhooks", "Events that wait for Discourse's API to confirm them.", notices),
        ):
            yield GaugeMetricFamily(f"threadlift_{name}", meaning, value)


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def get_metrics(live: AsAdmin) -> Response:
    """For Prometheus: the requests to all of this server's processes, and the state of the site."""
    registry = CollectorRegistry()
    registry.register(MultiProcessCollector(None) if SHARED_FOLDER in os.environ else REQUESTS)  # type: ignore[no-untyped-call]
    registry.register(SiteGauges(live))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
