"""What agents tell each other, as Visits: the receiver puts them in its journal as they are.

A LINKS Visit has URLs that share a depth, hops and flags. A HELD Visit says that the sender holds a page, and
has the page's links, so that the new owner can count them again if a shorter way to the page turns up.
It `is_static` if nothing is left to render.
"""

import time
from collections.abc import Iterator, Mapping

from egor_scrapy.job.protocol.rendering import was_left_waiting
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, PROBE, Entry, to_entries
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.planner.referrers import Referrers
from egor_scrapy.planner.rendering.held import may_have_scripts
from egor_scrapy.rules.keys import is_request_key
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.ownership import Share, owner_of


def link_visits(state: JobState, offers: Mapping[str, Entry]) -> list[Visit]:
    """The page that named a URL is looked up only where the request depends on it, as that is slow."""
    journal, has_callbacks = state.job.journal, state.scope.options.has_callbacks
    groups: dict[tuple[int, int, int, int], list[str]] = {}
    for url, entry in sorted(offers.items()):
        parent = entry.parent if has_callbacks or entry.flags & EMBEDDED or is_request_key(url) else 0
        groups.setdefault((parent, entry.depth, entry.hops, entry.flags & ~PROBE), []).append(url)
    visits, referrers = [], Referrers(state.job)
    for (parent, depth, hops, flags), urls in sorted(groups.items()):
        visit = Visit("", 0.0, kind=Kind.LINKS, requested=False, links=tuple(urls))
        visit.depth, visit.hops, visit.flags = depth, hops, flags
        if parent:
            page = journal.get(parent)
            visit.url, visit.referrer_policy = page.url, page.referrer_policy
            if flags & EMBEDDED and 300 <= page.status < 400:  # a redirect passes its own Referer on
                visit.url, visit.referrer_policy = referrers.source_of(urls[0], offers[urls[0]])
            saved = page.requests or {}
            visit.requests = {url: saved[url] for url in urls if url in saved} or None
        visits.append(visit)
    return visits


def held_visits(state: JobState, pages: Mapping[str, Entry]) -> list[Visit]:
    """A page from before the recrawl that is under way goes as a link alone, so its owner fetches it."""
    journal, visits = state.job.journal, []
    for url, entry in sorted(pages.items(), key=lambda page: page[1].visit):
        if entry.visit < state.job.manifest.recrawl:
            continue
        last = journal.get(journal.last_reading(entry) or entry.visit)
        answer = journal.get(journal.last_answer(entry.visit) or entry.visit)
        if was_left_waiting(answer.lacking):
            continue  # it goes as a link alone, so that the new owner renders it whole
        visit = Visit(url, 0.0, kind=Kind.HELD, requested=False, status=last.status, type=last.type)
        visit.is_static = answer.rendered or bool(answer.render_problem) or not may_have_scripts(answer)
        visit.repeat_links(last)
        visit.note_entry(entry)
        visit.nofollow, visit.left_out, visit.parent = (), None, 0
        visits.append(visit)
    return link_visits(state, pages) + visits


def wait_visits(state: JobState, share: Share) -> dict[str, list[Visit]]:
    """By owner: the Crawl-delay and the back-off of each host that is another agent's."""
    now, visits = time.time(), dict[str, list[Visit]]()
    for host, wait in state.waits.of_hosts():
        if not share.owns(url := f"http://{host}/"):
            pause = max(wait.until - now, wait.crawl_delay)
            visit = Visit(
                url, 0.0, kind=Kind.LINKS, requested=False, pause=pause, crawl_delay=wait.crawl_delay
            )
            visits.setdefault(share.owner_of(url), []).append(visit)
    return visits


def _is_held(entry: Entry) -> bool:
    """A page that a recrawl has made due is the new owner's to fetch."""
    if entry.reason == Reason.DUE_AGAIN or entry.flags & FOR_SCRIPT:
        return False
    return entry.state == State.FETCHED or entry.reason in (Reason.CONTENT_TYPE, Reason.UNCONFIRMED)


def pages_to_hand_over(state: JobState, share: Share) -> Iterator[dict[str, dict[str, Entry]]]:
    """For each block of the list as it is now, by owner: the pages held here that it may not know of."""
    state.merge()
    for urls, rows in state.known.blocks():
        pages: dict[str, dict[str, Entry]] = {}
        places = rows["visit"].nonzero()[0]
        for at, entry in zip(places.tolist(), to_entries(rows[places]), strict=True):
            owner = share.owner_of(url := urls[at])
            if _is_held(entry) and owner not in (share.agent, owner_of(share.told, url)):
                pages.setdefault(owner, {})[url] = entry
        yield pages


def is_news(state: JobState, visit: Visit) -> bool:
    """A HELD Visit is not, if the page is here, is on its way here, or is already known as held."""
    if visit.kind is not Kind.HELD:
        return True
    entry = state.known.get(visit.url) or Entry()
    if visit.url in state.out or entry.reason == Reason.HELD_ELSEWHERE:
        return False
    return bool(entry.flags & FOR_SCRIPT) or not state.job.journal.last_answer(entry.visit)
