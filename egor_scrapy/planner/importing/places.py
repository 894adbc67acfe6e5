"""Where an imported page goes in the known list. Few tools record a depth, and none says what was a seed."""

from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import EMBEDDED, FOR_SCRIPT, SEED, Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.content_types import skips_extension, wants_reply
from egor_scrapy.rules.keys import request_url
from egor_scrapy.rules.scope import site_marks, stays_in_domain
from egor_scrapy.rules.urls import normalize


def _was_chosen(visit: Visit, headers: dict[str, str]) -> bool:
    """Whether it may have been asked for by name, and not for another site's page, as a frame is."""
    url, referrer = request_url(visit.url), normalize(headers.get("referer", ""))
    is_document = wants_reply(url, {b"content-type": [visit.type.encode()]}, "documents")
    return (
        (is_document or bool(visit.redirect))
        and not (visit.is_sitemap or skips_extension(url, "documents"))
        and headers.get("sec-fetch-dest", "document") == "document"
        and (not referrer or stays_in_domain(url, referrer))
    )


def place(job: JobWriter, state: JobState, visit: Visit, headers: dict[str, str]) -> tuple[Entry, bool]:
    """The page's entry, which is made if need be, and whether its site has just come into scope.

    `headers` are its request's. `visit.depth` is what its record says, or 0.
    """
    url = visit.url
    if not state.known.tally.total():  # the first is for no page of the job. Webrecorder names itself there
        headers = {name: value for name, value in headers.items() if name != "referer"}
    if (old := state.known.get(url)) is None:
        state.merge()  # an earlier page may link to it
        old = state.known.get(url)
    if visit.for_script:
        entry, is_new_site = old or Entry(flags=FOR_SCRIPT, depth=visit.depth), False
    elif not _was_chosen(visit, headers):
        entry, is_new_site = old or Entry(flags=EMBEDDED, hops=1, depth=visit.depth), False
    else:
        entry = old or Entry(depth=visit.depth)
        is_root = old is None or not (old.visit or old.hops or "referer" in headers)
        is_new_site = is_root and not state.scope.has_site_of(url)
        if not visit.depth and (old is None or is_new_site):
            start = Visit(url, visit.time, kind=Kind.START, requested=False, links=(url,), imported=True)
            state.settle(serial := job.record(start, b""), start)
            entry = Entry(flags=SEED, parent=serial)
        elif is_new_site := is_new_site and old is None and not state.scope.options.allowed_domains:
            state.add_marks(site_marks([url], named=True))
            save(job, state)  # no Visit tells of the marks
    if entry != old:
        state.put(url, entry, state.known.get(url))
    return entry, is_new_site and state.scope.has_site_of(url)
