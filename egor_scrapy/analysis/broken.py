"""A job's broken URLs, each with the pages that link to it.

A URL is broken if fetching it failed, if it answered 4xx or 5xx, or if it was put off because its host
failed. A link to a redirect counts as a link to where the redirects end, and only a page's latest answer
gives links. Memory is bounded: a table of hashes picks out the links that may be broken, the known list
decides, and the pairs are sorted on disk.
"""

import tempfile
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, groupby, islice
from typing import NamedTuple

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.store.entry import Entry, to_entries
from egor_scrapy.job.store.linesort import sorted_lines
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.outcomes import Reason, State

_MASK = 2**25 - 1
_LOOKUP_BYTES = 64 * 2**20  # of URLs that are looked up together, which can cost a pass over the list
_URL_BYTES = 200  # the memory that a URL takes beyond its text
_HOPS = 32  # more redirects in a row than a crawl follows

_LinkingPage = tuple[int, str, list[str]]  # a visit's serial and URL, and its links that may be broken


class Referrer(NamedTuple):
    page: str
    link: str  # as the page has it: the broken URL, or one that redirects there


class BrokenUrl(NamedTuple):
    url: str
    status: int | None
    cause: str  # "http-status", or a failure such as "dns" or "timeout"
    detail: str  # the cause in words, or empty
    depth: int
    linked_from: int  # the count of pages
    sources: list[Referrer]  # the first of those, in byte order


def broken_links(job: Snapshot, *, most_sources: int | None = 100) -> Iterator[BrokenUrl]:
    """In byte order. A seed that no page links to is among them, with no sources."""
    suspects = bytearray(_MASK + 1)
    for key, _ in _broken_entries(job):
        suspects[hash(key) & _MASK] = 1
    if 1 not in suspects:
        return
    _suspect_redirects(job, suspects)
    # Keys contain no space, and a space sorts before every character that they can contain.
    pairs = (line.decode().split() for line in sorted_lines(_link_lines(job, suspects)))
    groups = groupby(pairs, key=lambda pair: pair[0])
    target, group = next(groups, ("", iter(())))
    for key, entry in _broken_entries(job):
        sources, count = [], 0
        if key == target:
            pages = (Referrer(page, next(same)[2]) for page, same in groupby(group, key=lambda pair: pair[1]))
            sources = list(islice(pages, most_sources))
            count = len(sources) + sum(1 for _ in pages)
            target, group = next(groups, ("", iter(())))
        cause = Reason.HTTP_STATUS if entry.status >= 400 else Reason(entry.cause or entry.reason)
        detail = job.journal.get(entry.visit).detail if entry.visit and entry.state != State.FETCHED else ""
        yield BrokenUrl(url_of(key), entry.status or None, cause.label, detail, entry.depth, count, sources)


def _is_broken(entry: Entry) -> bool:
    if entry.state == State.PENDING:
        return bool(entry.cause)
    return entry.state == State.FAILED or (entry.state == State.FETCHED and entry.status >= 400)


def _broken_entries(job: Snapshot) -> Iterator[tuple[str, Entry]]:
    for urls, rows in job.known.blocks():
        suspect = (rows["state"] == State.FAILED) | (rows["status"] >= 400) | (rows["cause"] > 0)
        places = suspect.nonzero()[0]
        for at, entry in zip(places.tolist(), to_entries(rows[places]), strict=True):
            if _is_broken(entry):
                yield urls[at], entry


def _suspect_redirects(job: Snapshot, suspects: bytearray) -> None:
    """Marks each URL that has ever redirected to a marked one."""
    with tempfile.TemporaryFile("w+") as hops:
        for _, visit in job.journal.visits():
            if visit.redirect:
                hops.write(f"{hash(visit.url) & _MASK} {hash(visit.redirect) & _MASK}\n")
        for _ in range(_HOPS):
            hops.seek(0)
            grew = False
            for source, target in (map(int, line.split()) for line in hops):
                if suspects[target] and not suspects[source]:
                    suspects[source] = grew = True
            if not grew:
                return


def _next_group(pages: Iterator[_LinkingPage]) -> list[_LinkingPage]:
    group, size = [], 0
    while size < _LOOKUP_BYTES and (page := next(pages, None)):
        group.append(page)
        size += sum(len(url) + _URL_BYTES for url in (page[1], *page[2]))
    return group


def _link_lines(job: Snapshot, suspects: bytearray) -> Iterator[bytes]:
    """The broken URL, a page, and the page's link that leads there."""
    journal = job.journal

    def end_of(key: str, entry: Entry | None) -> str | None:
        for _ in range(_HOPS):
            if entry is None or _is_broken(entry):
                return key if entry else None
            if not (serial := journal.last_reading(entry)) or not (key := journal.get(serial).redirect):
                break
            entry = job.known.get(key)
        return None

    cached_end_of = lru_cache(maxsize=50_000)(end_of)
    for _, visit in journal.visits() if job.options.renders else ():
        if (
            visit.asked_by
            and suspects[hash(visit.url) & _MASK]
            and (end := cached_end_of(visit.url, job.known.get(visit.url)))
        ):
            yield f"{end} {visit.asked_by} {url_of(visit.url)}\n".encode()
    pages = (
        (serial, visit.url, links)
        for serial, visit in journal.visits()
        if visit.kind in (Kind.PAGE, Kind.REREAD)
        and (links := [each for each in chain(visit.links, visit.embeds) if suspects[hash(each) & _MASK]])
    )
    while group := _next_group(pages):
        entries = job.known.find(sorted({key for _, page, links in group for key in (page, *links)}))
        for serial, page, links in group:
            if page in entries and journal.last_reading(entries[page]) == serial:
                for link in links:
                    if (end := cached_end_of(link, entries.get(link))) and end != page:
                        yield f"{end} {url_of(page)} {url_of(link)}\n".encode()
