"""A batch of Tasks goes to a fetcher, and a Report comes back for each."""

from enum import IntEnum

import msgspec

from egor_scrapy.job.protocol.rendering import Additions, FileRequest, HeldReply, Render
from egor_scrapy.job.store.visit import Visit


class Role(IntEnum):
    """What a URL is fetched as. In a job that reads no sitemaps, it is always a page."""

    PAGE = 0
    SITEMAP = 1  # or a feed
    EITHER = 2  # it was named as both, and the reply decides
    SEED = 3  # a page, unless the reply is a sitemap or feed
    FILE = 4  # for a page in the browser


class SiteCookies(msgspec.Struct, gc=False):
    """All that one jar holds for one site: see web/http/cookies.py."""

    site: str
    changed: float  # the later replaces the earlier
    cookies: str

    @property
    def size(self) -> int:
        return len(self.site) + len(self.cookies) + 300


class Care(IntEnum):
    """How a page is handled once a process has died with it. Each further death is a step down."""

    NONE = 0
    ANNOUNCE = 1  # the planner is told before it starts
    ALONE = 2  # that, and no other page is handled meanwhile
    FATAL = 3  # it fails with no request


class Task(msgspec.Struct, omit_defaults=True, gc=False):
    """Permission to make at most one request for a URL."""

    url: str
    depth: int
    is_seed_host: bool = msgspec.field(default=False, name="named")  # so its address need not be public
    guessed: bool = False  # a seed that will be tried over http if https cannot connect
    again: bool = False  # it has failed before
    last: bool = False  # no retry will follow in this run
    wait: float = 0.0  # seconds that the host is still owed
    crawl_delay: float = 0.0  # the host's, as last seen
    request: str = ""  # JSON, if this stands for a Scrapy Request that is more than a URL
    etag: str = ""  # these two, in Latin-1, make the request conditional
    modified: str = ""
    role: Role = Role.PAGE
    favoured: bool = False  # its host is giving fruitful pages, and goes first at a shared address
    referer: str = ""  # for a file that a page embeds
    address_waits: dict[str, float] | None = None  # seconds owed to addresses, of which its own may be one
    render: Render = Render.NEVER
    held: HeldReply | None = None  # to be rendered in the place of a request
    file: FileRequest | None = None  # if a page in the browser is waiting for it
    edition: int = 0  # of the rules that it has passed: see Directions
    requests_only: bool = False  # the spider's items from this page came in an earlier visit
    cookies: SiteCookies | None = None
    care: Care = Care.NONE
    # The rest are for a spider's own Requests.
    priority: int = 0  # higher goes first at its host
    tries: int = 0  # that have failed in this run
    has_errback: bool = False
    skips_robots: bool = False


class Report(msgspec.Struct, omit_defaults=True, gc=False):
    visit: Visit
    records: bytes = b""  # gzip members for the stream
    # If given: those of the Visit's links that this fetcher has not lately reported at this depth.
    fresh: tuple[str, ...] | None = None
    additions: Additions | None = None  # if the page was rendered
    cookies: list[SiteCookies] | None = None  # those that have changed since the fetcher's last Report
    recalled: bool = False  # the Task comes back untouched, and the Visit only names it
    was_slow: bool = False  # its handling, after the reply, took much of a lease


class Directions(msgspec.Struct, frozen=True, omit_defaults=True):
    """How the job has been steered, as far as fetchers must know."""

    paused: bool = False
    edition: int = 0  # Tasks of any other are handed back
    delay: float | None = None
    contact: str = ""
    first_contact: str = ""  # the planner's, at the start
    renders: bool = False
    lease_until: float | None = None  # an agent's, by `lease_clock`


Batch = list[Task]
