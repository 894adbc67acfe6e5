"""Real job folders, planners and `PlannerJob`s for the simulation, and a web with more kinds of link."""

import time
from collections import deque
from contextlib import closing
from dataclasses import dataclass, field
from math import inf

from msgspec.structs import replace

from egor_scrapy.cluster.agents.job_side import PlannerJob
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.store import steering
from egor_scrapy.job.store.entry import SITEMAP
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.orders import OrderOptions
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.recrawl.rates import Recrawl
from egor_scrapy.planner.steering import Steerer
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.outcomes import State
from egor_scrapy.rules.ownership import Share
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.pages.sitemaps import default_sitemap_url
from tests.planner.paperweb import best_first
from tests.planner.simulation import Graph, add, entries


@dataclass
class RichGraph(Graph):
    embeds: dict[str, tuple[str, ...]] = field(default_factory=dict)
    has_sitemaps: bool = False

    def add_sitemaps(self, rng):
        pages, self.has_sitemaps = list(self.links), True
        for sitemap in sorted({*map(default_sitemap_url, pages)}):
            own = [url for url in pages if host_of(url) == host_of(sitemap)]
            self.links[sitemap] = tuple(sorted({rng.choice(own), rng.choice(own)}))

    def depths(self, seeds, answers):
        found, queue = {}, deque((url, 0) for url in seeds)
        while queue:
            url, depth = queue.popleft()
            if url not in found and answers(url, found.setdefault(url, depth)):
                level, deeper = [*self.embeds.get(url, ())], [*self.links[url]]
                if url in self.redirects:
                    level.append(self.redirects[url])
                if url.endswith(".xml"):
                    level, deeper = deeper, []
                elif self.has_sitemaps:
                    deeper.append(default_sitemap_url(url))
                queue.extendleft((each, depth) for each in level)
                queue.extend((each, depth + 1) for each in deeper)
        return found

    def answer(self, task, tries):
        report = super().answer(task, tries)
        report.visit.embeds = self.embeds.get(task.url, ())
        report.visit.flags |= SITEMAP * task.url.endswith(".xml")
        return report


class RealFolder:
    """It needs a `root`, the folder to be made in."""

    delay, recrawl = 0.4, ""

    def __init__(self, world, name, seeds):
        self.world, self.name, self.seeds, self.path = world, name, seeds, self.root / name
        with closing(JobWriter(self.path)) as writer:
            writer.amend(share=Share(name))
        add(self.path, seeds)

    @staticmethod
    def make_web(world):
        rng = world.rng
        web = RichGraph.random(rng, hosts=5, pages=rng.randint(12, 24), faults=False)
        pages = [url for url in web.links if url not in web.redirects]
        web.embeds = {url: (rng.choice(pages),) for url in rng.sample(pages, 2)}
        if world.chance(0.3):
            web.add_sitemaps(rng)
        scope = rng.choice(["web", "web", "host"])
        world.options = replace(world.options, scope=scope, sitemaps=web.has_sitemaps)
        world.crawl_delays[host_of(rng.choice(pages))] = 2.5
        world.is_best_first = world.chance(0.35)
        return web

    @property
    def steers(self):
        return steering.read_steering(self.path)

    def open(self, options):
        return RealJob(self, options)

    def steer(self, steer):
        steering.append(self.path, steer)

    def read(self):
        found = entries(self.path)
        held = {url for url, entry in found.items() if entry.state == State.FETCHED}
        return {url: entry.depth for url, entry in found.items()}, held


class RealJob:
    """It calls the planner in the order of `PlannerThread`."""

    def __init__(self, folder, options):
        self._world, self._path = folder.world, folder.path
        world, rng = folder.world, folder.world.rng
        limits = Limits(
            delay=folder.delay,
            max_lag=rng.choice([0, 2, inf]),
            round_size=rng.choice([2, 5, 1000]),
            max_pages=world.max_pages,
            selection=best_first("backlinks", OrderOptions()) if world.is_best_first else None,
            recrawl=Recrawl(folder.recrawl, clock=time.time),
        )
        self._writer = JobWriter(self._path)
        self._planner = Planner(self._writer, steering.steered(options, folder.steers), limits, world.now)
        self._steerer, self.for_agent = Steerer(self._planner), PlannerJob(self._planner, {})

    @property
    def edition(self):
        return self._planner.tasks.edition

    @property
    def lease_until(self):
        return self._planner.ownership.lease_until

    def next_batch(self, now):
        self._steerer.poll(now, lambda: None)
        batch = self._planner.next_batch(now)
        self.for_agent.planner_has_looked()
        self._planner.maintain(now)
        return batch

    def report(self, task, now, *, recalled=False):
        if recalled:
            report = Report(Visit(task.url, now), recalled=True)
        else:
            report = self._world.web.answer(task, 0)
            report.visit.time = now
            report.visit.pause = report.visit.crawl_delay = self._world.crawl_delays.get(host_of(task.url), 0)
        self._planner.report(report, now)

    def close(self):
        self._planner.next_batch(self._world.now)
        self._planner.close()
        self._writer.close()

    def kill(self):
        self._writer.close()  # as it was last committed
