"""Scrapy's settings that have no effect under Egor. Each that the user has changed gets one warning."""

import logging
from fnmatch import fnmatchcase

from scrapy.settings import BaseSettings, default_settings

from egor_scrapy.config.config import is_given

logger = logging.getLogger(__name__)

# Names, which may end in *, and what Egor does in their place.
_IGNORED = {
    "AUTOTHROTTLE_*": "it waits DOWNLOAD_DELAY or the host's Crawl-delay, and backs off when a host asks",
    "DOWNLOAD_DELAY_JITTER RANDOMIZE_DOWNLOAD_DELAY": "DOWNLOAD_DELAY is the least pause, with no jitter",
    "CONCURRENT_REQUESTS_PER_IP": "use EGOR_ADDRESS_CONCURRENCY",
    "SCHEDULER SCHEDULER_*": "it has its own scheduler, which keeps its queue in the job",
    "DEPTH_PRIORITY REDIRECT_PRIORITY_ADJUST RETRY_PRIORITY_ADJUST": "EGOR_ORDER says what goes first",
    "DUPEFILTER_*": "the job's known list tells which requests are repeats",
    "DOWNLOADER": "it has its own downloader",
    "DOWNLOADER_CLIENT* DOWNLOAD_TLS_*": "it uses Python's TLS defaults, and EGOR_CA_FILE",
    "HTTP2_* HTTPX_*": "it speaks HTTP/1.1",
    "FTP_*": "it fetches only http and https URLs",
    "COMPRESSION_ENABLED": "it unpacks every reply; set Accept-Encoding in DEFAULT_REQUEST_HEADERS",
    "DOWNLOAD_FAIL_ON_DATALOSS": "a reply that is cut short always fails",
    "DOWNLOAD_WARNSIZE": "only DOWNLOAD_MAXSIZE counts",
    "DNSCACHE_ENABLED DNS_RESOLVER TWISTED_DNS_RESOLVER": "it has its own resolver; see EGOR_NAMESERVERS",
    "HTTPPROXY_AUTH_ENCODING": "a proxy's login is sent as its URL spells it",
    "REDIRECT_ENABLED METAREFRESH_*": "it follows redirects as links, up to REDIRECT_MAX_TIMES in a row",
    "REFERER_ENABLED REFERRER_*": "it sends a Referer only if a Request has that header",
    "RETRY_EXCEPTIONS RETRY_HTTP_CODES RETRY_GIVE_UP_LOG_LEVEL": "it retries the failures that may pass",
    "ROBOTSTXT_PARSER": "it reads robots.txt by RFC 9309",
    "COOKIES_DEBUG DEPTH_STATS_VERBOSE DOWNLOADER_STATS LOGSTATS_INTERVAL": "it has its own log and counts",
}
# Turning one of these off asks for what Egor does anyway.
_OFF_ALREADY = (
    "AUTOTHROTTLE_ENABLED",
    "DOWNLOAD_DELAY_JITTER",
    "RANDOMIZE_DOWNLOAD_DELAY",
    "REFERER_ENABLED",
)
_INSTEAD = {pattern: instead for patterns, instead in _IGNORED.items() for pattern in patterns.split()}


def warn_of_ignored(settings: BaseSettings) -> None:
    for name in sorted(name for name in map(str, settings) if is_given(settings, name)):
        value = str(settings[name])
        if name in _OFF_ALREADY:
            if value.lower() in ("0", "0.0", "false"):
                continue
        elif value == str(vars(default_settings).get(name)) or value.startswith("egor_scrapy."):
            continue
        if instead := next((text for pattern, text in _INSTEAD.items() if fnmatchcase(name, pattern)), None):
            logger.warning("Egor ignores the setting %s: %s.", name, instead)
