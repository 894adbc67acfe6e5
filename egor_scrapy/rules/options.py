"""What a job remembers: everything that says which pages belong to it."""

from typing import Literal

import msgspec

from egor_scrapy.rules.content_types import Types
from egor_scrapy.rules.sites import NO_DEPTH_LIMIT, SiteRules, rule_of
from egor_scrapy.rules.urls import DEFAULT_DROP_PARAMS

SCOPES = ("prefix", "host", "domain", "web")
EMBEDS = ("any", "scope")
RENDER_MODES = ("off", "auto", "always")

# What chooses a page's links: Egor's reader, a subclass's `links` method, or another spider's Requests.
TDM_FILE = "/.well-known/tdmrep.json"
LinkSource = Literal["page", "method", "requests"]


class Options(msgspec.Struct, frozen=True):
    """A limit of 0 is no limit, except for the depth."""

    scope: str = ""  # one of SCOPES, if the user chose one
    allowed_domains: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    scope_rules: tuple[str, ...] = ()  # their names, which are never imported from here
    types: Types = "documents"
    # One of EMBEDS, or "" in a new job whose user chose none. The default is for older jobs.
    embeds: str = "scope"
    render: str = "off"  # one of RENDER_MODES
    render_posts: tuple[str, ...] = ()  # where scripts may POST: see rules/posts.py
    depth_limit: int | None = None
    sites: dict[str, SiteRules] = {}  # by name
    drop_params: tuple[str, ...] = DEFAULT_DROP_PARAMS
    max_url_length: int = 2083
    max_path_segments: int = 20
    max_repeats: int = 3
    max_redirects: int = 10
    max_same_pages: int = 50
    host_max_pages: int = 0
    host_max_bytes: int = 0
    host_max_seconds: float = 0.0
    domain_max_pages: int = 0
    max_collection: int = 0  # pages held at once
    sitemaps: bool = False  # and feeds
    tdmrep: bool = False  # each origin's tdmrep.json is fetched, in the role of a sitemap
    obey_meta_robots: bool = True
    obey_noindex: bool | None = None  # for these two, None is whatever `obey_meta_robots` says
    obey_nofollow: bool | None = None
    steered: int = 0  # lines of the steering file that these have taken in
    follows_links: bool = True  # not so in one round of `egor process`
    spider: str = ""  # the name of the one that may run it, or "" if the job does not say
    logs_in: bool = False  # some run of it was given cookies, or had a spider that logs in
    keeps_cookies: bool = False  # from one run to the next
    scrapy_repeats: bool = False  # Requests are told apart as Scrapy does it, and not also by callback

    # The rest are as the latest run had them. The next run does not inherit them, but sees what has changed.
    skip_mirrors: bool = False
    robots_agent: str = "egor"
    sent_names: tuple[str, ...] = ()  # in the User-Agent, which robots.txt is matched for as well
    max_links: int = 10_000  # of one page
    link_source: LinkSource = "page"
    has_callbacks: bool = False  # the spider may yield items and Requests of its own
    reader_version: int = 1

    def takes_as_sitemap(self, url: str) -> bool:
        return self.sitemaps or (self.tdmrep and url.endswith(TDM_FILE))

    @property
    def scope_in_force(self) -> str:
        """As in Scrapy, `allowed_domains` alone lets in every domain that it names."""
        return self.scope or ("web" if self.allowed_domains else "domain")

    @property
    def embeds_in_force(self) -> str:
        return self.embeds or ("scope" if self.allowed_domains else "any")

    @property
    def deepest(self) -> int | None:
        """The greatest depth limit of any site."""
        if not self.sites or self.depth_limit is None:
            return self.depth_limit
        limits = [site.depth for site in self.sites.values() if site.depth is not None]
        return None if NO_DEPTH_LIMIT in limits else max([self.depth_limit, *limits])

    def depth_limit_of(self, host: str) -> int | None:
        limit: int | None = rule_of(self.sites, host, "depth", self.depth_limit)
        return None if limit == NO_DEPTH_LIMIT else limit

    @property
    def renders(self) -> bool:
        """Whether any site's pages may be rendered."""
        return self.render != "off" or any(site.render not in (None, "off") for site in self.sites.values())

    def render_of(self, host: str) -> str:
        return str(rule_of(self.sites, host, "render", self.render))

    @property
    def obeys_noindex(self) -> bool:
        return self.obey_meta_robots if self.obey_noindex is None else self.obey_noindex

    @property
    def obeys_nofollow(self) -> bool:
        return self.obey_meta_robots if self.obey_nofollow is None else self.obey_nofollow

    @property
    def ignored_directives(self) -> list[str]:
        return ["noindex"] * (not self.obeys_noindex) + ["nofollow"] * (not self.obeys_nofollow)

    @property
    def judges_yield(self) -> bool:
        """Whether traps are told by their pages. Another spider's Requests are its own affair."""
        return bool(self.max_same_pages) and self.follows_links and self.link_source != "requests"

    @property
    def shares_cookies(self) -> bool:
        """Whether fetchers tell the planner of them, as a login may depend on them."""
        return self.has_callbacks or self.keeps_cookies or self.logs_in

    @property
    def host_caps(self) -> tuple[int, int, float]:
        return self.host_max_pages, self.host_max_bytes, self.host_max_seconds
