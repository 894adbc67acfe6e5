"""A spider's own Requests as URLs of the known list.

Each is saved as JSON with its parent's Visit, and is known by its URL and, unless it is just a link, a
fingerprint (see rules/keys.py). The JSON is Scrapy's `Request.to_dict`, with bytes as Latin-1, values as in
saved_values.py, and more fields: "version"; "source", which tells repeats apart; and where they apply
"referer", "jar", "spelling" (the URL as it was given), "class" (one of Scrapy's), "fingerprint" (by the
project's fingerprinter), "priority_gain", which redirects and the retries before them have added to its
priority, and "unsaved", which says why its callbacks, meta and cb_kwargs are only in memory.
"""

import hashlib
import inspect
import json
from typing import Any
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.http import FormRequest, JsonRequest
from scrapy.spidermiddlewares.referer import ReferrerPolicy
from scrapy.utils.request import request_from_dict

from egor_scrapy.rules.keys import request_key, unsaved_key
from egor_scrapy.rules.urls import normalize
from egor_scrapy.run.saved_values import (
    TYPE,
    CannotSave,
    can_change,
    from_data,
    imported,
    to_data,
    tuples_as_lists,
)
from egor_scrapy.scrapy_internals import default_callback_is_parse

VERSION = 2
# Keys in Request.meta: the ticket that the request settles, and the one whose turn it is sent in. They
# differ when a middleware has held the request up or changed its URL.
TICKET, TURN = "egor_ticket", "egor_turn"
PAGE = "egor_page"  # key in Response.meta
SOURCE = "egor_source"  # key in Request.meta: which output of which visit it is
OUR_VERBATIM = "egor"  # as meta["verbatim_url"]: true, and unlike a spider's own value
_OUR_META = (TICKET, TURN, PAGE, SOURCE, "depth", "download_latency")
_NOT_IN_KEYS = ("verbatim_url", "is_start_request")  # version 1 did not save them
_REDIRECT_TRAIL = ("redirect_urls", "redirect_reasons")
_BODY_HEADERS = ("Content-Type", "Content-Length", "Content-Encoding", "Content-Language", "Content-Location")
_CLASSES: dict[str, type[Request]] = {"FormRequest": FormRequest, "JsonRequest": JsonRequest}

Fields = dict[str, Any]


def _text(data: bytes) -> str:
    return data.decode("latin-1")


def own_meta(request: Request) -> dict[str, Any]:
    meta = {name: value for name, value in request.meta.items() if name not in _OUR_META}
    hide_our_meta(meta)
    return meta


def hide_our_meta(meta: dict[str, Any]) -> None:
    """Spiders copy their meta into items and Requests."""
    for name in (TICKET, TURN, PAGE):
        meta.pop(name, None)
    if meta.get("verbatim_url") == OUR_VERBATIM:
        del meta["verbatim_url"]


def _with_ours(own: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
    return own | ours | {name: own[name] for name in _NOT_IN_KEYS if name in own}


def note_spelling(fields: Fields, url: str) -> None:
    """Keep its escapes and its fragment, but never a login."""
    if url != fields["url"] and normalize(url) == fields["url"] and "@" not in urlsplit(url).netloc:
        fields["spelling"] = url


def jar_of(request: Request) -> str:
    return "" if (jar := request.meta.get("cookiejar")) is None else repr(jar)


def cookies_of(request: Request) -> list[dict[str, str]]:
    """In Scrapy's long form, as text. An attribute that is not set is left out, and "secure" may be empty."""
    given: Any = request.cookies
    if isinstance(given, dict):
        given = [{"name": name, "value": value} for name, value in given.items()]
    return [
        {
            part: "" if part == "secure" and not value else _cookie_text(value)
            for part, value in cookie.items()
            if value is not None
        }
        for cookie in given
        if cookie.get("name") is not None and cookie.get("value") is not None
    ]


def _cookie_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _method_name(callback: Any, spider: Spider) -> str | None:
    if callback is None:
        return None
    if inspect.ismethod(callback) and callback.__self__ is spider:
        name = callback.__name__
        if getattr(spider, name, None) == callback:
            return name
        for name, method in inspect.getmembers(spider, inspect.ismethod):
            if method == callback:
                return name
    raise CannotSave("its callback or errback is no method of the spider")


def fields_of(request: Request, url: str, spider: Spider, *, keeps_class: bool) -> Fields:
    fields = {name: getattr(request, name) for name in Request.attributes}
    # start() runs again whenever a job is resumed, so its Requests have no source, and are never repeats.
    fields.update(version=VERSION, source=request.meta.get(SOURCE, "") if request.dont_filter else "")
    fields.update(url=url, body=_text(request.body), cookies=cookies_of(request))
    if isinstance(request.cookies, dict):  # a callback finds them in the form that they were given in
        kept = {name: value for name, value in request.cookies.items() if type(value) in (str, int, bool)}
        if len(kept) == len(request.cookies) and all(type(name) is str for name in kept):
            fields["cookies"] = kept
    fields["headers"] = {_text(name): list(map(_text, values)) for name, values in request.headers.items()}
    fields["flags"] = list(map(str, request.flags))
    if jar := jar_of(request):
        fields["jar"] = jar
    is_default = request.callback == spider.parse and default_callback_is_parse(spider)
    callback = None if is_default else request.callback
    try:
        if keeps_class and not type(request).__module__.startswith("scrapy."):
            raise CannotSave(f"it is of type {type(request).__name__}")
        fields.update(callback=_method_name(callback, spider), errback=_method_name(request.errback, spider))
        fields.update(meta=to_data(own_meta(request), "meta"))
        fields.update(cb_kwargs=to_data(request.cb_kwargs, "cb_kwargs"))
        if type(request) in _CLASSES.values():
            fields["class"] = type(request).__name__
        if isinstance(request, JsonRequest):
            fields["dumps_kwargs"] = to_data(request.dumps_kwargs, "dumps_kwargs")
        if TYPE in fields["meta"]:
            raise CannotSave("meta has a key that is no string")
    except (CannotSave, RecursionError) as error:
        fields["unsaved"] = str(error) if isinstance(error, CannotSave) else "its data holds itself"
        fields.update(callback=getattr(callback, "__qualname__", None), errback=None, meta={}, cb_kwargs={})
    return fields


def is_link(fields: Fields) -> bool:
    """Whether a URL says all of it, but for a Referer that Scrapy would add."""
    parts = ("callback", "errback", "meta", "cb_kwargs", "headers", "cookies", "body", "source")
    return fields["method"] == "GET" and "unsaved" not in fields and not any(fields[part] for part in parts)


def may_share(fields: Fields) -> bool:
    """Whether it holds a value that can change, and that the spider or other Requests may hold too."""
    meta = (data for name, data in fields["meta"].items() if name not in _REDIRECT_TRAIL)
    return any(map(can_change, (*meta, *fields["cb_kwargs"].values())))


def key_of(fields: Fields, *, scrapy_repeats: bool) -> str:
    """Two Requests are one if their URL, method and body are, and unless `scrapy_repeats`, their callback.

    With dont_filter, all must be. Jobs hold keys, so this takes the fields in the form of version 1.
    """
    same: object = [fields["method"], fields["body"], None if scrapy_repeats else fields["callback"]]
    if fields["dont_filter"]:
        cookies = fields["cookies"]
        if isinstance(cookies, list):
            cookies = {cookie["name"]: cookie["value"] for cookie in cookies}
        cookies = {name: str(value) for name, value in cookies.items()}
        same = {name: tuples_as_lists(fields.get(name)) for name in (*Request.attributes, "source")} | {
            "version": 1,
            "cookies": cookies,
            "meta": tuples_as_lists({k: v for k, v in fields["meta"].items() if k not in _NOT_IN_KEYS}),
        }
    elif "fingerprint" in fields:
        same = fields["fingerprint"]
    elif scrapy_repeats and same == ["GET", "", None] and "unsaved" not in fields:
        return str(fields["url"])
    fingerprint = hashlib.sha256(json.dumps(same, sort_keys=True).encode()).hexdigest()[:32]
    return (unsaved_key if "unsaved" in fields else request_key)(fields["url"], fingerprint)


def redirect(fields: Fields, target: str, status: int, *, same_origin: bool) -> None:
    """Make it the Request that follows a redirect, with the same callback and meta (RFC 9110 15.4)."""
    for name, step in zip(_REDIRECT_TRAIL, (fields.pop("spelling", fields["url"]), status), strict=True):
        fields["meta"][name] = [*fields["meta"].get(name, ()), step]
    fields.update(url=target, cookies={})  # they are in the jar, where the reply may have changed them
    dropped = ["Referer"] if same_origin else ["Referer", "Authorization", "Cookie", "Host"]
    keeps_method = status in (307, 308) or (status in (301, 302) and fields["method"] != "POST")
    if not keeps_method and fields["method"] != "HEAD":
        fields.update(method="GET", body="")
        dropped += _BODY_HEADERS
    fields["headers"] = {name: values for name, values in fields["headers"].items() if name not in dropped}


def load_request(
    saved: str, spider: Spider, meta: dict[str, Any], original: Request | None = None
) -> Request:
    """The callbacks and values are the `original`'s, if given. Raises ValueError if the spider lacks one."""
    fields = json.loads(saved)
    if fields.get("version") not in (1, VERSION):
        raise ValueError("another release of Egor saved it")
    fields.pop("_class", None)  # a job's files never choose what is imported
    fields["url"] = fields.get("spelling", fields["url"])
    fields["body"] = fields["body"].encode("latin-1")
    fields["headers"] = {
        name: [v.encode("latin-1") for v in values] for name, values in fields["headers"].items()
    }
    if referer := fields.get("referer"):
        fields["headers"].setdefault("Referer", [referer])
    fields["priority"] += fields.get("priority_gain", 0)
    if original is not None:
        return _from_original(original, fields, meta)
    if "unsaved" in fields:
        raise ValueError(f"another process has it in memory, as {fields['unsaved']}")
    for name in filter(None, (fields["callback"], fields["errback"])):
        if not inspect.ismethod(getattr(spider, name, None)):
            raise ValueError(f"the spider {spider.name} has no method {name}")
    if fields["version"] > 1:
        fields.update(meta=from_data(fields["meta"]), cb_kwargs=from_data(fields["cb_kwargs"]))
    if "." in str(policy := fields["meta"].get("referrer_policy")) and not _is_imported_policy(str(policy)):
        del fields["meta"]["referrer_policy"]  # Scrapy would import it; the Referer itself is saved
    fields["meta"] = _with_ours(fields["meta"], meta)
    request = request_from_dict(fields, spider=spider)
    if kind := _CLASSES.get(fields.get("class")):
        more = {"dumps_kwargs": from_data(fields["dumps_kwargs"])} if kind is JsonRequest else {}
        headers, request = request.headers, request.replace(cls=kind, **more)
        request.headers = headers  # the class would add those that a redirect has dropped
    return request


def _is_imported_policy(path: str) -> bool:
    found = imported(":".join(path.rsplit(".", 1)))
    return isinstance(found, type) and issubclass(found, ReferrerPolicy)


def _from_original(original: Request, fields: Fields, meta: dict[str, Any]) -> Request:
    steps = {name: value for name, value in fields["meta"].items() if name.startswith("redirect_")}
    sent = {name: fields[name] for name in ("url", "method", "body", "headers", "cookies", "priority")}
    request: Request = original.replace(**sent, meta=_with_ours(own_meta(original) | steps, meta))
    for name, value in getattr(original, "__dict__", {}).items():  # a subclass may not list its attributes
        if not name.startswith("_") and name not in Request.attributes:
            setattr(request, name, value)
    return request
