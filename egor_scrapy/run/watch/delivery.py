"""Telling a subscriber of each change, in order and at least once.

The journal is the queue. A subscription's place in it moves past a change only after that has been
delivered, so a kill or an outage can repeat a change but not lose one.
"""

from collections.abc import Callable, Iterator, Mapping
from hashlib import sha256

from egor_scrapy.analysis.changes import PageChange, change_row, changes
from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.store.journal import Journal
from egor_scrapy.rules.watched import Watched
from egor_scrapy.run.watch.subscriptions import Subscription
from egor_scrapy.run.watch.webhook import Poster

Printer = Callable[[Mapping[str, object]], None]

_SLACK = 600.0  # seconds by which a Visit's time may be behind that of one before it


def _first_undelivered(journal: Journal, subscription: Subscription) -> int:
    delivered, when = subscription.delivered, subscription.delivered_time
    if not delivered or (delivered < journal.next_serial and journal.get(delivered).time == when):
        return delivered + 1
    later = journal.next_serial
    for serial, visit in journal.visits():
        if visit.time == when:
            return serial + 1
        if visit.time > when - _SLACK:
            later = min(later, serial)
    return later


def watched_by(job: Snapshot, pattern: str) -> Watched:
    """With the pages that it redirects to."""
    watched, url = Watched([pattern]), pattern
    while (found := job.find(url)) and (answer := job.answer(*found)):
        if not (url := answer[1].redirect) or url in watched.pages:
            break
        watched.pages.add(url)
    return watched


def _event(job: Snapshot, subscription: Subscription, found: PageChange) -> dict[str, object]:
    name = f"{subscription.url} {found.visit.url} {found.visit.time!r}"
    event = {"version": 1, "id": sha256(name.encode()).hexdigest()[:32], "watch": subscription.url}
    return event | change_row(job, found, with_diff=subscription.diff)


def deliver(
    job: Snapshot, subscription: Subscription, show: Printer, poster: Poster
) -> Iterator[tuple[int, float]]:
    """Yields each place to save: a visit's serial and time. Raises NotDelivered if the webhook refuses."""
    journal, watched = job.journal, watched_by(job, subscription.url)
    for found in changes(journal, _first_undelivered(journal, subscription)):
        if found.visit.url in watched:
            event = _event(job, subscription, found)
            if subscription.webhook:
                poster.post(subscription.webhook, event)
            else:
                show(event)
            yield found.serial, found.visit.time
    if (last := journal.next_serial - 1) not in (0, subscription.delivered):
        yield last, journal.get(last).time
