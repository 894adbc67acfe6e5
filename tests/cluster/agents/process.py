"""One agent's process on a virtual clock: the real `Agent`, the loop that drives it, and a fetcher."""

from math import inf

from egor_scrapy.cluster.agents.messages import Beat
from egor_scrapy.fetcher.lease import Lease


class Process:
    def __init__(self, world, folder):
        self.world, self.folder, self.name = world, folder, folder.name
        self.job = folder.open(world.options_for(folder))
        self.agent = world.agent_class(self.job.for_agent, world.settings, lambda: world.now)
        self.wake_at, self.cut_off_until = world.now, -inf
        self.pace = world.rng.choice([0.3, 0.5, 1.0])
        self.requests = self.told = 0  # those that it has sent, and those that Redis has heard of
        self._lease, self._edition = Lease(), self.job.edition
        self._queue, self._flying, self._ready_at, self._answered = [], {}, {}, 0
        self.must_stop, self.checked = False, (None, -inf)
        self.steps = self._live()

    def is_permitted(self, url):
        share = self.job.for_agent.share
        return self.world.now < self.job.lease_until and share.owns(url) and share.may_fetch(url)

    def _live(self):
        """It yields wherever time may pass, so a fault may strike on either way of an exchange."""
        world, agent, beat, told = self.world, self.agent, Beat(), 0
        while not (agent.is_over or self.must_stop):
            sent_at = world.now
            if world.chance(0.2):
                yield
            if (reading := world.exchange(self, beat)) is not None:
                self.told = told
            if world.chance(0.4):
                yield
            self._fetch()
            if reading is not None and not world.loses_answer():
                beat, told = agent.step(reading, sent_at=sent_at, now=world.now), self._answered
                world.check_owners(self)
            agent.watch_lease(world.now)
            self._follow_directions()
            yield
        self._recall()
        while self._flying:
            self._take_replies()
            yield
        if world.exchange(self, agent.farewell(world.now)) is not None:
            self.told = self._answered
        self.job.close()

    def _recall(self):
        for task in self._queue:
            self.job.report(task, self.world.now, recalled=True)
        self._queue = []

    def _follow_directions(self):
        self._lease.renew(self.job.lease_until, self.world.now)
        if self._edition != self.job.edition or not self._lease.holds(self.world.now):
            self._edition = self.job.edition
            self._recall()
            self._lease.mend()

    def _take_replies(self):
        world = self.world
        for host, (due, task) in list(self._flying.items()):
            if due <= world.now:
                del self._flying[host]
                self._answered += 1
                self._ready_at[host] = world.now + world.delay_of(host)
                self.job.report(task, world.now)

    def _fetch(self):
        world, now = self.world, self.world.now
        self._take_replies()
        for task in self.job.next_batch(now):
            host = world.hosts[task.url]
            self._ready_at[host] = max(self._ready_at.get(host, -inf), now + task.wait)
            self._queue.append(task)
        self._follow_directions()
        for task in list(self._queue):
            if (host := world.hosts[task.url]) not in self._flying and now >= self._ready_at[host]:
                self._queue.remove(task)
                self._flying[host] = world.request(self, task.url), task
                self.requests += 1
