"""Names, addresses, TLS, proxies, cookies and credentials."""

import gzip
import ssl
from base64 import b64encode
from contextlib import ExitStack, closing

import pytest
import trustme

from tests.commands import egor, rows, scrapy_crawl
from tests.crawl.sites import Sites, fate, redirect
from tests.crawl.stub_dns import name_server
from tests.server import Answer, page
from tests.web.http.servers import Server, always


def tls(authority, *names, **options):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*names, **options).configure_cert(context)
    return context


def with_cookie(then, otherwise):
    def answer(hit):
        if hit.path == "/robots.txt":
            return Answer(status=404)
        return Answer(then) if hit.path in ("/", "/in") and "cookie" in hit.headers else otherwise[hit.path]

    return answer


def traces(job, log):
    files = [path for path in job.rglob("*") if path.is_file()]
    unpacked = [gzip.decompress(path.read_bytes()) for path in files if path.suffix == ".gz"]
    return b"".join([log.encode(), *unpacked, *(path.read_bytes() for path in files)])


@pytest.fixture(scope="module")
def web(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("crawl"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    contexts = {
        "good": tls(authority, Sites.host(0)),
        "other name": tls(authority, "other.test"),
        "unknown issuer": tls(trustme.CA(), Sites.host(0)),
    }
    with ExitStack() as stack:
        web = stack.enter_context(Sites())
        web.secure = {name: stack.enter_context(Sites(tls=context)) for name, context in contexts.items()}
        for secure in web.secure.values():
            secure.serve("only", {"/": "hello"})
            web.seeds += secure.seeds
        web.serve("no scheme", {"/": page("/next")}, seed=None)
        web.seeds.append(web.at("no scheme").removeprefix("http://"))

        web.serve("hidden", {"/": "private"}, seed=None)
        hidden = web.host(web.number("hidden"))
        web.hidden = [f"http://{h}:{web.port}/" for h in (hidden, "inside.test", f"[::ffff:{hidden}]")]
        hops = {f"/{n}": redirect(f"{url}moved") for n, url in enumerate(web.hidden)}
        web.serve("lure", hops | {"/": page(*web.hidden, *hops, f"http://nowhere.test:{web.port}/a")})
        web.serve("lure by robots", {"/robots.txt": redirect(web.at("hidden", "/rules"))})

        web.serve("shared", lambda hit: Answer(page("/a"), wait=0.05), seed=None)
        web.shared = [f"http://{name}.test:{web.port}/" for name in ("bücher", "b", "c", "d")]
        web.seeds += web.shared

        gate = redirect("/", Set_Cookie="a=1")
        web.serve("self", with_cookie(page("/in", web.at("stranger")), {"/": gate}))
        loop = {"/": redirect("/b"), "/b": redirect("/c", Set_Cookie="a=1"), "/c": redirect("/")}
        web.serve("loop", with_cookie(page("/in"), loop))
        web.serve("fickle", {"/": [redirect("/", Set_Cookie=f"a={n}") for n in range(30)]})
        web.serve(
            "login", {"/": page("/away", "/in"), "/away": redirect(web.at("stranger", "/x"))}, seed=None
        )
        web.seeds.append(web.at("login").replace("//", "//ann:s3cret@"))
        web.serve("stranger", {"/": "hello"})

        addresses = {"inside.test": hidden, "nowhere.test": None}
        shared = web.host(web.number("shared"))
        server, web.lookups = stack.enter_context(name_server(lambda name: addresses.get(name, shared)))
        yield web.crawl(
            folder / "job",
            scope="web",
            EGOR_ALLOWED_NETWORKS=None,
            EGOR_NAMESERVERS=server,
            EGOR_CA_FILE=folder / "ca.pem",
            EGOR_ADDRESS_CONCURRENCY=1,
            RETRY_TIMES=0,
            LOG_LEVEL="DEBUG",
        )


def test_certificates_are_checked_and_the_cause_is_told(web):
    fates = {name: fate(web.rows[secure.seeds[0]]) for name, secure in web.secure.items()}
    assert fates == {"good": "fetched"} | dict.fromkeys(
        ["other name", "unknown issuer"], "failed certificate"
    )
    assert "is for another name" in web.log and "has an unknown issuer" in web.log
    assert web.log.count("-s EGOR_CA_FILE=FILE") == 1
    assert not web.secure["other name"].hits and not web.secure["unknown issuer"].hits


def test_a_seed_with_no_scheme_falls_back_to_http(web):
    assert web.asked("no scheme") == ["/", "/next"]
    assert fate(web.rows[web.at("no scheme").replace("http", "https")]).startswith("refused no-https")


def test_no_link_redirect_or_name_leads_to_an_address_that_is_not_public(web):
    assert web.hits_of("hidden") == []
    assert [fate(row) for row in web.rows.values()].count("refused address") == 6
    assert web.fate("lure by robots") == "pending robots-unreachable: address"


def test_a_name_is_looked_up_once_and_so_is_one_that_does_not_exist(web):
    assert fate(web.rows[f"http://nowhere.test:{web.port}/a"]) == "failed dns"
    assert web.lookups.count("b.test") == web.lookups.count("nowhere.test") == 1


def test_an_international_name_is_asked_for_in_ascii(web):
    assert fate(web.rows[f"http://xn--bcher-kva.test:{web.port}/a"]) == "fetched"


def test_hosts_on_one_address_share_a_limit(web):
    assert len(web.hits_of("shared")) == 12 and min(web.pauses("shared")) >= 0


def test_a_redirect_that_sets_a_cookie_and_comes_back_is_followed(web):
    assert web.asked("self") == ["/", "/", "/in"]
    assert web.asked("loop") == ["/", "/", "/b", "/c", "/in"]
    assert len(web.asked("fickle")) == 11 and web.fate("fickle") == "refused trap-redirects"


def test_credentials_and_cookies_go_to_their_own_site_only(web):
    basic = b64encode(b"ann:s3cret")
    assert {hit.headers["authorization"] for hit in web.hits_of("login")} == {f"Basic {basic.decode()}"}
    assert web.asked("stranger") == ["/", "/x"]
    assert not any({"authorization", "cookie"} & set(hit.headers) for hit in web.hits_of("stranger"))
    left = traces(web.job, web.log)
    assert b"s3cret" not in left and basic not in left


def test_a_proxy_gets_every_request_and_no_secret_is_left_behind(sites, job):
    sites.serve("proxy", lambda hit: Answer(page("http://other.test/", sites.at("hidden"))), seed=None)
    sites.serve("hidden", {}, seed=None)
    with name_server(lambda _: None) as (server, lookups):
        log = scrapy_crawl(
            job,
            "http://far.test/",
            scope="web",
            EGOR_PROXY=sites.at("proxy").replace("//", "//bob:pr0xy@"),
            EGOR_ALLOWED_NETWORKS=None,
            EGOR_NAMESERVERS=server,
            HTTPAUTH_USER="ann",
            HTTPAUTH_PASS="s3cret",
            DEFAULT_REQUEST_HEADERS='{"X-Api-Key": "k3y-k3y"}',
            LOG_LEVEL="DEBUG",
        ).stderr
    headers = {hit.path: hit.headers for hit in sites.hits_of("proxy")}
    assert len(headers) == 4 and not lookups and fate(rows(job)[sites.at("hidden")]) == "refused address"
    assert all("proxy-authorization" in each for each in headers.values())
    assert {"authorization", "x-api-key"} <= set(headers["http://far.test/"])
    assert not {"authorization", "x-api-key"} & set(headers["http://other.test/"])
    left = traces(job, log)
    secrets = [b"s3cret", b"pr0xy", b"k3y-k3y", b64encode(b"ann:s3cret"), b64encode(b"bob:pr0xy")]
    assert [secret for secret in secrets if secret in left] == []


def test_an_ipv6_address_is_a_host_like_any_other(job):
    try:
        server = Server(always(), address="::1")
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    server.close = server.stop
    with closing(server):
        egor("crawl", url := f"http://[::1]:{server.port}/", "--job", job, "--delay", 0)
    assert fate(rows(job)[url]) == "fetched"
    assert b"Host: [::1]:%d\r\n" % server.port in server.requests[-1]
