"""Choosing the carrier for a run that has the planner."""

import time
from collections.abc import Callable
from functools import partial

from scrapy.crawler import Crawler

from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.planner_thread import DirectCarrier
from egor_scrapy.cluster.workers import WorkerPool
from egor_scrapy.job.protocol.carrier import Carrier
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.progress import ProgressTracker
from egor_scrapy.planner.steering import Steerer
from egor_scrapy.run import relay, worker
from egor_scrapy.run.config.config import Config
from egor_scrapy.run.signals import DISPLAY_WANTED


def _tracker(
    crawler: Crawler,
    config: Config,
    planner: Planner,
    dispatcher: Dispatcher,
    steerer: Steerer,
    more_stalls: dict[str, Callable[[], bool]],
) -> ProgressTracker:
    def is_quiet() -> bool:
        clock = time.localtime()
        return bool(config["EGOR_QUIET_HOURS"].left(clock.tm_hour * 3600 + clock.tm_min * 60 + clock.tm_sec))

    def awaits_last_run() -> bool:
        return bool(not planner.takeover.is_done and planner.job.manifest.leases.sessions)

    stalls = {
        "`egor resume`": lambda: steerer.directions.paused,
        "the end of the quiet hours": is_quiet,
        "the last run's fetchers to stop": awaits_last_run,
        "more seeds": lambda: config["EGOR_STAY"] and planner.finished,
        "a fetcher": lambda: dispatcher.is_waiting,
        **more_stalls,
    }
    answers = crawler.signals.send_catch_log(DISPLAY_WANTED)
    display = next((answer for _, answer in answers if callable(answer)), None)
    return ProgressTracker(
        planner, planner.limits, obeys_robots=config["ROBOTSTXT_OBEY"], stalls=stalls, display=display
    )


def planner_carrier(crawler: Crawler, config: Config, planner: Planner, settings: FetcherSettings) -> Carrier:
    dispatcher = Dispatcher(planner.limits.delay_of)  # it stays empty if this process does the fetching
    agent, stalls = None, {}
    if config.is_agent:
        from egor_scrapy.run.agent import redis_agent

        agent, news = redis_agent(crawler.settings, config, planner)
        stalls["the other agents"] = lambda: bool(news.waiting_for) or (planner.idle and not planner.finished)
    tracker = _tracker(crawler, config, planner, dispatcher, steerer := Steerer(planner), stalls)
    direct = DirectCarrier(planner, tracker, steerer, stay=config["EGOR_STAY"], agent=agent)
    if config.uses_redis:
        from egor_scrapy.run.redis_planner import redis_planner_side  # the Redis libraries are slow to import

        return redis_planner_side(crawler, config, direct, dispatcher, settings)
    if config["EGOR_WORKERS"] == 1:
        return direct
    return WorkerPool(
        direct,
        dispatcher,
        partial(relay.receive, crawler, from_child=True),
        count=config["EGOR_WORKERS"],
        module=worker.__name__,
        spec=worker.pickled_spec(crawler, settings, is_agent=config.is_agent),
    )
