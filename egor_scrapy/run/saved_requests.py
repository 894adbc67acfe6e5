"""A spider's own Requests as URLs of the known list.

A plain GET is just a link. Any other is saved as JSON with its parent's Visit, and is known by its URL
and a fingerprint (see rules/keys.py). The JSON is Scrapy's `Request.to_dict`,
with bytes as Latin-1, and two more fields: "version", and "source", which tells repeats apart.
"""

import hashlib
import inspect
import json
import logging
from typing import Any

from scrapy import Request, Spider
from scrapy.statscollectors import StatsCollector
from scrapy.utils.request import request_from_dict

from egor_scrapy.errors import printable
from egor_scrapy.rules.keys import request_key
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.scrapy_internals import default_callback_is_parse

logger = logging.getLogger(__name__)

VERSION = 1
# Keys in Request.meta: the ticket that the request settles, and the one whose turn it is sent in. They
# differ when a middleware has held the request up or changed its URL.
TICKET, TURN = "egor_ticket", "egor_turn"
PAGE = "egor_page"  # key in Response.meta
SOURCE = "egor_source"  # key in Request.meta: which output of which visit it is
_OUR_META = (TICKET, TURN, PAGE, SOURCE, "depth", "verbatim_url", "download_latency", "is_start_request")
_BODY_HEADERS = ("Content-Type", "Content-Length", "Content-Encoding", "Content-Language", "Content-Location")


class CannotSave(Exception):
    pass


def _text(data: bytes) -> str:
    return data.decode("latin-1")


def _check_data(value: object, where: str) -> None:
    """JSON alone would turn the key 1 into "1", and the callback would never know."""
    if isinstance(value, dict):
        for name, each in value.items():
            if not isinstance(name, str):
                raise CannotSave(f"{where} has the key {name!r}. Use strings as keys")
            _check_data(each, f"{where}[{name!r}]")
    elif isinstance(value, list | tuple):
        for each in value:
            _check_data(each, f"{where}[...]")
    elif not isinstance(value, str | int | float | None):
        raise CannotSave(
            f"{where} is of type {type(value).__name__}. Use dicts, lists, strings, numbers or None"
        )


def cookies_of(request: Request) -> dict[str, str]:
    given = request.cookies
    pairs = given.items() if isinstance(given, dict) else [(each["name"], each["value"]) for each in given]
    texts = [[part.decode() if isinstance(part, bytes) else str(part) for part in pair] for pair in pairs]
    return {name: value for name, value in texts}  # noqa: C416 - dict() is not typed for lists


def _has_own_callback(request: Request, spider: Spider) -> bool:
    is_default = request.callback == spider.parse and default_callback_is_parse(spider)
    return request.callback is not None and not is_default


class RequestSaver:
    def __init__(self, spider: Spider, form: UrlForm, stats: StatsCollector) -> None:
        self._spider, self._form, self._stats = spider, form, stats

    def save(self, request: Request) -> tuple[str, str] | None:
        """As `save_request`, but one that cannot be saved is logged and counted."""
        try:
            return save_request(request, self._spider, self._form)
        except CannotSave as error:
            url = self._form.url(request.url) or printable(request.url[:200])
            logger.error("%s %s is refused, as it cannot be saved: %s", request.method, url, error)
            self._stats.inc_value("egor/requests_not_saved")
            return None


def save_request(request: Request, spider: Spider, form: UrlForm) -> tuple[str, str]:
    """Its URL for the known list, and its JSON, which is empty for a plain link."""
    if (url := form.url(request.url)) is None:
        raise CannotSave("only http and https URLs are fetched")
    meta = {name: value for name, value in request.meta.items() if name not in _OUR_META}
    # start() runs again whenever a job is resumed, so its Requests have no source, and are never repeats.
    source = request.meta.get(SOURCE, "") if request.dont_filter else ""
    own_callback = _has_own_callback(request, spider)
    extras = meta or request.cb_kwargs or request.headers or request.cookies or request.body or source
    if request.method == "GET" and not (own_callback or request.errback or extras):
        return url, ""
    try:
        fields = request.to_dict(spider=spider)
    except ValueError:
        raise CannotSave("its callback and errback must be methods of the spider") from None
    try:
        _check_data(meta, "meta")
        _check_data(request.cb_kwargs, "cb_kwargs")
        fields = {name: fields[name] for name in Request.attributes}
        fields.update(version=VERSION, source=source, url=url, meta=meta, body=_text(request.body))
        fields.update(cookies=cookies_of(request), callback=fields["callback"] if own_callback else None)
        fields["headers"] = {
            _text(name): list(map(_text, values)) for name, values in request.headers.items()
        }
        return _key(fields), json.dumps(fields)
    except (TypeError, ValueError, KeyError, RecursionError) as error:
        raise CannotSave(f"it is not JSON data ({error!r})") from None


def _key(fields: dict[str, Any]) -> str:
    """Two Requests are one if their URL, method, body and callback are. With dont_filter, all must be."""
    same = fields if fields["dont_filter"] else [fields[name] for name in ("method", "body", "callback")]
    fingerprint = hashlib.sha256(json.dumps(same, sort_keys=True).encode()).hexdigest()[:32]
    return request_key(fields["url"], fingerprint)


def redirected(saved: str, target: str, status: int, *, same_origin: bool) -> tuple[str, str]:
    """The saved Request that follows a redirect, with its callback and meta (RFC 9110 15.4)."""
    fields = json.loads(saved)
    for name, step in (("redirect_urls", fields["url"]), ("redirect_reasons", status)):
        fields["meta"][name] = [*fields["meta"].get(name, ()), step]
    fields["url"] = target
    dropped = [] if same_origin else ["Authorization", "Cookie", "Host"]
    if status not in (307, 308) and fields["method"] != "HEAD":
        fields.update(method="GET", body="")
        dropped += _BODY_HEADERS
    fields["headers"] = {name: values for name, values in fields["headers"].items() if name not in dropped}
    if not same_origin:
        fields["cookies"] = {}
    return _key(fields), json.dumps(fields)


def load_request(saved: str, spider: Spider, meta: dict[str, Any]) -> Request:
    """Raises ValueError if the spider no longer has its callback."""
    fields = json.loads(saved)
    if fields.get("version") != VERSION:
        raise ValueError("another release of Egor saved it")
    fields.pop("_class", None)  # a job's files never choose what is imported
    for name in filter(None, (fields["callback"], fields["errback"])):
        if not inspect.ismethod(getattr(spider, name, None)):
            raise ValueError(f"the spider {spider.name} has no method {name}")
    fields["body"] = fields["body"].encode("latin-1")
    fields["headers"] = {
        name: [v.encode("latin-1") for v in values] for name, values in fields["headers"].items()
    }
    fields["meta"] |= meta
    return request_from_dict(fields, spider=spider)
