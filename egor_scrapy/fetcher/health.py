"""How a reply, or the lack of one, changes the pace at which its host is asked."""

from egor_scrapy.fetcher.host_queue import HostQueue
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules import politeness


def pause_after(host: HostQueue, ticket: Ticket) -> float:
    """Update the host's record, and return the pause that it needs beyond its usual one."""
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
    return pause
