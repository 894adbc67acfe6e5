"""Which fetcher gets which host. It does no I/O and is told the time.

Invariant: all of a host's Tasks that are out are with one fetcher, and a fetcher that takes a host over
is told to wait one full delay from the time that the last one gave it up.

Hosts are placed in groups: by address once a Visit has shown it, and until then by registered domain. A
group goes to the fetcher that ranks first for it (rendezvous hashing) among those with less than a fair
load, so it tends to stay where its robots.txt, cookies and connections are.
"""

from collections import Counter, OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil, inf

from egor_scrapy.job.protocol.messages import Batch, Care, Report, Task
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.domains import registered_domain
from egor_scrapy.rules.ownership import rank
from egor_scrapy.rules.urls import host_of
from egor_scrapy.rules.waits import NO_WAIT, HostWait

_IDLE_HOSTS = 50_000


@dataclass(slots=True, eq=False)
class _AssignedHost:
    key: str  # of the group that it should be in
    group: str = ""  # of the one that it is in, while it has Tasks
    fetcher: str = ""  # that has it, or had it last
    out: dict[str, Task] = field(default_factory=dict)
    held: Batch = field(default_factory=list)  # until there is a fetcher, or until `out` is back
    has_address: bool = False
    last_reply: float = -inf  # or when its fetcher was lost, as a request may have been under way
    wait: HostWait = NO_WAIT


@dataclass(slots=True)
class _Group:
    fetcher: str = ""
    hosts: int = 0


class Dispatcher:
    def __init__(self, delay_of: Callable[[str], float]) -> None:
        self._delay_of = delay_of
        self._load: Counter[str] = Counter()  # groups, for each live fetcher
        self._groups: dict[str, _Group] = {}
        self._busy: dict[str, _AssignedHost] = {}
        self._idle: OrderedDict[str, _AssignedHost] = OrderedDict()
        self._to_place: dict[str, _AssignedHost] = {}
        self._started: set[str] = set()  # of the Tasks that are out, those that were announced

    @property
    def is_waiting(self) -> bool:
        """Whether there is work, and no fetcher for it."""
        return bool(self._busy) and not self._load

    def hosts_of(self, fetcher: str) -> list[str]:
        return [name for name, host in self._busy.items() if host.fetcher == fetcher and host.out]

    def hosts_by_fetcher(self) -> dict[str, list[str]]:
        hosts: dict[str, list[str]] = {fetcher: [] for fetcher in self._load}
        for name, host in self._busy.items():
            if host.out:
                hosts[host.fetcher].append(name)
        return hosts

    def join(self, fetcher: str) -> None:
        self._load[fetcher] = 0

    def leave(self, fetcher: str, now: float, *, died: bool = False) -> None:
        """The fetcher can make no more requests. If it `died`, its Tasks go out again with more Care."""
        del self._load[fetcher]
        for group in self._groups.values():
            if group.fetcher == fetcher:
                group.fetcher = ""
        for name in self.hosts_of(fetcher):
            host = self._to_place[name] = self._busy[name]
            for url, task in host.out.items():
                if died and task.file is None and (not task.care or url in self._started):
                    task.care = Care(min(task.care + 1, Care.FATAL))
                self._started.discard(url)
            host.held, host.out = [*host.out.values(), *host.held], {}
            host.last_reply = now
        for host in (*self._busy.values(), *self._idle.values()):
            if host.fetcher == fetcher:  # one that joins under the same name knows nothing of it
                host.fetcher = ""

    def note_start(self, fetcher: str, url: str) -> None:
        """The fetcher has announced a Task."""
        if url and (host := self._busy.get(host_of(url))) and host.fetcher == fetcher and url in host.out:
            self._started.add(url)

    def accept_late(self, report: Report) -> bool:
        """From a fetcher that was taken for lost. A page that was too slow for it would be for any other."""
        visit = report.visit
        if not (report.was_slow and visit.kind is Kind.PAGE and visit.requested) or visit.retryable:
            return False
        if (host := self._busy.get(name := host_of(visit.url))) is None:
            return False
        report.fresh = None  # it leaves out the links of Reports that were dropped
        if task := next((task for task in host.held if task.url == visit.url), None):
            host.held.remove(task)
            self._rest_if_done(name, host)
        return task is not None or visit.url in host.out  # the planner will ignore the second Report

    def add(self, batch: Batch) -> None:
        for task in batch:
            if (host := self._busy.get(name := host_of(task.url))) is None:
                host = self._idle.pop(name) if name in self._idle else _AssignedHost(registered_domain(name))
                self._busy[name] = host
                self._enter_group(host)
                host.wait = host.wait.updated(crawl_delay=task.crawl_delay or None)
            host.held.append(task)
            self._to_place[name] = host

    def _enter_group(self, host: _AssignedHost) -> None:
        host.group = host.key
        self._groups.setdefault(host.key, _Group()).hosts += 1

    def _leave_group(self, host: _AssignedHost) -> None:
        group = self._groups[host.group]
        group.hosts -= 1
        if not group.hosts:
            del self._groups[host.group]
            if group.fetcher:
                self._load[group.fetcher] -= 1

    def hand_out(self, now: float) -> dict[str, Batch]:
        """What can be sent now, by fetcher."""
        batches: dict[str, Batch] = {}
        if not self._load:
            return batches
        for host in self._to_place.values():
            if host.group != host.key:
                self._leave_group(host)
                self._enter_group(host)
        # Hosts that had a fetcher before choose first, so that they can keep it.
        for name, host in sorted(self._to_place.items(), key=lambda item: item[1].fetcher not in self._load):
            fetcher = self._place(host)
            if host.out and fetcher != host.fetcher:
                if not any(task.render for task in host.out.values()):
                    continue  # it moves when those are back
                fetcher = host.fetcher  # a page that is out may be waiting for one of these
            if fetcher != host.fetcher:
                owed = host.wait.ready_at(last_reply=host.last_reply, delay=self._delay_of(name)) - now
                for task in host.held:
                    task.wait, task.crawl_delay = max(task.wait, owed), host.wait.crawl_delay
            host.fetcher = fetcher
            host.out.update((task.url, task) for task in host.held)
            batches.setdefault(fetcher, []).extend(host.held)
            host.held = []
        self._to_place.clear()
        return batches

    def _place(self, host: _AssignedHost) -> str:
        group, load = self._groups[host.group], self._load
        fair = ceil(len(self._groups) / len(load))
        if group.fetcher:
            # A busy group moves only when that makes a real difference, as the move costs a pause.
            if load[group.fetcher] <= max(min(load.values()) + 1, fair * 1.1):
                return group.fetcher
            load[group.fetcher] -= 1
        roomy = [fetcher for fetcher, groups in load.items() if groups < fair]
        stays = host.fetcher in roomy
        group.fetcher = host.fetcher if stays else max(roomy, key=lambda fetcher: rank(fetcher, host.group))
        load[group.fetcher] += 1
        return group.fetcher

    def accept(self, fetcher: str, report: Report, now: float) -> bool:
        """Returns whether the Report counts: a page's does not if its Task is no longer the fetcher's."""
        visit = report.visit
        host = self._busy.get(name := host_of(visit.url)) if visit.url else None
        if host is None or host.fetcher != fetcher:
            return visit.kind is not Kind.PAGE
        if visit.kind is Kind.PAGE and host.out.pop(visit.url, None) is None:
            return False
        self._started.discard(visit.url)
        host.last_reply = now
        if visit.requested:
            host.wait = host.wait.updated(until=now + visit.pause, crawl_delay=visit.crawl_delay)
        if visit.address and not host.has_address:
            host.key, host.has_address = visit.address, True
        if host.held and not host.out:
            self._to_place[name] = host
        self._rest_if_done(name, host)
        return True

    def _rest_if_done(self, name: str, host: _AssignedHost) -> None:
        if not (host.out or host.held):
            self._leave_group(host)
            self._to_place.pop(name, None)
            self._idle[name] = self._busy.pop(name)
            if len(self._idle) > _IDLE_HOSTS:
                self._idle.popitem(last=False)
