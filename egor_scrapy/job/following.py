"""What a page's Visit does to its entry, and where it leads: decisions, which JobState applies.

An embedded file and the target of a redirect are as deep as the page, and one hop further.
"""

from collections.abc import Iterator, Sequence

from egor_scrapy.job.store.entry import EMBEDDED, SEED, Entry
from egor_scrapy.job.store.folder import JobFiles
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.scope import stays_in_domain


def entry_after(old: Entry, serial: int, visit: Visit) -> Entry:
    if visit.state is State.PENDING and old.state != State.PENDING:
        entry = old._replace(visit=serial)  # being put off does not erase what is known
        if old.state == State.FETCHED and not visit.reason:  # a repair has lost its latest record
            entry = entry._replace(reason=Reason.DUE_AGAIN)
        return entry
    return Entry(
        *(visit.state, visit.reason, old.flags, old.hops, visit.status),
        *(old.depth, serial, old.parent, visit.cause, old.reread),
    )


def one_hop_on(visit: Visit, entry: Entry, *, is_foreign: bool) -> Iterator[tuple[Sequence[str], Entry]]:
    """A page's embedded files, and its redirect, each with the entry that it is offered."""
    hop = Entry(hops=min(entry.hops + 1, 255), depth=entry.depth, parent=entry.visit)
    is_page = visit.status < 300 and visit.type in (*HTML_TYPES, "")
    embedded = 0 if is_foreign and is_page else EMBEDDED
    yield visit.embeds, hop._replace(flags=embedded)
    if visit.redirect:
        is_seed = entry.flags & SEED and stays_in_domain(visit.url, visit.redirect)
        yield [visit.redirect], hop._replace(flags=SEED if is_seed else entry.flags & embedded)


def closes_cookie_loop(job: JobFiles, visit: Visit, entry: Entry) -> bool:
    """Whether a redirect comes back to where its chain began, and a cookie was set on the way."""
    step, parent, cookie = visit, entry.parent, visit.set_cookie
    for _ in range(entry.hops):
        if step.url == visit.redirect or not parent:
            break
        step = job.journal.get(parent)
        cookie |= step.set_cookie
        parent = (job.known.get(step.url) or Entry()).parent
    return step.url == visit.redirect and cookie
