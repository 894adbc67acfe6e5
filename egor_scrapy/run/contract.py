"""What Scrapy documents for a spider, and how Egor differs. A test checks it against the installed Scrapy.

A name that is not in DIFFERENCES works as it does in Scrapy. Settings are in config/scrapy_settings.py.
"""

from scrapy.crawler import Crawler

from egor_scrapy.errors import printable
from egor_scrapy.run.differences import warn_of_difference


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


META_KEYS = _names("""
    allow_offsite autothrottle_dont_adjust_delay bindaddress cache_timestamp cached_response cookiejar depth
    depth_reset dont_cache dont_merge_cookies dont_obey_robotstxt dont_redirect dont_retry
    download_fail_on_dataloss download_latency download_maxsize download_slot download_timeout
    download_warnsize ftp_local_filename ftp_passive ftp_password ftp_user give_up_log_level
    handle_httpstatus_all handle_httpstatus_list http_auth_domain http_pass http_user is_secure
    is_start_request max_retry_times priority_adjust proxy redirect_reasons redirect_times redirect_ttl
    redirect_urls referrer_policy retry_times rule verbatim_url
""")
SIGNALS = _names("""
    bytes_received engine_started engine_stopped feed_exporter_closed feed_slot_closed headers_received
    item_dropped item_error item_scraped memusage_warning_reached request_dropped request_left_downloader
    request_reached_downloader request_scheduled response_downloaded response_received robots_parsed
    scheduler_empty spider_closed spider_error spider_idle spider_opened
""")
# Those of the components that Egor stands in for, up to any part that varies. The others write their own.
STATS = _names("""
    depth/request_ignored_count downloader/exception_count downloader/exception_type_count
    downloader/request_bytes downloader/request_count downloader/request_method_count
    downloader/response_bytes downloader/response_count downloader/response_status_count dupefilter/filtered
    httpcompression/response_bytes httpcompression/response_count httperror/response_ignored_count
    httperror/response_ignored_status_count items_per_minute offsite/domains offsite/filtered
    request_depth_count request_depth_max responses_per_minute retry/count retry/max_reached
    retry/reason_count robotstxt/forbidden robotstxt/request_count robotstxt/response_count
    robotstxt/response_status_count scheduler/dequeued scheduler/dequeued/disk scheduler/dequeued/memory
    scheduler/enqueued scheduler/enqueued/disk scheduler/enqueued/memory scheduler/unserializable
    urllength/request_ignored_count
""")
SPIDER_ATTRIBUTES = _names("""
    allowed_domains closed download_delay download_maxsize download_timeout download_warnsize
    handle_httpstatus_list http_auth_domain http_pass http_user max_concurrent_requests rules state user_agent
""")
RESPONSE_ATTRIBUTES = _names("body certificate encoding flags headers ip_address protocol request status url")
EXCEPTIONS = _names("""
    CannotResolveHostError CloseSpider ContractFail DontCloseSpider DownloadCancelledError
    DownloadConnectionRefusedError DownloadFailedError DownloadTimeoutError DropItem IgnoreRequest
    NotConfigured NotSupported ResponseDataLossError ScrapyDeprecationWarning StopDownload
    UnsupportedURLSchemeError UsageError
""")
MIDDLEWARES = _names("""
    CookiesMiddleware DefaultHeadersMiddleware DepthMiddleware DownloadTimeoutMiddleware DownloaderStats
    HttpAuthMiddleware HttpCacheMiddleware HttpCompressionMiddleware HttpErrorMiddleware HttpProxyMiddleware
    MetaCopyDetectionMiddleware
    MetaRefreshMiddleware OffsiteMiddleware RedirectMiddleware RefererMiddleware RetryMiddleware
    RobotsTxtMiddleware StartSpiderMiddleware UrlLengthMiddleware UserAgentMiddleware
""")

_META, _OFF = "meta[{!r}] is ignored: ", "Egor does the work of {} itself, so None does not turn it off. "
_NO_STAT = "the stat {} is not kept: "
# Names, and what their warning says. {} stands for the name.
_DIFFERENCES = {
    "bindaddress": _META + "connections are shared. Set DOWNLOAD_BIND_ADDRESS",
    "depth_reset": _META + "a job keeps each page's true depth. Raise DEPTH_LIMIT",
    "download_fail_on_dataloss": _META + "a reply that is cut short always fails",
    "download_slot": _META + "pauses are kept for each host. Set DOWNLOAD_SLOTS by host name",
    "download_warnsize": _META + "only download_maxsize counts",
    "give_up_log_level priority_adjust": _META
    + "a retry waits for its back-off, and a failure is in the job",
    "ftp_local_filename ftp_passive ftp_password ftp_user is_secure": _META + "only HTTP is spoken",
    "allow_offsite": "the job's allowed_domains hold for every Request, also with dont_filter or "
    "allow_offsite, and as they were when the run began. Add the domain there",
    "request_dropped": "the signal {} is not sent for a repeat, which is found later, in the known list",
    "robots_parsed": "the signal {} is not sent, as Egor has a parser of its own (RFC 9309)",
    "dupefilter/filtered": _NO_STAT + "the known list takes in repeats without counting them",
    "scheduler/dequeued/disk scheduler/dequeued/memory scheduler/enqueued/disk scheduler/enqueued/memory "
    "scheduler/unserializable": _NO_STAT + "there is one queue, which is the job",
    "items_per_minute responses_per_minute": _NO_STAT + "divide the count by elapsed_time_seconds",
    "CookiesMiddleware": _OFF + "Set COOKIES_ENABLED",
    "DepthMiddleware": _OFF + "Set DEPTH_LIMIT",
    "HttpCompressionMiddleware": _OFF + "Every reply is unpacked",
    "HttpProxyMiddleware": _OFF + "Set HTTPPROXY_ENABLED",
    "RefererMiddleware": _OFF + "Set REFERER_ENABLED",
    "RobotsTxtMiddleware": _OFF + "Set ROBOTSTXT_OBEY",
    "UrlLengthMiddleware": _OFF + "Set URLLENGTH_LIMIT",
    "DefaultHeadersMiddleware DownloadTimeoutMiddleware HttpAuthMiddleware UserAgentMiddleware": _OFF
    + "Its settings hold for a Request that has nothing in their place",
    "refresh": "a meta refresh is not followed from an error page, to the page itself, under nofollow or "
    "with handle_httpstatus_all. The callback gets the page",
    "retry-of-answer": "RETRY_HTTP_CODES cannot make a success, a redirect, 404 or 410 be tried again, as "
    "each settles its URL. Yield get_retry_request() from the callback",
    "state": "each fetcher process has a spider.state of its own, and none of those is saved",
    "processes": "each fetcher process has its own copy of the spider, its middlewares and its pipelines. "
    "What one keeps in attributes, no other sees, nor does start(). If the spider needs that, leave out "
    "--workers and Redis",
    "old-repeats": "a job of an earlier release keeps its way to tell repeats, whatever DUPEFILTER_CLASS and "
    "REQUEST_FINGERPRINTER_CLASS say. Name a new JOBDIR",
    "pickled_state": "the spider.state that Scrapy left in JOBDIR is not loaded, as a pickle can run code",
    "trap": "a Request that looks like a crawler trap is refused. See EGOR_MAX_PATH_SEGMENTS, "
    "EGOR_MAX_REPEATS and URLLENGTH_LIMIT",
    "trap-redirects": "fewer redirects in a row are followed. Set REDIRECT_MAX_TIMES",
    "robots": "robots.txt is obeyed unless ROBOTSTXT_OBEY is false, and it has refused Requests",
    "robots-unreachable": "a site is closed while its robots.txt fails (RFC 9309), so Requests wait for the "
    "next run, and reach their errback only if the host gave no reply. ROBOTSTXT_OBEY=false sends them",
    "host-failing": "a host that keeps failing is left alone, so Requests wait for the next run. "
    "EGOR_MAX_FAILURES=0 sends them all",
    "host-asked-to-wait": "a host has asked for a long pause, so Requests wait for the next run. "
    "See EGOR_MAX_WAIT",
    "address": "Requests to a private address that no seed names were refused. See EGOR_ALLOWED_NETWORKS",
    "file": "a file: URL is read only for start() and for the callbacks of its data: and file: Requests. "
    "Elsewhere a web page may have named it, so it is refused. Open the file in the callback",
    "dns": "a name is looked up before any downloader middleware, cache or meta['proxy'] gets its Request, "
    "and Requests have failed there. EGOR_PROXY leaves names to the proxy",
    "certificate": "certificates are checked, and Requests have failed for that. See EGOR_CA_FILE and "
    "DOWNLOAD_VERIFY_CERTIFICATES",
    "copies": "a Request was read back from the job, so a list, dict or Item in its meta or cb_kwargs is a "
    "copy, and not shared with the spider or other Requests. That happens after a resume, in another fetcher "
    "and while over 20,000 such Requests (or 32 MiB) wait. Keep shared data in spider.state",
    "user_agent": "the User-Agent is Egor's, and sites cannot tell from it who is crawling them. "
    "Give a contact, a URL or an e-mail address, in EGOR_CONTACT, or set USER_AGENT",
    "hidden_headers": "request.headers does not show a login or other secret header from the settings, as a "
    "copy of the Request would take it into the job's files. It is sent. Read it from the settings",
    "unconfirmed": "a POST that got no whole reply is not sent again, as the server may have acted on it",
}
DIFFERENCES = {name: text.format(name) for names, text in _DIFFERENCES.items() for name in names.split()}


def warn_of(crawler: Crawler, name: str, url: str = "") -> None:
    case = f" The first case: {printable(url.partition('?')[0][:200])}" if url else ""
    warn_of_difference(crawler, name, f"{DIFFERENCES[name]}.{case}")
