"""Watches what a spider asks of Scrapy, keeps Scrapy's counts of that, and names what will differ."""

from functools import cached_property
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.utils.httpobj import urlparse_cached

from egor_scrapy.extensions.local import is_local
from egor_scrapy.extensions.run import run_of
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.traps import url_trap
from egor_scrapy.run import contract
from egor_scrapy.run.config.components import TURNED_OFF, filters_nothing, has_own_fingerprinter
from egor_scrapy.run.config.config import is_given
from egor_scrapy.run.contract import warn_of
from egor_scrapy.run.relay import remote_carrier
from egor_scrapy.run.spider import JobSpider
from egor_scrapy.run.stock_middlewares import offsite_middleware
from egor_scrapy.scrapy_internals import has_receiver, replace_stat_reader

_DIFFERING_META = frozenset(filter(contract.DIFFERENCES.__contains__, contract.META_KEYS)) - {"allow_offsite"}
# Outcomes that plain Scrapy would not have had, unless it was given this setting too.
_OUTCOMES = {
    "pending/robots-unreachable": "",
    "pending/host-failing": "",
    "pending/host-asked-to-wait": "",
    "refused/address": "",
    "refused/robots": "ROBOTSTXT_OBEY",
    "failed/certificate": "DOWNLOAD_VERIFY_CERTIFICATES",
    "failed/unconfirmed": "",
}


class ContractWatch:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler, self._stats = crawler, crawler.stats
        self._is_foreign, self._plans = not isinstance(crawler.spider, JobSpider), not remote_carrier(crawler)
        self._offsite = offsite_middleware(crawler)
        self._has_proxies = False
        self._read_stat = crawler.stats.get_value
        replace_stat_reader(crawler.stats, self._get_value)
        crawler.signals.connect(self._started, signals.engine_started)
        crawler.signals.connect(self._scheduled, signals.request_scheduled)
        crawler.signals.connect(self._closed, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @cached_property
    def _options(self) -> Options:
        """One extension cannot get at another while they are being built."""
        return run_of(self._crawler).options

    def _get_value(self, key: str, *args: Any, **kwargs: Any) -> Any:
        if key in contract.STATS and key in contract.DIFFERENCES:
            warn_of(self._crawler, key)
        return self._read_stat(key, *args, **kwargs)

    def _started(self) -> None:
        if not self._plans:
            return
        if self._is_foreign:
            self._check_run()
        for name in contract.SIGNALS:
            if name in contract.DIFFERENCES and has_receiver(self._crawler, getattr(signals, name)):
                warn_of(self._crawler, name)
        for path in self._crawler.settings.getlist(TURNED_OFF):
            if (name := path.rpartition(".")[2]) in contract.DIFFERENCES and path.startswith("scrapy."):
                warn_of(self._crawler, name)

    def _check_run(self) -> None:
        crawler, config = self._crawler, run_of(self._crawler).config
        if config.uses_redis or config["EGOR_WORKERS"] > 1:
            warn_of(crawler, "processes")
        if not self._options.scrapy_repeats and (
            filters_nothing(crawler.settings) or has_own_fingerprinter(crawler)
        ):
            warn_of(crawler, "old-repeats")

    def _scheduled(self, request: Request) -> None:
        meta, host = request.meta, urlparse_cached(request).hostname or ""
        self._has_proxies |= bool(meta.get("proxy"))
        for name in _DIFFERING_META.intersection(meta):
            if name != "download_slot" or meta[name] != host:
                warn_of(self._crawler, name, request.url)
        if self._is_foreign and self._is_offsite(request):
            if "depth" not in meta or is_local(request):  # no scope judges a seed, or these
                raise IgnoreRequest
            return
        depth, options = meta.get("depth", 0), self._options
        if options.depth_limit is not None and depth > options.depth_limit:
            self._stats.inc_value("depth/request_ignored_count")
            return
        self._stats.inc_value("scheduler/enqueued")
        if "depth" in meta:
            self._stats.max_value("request_depth_max", depth)
            if self._is_foreign and not is_local(request):
                self._check_rules(request.url, host)

    def _is_offsite(self, request: Request) -> bool:
        try:
            if self._offsite is not None:
                self._offsite.process_request(request)
        except IgnoreRequest:
            return True
        return False

    def _check_rules(self, url: str, host: str) -> None:
        options = self._options
        if options.allowed_domains and not any(f".{host}".endswith(f".{d}") for d in options.allowed_domains):
            warn_of(self._crawler, "allow_offsite", url)
        elif trap := url_trap(
            url,
            max_length=options.max_url_length,
            max_segments=options.max_path_segments,
            max_repeats=options.max_repeats,
        ):
            if trap is Reason.TRAP_LONG_URL and 0 < self._crawler.settings.getint("URLLENGTH_LIMIT") < len(
                url
            ):
                self._stats.inc_value("urllength/request_ignored_count")
            else:
                warn_of(self._crawler, "trap", url)

    def _may_answer_elsewhere(self) -> bool:
        """Whether a Request might have been answered without its host's address."""
        settings = self._crawler.settings
        used = (
            each for each, order in settings.getdict("DOWNLOADER_MIDDLEWARES").items() if order is not None
        )
        has_others = any(not str(each).startswith("egor_scrapy.") for each in used)
        return self._has_proxies or has_others or settings.getbool("HTTPCACHE_ENABLED")

    def _closed(self) -> None:
        if self._plans and self._read_stat("egor/failed/dns") and self._may_answer_elsewhere():
            warn_of(self._crawler, "dns")
        for outcome, setting in _OUTCOMES.items() if self._plans and self._is_foreign else ():
            if self._read_stat(f"egor/{outcome}") and not (
                setting and is_given(self._crawler.settings, setting)
            ):
                warn_of(self._crawler, outcome.partition("/")[2])
