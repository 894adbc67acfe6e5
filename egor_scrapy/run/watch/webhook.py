"""Posting one change to a webhook."""

import asyncio
import json
import socket
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from egor_scrapy.errors import printable
from egor_scrapy.fetcher.proxies import Proxies
from egor_scrapy.rules.urls import host_of, normalize, origin_of
from egor_scrapy.version import VERSION
from egor_scrapy.web.http.client import Client
from egor_scrapy.web.http.messages import DownloadFailed, Query

_TIMEOUT = 15
_REPLY_BYTES = 4096


class NotDelivered(Exception):
    pass


def shown(webhook: str) -> str:
    """Without the login and the path, either of which may be a secret."""
    return origin_of(normalize(webhook) or "") + "…"


@dataclass(frozen=True)
class Poster:
    """It trusts the certificates that the crawl does, and goes through the same proxy."""

    ca_file: str = ""
    proxies: Proxies = field(default_factory=Proxies)

    def post(self, webhook: str, event: Mapping[str, object]) -> None:
        """Returns only if the receiver answered with a 2xx status. No redirect is followed."""
        headers = [
            (b"Content-Type", b"application/json"),
            (b"User-Agent", f"Egor/{VERSION}".encode()),
            (b"Idempotency-Key", str(event["id"]).encode()),
        ]
        try:
            if (parts := urlsplit(webhook)).username:
                login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
                headers.append((b"Authorization", b"Basic " + b64encode(login.encode())))
            proxy = self.proxies.proxy_for(url := normalize(webhook) or "")
            found = [] if proxy else socket.getaddrinfo(host_of(url), None, type=socket.SOCK_STREAM)
            addresses, body = [str(each[4][0]) for each in found], json.dumps(event).encode()
            query = Query(url, headers, addresses, _TIMEOUT, _REPLY_BYTES, "POST", body, proxy)
            status = asyncio.run(self._send(query))
        except (OSError, DownloadFailed, ValueError) as error:
            raise NotDelivered(printable(f"{shown(webhook)} cannot be reached: {error}"[:300])) from None
        if not 200 <= status < 300:
            raise NotDelivered(f"{shown(webhook)} answered with status {status}")

    async def _send(self, query: Query) -> int:
        client = Client(ca_file=self.ca_file or None)
        try:
            return (await client.fetch(query)).status
        finally:
            await client.close()


def poster_for(settings: Mapping[str, object]) -> Poster:
    """From the settings that were given for the crawl, whose first pass checks them."""
    use_environment = str(settings.get("HTTPPROXY_ENABLED", True)).lower() not in ("0", "false")
    proxies = Proxies(str(settings.get("EGOR_PROXY") or "").strip(), use_environment=use_environment)
    return Poster(str(settings.get("EGOR_CA_FILE") or ""), proxies)
