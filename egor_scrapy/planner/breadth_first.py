"""Breadth first, without letting one slow host hold up the others.

URLs no deeper than `level` may be handed out. Each origin that has some gets a share, and another as it
works that off, so there is no barrier inside a level. The level rises when its URLs are done, or when an
idle origin has waited `max_lag` for the next. An origin that still has shallower URLs is then behind: it
goes on at its own pace, with its backlog on disk, and no level waits for it until it has caught up.

Once a spider gives a Request a priority, levels and shares hold nothing back: the fetcher's queues choose.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf

from egor_scrapy.planner.tasks import Limits, Tasks
from egor_scrapy.rules.urls import origin_of

_FIRST_SHARE, _LEAST_SHARE, _LARGEST_SHARE = 16, 4, 512


@dataclass(slots=True)
class _OriginShare:
    depth: int  # where its latest URLs began
    size: int = _FIRST_SHARE
    out: int = 0
    drawn_at: float = -inf
    exhausted: bool = False  # it had no more at this level when last asked


class BreadthFirst:
    def __init__(self, tasks: Tasks, limits: Limits) -> None:
        self.level = 0
        self.wake_at = inf
        self._tasks, self._state, self._known = tasks, tasks.state, tasks.state.known
        self._max_lag = limits.max_lag
        self._most_origins = max(limits.round_size // _LEAST_SHARE, 1)
        self._active: dict[str, _OriginShare] = {}
        self._wanting_more: dict[str, _OriginShare] = {}  # active origins that want more, in turn
        self._sweep: str | None = ""  # the origin that a pass over the list has come to
        self._sweep_again = False
        self._lately_done = 0
        self._waiting_since: float | None = None
        self._rest_until = self._next_probe = -inf

    @property
    def idle(self) -> bool:
        """After `select`: whether there is nothing more to fetch."""
        return not self._active

    def done(self, url: str) -> None:
        share = self._active[origin := origin_of(url)]
        share.out -= 1
        self._lately_done += 1
        if share.out <= share.size // 2 or self._tasks.has_priorities:
            self._wanting_more[origin] = share

    def select(self, now: float) -> None:
        """Hand out as many URLs as there is room for."""
        if self._tasks.edition:
            self.level = min(self.level, self._tasks.depth_limit)
        self._feed(now)
        if self._active and now < self._rest_until:
            self.wake_at = self._rest_until
        else:
            self._look_further(now)
        if self._tasks.must_yield:
            self.wake_at = now

    def _look_further(self, now: float) -> None:
        self.wake_at = inf
        began = time.thread_time()
        while self._find_origins(now) or self._next_level(now):
            pass
        # Merges and sweeps cost more as the job grows. In a busy crawl they get a fifth of the time.
        self._rest_until = now + min(self._lately_done, 5) * (time.thread_time() - began)
        self._lately_done = 0

    def _find_origins(self, now: float) -> bool:
        """Start origins that have URLs at this level. Returns whether to look again at once."""
        self._state.merge(self.level)
        if self._known.least_new_due <= self.level:
            self._sweep_again = True
            if self._max_lag == inf:
                self.level = self._known.least_new_due
        self._known.clear_new_due()
        if self._sweep is None and self._sweep_again:
            self._sweep, self._sweep_again = "", False
        if self._sweep is None or len(self._active) > 0.9 * self._most_origins:
            return False
        for origin in self._known.due_origins(self._sweep, self.level):
            if not self._tasks.is_closed(origin):
                if origin not in self._active and len(self._active) == self._most_origins:
                    break
                share = self._active.setdefault(origin, _OriginShare(self.level))
                share.exhausted = False
                if share.out <= share.size // 2:
                    self._wanting_more[origin] = share
            self._sweep = origin
        else:
            self._sweep = None
        self._feed(now)
        return self._sweep is not None or self._sweep_again

    def _feed(self, now: float) -> None:
        tasks = self._tasks
        fair = max((tasks.room + len(self._state.out)) // max(len(self._active), 1), 1)
        for origin, share in self._in_turn():
            if self._sweep is not None and share.drawn_at > -inf:
                # More origins are due than fit at once, so this one has had its turn.
                self._sweep_again |= not share.exhausted
            elif not share.exhausted:
                if tasks.room > 0:
                    self._draw(origin, share, fair, now)
                if not (share.out or share.exhausted):
                    continue  # it waits for room
            del self._wanting_more[origin]
            if not share.out:
                del self._active[origin]

    def _in_turn(self) -> Iterator[tuple[str, _OriginShare]]:
        """Origins that are past a cap come last: refusing their backlog must not keep others waiting."""
        capped = []
        for origin, share in list(self._wanting_more.items()):
            if self._tasks.room > 0 and self._tasks.is_past_cap(origin):
                capped.append((origin, share))
            else:
                yield origin, share
        yield from capped

    def _draw(self, origin: str, share: _OriginShare, fair: int, now: float) -> None:
        # A share is about a second's work, within bounds.
        if now - share.drawn_at < 0.5:
            share.size = min(share.size * 2, _LARGEST_SHARE)
        elif 10 < now - share.drawn_at < inf:
            share.size = max(share.size // 2, _LEAST_SHARE)
        share.size = fair if self._tasks.has_priorities else min(share.size, fair)
        depths, share.exhausted = self._tasks.draw(
            origin, self.level, min(share.size - share.out, self._tasks.room)
        )
        if depths:
            share.depth, share.drawn_at = depths[0], now
            share.out += len(depths)

    def _next_level(self, now: float) -> bool:
        if self._sweep is not None or self.level >= self._tasks.depth_limit:
            return False
        if self._active and not (self._tasks.has_priorities or self._may_leave_behind(now)):
            return False
        level = min(self._known.tally.next_due_depth(self.level), self._state.least_unmerged)
        if level > self._tasks.depth_limit:
            self._waiting_since, self.wake_at = None, inf  # nobody was waiting after all
            return False
        self.level, self._waiting_since, self._next_probe = level, None, -inf
        self._sweep_again = True
        return True

    def _may_leave_behind(self, now: float) -> bool:
        if self._max_lag == inf:
            return False
        if all(share.depth < self.level for share in self._active.values()):
            return self._idle_origin_waits()
        if self._waiting_since is None and now >= self._next_probe:
            began = time.thread_time()
            self._waiting_since = now if self._idle_origin_waits() else None
            self._next_probe = now + max(self._max_lag / 20, 0.02, 50 * (time.thread_time() - began))
        self.wake_at = (
            self._next_probe if self._waiting_since is None else self._waiting_since + self._max_lag
        )
        return self._waiting_since is not None and now >= self.wake_at

    def _idle_origin_waits(self) -> bool:
        """Whether an idle origin has deeper URLs."""
        self._state.merge(self.level + 1)
        return self._state.least_unmerged <= self._tasks.depth_limit or any(
            origin not in self._active and not self._tasks.is_closed(origin)
            for origin in self._known.due_origins("", self._tasks.depth_limit)
        )
