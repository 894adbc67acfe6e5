from base64 import b64encode

import pytest

from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.run.watch.webhook import poster_for
from tests.web.http.servers import always, once, proxy_to, stalls_after

BASIC = b"Basic " + b64encode(b"ann:s3cret@/")


@pytest.mark.parametrize("proxy_scheme", ["http", "https"])
@pytest.mark.parametrize("secure", [False, True])
def test_pages_come_through_a_proxy_on_one_connection(serve, fetch, authority, proxy_scheme, secure):
    site = serve(always(), tls=authority.context("site.test") if secure else None)
    proxy = serve(
        proxy_to(site, BASIC), tls=authority.context("127.0.0.1") if proxy_scheme == "https" else None
    )
    query = site.query("/a", addresses=[], proxy=f"{proxy_scheme}://ann:s3cret%40/@127.0.0.1:{proxy.port}")
    for reply in fetch(query, query, ca_file=authority.file):
        assert (reply.body, reply.address) == (b"hello", "")
        assert BASIC not in reply.request_head
    asked = f"CONNECT site.test:{site.port} " if secure else f"GET http://site.test:{site.port}/a "
    assert proxy.requests[0].startswith(asked.encode())
    assert len(proxy.clients) == 1


def test_credentials_in_a_header_reach_the_proxy_and_never_the_site(serve, fetch, authority):
    site = serve(always(), tls=authority.context("site.test"))
    proxy = serve(proxy_to(site, BASIC))
    headers = [(b"Proxy-Authorization", BASIC)]
    queries = site.query(headers=headers, proxy=f"localhost:{proxy.port}"), site.query(headers=headers)
    assert [reply.address for reply in fetch(*queries, ca_file=authority.file)] == ["", "127.0.0.1"]
    assert BASIC not in b"".join(site.requests)


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_failing_proxy_is_blamed_without_showing_the_password(serve, fetch, closed_port, scheme):
    site = serve(always())
    ports = [closed_port, serve(proxy_to(site, b"another")).port, serve(once(b"\x05\xff")).port]
    proxies = [f"http://ann:s3cret@127.0.0.1:{port}" for port in ports]
    proxies += [f"socks5://ann:s3cret@127.0.0.1:{closed_port}", "http://ann:s3cret"]
    for failure in fetch(*(site.query(scheme=scheme, proxy=proxy) for proxy in proxies), verify=False):
        assert failure.reason is Reason.PROXY
        assert "s3cret" not in failure.detail
    assert not site.clients


def test_a_tunnel_that_is_refused_or_never_opened_is_the_proxys_failure(serve, fetch):
    site, refusing, silent = serve(always()), serve(once(b"HTTP/1.1 403 No\r\n\r\n")), serve(stalls_after())
    refused, overdue = fetch(
        site.query(scheme="https", proxy=f"http://127.0.0.1:{refusing.port}"),
        site.query(scheme="https", proxy=f"http://127.0.0.1:{silent.port}", timeout=0.1),
        verify=False,
    )
    assert refused.reason is overdue.reason is Reason.PROXY
    assert "403" in refused.detail


def test_a_certificate_is_checked_inside_the_tunnel(serve, fetch, authority):
    site = serve(always(), tls=authority.context("other.test"))
    query = site.query(proxy=f"http://127.0.0.1:{serve(proxy_to(site)).port}")
    assert fetch(query, ca_file=authority.file).reason is Reason.CERTIFICATE


def test_a_webhook_takes_the_crawls_certificates_and_proxy(serve, authority):
    hook = serve(always(), tls=authority.context("site.test"))
    proxy = serve(proxy_to(hook))
    poster = poster_for({"EGOR_CA_FILE": authority.file, "EGOR_PROXY": f"127.0.0.1:{proxy.port}"})
    poster.post(f"https://site.test:{hook.port}/hook", {"id": "1"})
    assert proxy.requests[0].startswith(b"CONNECT site.test")
    assert hook.requests[0].startswith(b"POST /hook ")
