"""The least that can be an `AgentJob`: a dictionary of URLs, and a copy of it for a disk."""

from math import inf

from egor_scrapy.cluster.agents.agent import Progress
from egor_scrapy.cluster.agents.agreement import to_take_in
from egor_scrapy.cluster.agents.mail import Parcel
from egor_scrapy.cluster.agents.membership import RunCaps
from egor_scrapy.cluster.agents.messages import CrawlRules
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.job.store.steering import steered
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.ownership import Share, owner_of
from tests.planner.simulation import Graph

_LETTER_URLS, _MOST_OUT = 3, 3


class MemoryFolder:
    delay = 0.0

    def __init__(self, world, name, seeds):
        self.world, self.name, self.seeds, self.share, self.steers = world, name, seeds, Share(name), []
        self.depths = dict.fromkeys(seeds, 0)
        self.holders = {}  # by URL: the agent that has the page

    @staticmethod
    def make_web(world):
        return Graph.random(world.rng, hosts=4, pages=world.rng.randint(4, 10), faults=False)

    def open(self, options):
        return MemoryJob(self, options)

    def steer(self, steer):
        self.steers.append(steer)

    def read(self):
        return self.depths, {url for url, holder in self.holders.items() if holder == self.name}


class MemoryJob:
    def __init__(self, folder, options):
        self._folder, self._web, self._me = folder, folder.world.web, folder.name
        self.share, self.options = folder.share, options
        self._depths, self._holders = dict(folder.depths), dict(folder.holders)
        self.caps = RunCaps(folder.world.max_pages)
        self._out, self._delivered = set(), set()  # a kill forgets what was delivered
        self._allowance = self._requests = self.edition = 0
        self.lease_until, self.for_agent = -inf, self
        self._due = None

    def _commit(self):
        folder = self._folder
        folder.share, folder.depths, folder.holders = self.share, dict(self._depths), dict(self._holders)

    def _offer(self, url, depth):
        if depth < self._depths.get(url, inf):
            self._depths[url], self._due = depth, None
            if url in self._holders:
                self._follow(url)

    def _follow(self, url):
        for link in self._web.links[url]:
            self._offer(link, self._depths[url] + 1)
        if url in self._web.redirects:
            self._offer(self._web.redirects[url], self._depths[url])

    def _due_by_owner(self):
        """Pairs of a URL and its depth, or None for a page to hand over."""
        if self._due is None:
            share, self._due = self.share, {}
            for url, depth in self._depths.items():
                owner, holder = share.owner_of(url), self._holders.get(url)
                is_untold = holder == self._me != owner and owner != owner_of(share.told, url)
                if is_untold or (not holder and depth <= self.options.depth_limit):
                    item = url, None if holder else depth
                    if item not in self._delivered and url not in self._out:
                        self._due.setdefault(owner, []).append(item)
        return self._due

    def next_batch(self, now):
        room = int(min(_MOST_OUT, self._allowance - self._requests)) - len(self._out)
        if now >= self.lease_until or room <= 0:
            return []
        due = [item for item in self._due_by_owner().get(self._me, ()) if self.share.may_fetch(item[0])]
        for url, _ in due[:room]:
            self._out.add(url)
            self._due = None
        return [Task(url, depth) for url, depth in due[:room]]

    def report(self, task, now, *, recalled=False):
        self._out.remove(task.url)
        self._due = None
        if not recalled:
            self._holders[task.url] = self._me
            self._requests += 1
            self._follow(task.url)

    def close(self):
        self._commit()

    def kill(self):
        pass

    def rules(self, theirs):
        steers = self._folder.steers
        if theirs and theirs.steers:
            steers += to_take_in(theirs.steers, steers)
        if len(steers) > self.options.steered:
            self.options, self._due = steered(self.options, steers), None
        return CrawlRules(self.options, {}, list(steers))

    def move(self, share):
        def stays(url):
            return share.owner_of(url) == self.share.owner_of(url)

        self._holders = {
            url: holder
            for url, holder in self._holders.items()
            if holder == self._me or (holder in share.members and stays(url))
        }
        self._delivered = {(url, depth) for url, depth in self._delivered if depth is not None and stays(url)}
        self.edition += 1
        self.save(share)

    def save(self, share):
        self.share, self._due = share, None
        self._commit()

    def receive(self, letters):
        for letter in letters:
            for visit in letter.visits:
                self._offer(visit.url, visit.depth)
                if visit.kind is Kind.HELD and visit.url not in self._out:
                    self._holders.setdefault(visit.url, letter.sender)
                    self._follow(visit.url)
        self.save(self.share)

    def parcel_for(self, owner):
        items = self._due_by_owner().get(owner, [])[:_LETTER_URLS]
        visits = [
            Visit(url, 0.0, kind=Kind.HELD if depth is None else Kind.LINKS, depth=self._depths[url])
            for url, depth in items
        ]

        def on_delivery():
            self._delivered.update(items)
            self._due = None

        return Parcel(visits, on_delivery)

    def has_handed_over(self):
        is_told = all(depth is not None for items in self._due_by_owner().values() for _, depth in items)
        return is_told and all(map(self.share.owns, self._out))

    def set_lease(self, until, now):
        self.lease_until = until

    def allow(self, requests):
        self._allowance = requests

    def is_idle(self):
        if is_idle := not (self._out or self._due_by_owner()):
            self._commit()
        return is_idle

    def progress(self):
        return Progress(self._requests, len(self._out), 0)

    def end(self, why):
        pass
