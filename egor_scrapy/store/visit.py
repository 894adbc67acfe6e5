"""A Visit: what became of one attempt at one URL. Fetchers make them, and the journal keeps them all."""

from enum import IntEnum

import msgspec

from egor_scrapy.rules.outcomes import Reason, State


class Kind(IntEnum):
    PAGE = 0  # a URL of the known list
    ROBOTS = 1  # a robots.txt, or a step on the way to one
    ASIDE = 2  # a request that a Scrapy component made for itself
    START = 3  # no request: it carries what the spider's start() gave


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
    passing: bool = False  # whether the failure is of a kind that another try may mend

    # The reply.
    status: int = 0
    type: str = ""
    size: int = 0  # bytes received
    seconds: float = 0.0
    address: str = ""
    digest: str = ""  # WARC-Payload-Digest of the stored response
    set_cookie: bool = False
    sketch: bytes = b""  # of the text, only with --skip-mirrors: see rules/sketch.py

    # Where it leads. Links are one deeper than the page; the redirect and embeds are not.
    redirect: str = ""
    links: tuple[str, ...] = ()
    embeds: tuple[str, ...] = ()
    trapped: tuple[str, ...] = ()  # links into a family of pages that are all the same
    requests: dict[str, str] | None = None  # for links that stand for a Scrapy Request: its JSON

    # What the host needs from whoever fetches it next.
    pause: float = 0.0  # seconds from `time`, where that is more than the usual delay
    crawl_delay: float = 0.0

    # Filled in by the planner: the entry at the time, and the place of the records.
    depth: int = 0
    hops: int = 0
    flags: int = 0
    stream: int = 0  # position in the manifest's list
    offset: int = 0
    length: int = 0  # 0 if there are no records
