"""Fetches the intermediate certificates that a server has left out, as browsers do (RFC 5280 4.2.2.1).

Their address comes from a certificate that nobody has vouched for yet, and they come over plain HTTP. So
each request passes the address guard, and only what a trusted authority has signed is kept.
"""

import asyncio
import time
import warnings
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from egor_scrapy.rules.directives import header_url
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.rules.urls import normalize
from egor_scrapy.web.http.messages import DownloadFailed, DownloadStopped, Query, Reply, Router

MAX_REQUESTS = 5  # for one chain, with redirects
MAX_BYTES, MAX_SECONDS = 64 * 1024, 10.0  # for each
_KEPT_REPLIES, _KEPT_SECONDS, _FAILURE_KEPT_SECONDS = 256, 24 * 3600, 300
_MOST_IN_A_FILE = 10
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension)


class IssuerFinder:
    def __init__(
        self, roots: Sequence[bytes], fetch: Callable[[Query], Awaitable[Reply]], route: Router
    ) -> None:
        """`roots` are the trusted certificates, in PEM."""
        self._fetch, self._route = fetch, route
        self._roots = [root for data in roots for root in _certificates(data)]
        self._replies: dict[str, tuple[float, asyncio.Task[Reply | DownloadFailed]]] = {}

    async def missing_from(self, leaf: bytes, query: Query) -> list[bytes]:
        """The certificates between `leaf` and a trusted one, in DER. Raises DownloadFailed."""
        chain = _certificates(leaf)[:1]
        urls = _issuer_urls(chain[0]) if chain else []
        failure = None
        for _ in range(MAX_REQUESTS):
            if not urls:
                break
            reply = await self._get(url := urls.pop(0), query)
            if isinstance(reply, DownloadStopped):
                raise DownloadStopped
            if isinstance(reply, DownloadFailed):
                failure = f"{url}: {reply.detail}"
            elif 300 <= reply.status < 400 and (location := reply.headers.get(b"location")):
                urls[:0] = _plain_http([header_url(location[-1])], url)
            elif issuer := _issuer_among(_certificates(reply.body), chain[-1]):
                if _issuer_among(self._roots, issuer):
                    return [each.public_bytes(Encoding.DER) for each in [*chain[1:], issuer]]
                chain.append(issuer)
                urls, failure = _issuer_urls(issuer), None
            else:
                failure = f"{url} answered {reply.status} without it"
        if failure:
            raise DownloadFailed(Reason.CERTIFICATE, failure)
        return []

    async def _get(self, url: str, behind: Query) -> Reply | DownloadFailed:
        """One request serves all the hosts that lack the same certificate, also while it is under way."""
        try:
            addresses, proxy = await self._route(url, behind)
        except DownloadFailed as failure:
            return failure
        asked_at, task = self._replies.get(url, (0.0, None))
        if task is None or _is_stale(task, time.monotonic() - asked_at):
            headers = [(name, value) for name, value in behind.headers if name == b"User-Agent"]
            query = Query(url, headers, addresses, MAX_SECONDS, MAX_BYTES, proxy=proxy)
            task = asyncio.create_task(self._outcome(query))
            self._replies[url] = time.monotonic(), task
            if len(self._replies) > _KEPT_REPLIES:
                del self._replies[next(iter(self._replies))]
        return await asyncio.shield(task)

    async def _outcome(self, query: Query) -> Reply | DownloadFailed:
        try:
            return await self._fetch(query)
        except DownloadFailed as failure:
            return failure


def _is_stale(task: asyncio.Task[Reply | DownloadFailed], age: float) -> bool:
    if not task.done():
        return False
    if isinstance(outcome := task.result(), DownloadStopped):
        return True
    is_answer = isinstance(outcome, Reply) and outcome.status < 400
    return age > (_KEPT_SECONDS if is_answer else _FAILURE_KEPT_SECONDS)


def _certificates(data: bytes) -> list[x509.Certificate]:
    """The RFC asks for DER or a PKCS #7 bundle. Some authorities serve PEM."""
    loaders: list[Callable[[bytes], list[x509.Certificate]]] = [
        lambda der: [x509.load_der_x509_certificate(der)],
        pkcs7.load_der_pkcs7_certificates,
        x509.load_pem_x509_certificates,
    ]
    for load in loaders:
        with suppress(*_UNREADABLE), warnings.catch_warnings(action="ignore"):
            return load(data)[:_MOST_IN_A_FILE]
    return []


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    with suppress(x509.ExtensionNotFound, x509.UnsupportedGeneralNameType, *_UNREADABLE):
        access = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
        issuers = [each for each in access if each.access_method == x509.OID_CA_ISSUERS]
        return _plain_http([str(each.access_location.value) for each in issuers])
    return []


def _plain_http(urls: list[str], base: str | None = None) -> list[str]:
    """An https URL could need a missing certificate in its turn."""
    return [url for each in urls if (url := normalize(each, base)) and url.startswith("http://")]


def _issuer_among(candidates: Sequence[x509.Certificate], child: x509.Certificate) -> x509.Certificate | None:
    for candidate in candidates:
        with suppress(InvalidSignature, *_UNREADABLE):
            child.verify_directly_issued_by(candidate)
            return candidate
    return None
