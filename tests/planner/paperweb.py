"""A web that is only a table of links, and a fetcher for it that runs a real planner on a made-up clock."""

import heapq
import random
from collections import defaultdict
from contextlib import closing
from functools import partial

from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.best_first import BestFirst
from egor_scrapy.planner.orders import OrderOptions
from egor_scrapy.planner.orders.page_text import PageTextReader
from egor_scrapy.planner.orders.registry import make_order
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.urls import host_of


def url(site, page=0):
    return f"http://10.0.0.{site + 1}/{page or ''}"


def generated(sites, pages, seed=1):
    """A tree on each site, and links to popular pages, which sit anywhere in it."""
    rng, links = random.Random(seed), {}
    for site in range(sites):
        for page in range(pages):
            children = [url(site, n) for n in range(3 * page + 1, min(3 * page + 4, pages))]
            where = [site] * 4 + [rng.randrange(sites)]
            popular = [url(s, (int(pages * rng.random() ** 3) * 7919 + pages // 2) % pages) for s in where]
            links[url(site, page)] = sorted({*children, *popular} - {url(site, page)})
    return links


def best_first(order, options=None):
    made = make_order(order, options or OrderOptions())
    return partial(BestFirst, order=made, link_text_of=lambda job: PageTextReader(job).link_text)


def crawl(job, links, seeds, order, *, options=None, given=None, seconds=None, answer=None, **limits):
    """When each request ended, and its URL. A host answers one at a time, in its `seconds` or else in 0.1.

    `answer` may change a Visit before it is reported.
    """
    if order != "breadth":
        limits["selection"] = best_first(order, given)
    if seeds:
        inbox.post(job, [(seed, False) for seed in seeds])
    now, free, coming, requests = 0.0, defaultdict(float), [], []
    with closing(JobWriter(job)) as writer:
        planner = Planner(writer, options or Options(scope="web"), Limits(**limits), now)
        while True:
            for task in planner.next_batch(now):
                host = host_of(task.url)
                free[host] = max(free[host], now) + (seconds or {}).get(host, 0.1)
                heapq.heappush(coming, (free[host], task.url))
            if planner.cap_reached(now) or planner.order.idle:
                break
            soonest = min(coming[0][0] if coming else 1e9, planner.order.wake_at, planner.tasks.next_retry)
            assert now <= soonest < 1e9, "the crawl is stuck"
            now = soonest
            while coming and coming[0][0] <= now:
                visit = Visit(asked := heapq.heappop(coming)[1], now, status=200, links=tuple(links[asked]))
                if answer:
                    answer(visit, planner)
                requests += [(now, asked)] * visit.requested
                planner.report(Report(visit), now)
        assert not coming
        planner.close()
    return requests


def crawled(*arguments, **named):
    return [asked for _, asked in crawl(*arguments, **named)]
