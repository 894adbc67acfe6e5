"""Reading the stored pages again, when the way of reading pages has changed.

A page that now leads elsewhere gets a Visit of the kind REREAD, which has no request and no record.
Invariant: `Manifest.rereading` is set by the checkpoint that saves the new options, moves on with each
checkpoint, and is cleared when all pages are done. Reading a page twice adds nothing, so a kill is safe.
"""

import logging
from collections import Counter
from collections.abc import Callable
from itertools import islice

from msgspec.structs import replace

from egor_scrapy import formatting, progress
from egor_scrapy.errors import Damaged
from egor_scrapy.job.bodies import stored_content, stored_reply
from egor_scrapy.job.checkpoint import save
from egor_scrapy.job.left_out import count_nofollow
from egor_scrapy.job.mark_due import mark
from egor_scrapy.job.reading import StoredReplyReader
from egor_scrapy.job.state import JobState
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.manifest import Rereading
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.rules.content_types import LINKING_TYPES
from egor_scrapy.rules.directives import product_token
from egor_scrapy.rules.keys import url_of
from egor_scrapy.rules.left_out import LEFT_OUT
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.pages.sitemaps import default_sitemap_url
from egor_scrapy.web.warc.http_block import StoredReply

logger = logging.getLogger(__name__)

_GROUP_VISITS, _CHECKPOINT_VISITS = 200, 20_000
_TYPES, _SITEMAPS = "the types", "sitemaps"
_META_ROBOTS, _AGENT = "meta robots", "the robots agent"
_DROP_PARAMS, _MAX_LINKS, _VERSION = "the dropped parameters", "the most links of a page", "Egor's reader"


def _rules(options: Options) -> dict[str, object]:
    """All that `page_reader` depends on, by the names that the user is shown."""
    return {
        _TYPES: options.types == "all",
        _SITEMAPS: options.sitemaps,
        _META_ROBOTS: (options.obeys_noindex, options.obeys_nofollow),
        _AGENT: product_token(options.robots_agent),
        _DROP_PARAMS: {name.lower() for name in options.drop_params},
        _MAX_LINKS: options.max_links,
        _VERSION: options.reader_version,
    }


def changed_rules(old: Options, new: Options) -> list[str]:
    before = _rules(old)
    return [name for name, rule in _rules(new).items() if rule != before[name]]


def rereading_for(job: JobWriter, options: Options) -> Rereading | None:
    """What the checkpoint that saves `options` must be given."""
    old = job.manifest.options
    is_needed = options.follows_links and job.journal.next_serial > 1 and changed_rules(old, options)
    return Rereading(old) if is_needed else None


class RuleChange:
    """What a change of the rules means for one page."""

    def __init__(self, old: Options, new: Options) -> None:
        self._old, self._new, self._changed = old, new, set(changed_rules(old, new))
        self._old_reader, self._new_reader = StoredReplyReader(old), StoredReplyReader(new)

    def affects(self, answer: Visit) -> bool:
        """Whether its stored reply may now be read in another way."""
        if answer.is_sitemap or answer.status >= 300:
            return answer.status < 400 and bool(self._changed & {_DROP_PARAMS, _VERSION})
        return answer.type in LINKING_TYPES or bool(self._changed & {_META_ROBOTS, _AGENT, _VERSION})

    def needs_body(self, answer: Visit) -> bool:
        """Whether a page that said noindex may now be stored, or lead to more."""
        old, new, changed = self._old, self._new, self._changed
        if _AGENT in changed or not new.obeys_noindex:
            return True
        return answer.type in LINKING_TYPES and (
            _VERSION in changed
            or old.obeys_nofollow > new.obeys_nofollow
            or (_TYPES in changed and new.types == "all")
            or (_SITEMAPS in changed and new.sitemaps)
            or (_DROP_PARAMS in changed and not set(old.drop_params) <= set(new.drop_params))
            or (_MAX_LINKS in changed and 0 < old.max_links <= len(answer.links))
        )

    def needs_browser(self, answer: Visit) -> bool:
        """Whether a page's scripts would now be given images and fonts."""
        is_widened = _TYPES in self._changed and self._new.types == "all"
        return is_widened and answer.rendered and self._new.renders

    def reread(self, current: Visit, reply: StoredReply, dom: StoredReply | None = None) -> Visit:
        """A copy of `current`, the Visit that has the page's links, with those that the reply now gives."""
        url, visit = url_of(current.url), replace(current)
        now = Visit(url, 0.0, flags=current.flags)
        # A 304 would keep a page that now says noindex.
        visit.outdated |= self._new_reader.read(now, url, reply, dom).noindex
        if self._new.link_source != "requests" and not current.is_sitemap:
            visit.embeds, visit.referrer_policy = now.embeds, now.referrer_policy
            if url != default_sitemap_url(url):  # whose Visit has the sitemaps that robots.txt names
                visit.sitemaps = now.sitemaps
        if self._changed <= {_TYPES, _SITEMAPS}:
            return visit
        has_own_links = (current.own_links or self._new.link_source != "page") and not current.is_sitemap
        links = {*current.links, *current.trapped}
        if has_own_links:
            visit.outdated = True
        elif (links, current.redirect) != (set(now.links), now.redirect):
            self._old_reader.read(before := Visit(url, 0.0, flags=current.flags), url, reply, dom)
            self._swap_links(visit, links, before, now)
        if current.is_sitemap:
            visit.sitemaps = tuple(sorted({*current.sitemaps, *now.sitemaps}))
        if not has_own_links:
            visit.nofollow = now.nofollow
            for row in (row for row in LEFT_OUT if row.by_reader):
                visit.leave_out(row, (now.left_out or {}).get(row.name, 0))
        return visit

    def _swap_links(self, visit: Visit, links: set[str], before: Visit, now: Visit) -> None:
        """Put what the new rules find in the place of what the old ones did, and keep all else."""
        if (links, visit.redirect) == ({*now.links} | (links - {*before.links}), now.redirect):
            return
        if _VERSION not in self._changed and not links.issuperset(before.links):
            visit.outdated = True  # code of the user's has left links out, in a release that did not note it
            return
        others = links.difference(before.links, now.links)  # such as the Requests of a `parse` method
        visit.outdated |= bool(others)
        visit.trapped = tuple(sorted({*visit.trapped} & {*now.links}))
        visit.links = tuple(sorted(others.union(now.links).difference(visit.trapped)))
        visit.hints = now.hints
        if visit.redirect == before.redirect or not visit.redirect:
            visit.redirect = now.redirect


def finish_rereading(job: JobWriter, state: JobState, clock: Callable[[], float]) -> None:
    """Do the rereading that the manifest names, if any. No URL may be out."""
    if (rereading := job.manifest.rereading) is None:
        return
    old, new, journal = rereading.old, job.manifest.options, job.journal
    logger.info("Reading the stored pages again, for a change in %s.", ", ".join(changed_rules(old, new)))
    change, counts = RuleChange(old, new), Counter[str]()
    serials = range(rereading.next_serial, journal.next_serial)
    waiting, saved_at = iter(progress.track(serials, "Reading pages again", len(serials))), serials.start
    while group := [(serial, journal.get(serial)) for serial in islice(waiting, _GROUP_VISITS)]:
        answers = [(n, visit) for n, visit in group if visit.is_answer and visit.state is State.FETCHED]
        entries = state.known.find(sorted({visit.url for _, visit in answers}))
        for serial, answer in answers:
            if (entry := entries.get(answer.url)) and journal.last_answer(entry.visit) == serial:
                counts[_reread_page(job, state, change, entry, clock())] += 1
        if counts["changed"]:
            job.commit()
        state.job.bound_overlay()
        if (reached := group[-1][0] + 1) - saved_at >= _CHECKPOINT_VISITS:
            save(job, state, rereading=Rereading(old, saved_at := reached))
    save(job, state, rereading=None)
    logger.info(
        "Read %s again: %s with other links, and %s to be fetched again, as the job lacks the body.",
        formatting.counted(counts["same"] + counts["changed"], "page"),
        *(f"{counts[name]:,}" for name in ("changed", "due")),
    )


def _reread_page(job: JobWriter, state: JobState, change: RuleChange, entry: Entry, now: float) -> str:
    """Returns "same", "changed", "due" or "skipped"."""
    answer = job.journal.get(serial := job.journal.last_answer(entry.visit))
    if answer.reason is Reason.NOINDEX:
        return "due" if change.needs_body(answer) and mark(state, [answer.url]) else "skipped"
    if change.needs_browser(answer) and mark(state, [answer.url]):
        return "due"
    try:
        if not (change.affects(answer) and (reply := stored_reply(job, answer))):
            return "skipped"
        dom = stored_content(job, answer) if answer.dom_length else None
    except Damaged:
        return "due" if mark(state, [answer.url]) else "skipped"
    current = job.journal.get(job.journal.last_reading(entry))
    try:
        visit = change.reread(current, reply, dom)
    except Exception as error:  # noqa: BLE001 - or one page would keep every later run from starting
        logger.warning("%s cannot be read again, and keeps its links: %r", url_of(answer.url), error)
        return "skipped"
    count_nofollow(visit, state.scope)
    if visit == current:
        return "same"
    reread = Visit(answer.url, now, kind=Kind.REREAD, requested=False, previous=serial, status=answer.status)
    reread.type = answer.type
    reread.flags = answer.flags  # for what it was fetched as
    reread.note_entry(entry)
    reread.repeat_links(visit)
    reread.outdated = visit.outdated
    state.settle(job.record(reread, b""), reread)
    visit.outdated, visit.nofollow, visit.left_out = current.outdated, current.nofollow, current.left_out
    return "same" if visit == current else "changed"
