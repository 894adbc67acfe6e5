"""A spider's own Requests as URLs of the known list.

A plain GET is just a link. Any other is saved as JSON with its parent's Visit, and is known by its URL,
"#" and a fingerprint: no URL in the list has a fragment otherwise.
"""

import hashlib
import json
from typing import Any

from scrapy import Request, Spider
from scrapy.utils.request import request_from_dict

from egor_scrapy.fetcher.ticket import TICKET, TURN
from egor_scrapy.rules.urls import UrlForm

PAGE = "egor_page"  # key in Response.meta
_OUR_META = (TICKET, TURN, PAGE, "depth", "verbatim_url", "download_latency")


class CannotSave(Exception):
    pass


def _text(data: bytes) -> str:
    return data.decode("latin-1")


def save_request(request: Request, spider: Spider, form: UrlForm) -> tuple[str, str]:
    """Its URL for the known list, and its JSON, which is empty for a plain link."""
    if (url := form.url(request.url)) is None:
        raise CannotSave("only http and https URLs are fetched")
    meta = {name: value for name, value in request.meta.items() if name not in _OUR_META}
    own_callback = request.callback not in (None, spider.parse) or request.errback
    extras = meta or request.cb_kwargs or request.headers or request.cookies or request.body
    if request.method == "GET" and not own_callback and not extras:
        return url, ""
    try:
        fields = request.to_dict(spider=spider)
        fields.update(url=url, meta=meta, body=_text(request.body))
        fields["headers"] = {
            _text(name): list(map(_text, values)) for name, values in request.headers.items()
        }
        saved = json.dumps(fields, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise CannotSave(
            f"{error}. Its callback must be a method of the spider, and its meta and cb_kwargs JSON data"
        ) from None
    return _key(fields), saved


def _key(fields: dict[str, Any]) -> str:
    """Two Requests are one if their URL, method, body and callback are. With dont_filter, all must be."""
    same = fields if fields["dont_filter"] else [fields[name] for name in ("method", "body", "callback")]
    return f"{fields['url']}#{hashlib.sha256(json.dumps(same).encode()).hexdigest()[:32]}"


def redirected(saved: str, target: str, status: int, *, same_origin: bool) -> tuple[str, str]:
    """The saved Request that follows a redirect, with its callback and meta (RFC 9110 15.4)."""
    fields = json.loads(saved) | {"url": target}
    dropped = [] if same_origin else ["Authorization", "Cookie"]
    if status not in (307, 308) and fields["method"] != "HEAD":
        fields.update(method="GET", body="")
        dropped.append("Content-Type")
    fields["headers"] = {name: values for name, values in fields["headers"].items() if name not in dropped}
    if not same_origin:
        fields["cookies"] = {}
    return _key(fields), json.dumps(fields)


def load_request(saved: str, spider: Spider, meta: dict[str, Any]) -> Request:
    fields = json.loads(saved)
    fields.pop("_class", None)  # a job's files never choose what is imported
    fields["body"] = fields["body"].encode("latin-1")
    fields["headers"] = {
        name: [v.encode("latin-1") for v in values] for name, values in fields["headers"].items()
    }
    fields["meta"] |= meta
    return request_from_dict(fields, spider=spider)
