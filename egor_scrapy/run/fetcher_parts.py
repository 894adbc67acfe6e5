"""The parts of a fetcher, each made from the crawl's settings."""

import resource
from collections.abc import Callable

from scrapy.settings import BaseSettings

from egor_scrapy.fetcher.health import PolitenessSettings
from egor_scrapy.fetcher.identity import Identity
from egor_scrapy.fetcher.pacer import Pacing
from egor_scrapy.fetcher.parse import PageParser
from egor_scrapy.fetcher.query import QueryBuilder
from egor_scrapy.fetcher.robots_gate import RobotsGate
from egor_scrapy.job.protocol.wire import FetcherSettings
from egor_scrapy.job.reading import page_reader
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.run.config.config import Config
from egor_scrapy.web.http.client import Client
from egor_scrapy.web.http.cookies import CookieJars
from egor_scrapy.web.http.dns import Resolver
from egor_scrapy.web.http.messages import Router
from egor_scrapy.web.pages.marks import PageMarker


def make_client(
    config: Config, settings: BaseSettings, may_send: Callable[[], bool], route_issuer: Router
) -> Client:
    open_files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    bind = settings["DOWNLOAD_BIND_ADDRESS"]
    return Client(
        verify=config["DOWNLOAD_VERIFY_CERTIFICATES"],
        ca_file=config["EGOR_CA_FILE"] or None,
        bind_address=bind[0] if isinstance(bind, list | tuple) else bind,
        max_connections=max(min(max(1000, 2 * config["CONCURRENT_REQUESTS"]), open_files * 3 // 4), 8),
        may_send=may_send,
        route_issuer=route_issuer,
    )


def make_resolver(config: Config) -> Resolver:
    size, timeout = config["DNSCACHE_SIZE"], config["DNS_TIMEOUT"]
    return Resolver(size=size, timeout=timeout, nameservers=config["EGOR_NAMESERVERS"])


def politeness_settings(config: Config) -> PolitenessSettings:
    delay, per_host = config["DOWNLOAD_DELAY"], config["CONCURRENT_REQUESTS_PER_DOMAIN"]
    return PolitenessSettings(
        Pacing(delay, per_host, config["EGOR_ADDRESS_CONCURRENCY"], config.host_slots),
        max_wait=config["EGOR_MAX_WAIT"],
        max_failures=config["EGOR_MAX_FAILURES"],
        put_off_seconds=config["EGOR_PUT_OFF_SECONDS"],
    )


def make_robots_gate(config: Config) -> RobotsGate | None:
    if not config["ROBOTSTXT_OBEY"]:
        return None
    agent = " ".join([config["ROBOTSTXT_USER_AGENT"], *config.sent_names])
    put_off_seconds = config["EGOR_PUT_OFF_SECONDS"]
    return RobotsGate(agent=agent, retry_times=config.retry_times, put_off_seconds=put_off_seconds)


def make_query_builder(
    config: Config, settings: BaseSettings, job: FetcherSettings, shared: CookieJars | None
) -> QueryBuilder:
    user, password = settings["HTTPAUTH_USER"], settings["HTTPAUTH_PASS"]
    identity = Identity(
        headers={"User-Agent": settings["USER_AGENT"]} | settings.getdict("DEFAULT_REQUEST_HEADERS"),
        login=(user, password) if user or password else None,
        login_domain=settings["HTTPAUTH_DOMAIN"] or "",
        seed_logins=job.seed_logins,
        sends_referer=settings.getbool("REFERER_ENABLED"),
    )
    return QueryBuilder(
        identity,
        (shared or CookieJars()) if config["COOKIES_ENABLED"] else None,
        types=job.options.types,
        timeout=config["DOWNLOAD_TIMEOUT"],
        max_size=config["DOWNLOAD_MAXSIZE"],
    )


def make_parser(job: FetcherSettings) -> PageParser:
    options = job.options
    return PageParser(
        page_reader(options, pdfs=False),
        PageMarker() if options.judges_yield else None,
        UrlForm(options.drop_params) if job.wants_text else None,
        sketches=options.skip_mirrors,
    )
