"""A cluster in one thread: the real sessions and Dispatcher, with made-up time, Redis, disk and web.

A seed chooses who takes each step, how long it takes, and what goes wrong.
"""

from collections import deque
from itertools import count
from math import inf
from random import Random

from egor_scrapy.cluster.host_assignment import Dispatcher
from egor_scrapy.cluster.redis.fetcher_session import FetcherSession, heartbeat_seconds
from egor_scrapy.cluster.redis.planner_sessions import PlannerSessions
from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.protocol.wire import Results
from egor_scrapy.job.store.manifest import Leases
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.urls import host_of

LEASE, DELAY = 4.0, 0.6
URLS = [f"http://10.0.0.{host}/{page}" for page in range(4) for host in range(3)]
_LONGEST_REPLY = LEASE / 4  # what is left of a lease when the last request may start
_FAULTS_UNTIL, _TIME_LIMIT = 15.0, 300.0


class Planner:
    def __init__(self, world):
        self.world, self.epoch, self.frozen_until = world, str(next(world.names)), 0.0
        self.dispatcher = Dispatcher(lambda _: DELAY)
        self.sessions = PlannerSessions(self.dispatcher, self.epoch, LEASE, world.leases, world.now)
        self.unsaved, self.out, self.unsent = [], set(), deque()
        self.read = 0  # entries at the head of the stream, which are not yet acknowledged
        self.began = None

    def step(self):
        world, sessions, now = self.world, self.sessions, self.world.now
        world.announcement = self.epoch
        if world.results is None:
            world.results, self.read = [], 0
        for message in world.results[self.read : self.read + world.random.randint(0, 12)]:
            self.read += 1
            reports, is_current = sessions.receive(message, now)
            for url in (report.visit.url for report in reports):
                if is_current:
                    assert url in self.out, f"{url} would be stored twice"
                    self.out.remove(url)
                    self.unsaved.append(url)
                elif url not in world.stored + self.unsaved:
                    assert self.began is None, "a page of the last run came after this one began"
                    self.unsaved.append(url)
        if self.read == len(world.results):
            sessions.expire(now)
        if world.chance(0.4):
            self._save()
        self._hand_out()
        self.unsent += sessions.outgoing(now)
        for name, message in world.deliver(self.unsent):
            if name in world.work:
                world.work[name].append(message)

    def _save(self):
        world, checkpoint = self.world, self.sessions.checkpoint()
        world.stored, world.leases, self.unsaved = world.stored + self.unsaved, checkpoint.leases, []
        self.sessions.on_saved(checkpoint)
        if world.chance(0.7):  # it may die between the commit and this
            world.results, self.read = world.results[self.read :], 0
        if self.began is None and not self.sessions.awaits_earlier:
            self.began = world.now

    def _hand_out(self):
        world = self.world
        if self.began is not None and world.chance(0.5):
            due = [url for url in URLS if url not in self.out and url not in world.stored + self.unsaved][:2]
            self.out.update(due)
            self.dispatcher.add([Task(url, 0, wait=max(self.began + DELAY - world.now, 0)) for url in due])
        for fetcher, batch in self.dispatcher.hand_out(world.now).items():
            self.sessions.give(fetcher, batch)


class Fetcher:
    def __init__(self, world):
        self.world, self.name, self.frozen_until = world, f"f{next(world.names)}", 0.0
        self.session, self.numbers, self.unsent = None, count(1), deque()
        self.tasks, self.flying, self.ready_at, self.beat_at = [], {}, {}, 0.0

    def step(self):
        world, now = self.world, self.world.now
        if self.session is None and world.announcement and not self.unsent:
            self.session = world.session(
                world.announcement, self.name, next(self.numbers), lease=LEASE, now=now
            )
            world.work[self.session.name] = deque()
        if self.session is not None:
            self._start_requests()  # first, as a fetcher that wakes may do
            self._read_messages()
            self._report()
        for message in world.deliver(self.unsent):
            if world.results is not None:
                world.results.append(message)

    def _start_requests(self):
        world = self.world
        for task in list(self.tasks):
            host = host_of(task.url)
            is_ready = host not in self.flying and world.now >= self.ready_at.get(host, 0)
            if is_ready and self.session.holds(world.now):
                self.tasks.remove(task)
                self.flying[host] = task.url, world.request(host)

    def _read_messages(self):
        world, session = self.world, self.session
        work = world.work.setdefault(session.name, deque())
        while work and world.chance(0.9):
            for task in session.receive(work.popleft(), world.now):
                host = host_of(task.url)
                self.ready_at[host] = max(self.ready_at.get(host, 0), world.now + task.wait)
                self.tasks.append(task)
        if world.announcement not in (None, session.epoch) and world.chance(0.3):
            session.end("there is another planner")

    def _report(self):
        now, session, reports = self.world.now, self.session, []
        for host, (url, ends) in list(self.flying.items()):
            if ends <= now:
                del self.flying[host]
                self.ready_at[host] = max(self.ready_at.get(host, 0), now + DELAY)
                reports.append(Report(Visit(url, now), b"records"))
        if last := not (session.holds(now) or self.flying):
            self.session, self.tasks = None, []
            del self.world.work[session.name]
        if reports or last or now >= self.beat_at:
            self.beat_at = now + heartbeat_seconds(LEASE)
            self.unsent.append(session.next_message(Results(reports), now, last=last))


class World:
    def __init__(self, seed, *, faults=True, session=FetcherSession):
        self.random, self.names, self.session, self.now = Random(seed), count(), session, 0.0
        self.announcement, self.results, self.work = None, None, {}  # Redis
        self.stored, self.leases = [], Leases()  # the job
        self.answered, self.requests = {}, 0  # the web
        self.fault_rate = self.random.choice([0.01, 0.03, 0.08]) if faults else 0.0
        self.actors = [Planner(self), *(Fetcher(self) for _ in range(self.random.randint(1, 3)))]

    def chance(self, share):
        return self.random.random() < share

    def goes_wrong(self):
        return self.now < _FAULTS_UNTIL and self.chance(self.fault_rate)

    def deliver(self, unsent):
        """Messages leave in order. They may be late, come twice or be lost."""
        while unsent and self.chance(0.9):
            if not self.goes_wrong():
                yield unsent.popleft()
            elif self.chance(0.5):
                yield unsent[0]
            else:
                unsent.popleft()

    def request(self, host):
        pause = self.now - self.answered.get(host, -inf)
        assert pause >= 0, f"two requests at once to {host}"
        assert pause >= DELAY - 1e-9, f"the delay of {host} was cut to {pause}"
        self.requests += 1
        self.answered[host] = self.now + self.random.random() ** 3 * _LONGEST_REPLY
        return self.answered[host]

    def _do_harm(self):
        harm, place = self.random.random(), self.random.randrange(len(self.actors))
        if harm < 0.45:
            self.actors[place].frozen_until = self.now + self.random.uniform(0, 2 * LEASE)
        elif harm < 0.85:  # killed, and started again
            self.actors[place] = type(self.actors[place])(self)
            self.actors[place].frozen_until = self.now + self.random.uniform(0, LEASE) * self.chance(0.5)
        else:
            self.announcement, self.results, self.work = None, None, {}

    def run(self):
        while len(self.stored) < len(URLS):
            self.now += self.random.random() * 0.1
            assert self.now < _TIME_LIMIT, "the crawl does not end"
            if self.goes_wrong():
                self._do_harm()
            if (actor := self.random.choice(self.actors)).frozen_until <= self.now:
                actor.step()
        assert sorted(self.stored) == sorted(URLS)
        return self
