"""A fetcher's side of a spider's Requests: it saves them, and keeps in memory what JSON cannot hold.

A Request that cannot be saved is kept whole, until it is answered; planner/unsaved.py makes up for its
loss. One with values that can change is kept while there is room, as Requests may share such a value.
"""

import json
import logging
from collections import OrderedDict
from typing import Any

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.spidermiddlewares.referer import RefererMiddleware
from w3lib.url import canonicalize_url

from egor_scrapy.errors import printable
from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.rules.directives import header_url
from egor_scrapy.rules.keys import is_request_key, is_unsaved_key
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.urls import UrlForm, as_written, origin_of
from egor_scrapy.run.config.components import filters_nothing, has_own_fingerprinter, is_left_on
from egor_scrapy.run.contract import warn_of
from egor_scrapy.run.differences import warn_of_difference
from egor_scrapy.run.saved_requests import (
    Fields,
    fields_of,
    is_link,
    key_of,
    load_request,
    may_share,
    note_spelling,
    redirect,
)

logger = logging.getLogger(__name__)

_MOST_ORIGINALS, _ORIGINALS_BYTES = 20_000, 32 * 2**20
_MOST_REMEMBERED = 100_000


def _referer_rules(crawler: Crawler) -> RefererMiddleware | None:
    settings = crawler.settings
    is_on = settings.getbool("REFERER_ENABLED") and is_left_on(settings, RefererMiddleware)
    return RefererMiddleware(settings) if is_on else None


def _remember(memory: OrderedDict[str, Any], name: str, value: object) -> None:
    memory[name] = value
    if len(memory) > _MOST_REMEMBERED:
        memory.popitem(last=False)


class RequestSaver:
    def __init__(self, crawler: Crawler, form: UrlForm, options: Options) -> None:
        assert crawler.spider is not None
        self._crawler, self._spider, self._form = crawler, crawler.spider, form
        self._scrapy_repeats = options.scrapy_repeats
        self._repeats_all = options.scrapy_repeats and filters_nothing(crawler.settings)
        self._referer_rules = _referer_rules(crawler) if options.has_callbacks else None
        # As in Scrapy, the jar alone fills that header, and a callback can read it there.
        self.owns_cookie_header = options.scrapy_repeats and crawler.settings.getbool("COOKIES_ENABLED")
        self._has_dropped_cookies = False
        self._redirect_gain = crawler.settings.getint("REDIRECT_PRIORITY_ADJUST")
        self._unsaved: dict[str, Request] = {}  # by key
        self._originals: OrderedDict[str, Request] = OrderedDict()  # by JSON
        self._originals_bytes = 0
        self._spellings: OrderedDict[str, str] = OrderedDict()  # the first order of each query's parameters
        self._times_given: OrderedDict[str, int] = OrderedDict()  # of dont_filter Requests from no page

    def save(self, request: Request, response: Response | None = None) -> tuple[str, str] | None:
        """Its key for the known list, and its JSON, which is empty if the key says it all."""
        if (url := self._form.url(request.url)) is None:
            shown = printable(request.url[:200])
            logger.error("%s %s is refused: only http and https URLs are fetched", request.method, shown)
            self._crawler.stats.inc_value("egor/requests_not_saved")
            return None
        if self._repeats_all and not request.dont_filter:
            request = request.replace(dont_filter=True)
        fingerprint = self._own_fingerprint(request)
        keeps_order = request.dont_filter or request.meta.get("verbatim_url") is True
        if fingerprint or (self._scrapy_repeats and "&" in url and not keeps_order):
            name = fingerprint or f"{request.method} {hash(request.body)} {canonicalize_url(url)}"
            _remember(self._spellings, name, url := self._spellings.get(name, url))
        fields = fields_of(request, url, self._spider, keeps_class=self._scrapy_repeats)
        if self._scrapy_repeats:
            note_spelling(fields, request.url)
        if fingerprint:
            fields["fingerprint"] = fingerprint
        self._add_referer(fields, request, response)
        if "Cookie" in fields["headers"] and self.owns_cookie_header:
            self._drop_cookie_header(fields, request, response)
        if is_link(fields) and not self._scrapy_repeats:
            return url, json.dumps(fields) if "referer" in fields else ""
        key = key_of(fields, scrapy_repeats=self._scrapy_repeats)
        if request.dont_filter and not fields["source"] and (self._scrapy_repeats or "unsaved" in fields):
            _remember(self._times_given, key, times := self._times_given.get(key, 0) + 1)
            if times > 1:
                fields["source"] = str(times)
                key = key_of(fields, scrapy_repeats=self._scrapy_repeats)
        saved = json.dumps(fields)
        if "unsaved" in fields:
            self._hold(key, request, fields)
        elif may_share(fields):
            self._keep_original(saved, request)
        return key, saved

    def _own_fingerprint(self, request: Request) -> str:
        """Empty unless the project has a fingerprinter of its own, and that is to judge the Request."""
        if not self._scrapy_repeats or request.dont_filter or not has_own_fingerprinter(self._crawler):
            return ""
        return self._crawler.request_fingerprinter.fingerprint(request).hex()

    def _add_referer(self, fields: Fields, request: Request, response: Response | None) -> None:
        if self._referer_rules is not None and response is not None:
            policy = self._referer_rules.policy(response, request)
            if referer := policy.referrer(response.url, fields["url"]):
                fields["referer"] = referer

    def _drop_cookie_header(self, fields: Fields, request: Request, response: Response | None) -> None:
        if request.meta.get("dont_merge_cookies"):
            return
        del fields["headers"]["Cookie"]
        sent = response.request.headers.get("Cookie") if response and response.request else None
        if sent != request.headers["Cookie"] and not self._has_dropped_cookies:
            self._has_dropped_cookies = True
            logger.warning(
                "As in Scrapy, a Request's Cookie header is not sent. Give cookies=, or dont_merge_cookies."
            )

    def _hold(self, key: str, request: Request, fields: Fields) -> None:
        self._unsaved.setdefault(key, request)
        self._crawler.stats.inc_value("egor/requests_not_saved")
        warn_of_difference(
            self._crawler,
            "unsaved",
            f"the Request for {fields['url']} cannot be saved in the job, as {printable(fields['unsaved'])}. "
            "Such Requests are kept in memory. If the run ends first, the next asks for their pages again.",
        )

    def _keep_original(self, saved: str, request: Request) -> None:
        if saved not in self._originals:
            self._originals[saved] = request
            self._originals_bytes += len(saved)
        while len(self._originals) > _MOST_ORIGINALS or self._originals_bytes > _ORIGINALS_BYTES:
            self._originals_bytes -= len(self._originals.popitem(last=False)[0])

    def _original(self, task: Task) -> Request | None:
        return self._unsaved.get(task.url) or self._originals.get(task.request)

    def load(self, task: Task, meta: dict[str, Any]) -> Request:
        request = load_request(task.request, self._spider, meta, original := self._original(task))
        if original is None and (len(request.meta) > len(meta) or request.cb_kwargs):
            self._warn_of_copies(task)
        return request

    def _warn_of_copies(self, task: Task) -> None:
        if may_share(fields := json.loads(task.request)):
            warn_of(self._crawler, "copies", fields["url"])

    def redirected(self, task: Task, response: Response, target: str, status: int) -> tuple[str, str]:
        """As `save`, for the Request that follows a Task's redirect."""
        fields = json.loads(task.request)
        redirect(fields, target, status, same_origin=origin_of(target) == origin_of(fields["url"]))
        fields.pop("referer", None)
        if self._scrapy_repeats and (location := response.headers.get("Location")):
            note_spelling(fields, as_written(header_url(location), response.url) or target)
        if "fingerprint" in fields:
            following = load_request(json.dumps(fields), self._spider, {}, self._original(task))
            fields["fingerprint"] = self._own_fingerprint(following)
        if response.request is not None:
            self._add_referer(fields, response.request, response)
            if self._scrapy_repeats:
                fields["priority_gain"] = response.request.priority - fields["priority"] + self._redirect_gain
        key, saved = key_of(fields, scrapy_repeats=self._scrapy_repeats), json.dumps(fields)
        if not (self._scrapy_repeats or is_request_key(task.url)):
            key = target
        if (original := self._original(task)) and is_unsaved_key(key):
            self._unsaved.setdefault(key, original)
        elif original:
            self._keep_original(saved, original)
        return key, saved

    def release(self, task: Task) -> None:
        """Its callback has run."""
        self._unsaved.pop(task.url, None)
        if self._originals.pop(task.request, None):
            self._originals_bytes -= len(task.request)
