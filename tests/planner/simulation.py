"""A made-up web, a fetcher with no network and a virtual clock, around the real planner and store."""

import heapq
import os
import random
from collections import Counter, deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from types import SimpleNamespace

from egor_scrapy.job import bulk_merge, state
from egor_scrapy.job.protocol.messages import Report, Task
from egor_scrapy.job.repair.verify import verify
from egor_scrapy.job.store import derived_db, folder, inbox, journal, listfile, spool
from egor_scrapy.job.store.entry import Entry, to_entries
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner import breadth_first, planner, start, tasks
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.warc.write import Capture


def shrink(monkeypatch) -> None:
    """Sizes at which a few dozen URLs fill blocks, spill, and merge in the background; and no syncs."""
    monkeypatch.setattr(listfile, "BLOCK_URLS", 8)
    monkeypatch.setattr(listfile, "_MANY", 12)
    monkeypatch.setattr(listfile, "_BLOCKS_AT_ONCE", 3)
    monkeypatch.setattr(folder, "_OVERLAY_URLS", 12)
    monkeypatch.setattr(state, "_INCOMING_URLS", 25)
    monkeypatch.setattr(state, "_KNOWN_TO_INCOMING", 1)
    monkeypatch.setattr(bulk_merge, "_MANY_NEW", 3)
    monkeypatch.setattr(spool, "_CHUNK_URLS", 3)
    monkeypatch.setattr(spool, "_CHUNKS_A_GROUP", 2)
    for module in (journal, start):
        monkeypatch.setattr(module, "SEGMENT_VISITS", 15)
    monkeypatch.setattr(tasks, "_REFUSALS_AT_ONCE", 3)
    monkeypatch.setattr(tasks, "_EMPTY_DRAWS_AT_ONCE", 2)
    monkeypatch.setattr(breadth_first, "time", SimpleNamespace(thread_time=lambda: 0.0))
    monkeypatch.setattr(os, "fsync", lambda fd: None)
    unsynced = "PRAGMA synchronous = OFF;" + derived_db._PRAGMAS.replace("= NORMAL", "= OFF")
    monkeypatch.setattr(derived_db, "_PRAGMAS", unsynced)


@dataclass
class Graph:
    links: dict[str, tuple[str, ...]]
    redirects: dict[str, str] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)  # before it answers, in each run
    forbidden: set[str] = field(default_factory=set)  # by robots.txt
    closed: set[str] = field(default_factory=set)  # hosts that are put off
    latency: dict[str, float] = field(default_factory=dict)

    @classmethod
    def random(cls, rng: random.Random, *, hosts: int, pages: int, faults=True) -> "Graph":
        urls = [f"http://192.0.2.{rng.randint(1, hosts)}/p{n}" for n in range(pages)]
        graph = cls({}, latency={host_of(url): rng.choice([0.01, 0.1, 3.0]) for url in urls})
        for at, url in enumerate(urls):
            near = urls[at + 1 : at + 4] or urls
            targets = {rng.choice(rng.choice([urls, near])) for _ in range(rng.randint(2, 5))}
            graph.links[url] = tuple(sorted(targets - {url}))
            if (roll := rng.random()) < 0.12:
                graph.links[url], graph.redirects[url] = (), rng.choice(urls)
            elif faults and roll < 0.25:
                graph.failures[url] = rng.choice([1, 2, 9])
            elif faults and roll < 0.3:
                graph.forbidden.add(url)
        return graph

    def depths(self, seeds, answers: Callable[[str, int], bool]) -> dict[str, int]:
        """The model: plain breadth first, through the pages that answer. A redirect adds no depth."""
        found, queue = {}, deque((url, 0) for url in seeds)
        while queue:
            url, depth = queue.popleft()
            if url not in found:
                found[url] = depth
                if answers(url, depth):
                    queue.extend((link, depth + 1) for link in self.links[url])
                    if url in self.redirects:
                        queue.appendleft((self.redirects[url], depth))
        return found

    def answer(self, task: Task, tries: int) -> Report:
        url = task.url
        visit = Visit(url, 1e9, depth=task.depth)
        if host_of(url) in self.closed:
            visit.state, visit.reason, visit.requested = State.PENDING, Reason.ROBOTS_UNREACHABLE, False
        elif url in self.forbidden:
            visit.state, visit.reason, visit.requested = State.REFUSED, Reason.ROBOTS, False
        elif tries < self.failures.get(url, 0):
            visit.state, visit.reason, visit.retryable = State.FAILED, Reason.TIMEOUT, True
        else:
            visit.links, visit.redirect = self.links[url], self.redirects.get(url, "")
            visit.status, visit.size = 301 if visit.redirect else 200, 100
            head = (
                f"HTTP/1.1 {visit.status} \r\nContent-Type: text/html\r\nLocation: {visit.redirect}\r\n\r\n"
            )
            body = "".join(f'<a href="{link}">' for link in visit.links)
            capture = Capture(url, 1e9, task.depth, host_of(url), b"GET / HTTP/1.1\r\n\r\n")
            records, visit.digest = capture.stored(head.encode(), body.encode(), chunked=False, truncated="")
            return Report(visit, records)
        return Report(visit)


@dataclass
class Run:
    tasks: list[Task] = field(default_factory=list)  # in the order handed out
    handed_at: list[float] = field(default_factory=list)
    requests: Counter[str] = field(default_factory=Counter)
    overtook: bool = False  # whether a URL went out while a shallower one was out
    ended: str = ""


def add(job: Path, seeds) -> None:
    inbox.post(job, ((url, False) for url in seeds))


def crawl(job, graph, options=None, limits=None, *, rng=None, on_step=None, stream_size=2**30) -> Run:
    """One run. `on_step(planner, reports so far)` may end it, by giving "stop" or "crash"."""
    rng, run, now, flying, order, tries = rng or random.Random(0), Run(), 0.0, [], count(), Counter()
    with closing(JobWriter(job, stream_size=stream_size)) as writer:
        plan = planner.Planner(writer, options or writer.manifest.options, limits or Limits(), now)
        for _ in range(20_000):
            for task in plan.next_batch(now):
                run.overtook |= any(other.depth < task.depth for *_, other in flying)
                latency = graph.latency.get(host_of(task.url), 0.1) * rng.uniform(0.1, 2)
                heapq.heappush(flying, (now + latency, next(order), task))
                run.tasks.append(task)
                run.handed_at.append(now)
            assert len(flying) <= (limits or Limits()).round_size
            run.ended = plan.cap_reached(now) or ("finished" if plan.idle else "")
            if run.ended:
                assert not flying
                break
            plan.maintain(now)
            if on_step and (ended := on_step(plan, tries.total())):
                run.ended = ended
                break
            now = max(now, min(plan.wake_at, flying[0][0] if flying else plan.wake_at))
            while flying and flying[0][0] <= now:
                task = heapq.heappop(flying)[2]
                report = graph.answer(task, tries[task.url])
                tries[task.url] += 1
                run.requests.update([task.url] * report.visit.requested)
                plan.report(report, now)
        assert run.ended, "the crawl does not end, or spins without waiting"
        if run.ended != "crash":
            plan.close()
    return run


def entries(job: Path) -> dict[str, Entry]:
    blocks = state.read_job(job).known.blocks()
    return {url: entry for urls, rows in blocks for url, entry in zip(urls, to_entries(rows), strict=True)}


def fetched(job: Path) -> set[str]:
    return {url for url, entry in entries(job).items() if entry.state == State.FETCHED}


def problems(job: Path) -> list[str]:
    findings = []
    verify(job, findings.append)
    return [f"{finding.file}: {finding.what}" for finding in findings if finding.damage]


WEB = Options(scope="web")
