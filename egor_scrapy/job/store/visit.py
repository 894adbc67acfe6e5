"""A Visit: what became of one attempt at one URL. Fetchers make them, and the journal keeps them all."""

from enum import IntEnum

import msgspec

from egor_scrapy.job.store.entry import FOR_SCRIPT, PROBE, SITEMAP, Entry
from egor_scrapy.rules.keys import is_route_key
from egor_scrapy.rules.left_out import LeftOut
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.politeness import is_answer, is_retryable

# Visits from before the field `not_sitemap` have only this `detail` to say so.
_NOT_A_SITEMAP = "it is not a sitemap or feed"
_ROLES = SITEMAP | FOR_SCRIPT


class Kind(IntEnum):
    PAGE = 0  # a URL of the known list
    ROBOTS = 1  # a robots.txt, or a step on the way to one
    ASIDE = 2  # a request that a Scrapy component made for itself
    START = 3  # no request: it carries what the spider's start() gave
    REREAD = 4  # no request: the links of the answer `previous`, read again by new rules
    LINKS = 5  # no request: URLs that another agent found, with the depth, hops and flags that it gave them
    HELD = 6  # no request: another agent holds this page, which has these links


# The kinds that stand for a request, whether or not it was made.
ATTEMPTS = (Kind.PAGE, Kind.ROBOTS, Kind.ASIDE)


class Change(IntEnum):
    """How an answer differs from the page's answer before it. A first one is NONE."""

    NONE = 0
    CHANGED = 1  # in more than dates and banners
    GONE = 2  # it has turned 404 or 410
    BACK = 3  # it was gone


class Visit(msgspec.Struct, omit_defaults=True, gc=False):
    """Stored by field name, so a field with a default can be added."""

    url: str
    time: float  # when it ended, in seconds since 1970
    state: State = State.FETCHED
    reason: Reason = Reason.NONE
    detail: str = ""  # the cause in words, such as the line of robots.txt
    cause: Reason = Reason.NONE  # for a URL that was put off: the failure that led to it
    kind: Kind = Kind.PAGE
    requested: bool = True  # whether the server was asked, or may have been
    retryable: bool = msgspec.field(default=False, name="passing")  # the failure is transient
    fatal: bool = False  # it was not tried, as it kills the process

    # The reply.
    status: int = 0
    type: str = ""
    size: int = 0  # bytes received
    seconds: float = 0.0
    address: str = ""
    digest: str = ""  # WARC-Payload-Digest of the stored response
    set_cookie: bool = False
    asks_password: bool = False  # only in a job that logs in: it has such a field, and no link that logs out
    not_sitemap: bool = False  # see `lacks_sitemap`
    sketch: bytes = b""  # of the text, only with --skip-mirrors: see web/pages/sketch.py
    marks: bytes = b""  # of what it says, to tell traps by: see web/pages/marks.py

    # Where it leads. Links are one deeper than the page; the redirect and embeds are not.
    redirect: str = ""
    links: tuple[str, ...] = ()
    embeds: tuple[str, ...] = ()
    referrer_policy: str = ""  # for its embeds, if stricter than the default: see rules/referrer.py
    trapped: tuple[str, ...] = ()  # only in format 1: links into a family of pages that are all the same
    nofollow: tuple[str, ...] = ()  # links that nofollow held back
    left_out: dict[str, int] | None = None  # parts of the page that were dropped or cut: see `leave_out`
    sitemaps: tuple[str, ...] = ()  # and feeds
    requests: dict[str, str] | None = None  # for links that stand for a Scrapy Request: its JSON
    own_links: bool = False  # a spider's code chose `links`, in the place of Egor's reader
    outdated: bool = False  # of a REREAD: only a whole reply can bring the page up to date, and not a 304
    # Only if the run's order needs text: the anchor text of each of `links`, and the gist of the page.
    anchors: tuple[str, ...] | None = None
    gist: str = ""
    # For links that a sitemap or feed gave: lastmod in seconds since 1970, and changes a day. 0 is unknown.
    hints: dict[str, tuple[float, float]] | None = None

    # Only in a job that renders.
    rendered: bool = False  # the links are the DOM's too
    render_problem: str = ""  # why the browser failed or, if `rendered`, which limit cut the page short
    dom_length: int = 0  # of the conversion record, which is the last of its records; 0 if there is none
    dom_digest: str = ""
    dom_fingerprint: str = ""  # as `fingerprint`
    lacking: dict[str, str] | None = None  # the first few URLs that its scripts did not get, and why
    gained: bool = False  # rendering added text, links or files that were new to the job
    is_static: bool = False  # it was seen to be no page with scripts
    reused: int = 0  # serial of the Visit whose stored reply was read in the place of a request
    asked_by: str = ""  # the page whose scripts it was fetched for

    # What the host needs from whoever fetches it next.
    pause: float = 0.0  # seconds from `time`, where that is more than the usual delay
    crawl_delay: float = 0.0
    retry_after: float = 0.0  # seconds, if the reply asked for them

    agent: str = ""  # that sent it, for LINKS and HELD

    # Filled in by the planner: the entry at the time, and the place of the records.
    depth: int = 0
    hops: int = 0
    flags: int = 0
    parent: int = 0  # only where traps are judged by it
    stream: int = 0  # position in the manifest's list
    offset: int = 0
    length: int = 0  # 0 if there are no records
    imported: bool = False  # its records came from another file, and `time` is theirs
    dropped: bool = False  # it had records, until a compaction
    set_aside: bool = False  # a merge made it an ASIDE, as another job's answer stands for the page

    # Filled in by the planner: how it relates to earlier Visits.
    previous: int = 0  # serial of the page's latest answer before this Visit, which may itself have failed
    change: Change = Change.NONE
    fingerprint: str = ""  # of the body less dates and banners, once a recrawl has had to work it out
    original: int = 0  # if its record is a revisit: serial of the Visit whose record holds the body
    not_modified: bool = False  # the reply was a 304. Status, digest and links are those that the job had
    validators: tuple[str, str] | None = None  # with `original`: ETag and Last-Modified

    @property
    def is_answer(self) -> bool:
        """Whether it says what the page now is, in the place of any earlier Visit."""
        return self.kind is Kind.PAGE and (
            self.state is State.FETCHED or self.reason in (Reason.CONTENT_TYPE, Reason.COLLECTION_CAP)
        )

    @property
    def is_transient_failure(self) -> bool:
        """Whether it may be down to an outage. A name that fails for robots.txt fails its pages unasked."""
        return self.state is State.FAILED and (self.retryable or self.reason is Reason.DNS)

    @property
    def is_sitemap(self) -> bool:
        """Whether it was fetched as a sitemap or feed, and so is no page."""
        return bool(self.flags & SITEMAP)

    @property
    def for_script(self) -> bool:
        """Whether it was fetched only because a page in the browser asked for it, and so is no page."""
        return bool(self.flags & FOR_SCRIPT)

    @property
    def is_rendered_late(self) -> bool:
        """Whether it is a second look at the page's stored reply, and so says nothing of the site now."""
        return bool(self.reused) and not is_route_key(self.url)

    @property
    def content_digest(self) -> str:
        """Of what readers take as the page: every page of an app has the same reply, and its own DOM."""
        return self.digest and (self.dom_digest or self.digest)

    @property
    def holds_page(self) -> bool:
        """Whether the job has the whole body of its 200, in its own record or an earlier one."""
        return (
            self.status == 200 and bool(self.digest and self.length) and not (self.reason or self.is_sitemap)
        )

    @property
    def lacks_sitemap(self) -> bool:
        """Whether it was fetched only as a sitemap or feed, and the reply was neither."""
        return self.not_sitemap or self.detail == _NOT_A_SITEMAP

    @property
    def is_page(self) -> bool:
        """Whether the reply was a 2xx, and no sitemap, feed or script's file."""
        return 200 <= self.status < 300 and not (self.is_sitemap or self.for_script or self.kind is Kind.HELD)

    @property
    def holds_body(self) -> bool:
        """Whether a revisit record may refer to its record."""
        whole = self.status == 200 and not (self.reason or self.original)
        return whole and (self.kind is Kind.PAGE or self.set_aside) and bool(self.digest and self.length)

    def leave_out(self, what: LeftOut, count: int = 1) -> None:
        """Say how many of something the page has lost, in the place of any count given before."""
        counts = (self.left_out or {}) | {what.name: count}
        self.left_out = {name: n for name, n in counts.items() if n} or None

    @property
    def is_rate_limited(self) -> bool:
        """Whether a known address said 429, and for how long."""
        return self.status == 429 and bool(self.retry_after and self.address)

    def mark_sitemap(self) -> None:
        self.flags |= SITEMAP

    def mark_for_script(self) -> None:
        self.flags |= FOR_SCRIPT

    def note_not_sitemap(self) -> None:
        self.not_sitemap, self.detail = True, _NOT_A_SITEMAP

    def note_entry(self, entry: Entry) -> None:
        """Copy the URL's place in the list. What it was fetched as is for the Visit to say."""
        self.depth, self.hops = entry.depth, entry.hops
        self.parent = entry.parent if self.marks or self.redirect or entry.flags & PROBE else 0
        self.flags = entry.flags & ~_ROLES | self.flags & _ROLES

    def note_status(self, status: int) -> None:
        self.status, self.retryable = status, is_retryable(status)
        if is_answer(status):
            self.state, self.reason, self.detail = State.FETCHED, Reason.NONE, ""
        else:
            self.state, self.reason, self.detail = State.FAILED, Reason.HTTP_STATUS, f"status {status}"

    def repeat(self, old: "Visit") -> None:
        """Copy what an earlier Visit found, after a 304."""
        self.status, self.reason, self.type = old.status, old.reason, old.type
        self.digest, self.fingerprint, self.sketch = old.digest, old.fingerprint, old.sketch
        self.is_static, self.asks_password = old.is_static, old.asks_password
        self.repeat_links(old)

    def repeat_links(self, old: "Visit") -> None:
        self.redirect, self.own_links = old.redirect, old.own_links
        self.links, self.embeds, self.trapped = old.links, old.embeds, old.trapped
        self.nofollow, self.left_out, self.referrer_policy = old.nofollow, old.left_out, old.referrer_policy
        self.requests, self.hints = old.requests, old.hints
        self.sitemaps = tuple(sorted({*self.sitemaps, *old.sitemaps}))
        self.flags |= old.flags & SITEMAP
