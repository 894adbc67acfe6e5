"""Posting one change to a webhook."""

import json
from base64 import b64encode
from collections.abc import Mapping
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from egor_scrapy.errors import printable
from egor_scrapy.rules.urls import normalize, origin_of
from egor_scrapy.version import VERSION

_TIMEOUT = 15


class NotDelivered(Exception):
    pass


class _NoRedirects(HTTPRedirectHandler):
    """A redirected POST would become a GET, whose success says nothing of the change."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def shown(webhook: str) -> str:
    """Without the login and the path, either of which may be a secret."""
    return origin_of(normalize(webhook) or "") + "…"


def post(webhook: str, event: Mapping[str, object]) -> None:
    """Returns only if the receiver answered with a 2xx status."""
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"Egor/{VERSION}",
        "Idempotency-Key": str(event["id"]),
    }
    try:
        if (parts := urlsplit(webhook)).username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            headers["Authorization"] = "Basic " + b64encode(login.encode()).decode()
        request = Request(normalize(webhook) or "", json.dumps(event).encode(), headers)
        build_opener(_NoRedirects).open(request, timeout=_TIMEOUT).close()
    except HTTPError as error:
        error.close()
        raise NotDelivered(f"{shown(webhook)} answered with status {error.code}") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = error.reason if isinstance(error, URLError) else error
        raise NotDelivered(printable(f"{shown(webhook)} cannot be reached: {cause}"[:300])) from None
