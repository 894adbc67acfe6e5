"""Best first: each round is the best of the waiting URLs, by an order.

Nothing here is saved. The graph and the order's state are read from the Visits, and what waits is drawn
from the known list, so any run of a job may use any order. Invariant, after `_take_due`: each URL that
this run may still fetch is out, or is waiting in the frontier with its present entry.
"""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice, takewhile
from math import inf

import numpy as np

from egor_scrapy.job.store.entry import COLUMNS, NOT_DUE, SEED, sitemap_rows, to_entries, to_rows
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.planner.orders.frontier import Frontier, ReadLinkText, round_size
from egor_scrapy.planner.orders.graph import Column, Ids
from egor_scrapy.planner.orders.order import Order
from egor_scrapy.planner.orders.rounds import Rounds
from egor_scrapy.planner.tasks import Limits, Tasks
from egor_scrapy.rules.urls import origin_of

logger = logging.getLogger(__name__)

# Scoring gets this share of the run's time, after a start on credit. The rest of a fifth is for the graph.
_SCORING_SHARE, _CREDIT_SECONDS = 0.08, 0.1
_AT_ONCE = 4096
_QUICKLY_READ = 5_000  # Visits
_URGENT_SITEMAPS = 8  # of those found together: an index of thousands must not keep every page waiting


class BestFirst:
    def __init__(
        self, tasks: Tasks, limits: Limits, *, order: Order, link_text_of: Callable[[JobFiles], ReadLinkText]
    ) -> None:
        self.level = 0  # the depth of the latest URL, to show
        self.wake_at = inf
        self._tasks, self._state, self._known, self._limits = tasks, tasks.state, tasks.state.known, limits
        self._journal = tasks.state.job.journal
        self._frontier = Frontier(order, link_text_of(tasks.state.job))
        self._graph = self._frontier.graph
        self._entries = Column(COLUMNS)
        self._rounds = Rounds(limits.max_lag)
        self._host_of: dict[str, int] = {}  # for the URLs that are out
        self._ranking: Iterator[tuple[int, int]] = iter(())  # host and id of what is not yet picked
        self._hosts_waiting = 0
        self._stale = True  # whether URLs have come since the ranking
        self._awaits_budget = False  # an agent's comes a part at a time
        self._began: float | None = None
        self._scoring_seconds = self._graph_seconds = 0.0
        self._unseen = 1
        if self._journal.next_serial > _QUICKLY_READ:
            logger.info("Reading the links of %s visits, to rank by them", f"{self._journal.next_serial:,}")
        self._see_visits()

    @property
    def idle(self) -> bool:
        """After `select`: whether there is nothing more to fetch."""
        return not (self._rounds.parts or self._awaits_budget)

    def done(self, url: str) -> None:
        self._rounds.done(self._host_of.pop(url))

    def select(self, now: float) -> None:
        """Hand out as many URLs as there is room for."""
        if self._began is None:
            self._began = now
        rank_at = inf
        self._feed(now)
        while not self._rounds.awaited and self._tasks.budget_left > 0:
            rank_at = self._began + (self._scoring_seconds - _CREDIT_SECONDS) / _SCORING_SHARE
            # While scoring is over its share of the time, rounds go on down the last ranking.
            if self._has_news and now >= rank_at:
                self._rank()
            if not self._begin_round(now):
                if self._rounds.parts or not self._has_news:
                    break
                self._rank(hurried=True)
            self._feed(now)
        self._awaits_budget = self._tasks.budget_left <= 0 and not self._rounds.parts and self._has_waiting()
        resting = self._has_news and not self._rounds.awaited and self._tasks.budget_left > 0
        self.wake_at = rank_at if resting else self._rounds.leave_at
        if self._tasks.must_yield:
            self.wake_at = now

    @property
    def _has_news(self) -> bool:
        return (
            self._stale
            or self._unseen < self._journal.next_serial
            or min(self._known.least_new_due, self._state.least_unmerged) < NOT_DUE
        )

    def _has_waiting(self) -> bool:
        self._state.merge()
        self._take_new_due()
        return bool(self._frontier.waiting.any())

    def _see_visits(self) -> None:
        for _, visit in self._journal.visits(self._unseen):
            self._frontier.see(visit)
        self._unseen = self._journal.next_serial

    def _take_due(self) -> None:
        self._known.clear_new_due()
        self._stale = True
        for origin in list(self._known.due_origins("", self._tasks.depth_limit)):
            while drawn := self._tasks.due(origin, self._tasks.depth_limit, _AT_ONCE):
                ids, rows = self._graph.ids(list(drawn)), to_rows(drawn.values())
                self._entries.first(len(self._graph))[ids] = rows
                is_sitemap = sitemap_rows(rows)
                hops = np.where(is_sitemap, is_sitemap.cumsum() <= _URGENT_SITEMAPS, rows["hops"])
                self._frontier.add(ids, rows["depth"], urgent=(rows["flags"] & SEED | hops) > 0)

    def _rank(self, *, hurried: bool = False) -> None:
        self._state.merge()
        began = time.thread_time()
        self._see_visits()
        self._take_due()
        self._hosts_waiting = self._frontier.hosts_waiting()
        ready = time.thread_time()
        ids: Ids = np.flatnonzero(self._frontier.waiting)
        if not (hurried and len(ids) <= self._round_size):
            ids = self._frontier.best_first(self._round_size)
        self._rounds.unpick(hosts_waiting=self._hosts_waiting)
        self._ranking, self._stale = self._with_hosts(ids), False
        self._graph_seconds += ready - began
        self._scoring_seconds += time.thread_time() - ready
        seconds = self._graph_seconds + self._scoring_seconds
        logger.debug("Ranked %d URLs. Ranking has taken %.3f s in this run", len(ids), seconds)

    def _with_hosts(self, ids: Ids) -> Iterator[tuple[int, int]]:
        for at in range(0, len(ids), _AT_ONCE):
            part = ids[at : at + _AT_ONCE]
            yield from zip(self._graph.hosts[part].tolist(), part.tolist(), strict=True)

    @property
    def _round_size(self) -> int:
        pages, hosts, limits = self._frontier.pages, self._hosts_waiting, self._limits
        size = round_size(pages=pages, hosts=hosts, budget=limits.max_pages, most=limits.round_size)
        return int(min(size, self._tasks.budget_left))

    def _begin_round(self, now: float) -> bool:
        """Returns whether any URL was left. Hosts that are behind get what ranks above the round's last."""
        began, room, picked = time.thread_time(), self._round_size, False
        for host, url in self._ranking:
            picked = True
            if not (room := room - self._rounds.pick(host, url)):
                break
        if picked:
            self._rounds.begin(now, hosts_waiting=self._hosts_waiting)
        self._scoring_seconds += time.thread_time() - began
        return picked

    def _take_new_due(self) -> None:
        if self._known.least_new_due < NOT_DUE:
            self._see_visits()  # first, so that ids follow the order in which URLs were found
            self._take_due()

    def _feed(self, now: float) -> None:
        self._take_new_due()
        if not self._tasks.must_yield:
            self._rounds.feed(now, self._hand_out, capacity=self._tasks.room + len(self._state.out))

    def _hand_out(self, queue: deque[int], most: int) -> int:
        handed, urls = 0, self._graph.urls
        while queue and (room := min(most - handed, self._tasks.room)) > 0:
            origin, host = origin_of(urls[queue[0]]), int(self._graph.hosts[queue[0]])
            ids = list(takewhile(lambda n: urls[n].startswith(origin), islice(queue, room)))  # noqa: B023
            entries = to_entries(self._entries.first(len(urls))[ids])
            taken, out = self._tasks.take(origin, [(urls[n], e) for n, e in zip(ids, entries, strict=True)])
            self._frontier.waiting[[queue.popleft() for _ in range(taken)]] = False
            self._host_of.update(dict.fromkeys(out, host))
            self.level, handed = entries[0].depth, handed + len(out)
            if taken < len(ids):
                break
        return handed
