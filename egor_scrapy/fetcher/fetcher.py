"""The fetcher: Tasks go in, a Ticket comes out when its host is ready, and each is settled exactly once."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf

from scrapy.exceptions import IgnoreRequest

from egor_scrapy.fetcher.health import pause_after
from egor_scrapy.fetcher.outbox import Outbox
from egor_scrapy.fetcher.pacer import Host, Pacer, Pacing
from egor_scrapy.fetcher.proxies import Routes
from egor_scrapy.fetcher.robots_gate import RobotsGate
from egor_scrapy.fetcher.ticket import Ticket, Verdict
from egor_scrapy.job.protocol.messages import Batch, Report, Role, Task
from egor_scrapy.job.store.entry import SITEMAP
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.addresses import AddressGuard
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.politeness import crawl_delay
from egor_scrapy.rules.robots import Robots
from egor_scrapy.rules.urls import host_of
from egor_scrapy.web.http.dns import Resolver
from egor_scrapy.web.http.messages import DownloadFailed

_NOT_PUBLIC = "{} is not a public address, and no seed names this host; see EGOR_ALLOWED_NETWORKS"


class NotAsked(IgnoreRequest):
    """A request that waited for its turn inside the downloader will not get one."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(f"{verdict.reason.label}: {verdict.detail}")
        self.verdict = verdict


@dataclass(frozen=True, slots=True)
class PolitenessSettings:
    pacing: Pacing = field(default_factory=Pacing)
    max_wait: float = 600.0  # a host that needs a longer pause is put off
    max_failures: int = 8
    put_off_seconds: float = 900.0


class Fetcher:
    def __init__(
        self,
        manners: PolitenessSettings,
        outbox: Outbox,
        *,
        resolver: Resolver,
        guard: AddressGuard,
        routes: Routes,
    ) -> None:
        self.pacer = Pacer(manners.pacing)
        self.robots: RobotsGate | None = None  # the robots middleware puts it here
        self.wake: Callable[[], None] = lambda: None  # tells the scheduler that a host may be ready
        self.on_visit: Callable[[Visit], None] = lambda _: None
        self.on_rules: Callable[[Ticket, Robots | None], None] | None = None  # None if they are not obeyed
        self.unsettled = 0
        self.stopped = False
        self.outbox = outbox
        self._manners, self._resolver, self._guard, self._routes = manners, resolver, guard, routes
        self._lookups: set[asyncio.Task[None]] = set()
        self._waiting_inside: set[Ticket] = set()

    def _ticket(self, task: Task, kind: Kind) -> Ticket:
        url = task.url.partition("#")[0]
        self.unsettled += 1
        return Ticket(task, url, host_of(url), Visit(task.url, 0.0, kind=kind, depth=task.depth))

    def take(self, batch: Batch) -> None:
        if self.stopped:
            return
        tickets, now = [self._ticket(task, Kind.PAGE) for task in batch], time.monotonic()
        for ticket in tickets:
            host, task = self.pacer.host(ticket.host, now), ticket.task
            host.is_seed_host = task.is_seed_host
            if task.role is Role.SITEMAP:
                ticket.visit.flags = SITEMAP
            if task.wait:
                host.ready_at = max(host.ready_at, now + task.wait)
            if task.crawl_delay and host.last_reply == -inf:
                host.crawl_delay = task.crawl_delay
        self.admit(tickets)

    def admit(self, tickets: list[Ticket]) -> None:
        """Queue each ticket at its host, if robots.txt allows it."""
        now = time.monotonic()
        for ticket in tickets:
            if ticket.settled:  # dropped while it waited for robots.txt
                continue
            host = self.pacer.host(ticket.host, now)
            host.is_seed_host |= (
                ticket.task.is_seed_host
            )  # the pacer may have forgotten the host while robots.txt loaded
            if verdict := self._put_off(host, now):
                self.decline(ticket, verdict)
            elif self.robots is None:
                if self.on_rules:
                    self.on_rules(ticket, None)
                ticket.cleared_until = inf
                self.pacer.add(host, ticket, first=ticket.turn is not None)
            elif (known := self.robots.known(ticket.url, now)) is None:
                self.robots.hold(ticket)
            elif isinstance(rules := known.rules, Verdict):
                self.decline(ticket, rules)
            else:
                if self.on_rules:
                    self.on_rules(ticket, rules)
                self._obey_crawl_delay(host, crawl_delay(rules.crawl_delay), ticket)
                if verdict := self._put_off(host, now):
                    self.decline(ticket, verdict)
                elif rules.allows(ticket.url):
                    ticket.cleared_until = known.until
                    self.pacer.add(host, ticket, first=ticket.turn is not None)
                else:
                    self.decline(
                        ticket, Verdict(State.REFUSED, Reason.ROBOTS, rules.refusing_line(ticket.url))
                    )
        self.wake()

    def _obey_crawl_delay(self, host: Host, seconds: float, ticket: Ticket) -> None:
        """A host's origins each have a robots.txt, and the longest of their delays counts."""
        origin = ticket.url[: ticket.url.index("/", 8)]
        if host.crawl_delays.get(origin) != seconds:
            host.crawl_delays[origin] = seconds
            self.pacer.set_crawl_delay(host, max(host.crawl_delays.values()))

    def ask_for_robots(self, url: str, behind: Ticket, wait: float) -> Ticket:
        now = time.monotonic()
        host = self.pacer.host(host_of(url), now)
        ticket = self._ticket(Task(url, behind.task.depth), Kind.ROBOTS)
        host.is_seed_host |= host.name == behind.host and behind.task.is_seed_host
        ticket.task.is_seed_host = host.is_seed_host
        host.ready_at = max(host.ready_at, now + wait)
        ticket.cleared_until = inf
        self.pacer.add(host, ticket, first=True)
        if self._put_off(host, now):
            asyncio.get_running_loop().call_soon(self._clear_if_put_off, host)
        return ticket

    def _put_off(self, host: Host, now: float) -> Verdict | None:
        if host.closed_until > now:
            detail = f"{self._manners.max_failures} requests in a row have failed"
            return Verdict(State.PENDING, Reason.HOST_FAILING, detail)
        if (wait := host.ready_at - now) > max(self._manners.max_wait, host.delay) and not host.booked:
            detail = f"it asks for a pause of {wait:.0f} s, which is over EGOR_MAX_WAIT"
            return Verdict(State.PENDING, Reason.HOST_ASKED_TO_WAIT, detail)
        return None

    def _clear_if_put_off(self, host: Host) -> None:
        if verdict := self._put_off(host, time.monotonic()):
            self._clear(host, verdict)

    def _clear(self, host: Host, verdict: Verdict) -> None:
        queue, host.queue = host.queue, []
        for ticket in queue:
            self.decline(ticket, verdict)

    def next_ticket(self, now: float) -> Ticket | None:
        while not self.stopped and (host := self.pacer.next_ready(now)):
            if host.queue[0].cleared_until < now:
                ticket = host.queue.pop(0)
                self.pacer.unpark(host)
                self.admit([ticket])
            elif (addresses := self._addresses(host)) is not None and (
                started := self.pacer.start_turn(host, addresses, now)
            ):
                if started.turn is None:
                    return started
                if started.turn.cancelled():
                    self.pacer.end_turn(started, now)
                else:
                    started.turn.set_result(None)
        return None

    def _addresses(self, host: Host) -> tuple[str, ...] | None:
        """Where the host's next request may connect, or None if it must wait or has been declined."""
        proxy = host.queue[0].proxy = self._routes.proxy_for(host.queue[0].url)
        try:
            addresses = host.looked_up or self._resolver.cached(host.name)
        except DownloadFailed as error:
            self._fail_lookup(host, error)
            return None
        host.looked_up = ()
        if addresses is None:
            if proxy:  # the proxy looks the name up
                return ()
            self._lookups.add(lookup := asyncio.create_task(self._look_up(host)))
            lookup.add_done_callback(self._lookups.discard)
            return None
        if allowed := self._guard.allowed(addresses, is_seed_host=host.is_seed_host):
            return allowed
        self._clear(host, Verdict(State.REFUSED, Reason.ADDRESS, _NOT_PUBLIC.format(addresses[0])))
        self.pacer.unpark(host)
        return None

    async def _look_up(self, host: Host) -> None:
        try:
            host.looked_up = await self._resolver.resolve(host.name)
            self.pacer.unpark(host)
        except DownloadFailed as error:
            self._fail_lookup(host, error)
        self.wake()

    def _fail_lookup(self, host: Host, error: DownloadFailed) -> None:
        for ticket in host.queue:
            ticket.visit.retryable = True
        self._clear(host, Verdict(State.FAILED, error.reason, error.detail))
        self.pacer.unpark(host)

    @property
    def waiting_inside(self) -> int:
        return len(self._waiting_inside)

    async def wait_for_turn(self, url: str, depth: int) -> Ticket:
        """For a request that went round the scheduler. Raises NotAsked."""
        ticket, now = self._ticket(Task(url, depth), Kind.ASIDE), time.monotonic()
        ticket.turn = asyncio.get_running_loop().create_future()
        host = self.pacer.host(ticket.host, now)
        ticket.task.is_seed_host = host.is_seed_host
        # A middleware that makes a request of its own may be holding up the one that has the turn.
        for other in [other for other in host.turns if not other.on_wire and other.turn is None]:
            self.pacer.end_turn(other, now)
        self._waiting_inside.add(ticket)
        try:
            if self.stopped:
                self.stop()
            else:
                self.admit([ticket])
            await ticket.turn
        finally:
            self._waiting_inside.discard(ticket)
        return ticket

    def end_turn(self, ticket: Ticket) -> None:
        """The reply has come or failed to, or the request was never sent."""
        if not ticket.has_turn:
            return
        host, visit, now = self.pacer.hosts[ticket.host], ticket.visit, time.monotonic()
        pause = 0.0
        if ticket.on_wire:
            visit.time = time.time()
            pause = pause_after(host, ticket)
            if host.failures >= self._manners.max_failures > 0:
                host.failures, host.closed_until = 0, now + 0.9 * self._manners.put_off_seconds
            visit.crawl_delay = host.crawl_delay
            visit.pause = longest if (longest := max(pause, host.pause)) > self._manners.pacing.delay else 0.0
        self.pacer.end_turn(ticket, now, pause)
        self._clear_if_put_off(host)

    def decline(self, ticket: Ticket, verdict: Verdict) -> None:
        visit = ticket.visit
        visit.state, visit.reason, visit.detail = verdict.state, verdict.reason, verdict.detail
        visit.cause, visit.requested = verdict.cause, False
        if ticket.turn is not None and not ticket.turn.done():
            ticket.turn.set_exception(NotAsked(verdict))
        self.settle(ticket)

    def settle(self, ticket: Ticket, robots_txt: bytes = b"") -> None:
        """Report the ticket's Visit, unless that has been done."""
        if not self.abandon(ticket):
            return
        visit, now = ticket.visit, time.monotonic()
        visit.time = visit.time or time.time()
        host = self.pacer.host(ticket.host, now)
        if ticket.kind is Kind.ROBOTS and self.robots is not None and not self.stopped:
            self.robots.learn(ticket, robots_txt, now)
            if host.crawl_delay and visit.requested:
                visit.crawl_delay, visit.pause = host.crawl_delay, max(visit.pause, host.crawl_delay)
        self.on_visit(visit)
        self.outbox.add(Report(visit, ticket.records), hurry=not host.queue)
        ticket.reply = ticket.page = ticket.request = None  # they and the ticket refer to each other
        ticket.records = b""

    def abandon(self, ticket: Ticket) -> bool:
        """Give up on a ticket with no Visit, so that its URL stays as it is. Returns whether it was open."""
        if ticket.settled:
            return False
        ticket.settled = True
        self.unsettled -= 1
        self.end_turn(ticket)
        return True

    def drop_tasks(self) -> None:
        """Abandon every ticket that is waiting, as its host may go to another fetcher."""
        waiting = self.robots.waiting if self.robots is not None else []
        for host in self.pacer.hosts.values():
            waiting += host.queue
            host.queue.clear()
        for ticket in waiting:
            if ticket.turn is not None and not ticket.turn.done():
                ticket.turn.set_exception(NotAsked(Verdict(State.PENDING, Reason.NONE, "the lease is over")))
            self.abandon(ticket)

    def stop(self) -> None:
        """Start no more requests. Those that are queued stay pending in the job."""
        self.stopped = True
        for lookup in self._lookups:
            lookup.cancel()
        for ticket in self._waiting_inside:
            if ticket.turn is not None and not ticket.turn.done():
                ticket.turn.set_exception(
                    NotAsked(Verdict(State.PENDING, Reason.NONE, "the crawl is stopping"))
                )
