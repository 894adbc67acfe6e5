"""Real agents and planners on a real Redis, in one process, with a web and a browser on paper."""

import time
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest
from scrapy.settings import Settings

from egor_scrapy.cluster.agents.agent import Agent
from egor_scrapy.cluster.agents.job_side import PlannerJob
from egor_scrapy.cluster.agents.membership import AgentSettings
from egor_scrapy.cluster.agents.messages import Beat
from egor_scrapy.cluster.redis.agent_exchange import AgentExchange
from egor_scrapy.job.protocol.messages import Report
from egor_scrapy.job.protocol.rendering import FileRequest, Need, Render
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.ownership import Share
from egor_scrapy.run.redis_client import redis_client
from tests.planner.rendering.browsing import Browsing, Paper

LEASE, TICK = 30.0, 1.0
FILE = Paper(type="text/javascript")


class PaperAgent(Browsing):
    """A real agent and planner. It answers no Task of the crawl's `stalled`."""

    def __init__(self, crawl, name):
        self._crawl, self.name, self.is_running = crawl, name, True
        writer = crawl.stack.enter_context(closing(JobWriter(crawl.folder / name)))
        writer.amend(share=writer.manifest.share or Share(name))
        planner = Planner(writer, crawl.options, Limits(delay=0, max_pages=crawl.max_pages), crawl.now)
        super().__init__(planner, self._paper)
        self._job = PlannerJob(planner, {})
        self.agent = Agent(self._job, AgentSettings(LEASE, 20 * LEASE, 2), time.time)
        self._exchange = crawl.stack.enter_context(closing(AgentExchange(crawl.client, name, LEASE)))
        self._beat, self._in_browser, self._lacking = Beat(), {}, None

    def _paper(self, url):
        return replace(self._crawl.web.get(url, FILE), files=(), lacking=self._lacking)

    def tick(self):
        crawl, planner = self._crawl, self.planner
        self.now = now = crawl.now
        self._tasks += planner.next_batch(now)
        self._job.planner_has_looked()
        for task in list(self._tasks):
            if now >= planner.ownership.lease_until:
                self._tasks.remove(task)
                planner.report(Report(Visit(task.url, 0.0), recalled=True), now)
                crawl.recalled[task.url] += 1
            elif task.url not in crawl.stalled:
                self._tasks.remove(task)
                self._begin(task)
        for url, (task, wanted, got) in list(self._in_browser.items()):
            if len(got) == len(wanted):
                del self._in_browser[url]
                self._lacking = {wanted[each.id]: each.refusal for each in got if each.refusal} or None
                assert all(each.refusal or each.reply.body.decode() == wanted[each.id] for each in got)
                crawl.lacking.setdefault(url, []).append(self._lacking)
                self.answer(task)
        self._lacking = None
        self._beat = self.agent.step(self._exchange.exchange(self._beat), sent_at=now, now=now)
        crawl.bodies += sum(
            hasattr(m, "age") and bool(m.supply.reply) for _, x in self._beat.letters for m in x.files
        )
        if self.agent.view:
            self._job.hear(self.agent.view, self.agent.peers, lease=LEASE, now=now)

    def _begin(self, task):
        if not task.held:
            self._crawl.requests.append((self.name, task.url))
        self._crawl.referers[task.url] = task.referer
        paper = self._crawl.web.get(task.url, FILE)
        if task.render < Render.IF_SCRIPTS or paper.type != "text/html":
            self.answer(task)
            return
        self._in_browser[task.url] = task, paper.files, (got := [])
        self.planner.ask(Need(task.url), None)
        for number, url in enumerate(paper.files):
            self.planner.ask(Need(task.url, FileRequest(url), number), got.append)


class Crawl:
    def __init__(self, folder, stack, redis):
        self.folder, self.stack, self.redis, self.now = folder, stack, redis, 0.0
        self.client = redis_client(Settings({"REDIS_URL": redis.url}), "paper", connect_seconds=5)
        self.agents, self.stalled, self.bodies = {}, set(), 0
        self.requests, self.lacking, self.referers, self.recalled = [], {}, {}, Counter()

    def start(self, web, seeds, *, max_pages=0, **options):
        self.web, self.max_pages, self.options = (
            web,
            max_pages,
            Options(**{"render": "always", "embeds": "any"} | options),
        )
        for name in "ab":
            inbox.post(self.folder / name, [(seed, False) for seed in seeds])
            self.join(name)

    def join(self, name):
        self.agents[name] = PaperAgent(self, name)

    def run(self, until=None, *, without=""):
        for _ in range(400):
            running = [each for each in self.agents.values() if not each.agent.is_over]
            if until() if until else not running:
                return
            self.now += TICK
            self.redis.client.delete(self.client.key("agents", "fence"))
            for agent in running:
                if agent.name not in without:
                    agent.tick()
        pytest.fail(f"the crawl hangs after {self.requests}")

    def run_for(self, ticks, **options):
        end = self.now + ticks * TICK
        self.run(lambda: self.now >= end, **options)

    def is_out(self, name, url):
        return lambda: url in self.agents[name].planner.tasks.with_fetchers
