"""The start of a run on the planner's side: read the seeds, open the job, and say what will be done."""

import dataclasses
import logging
import shlex
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace
from scrapy import Spider
from scrapy.settings import BaseSettings

from egor_scrapy import formatting
from egor_scrapy.errors import BadInput, as_fault, printable
from egor_scrapy.job.protocol.messages import SiteCookies
from egor_scrapy.job.seeds import SeedReader
from egor_scrapy.job.store import inbox
from egor_scrapy.job.store.lock import refuse_if_in_use
from egor_scrapy.job.store.manifest import is_job, read_manifest
from egor_scrapy.job.store.owner import new_share
from egor_scrapy.job.store.steering import read_steering, settings_of, steered
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.planner import Planner
from egor_scrapy.planner.policy import Policy
from egor_scrapy.rules.options import LinkSource, Options
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.run.config.config import Config, is_given
from egor_scrapy.run.config.scope_rules import refuse_if_forgotten
from egor_scrapy.run.config.written import keep_settings
from egor_scrapy.run.contract import warn_of
from egor_scrapy.run.cookie_file import read_cookies
from egor_scrapy.run.job_spider import reclaim_pages, refuse_other_spider
from egor_scrapy.run.login import HOOK
from egor_scrapy.run.open_posts import warn_of_open_posts
from egor_scrapy.run.signals import JOB_OPENED
from egor_scrapy.run.spider import JobSpider, has_callbacks, is_stock
from egor_scrapy.run.steering import warn_of_overrides
from egor_scrapy.run.surprises import warn_of_arguments, warn_of_resuming
from egor_scrapy.version import VERSION

logger = logging.getLogger(__name__)

Logins = dict[str, tuple[str, str]]


@contextmanager
def interruptible(*signals: signal.Signals) -> Iterator[None]:
    """For a long step that holds up the event loop, which Scrapy's own handlers of signals need."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in signals:
                stack.callback(signal.signal, number, signal.signal(number, signal.default_int_handler))
        yield


def _warc_info(config: Config, settings: BaseSettings) -> dict[str, str]:
    info = {
        "software": f"Egor/{VERSION}",
        "format": "WARC File Format 1.1",
        "isPartOf": config.job.name,
        "operator": config["EGOR_CONTACT"],
        "robots": "obey" if config["ROBOTSTXT_OBEY"] else "ignore",
        "http-header-user-agent": settings["USER_AGENT"],
    }
    return {name: value for name, value in info.items() if value}


def _link_source(spider: Spider) -> LinkSource:
    if not isinstance(spider, JobSpider):
        return "requests"
    owner = next(kind for kind in type(spider).__mro__ if "links" in vars(kind))
    return "page" if is_stock(owner) else "method"


def _options(config: Config, spider: Spider, before: Options | None) -> Options:
    if before is not None:
        if not config["EGOR_CHANGE_SPIDER"]:
            refuse_other_spider(config.job, before, spider)
        refuse_if_forgotten(before.scope_rules, given="scope_rules" in config.options)
        return replace(before, **config.options)
    if isinstance(spider, JobSpider):
        seeds_may_come = config.uses_redis or config.is_agent or config["EGOR_STAY"]
        if is_stock(type(spider)) and not (config.seeds or seeds_may_come or inbox.waiting(config.job)):
            where = f"{config.job} is not a job yet, and there" if config.job_was_named else "There"
            raise BadInput(
                f"{where} are no seeds. Give a URL or a file of URLs: egor crawl URL, or -a seeds=URL."
            )
        return replace(Options(embeds=""), **config.options)
    # Another project's spider has chosen each of its Requests.
    return replace(Options(scope="web", types="all", drop_params=(), scrapy_repeats=True), **config.options)


def _log_rules(options: Options, before: Options) -> None:
    """What a user may not expect: rules that the job remembers, and those that this run has replaced."""
    for flag, old, new in (
        ("--include", before.include, options.include),
        ("--exclude", before.exclude, options.exclude),
        ("--allowed-domains", before.allowed_domains, options.allowed_domains),
    ):
        if dropped := [each for each in old if each not in new]:
            logger.warning(
                "This run's %s replaces the job's, and drops: %s. To keep any, give it again with the rest.",
                *(flag, printable(shlex.join(dropped))),
            )
    if ignored := options.ignored_directives:
        logger.info("The job ignores %s, until -s EGOR_OBEY_META_ROBOTS=true.", " and ".join(ignored))
    if options.types == "all" and not options.embeds and not options.allowed_domains:
        logger.info(
            "What pages embed is taken from any public host; --embeds scope keeps to the job's sites."
        )


def _given_cookies(config: Config) -> dict[str, SiteCookies]:
    if not (name := config["EGOR_COOKIES_FILE"]):
        return {}
    if not config["COOKIES_ENABLED"]:
        raise BadInput("--cookies (EGOR_COOKIES_FILE) needs COOKIES_ENABLED. Leave one of the two out.")
    return read_cookies(Path(name).expanduser())


def _has_header(settings: BaseSettings, wanted: str) -> bool:
    headers = settings.getdict("DEFAULT_REQUEST_HEADERS")
    return any(name.lower() == wanted and value for name, value in headers.items())


def _warn_of_no_contact(spider: Spider, settings: BaseSettings) -> None:
    if isinstance(spider, JobSpider) or _has_header(settings, "user-agent"):
        logger.warning(
            "Sites cannot tell who is crawling them. "
            "Give a URL or an e-mail address with --contact (EGOR_CONTACT)."
        )
    else:
        warn_of(spider.crawler, "user_agent")


def _check_share(config: Config, job: JobWriter) -> None:
    """A job becomes an agent's when it is first run as one, and gets a name."""
    if config.is_agent and job.manifest.share is None:
        job.amend(share=new_share(config.job))
    elif not config.is_agent and (share := job.manifest.share):
        merge = formatting.command("merge", config.job, "...", "--job", "DIR")
        raise BadInput(
            f"{config.job} holds only the share of the agent {share.agent}. To go on with it, give the "
            f"agents' Redis: --redis URL. To make one ordinary job of all their folders: {merge}"
        )


def open_planner(config: Config, settings: BaseSettings, spider: Spider) -> tuple[Planner, Logins]:
    try:
        with interruptible(signal.SIGINT):
            refuse_if_in_use(config.job)
            steers = read_steering(config.job)
            before = steered(read_manifest(config.job).options, steers) if is_job(config.job) else None
            options = _options(config, spider, before)
            options = replace(options, spider=spider.name, link_source=_link_source(spider))
            options = replace(options, has_callbacks=has_callbacks(type(spider)))
            cookies = _given_cookies(config)
            has_login = bool(cookies) or _has_header(settings, "cookie") or hasattr(spider, HOOK)
            options = replace(options, logs_in=options.logs_in or has_login)
            if options.renders and not config.uses_redis:
                from egor_scrapy.web.browser.program import find_browser

                find_browser(config["EGOR_BROWSER"])  # before the job remembers the option
            reader = SeedReader(UrlForm(options.drop_params), logger.warning, routes=options.renders)
            if config.seeds:
                inbox.post(config.job, reader.read(config.seeds))
            size = config["EGOR_STREAM_SIZE"] or 2**63
            job = JobWriter(
                config.job,
                stream_size=size,
                info=_warc_info(config, settings),
                joins=bool(config.limits.watched),
            )
            was_killed = job.manifest.quiet_since is None
            try:
                _check_share(config, job)
                if not (config.limits.watched or config.limits.recrawl.mode):
                    keep_settings(config.job, config.given)
                answers = spider.crawler.signals.send_catch_log(JOB_OPENED, job=job)
                policies = [answer for _, answer in answers if isinstance(answer, Policy)]
                limits = dataclasses.replace(config.limits, cookies=cookies)
                planner = Planner(
                    job, options, limits, time.monotonic(), policies, carrier_takes_over=config.uses_redis
                )
                if before is not None and not before.spider and options.link_source == "requests":
                    reclaim_pages(planner.state)
            except BaseException:
                job.close()
                raise
    except OSError as error:
        raise as_fault(error, config.job) from None
    limit = "no depth limit" if options.depth_limit is None else f"to depth {options.depth_limit}"
    logger.info(
        "%s job %s (scope %s, %s)",
        "New" if before is None else "Resuming",
        config.job,
        options.scope_in_force,
        limit,
    )
    _log_rules(options, before or options)
    warn_of_overrides(steers, before or options, options)
    if options.logs_in and not (has_login or options.keeps_cookies):
        logger.warning("This job logs in, and this run has no cookies. Give them again: --cookies FILE.")
    if cookies and job.known.tally and not any(map(planner.state.scope.has_seed_beside, cookies)):
        logger.warning("No cookie in %s is for a seed's site, so none is sent.", config["EGOR_COOKIES_FILE"])
    if options.link_source == "requests":
        warn_of_arguments(spider.crawler, config)
    if options.has_callbacks:
        has_cookies = options.keeps_cookies and (before or options).keeps_cookies
        warn_of_resuming(spider.crawler, config, planner, has_cookies=has_cookies)
    if was_killed and not is_stock(type(spider)):  # only a spider's code makes a POST
        planner.state.merge()
        warn_of_open_posts(job)
    if not (config["EGOR_CONTACT"] or "EGOR_CONTACT" in settings_of(steers)) and not is_given(
        settings, "USER_AGENT"
    ):
        _warn_of_no_contact(spider, settings)
    return planner, reader.credentials
