"""An endpoint for Prometheus, if EGOR_METRICS_PORT is set. Its threads only read, and copy before they do."""

import logging
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from egor_scrapy.errors import BadInput
from egor_scrapy.extensions.run import run_of
from egor_scrapy.job.store.cluster_stats import Fetchers
from egor_scrapy.planner.planner import Planner
from egor_scrapy.rules.outcomes import State
from egor_scrapy.run.run import Run

if TYPE_CHECKING:
    from prometheus_client import Metric

logger = logging.getLogger(__name__)

# Name, help, and the values by their labels. One whose name ends in _total is a counter.
Family = tuple[str, str, list[tuple[dict[str, str], float]]]


def _of_stats(stats: dict[str, float]) -> Iterator[Family]:
    def under(prefix: str, label: str) -> list[tuple[dict[str, str], float]]:
        return [
            ({label: name.removeprefix(prefix)}, n) for name, n in stats.items() if name.startswith(prefix)
        ]

    yield "requests_total", "Requests, robots.txt too", [({}, stats.get("downloader/request_count", 0))]
    yield "received_bytes_total", "Bytes received", [({}, stats.get("downloader/response_bytes", 0))]
    yield "responses_total", "Replies", under("downloader/response_status_count/", "status")
    yield "visits_total", "Visits", [({"state": s.label}, stats.get(f"egor/{s.label}", 0)) for s in State]
    yield "errors_total", "Visits that failed", under("egor/failed/", "reason")


def _of_planner(planner: Planner) -> Iterator[Family]:
    tally = dict(planner.job.known.tally)
    by_state = [({"state": s.label}, float(sum(n for key, n in tally.items() if key[0] == s))) for s in State]
    yield "urls", "URLs in the known list", by_state
    yield "urls_with_fetchers", "URLs that are handed out", [({}, len(planner.tasks.with_fetchers))]
    yield "hosts_put_off", "Hosts that are put off", [({}, len(planner.tasks.put_off))]
    yield "depth", "The level being crawled", [({}, planner.order.level)]


def _of_fetchers(fetchers: Fetchers) -> Iterator[Family]:
    rows = [({"fetcher": row.name}, row) for row in fetchers.rows if row.active]
    yield "fetchers", "Fetchers that hold a lease", [({}, len(rows))]
    yield "fetcher_hosts", "Hosts that it has", [(labels, row.hosts) for labels, row in rows]
    yield "fetcher_pages_per_second", "Its rate, lately", [(labels, row.rate) for labels, row in rows]
    yield "overlap_ratio", "(requests - distinct pages) / distinct pages", [({}, fetchers.overlap)]


class Metrics:
    def __init__(self, crawler: Crawler, host: str, port: int) -> None:
        from prometheus_client import CollectorRegistry, start_http_server

        self._crawler, self._began = crawler, time.time()
        self._run: Run | None = None
        registry = CollectorRegistry()
        registry.register(self)  # type: ignore[arg-type, unused-ignore]
        try:
            self._server, _ = start_http_server(port, host, registry)
        except OSError as error:
            raise BadInput(
                f"Cannot serve metrics on {host} port {port}: {error.strerror or error}. "
                "Choose another with EGOR_METRICS_HOST and EGOR_METRICS_PORT."
            ) from None
        logger.info("Metrics are at http://%s:%d/metrics", f"[{host}]" if ":" in host else host, port)
        crawler.signals.connect(self._opened, signals.spider_opened)
        crawler.signals.connect(self._stopped, signals.engine_stopped)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if not (port := crawler.settings.getint("EGOR_METRICS_PORT")):
            raise NotConfigured
        return cls(crawler, crawler.settings["EGOR_METRICS_HOST"] or "127.0.0.1", port)

    def _opened(self) -> None:
        self._run = run_of(self._crawler)

    def _stopped(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _families(self, run: Run) -> Iterator[Family]:
        yield "start_time_seconds", "When this run began", [({}, self._began)]
        yield from _of_stats(dict(self._crawler.stats.get_stats()))
        yield (
            "queued_requests",
            "Requests waiting or under way in this process",
            [({}, run.fetcher.unsettled)],
        )
        yield "backlog_bytes", "Records on their way to the job", [({}, run.carrier.backlog)]
        if run.planner is not None:
            yield from _of_planner(run.planner)
        if isinstance(fetchers := getattr(run.carrier, "fetchers", None), Fetchers):
            yield from _of_fetchers(fetchers)

    def collect(self) -> Iterator["Metric"]:
        from prometheus_client import Metric

        for name, text, values in self._families(self._run) if self._run else ():
            kind = "counter" if name.endswith("_total") else "gauge"
            metric = Metric(f"egor_{name.removesuffix('_total')}", text, kind)
            for labels, value in values:
                metric.add_sample(f"egor_{name}", labels, value)
            yield metric
