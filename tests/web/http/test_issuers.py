"""Servers that leave out their intermediate certificate."""

import ssl
import subprocess
from functools import partial

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key, pkcs7

from egor_scrapy.fetcher.issuer_route import issuer_route
from egor_scrapy.fetcher.proxies import Proxies
from egor_scrapy.rules.addresses import AddressGuard
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.dns import Resolver
from egor_scrapy.web.http.issuers import MAX_REQUESTS
from tests.web.http.servers import OK, always


def certificate(blob):
    return x509.load_pem_x509_certificate(blob.bytes())


def file_of(ca, form="der"):
    made = certificate(ca.cert_pem)
    body = {
        "der": made.public_bytes(Encoding.DER),
        "pem": made.public_bytes(Encoding.PEM),
        "pkcs7": pkcs7.serialize_certificates([made], Encoding.DER),
    }[form]
    return OK + b"Content-Length: %d\r\n\r\n%b" % (len(body), body)


@pytest.fixture
def lone_leaf(serve, tmp_path):
    """A server that sends only its own certificate, which says that its issuer's is at `source`."""

    def start(ca, source):
        issued = ca.issue_cert("*.site.test")
        old = certificate(issued.cert_chain_pems[0])
        where = x509.UniformResourceIdentifier(f"http://127.0.0.1:{source.port}/ca")
        access = x509.AuthorityInformationAccess([x509.AccessDescription(x509.OID_CA_ISSUERS, where)])
        dates = old.not_valid_before_utc, old.not_valid_after_utc
        builder = x509.CertificateBuilder(
            old.issuer, old.subject, old.public_key(), 1, *dates, [*old.extensions]
        )
        key = load_pem_private_key(ca.private_key_pem.bytes(), None)
        leaf = builder.add_extension(access, critical=False).sign(key, SHA256())
        (tmp_path / "leaf.pem").write_bytes(issued.private_key_pem.bytes() + leaf.public_bytes(Encoding.PEM))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "leaf.pem")
        return serve(always(), tls=context)

    return start


@pytest.fixture
def fetch_from(fetch, authority):
    def run(server, *hosts, networks=("127.0.0.1",), ca_file=authority.file):
        route = partial(issuer_route, Resolver(), AddressGuard(networks), Proxies(use_environment=False))
        queries = [server.query(host=host) for host in hosts]
        return fetch(*queries, ca_file=ca_file, route_issuer=route, max_connections=1)

    return run


@pytest.mark.parametrize("form", ["der", "pem", "pkcs7"])
def test_it_is_fetched_once_and_names_are_still_checked(serve, authority, lone_leaf, fetch_from, form):
    middle = authority.ca.create_child_ca()
    source = serve(always(file_of(middle, form)))
    *replies, other = fetch_from(lone_leaf(middle, source), "a.site.test", "b_c.site.test", "other.test")
    assert ([reply.body for reply in replies], len(source.requests)) == ([b"hello"] * 2, 1)
    assert other.detail.endswith("is for another name")


def test_an_authority_that_nobody_trusts_gains_nothing(serve, lone_leaf, fetch_from):
    for ca in (trustme.CA(), trustme.CA().create_child_ca()):
        server = lone_leaf(ca, serve(always(file_of(ca))))
        assert fetch_from(server, "a.site.test").detail.endswith("has an unknown issuer")
        assert not server.requests


def test_the_address_guard_judges_where_it_is_fetched_from(serve, authority, lone_leaf, fetch_from):
    middle = authority.ca.create_child_ca()
    source = serve(always(file_of(middle)))
    failure = fetch_from(lone_leaf(middle, source), "a.site.test", networks=())
    assert (failure.reason, source.clients) == (Reason.CERTIFICATE, [])
    assert "EGOR_ALLOWED_NETWORKS" in failure.detail


def test_endless_redirects_are_given_up(serve, authority, lone_leaf, fetch_from):
    source = serve(always(b"HTTP/1.1 302 \r\nLocation: x/y\r\nContent-Length: 0\r\n\r\n"))
    failure = fetch_from(lone_leaf(authority.ca.create_child_ca(), source), "a.site.test")
    assert (failure.reason, len(source.requests)) == (Reason.CERTIFICATE, MAX_REQUESTS)


def test_a_root_that_is_only_in_a_folder_counts(serve, lone_leaf, fetch_from, tmp_path, monkeypatch):
    root, folder = trustme.CA(), tmp_path / "roots"
    folder.mkdir()
    root.cert_pem.write_to_path(folder / "root.pem")
    subprocess.run(["openssl", "rehash", folder], check=True)
    monkeypatch.setenv("SSL_CERT_DIR", f"{tmp_path / 'none'}:{folder}")
    middle = root.create_child_ca()
    server = lone_leaf(middle, serve(always(file_of(middle))))
    assert fetch_from(server, "a.site.test", ca_file=None).body == b"hello"
