"""How a reply, or the lack of one, changes the pace at which its host is asked, or puts the host off."""

from dataclasses import dataclass, field

from egor_scrapy.fetcher.host_queue import HostQueue
from egor_scrapy.fetcher.pacer import Pacing
from egor_scrapy.fetcher.ticket import Ticket, Verdict
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules import politeness
from egor_scrapy.rules.outcomes import Reason, State


@dataclass(frozen=True, slots=True)
class PolitenessSettings:
    pacing: Pacing = field(default_factory=Pacing)
    max_wait: float = 600.0  # a host that needs a longer pause is put off
    max_failures: int = 8
    put_off_seconds: float = 900.0


def note_outcome(host: HostQueue, ticket: Ticket, settings: PolitenessSettings, now: float) -> None:
    """Update the host's record after a request, with any pause that it needs beyond its usual one."""
    reply, visit = ticket.reply, ticket.visit
    pause = 0.0
    if reply is not None:
        if politeness.heeds_retry_after(reply.status) and (values := reply.headers.get(b"retry-after")):
            date = reply.headers.get(b"date", [None])[0]
            pause = visit.retry_after = politeness.retry_after(values[0], date=date, now=visit.time)
        if ticket.kind is Kind.PAGE:  # robots.txt is a plain file, and no measure of a page
            usual = reply.latency if host.usual_latency is None else host.usual_latency
            pause = max(pause, politeness.slow_pause(reply.latency, usual))
            host.usual_latency = politeness.usual_latency(reply.latency, usual)
    if not visit.retryable:
        host.failures = 0
    elif ticket.kind is not Kind.ROBOTS and (
        not ticket.task.again or visit.status in politeness.ASKS_TO_WAIT
    ):
        # A page that has failed before says nothing new of its host. Were it counted, a few broken
        # pages at the head of the queue would put the host off in every run.
        host.failures += 1
        pause = max(pause, politeness.failing_pause(host.failures, visit.status))
        if len({(each.task.depth, each.task.priority) for each in host.queue[:1] + host.queue[-1:]}) == 1:
            middle = (len(host.queue) + 1) // 2  # broken pages tend to be neighbours
            host.queue = host.queue[middle:] + host.queue[:middle]
    host.wait = host.wait.updated(until=now + pause)
    if host.failures >= settings.max_failures > 0:
        host.failures, host.closed_until = 0, now + 0.9 * settings.put_off_seconds
        host.is_dead = visit.reason is Reason.CONNECT


def put_off(host: HostQueue, settings: PolitenessSettings, now: float) -> Verdict | None:
    """Why the host's URLs must stay pending for now, or None if it may be asked."""
    if host.closed_until > now:
        detail = f"{settings.max_failures} requests in a row have failed"
        return Verdict(State.PENDING, Reason.HOST_FAILING, detail)
    if (wait := host.ready_at - now) > max(settings.max_wait, host.delay):
        detail = f"it asks for a pause of {wait:.0f} s, which is over EGOR_MAX_WAIT"
        return Verdict(State.PENDING, Reason.HOST_ASKED_TO_WAIT, detail)
    return None
