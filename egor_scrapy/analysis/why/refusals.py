"""The rule behind each refusal, in words, with what would lift it."""

import re
from typing import NamedTuple

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.job.store.visit import Kind, Visit
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.robots import Robots, line_number
from egor_scrapy.rules.sites import names_of
from egor_scrapy.rules.urls import host_of, origin_of

_WORDS = {
    Reason.SCOPE: "it is outside the scope, which is each seed's {scope}. Widen --scope, or add it as a seed",
    Reason.ALLOWED_DOMAINS: "its host is not under --allowed-domains {domains}",
    Reason.NOT_INCLUDED: "it matches no --include pattern: {include}",
    Reason.EXCLUDED: "it matches --exclude {exclude}",
    Reason.EXTENSION: "its extension is not among --types {o.types}. --types all takes it",
    Reason.CONTENT_TYPE: "its type, {detail}, is not among --types {o.types}. --types all takes it",
    Reason.TRAP_LONG_URL: "it is longer than URLLENGTH_LIMIT, {o.max_url_length:,} characters",
    Reason.TRAP_DEEP_PATH: "its path has more segments than EGOR_MAX_PATH_SEGMENTS, {o.max_path_segments}",
    Reason.TRAP_REPEATING_PATH: "a part of it repeats more often than EGOR_MAX_REPEATS, {o.max_repeats}",
    Reason.TRAP_REDIRECTS: "more redirects in a row lead to it than REDIRECT_MAX_TIMES, {o.max_redirects}",
    Reason.TRAP_SAME_PAGES: "over EGOR_MAX_SAME_PAGES, {o.max_same_pages}, pages like it brought nothing new",
    Reason.TRAP_PARAMETER: "it differs from another URL only in a parameter that does not change the page",
    Reason.DOMAIN_CAP: "its registered domain has reached EGOR_DOMAIN_MAX_PAGES, {o.domain_max_pages:,}",
    Reason.SITE_CAP: "its site has reached the max-pages of its own rules",
    Reason.SITE_DEPTH: "it is past its site's depth limit, {depth}",
    Reason.HOST_CAP: "its host has reached its cap: {caps}",
    Reason.COLLECTION_CAP: "--max-collection {o.max_collection} is full of more important pages",
    Reason.LOG_OUT: "it looks as if it logs out, and the job logs in. To fetch it, give it as a seed",
    Reason.MIRROR: "it is on a mirror, and --skip-mirrors was given. `egor mirrors` shows the original",
    Reason.SCOPE_RULE: "a function in EGOR_SCOPE_RULES refused it: {functions}",
    Reason.ROBOTS: "robots.txt has {detail}",
    Reason.ADDRESS: "{detail}",
    Reason.IGNORED: "a downloader middleware ignored it: {detail}",
    Reason.DROPPED: "an item pipeline dropped it: {detail}",
    Reason.NO_HTTPS: "it was given with no scheme, and https failed, so http was tried",
    Reason.ELSEWHERE: "its site belongs to another agent",
    Reason.HELD_ELSEWHERE: "another agent holds it",
}
_CAPS = ("EGOR_HOST_MAX_PAGES", "EGOR_HOST_MAX_BYTES", "EGOR_HOST_MAX_SECONDS")


class RobotsLine(NamedTuple):
    url: str  # of the file, after redirects
    number: int | None
    text: str

    def __str__(self) -> str:
        return f"{self.url}{f', line {self.number}' if self.number else ''}: {self.text}"


class StoredRobots:
    """Finds the latest answer for one URL's robots.txt, given a job's visits in order."""

    def __init__(self, job: Snapshot, url: str) -> None:
        self._job, self._url = job, url
        self._first = self._next = origin_of(url) + "robots.txt"
        self.answer: tuple[int, Visit] | None = None

    def note(self, serial: int, visit: Visit) -> None:
        if visit.kind is Kind.ROBOTS and visit.url in (self._first, self._next):
            self._next = visit.redirect or self._next
            if 200 <= visit.status < 500 and visit.status != 429 and not visit.redirect:
                self.answer = serial, visit

    def refusing_line(self, recorded: str = "") -> RobotsLine | None:
        """`recorded` is the line that a crawl has refused the URL for, if it has."""
        stored = self._job.stored(*self.answer, Entry()) if self.answer else None
        if stored is None:
            return RobotsLine(self._first, None, recorded) if recorded else None
        body, options = stored.load().body, self._job.options
        agent = " ".join([options.robots_agent, *options.sent_names])
        if not (text := recorded):
            if (rules := Robots.parse(body, agent)).allows(self._url):
                return None
            text = rules.refusing_line(self._url)
        return RobotsLine(stored.url, line_number(body, agent, text), text)


def in_words(reason: Reason, url: str, options: Options, detail: str = "") -> str:
    sites = (options.sites[name] for name in names_of(options.sites, host_of(url)))
    excluded = [*options.exclude, *(pattern for site in sites for pattern in site.exclude)]
    words = _WORDS[reason].format(
        o=options,
        detail=detail,
        depth=options.depth_limit_of(host_of(url)),
        scope=options.scope_in_force,
        domains=",".join(options.allowed_domains),
        include=" ".join(options.include),
        exclude=next((pattern for pattern in excluded if re.search(pattern, url)), ""),
        caps=", ".join(f"{name}={cap}" for name, cap in zip(_CAPS, options.host_caps, strict=True) if cap),
        functions=", ".join(options.scope_rules),
    )
    return words.removesuffix(": ")
