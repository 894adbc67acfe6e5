"""Every setting and spider argument that Egor reads, with its default and its reader."""

from collections.abc import Callable
from typing import Any, NamedTuple

from egor_scrapy.rules.options import SCOPES
from egor_scrapy.rules.politeness import QuietHours
from egor_scrapy.run.config import values
from egor_scrapy.run.config.values import scope_rules

Reader = Callable[[Any], Any]


class Setting(NamedTuple):
    default: object
    read: Reader


class Remembered(NamedTuple):
    """Sets a field of the job's Options. If it is not given, the job keeps what it has."""

    option: str
    read: Reader


SETTINGS = {
    "CLOSESPIDER_TIMEOUT": Setting(0, values.seconds),
    "CONCURRENT_REQUESTS": Setting(100, values.count),
    "CONCURRENT_REQUESTS_PER_DOMAIN": Setting(1, values.count_between(1, 1000)),
    "COOKIES_ENABLED": Setting(True, values.switch),
    "DOWNLOAD_DELAY": Setting(1, values.seconds),
    "DOWNLOAD_MAXSIZE": Setting(32 * 2**20, values.size),
    "DOWNLOAD_TIMEOUT": Setting(60, values.seconds),
    "DOWNLOAD_VERIFY_CERTIFICATES": Setting(True, values.switch),
    "DNSCACHE_SIZE": Setting(10_000, values.count_between(1, 10**8)),
    "DNS_TIMEOUT": Setting(10, values.seconds),
    "RETRY_ENABLED": Setting(True, values.switch),
    "RETRY_TIMES": Setting(2, values.count),
    "REDIS_URL": Setting("", values.line),
    "ROBOTSTXT_OBEY": Setting(True, values.switch),
    "ROBOTSTXT_USER_AGENT": Setting("egor", values.product_token),
    "EGOR_ADDRESS_CONCURRENCY": Setting(4, values.count_between(1, 10_000)),
    "EGOR_ALLOWED_NETWORKS": Setting("", values.words),
    "EGOR_CA_FILE": Setting("", values.line),
    "EGOR_CONTACT": Setting("", values.line),
    "EGOR_CONTINUOUS": Setting(False, values.switch),
    "EGOR_CRAWL_NAME": Setting("egor", values.crawl_name),
    "EGOR_LEASE_SECONDS": Setting(30, values.lease),
    "EGOR_MAX_BYTES": Setting(0, values.size),
    "EGOR_MAX_FAILURES": Setting(8, values.count),
    "EGOR_MAX_LAG": Setting(10, values.seconds_or_inf),
    "EGOR_MAX_LINKS": Setting(10_000, values.count),
    "EGOR_MAX_PAGES": Setting(0, values.count),
    "EGOR_MAX_WAIT": Setting(600, values.seconds_or_inf),
    "EGOR_METRICS_HOST": Setting("127.0.0.1", values.line),
    "EGOR_METRICS_PORT": Setting(0, values.count_between(0, 65535)),
    "EGOR_NAMESERVERS": Setting("", values.name_servers),
    "EGOR_OBEY_META_ROBOTS": Setting(True, values.switch),
    "EGOR_ORDER": Setting("breadth", values.line_or_class),
    "EGOR_ORDER_DOMAINS": Setting("", values.domains),
    "EGOR_ORDER_FILE": Setting("", values.line),
    "EGOR_ORDER_QUERY": Setting("", values.line),
    "EGOR_ORDER_SEED": Setting(0, values.count),
    "EGOR_PROXY": Setting("", values.proxy),
    "EGOR_PUT_OFF_SECONDS": Setting(900, values.seconds),
    "EGOR_QUIET_HOURS": Setting("", lambda value: QuietHours.parse(values.line(value))),
    "EGOR_RECRAWL_BUDGET": Setting(0, values.count),
    "EGOR_RECRAWL_BY_RANK": Setting(False, values.switch),
    "EGOR_RECRAWL_INTERVAL": Setting("", lambda value: None if value == "" else values.seconds(value)),
    "EGOR_ROUND_SIZE": Setting(50_000, values.count_between(1, 10**8)),
    "EGOR_SCOPE_RULES": Setting("", scope_rules),
    "EGOR_SKIP_MIRRORS": Setting(False, values.switch),
    "EGOR_STAY": Setting(False, values.switch),
    "EGOR_STREAM_SIZE": Setting(2**30, values.size),
    "EGOR_WORKERS": Setting(1, values.count_between(1, 256)),
}

REMEMBERED_SETTINGS = {
    "DEPTH_LIMIT": Remembered("depth_limit", lambda value: values.count(value) or None),
    "REDIRECT_MAX_TIMES": Remembered("max_redirects", values.count_between(0, 200)),
    "URLLENGTH_LIMIT": Remembered("max_url_length", values.count),
    "EGOR_DROP_PARAMS": Remembered("drop_params", values.drop_params),
    "EGOR_HOST_MAX_BYTES": Remembered("host_max_bytes", values.size),
    "EGOR_HOST_MAX_PAGES": Remembered("host_max_pages", values.count),
    "EGOR_HOST_MAX_SECONDS": Remembered("host_max_seconds", values.seconds),
    "EGOR_MAX_COLLECTION": Remembered("max_collection", values.count),
    "EGOR_MAX_PATH_SEGMENTS": Remembered("max_path_segments", values.count),
    "EGOR_MAX_REPEATS": Remembered("max_repeats", values.count),
    "EGOR_MAX_SAME_PAGES": Remembered("max_same_pages", values.count),
    "EGOR_SITEMAPS": Remembered("sitemaps", values.switch),
}

REMEMBERED_ARGUMENTS = {
    "allowed_domains": Remembered("allowed_domains", values.domains),
    "depth": Remembered("depth_limit", values.depth),
    "exclude": Remembered("exclude", values.patterns),
    "include": Remembered("include", values.patterns),
    "scope": Remembered("scope", values.one_of(SCOPES)),
    "types": Remembered("types", values.one_of(["html", "documents", "all"])),
}

ARGUMENTS = ("seeds", "job", "recrawl", *REMEMBERED_ARGUMENTS)
