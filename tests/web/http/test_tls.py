import random
import ssl
import weakref
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from OpenSSL import SSL

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.client import Client
from egor_scrapy.web.http.tls import TlsSession
from egor_scrapy.web.http.trust import TrustStore
from tests.web.http.servers import HELLO, OK, always, once, outcome


def test_a_trusted_server_is_told_its_name_and_reused(serve, fetch, authority):
    context, names = authority.context("site.test"), []
    context.sni_callback = lambda _, name, __: names.append(name)
    query = serve(always(), tls=context).query(host="site.test.")
    assert [reply.body for reply in fetch(query, query, ca_file=authority.file)] == [b"hello"] * 2
    assert names == ["site.test"]


@pytest.mark.parametrize(("address", "host"), [("127.0.0.1", "127.0.0.1"), ("::1", "[::1]")])
def test_a_certificate_may_name_an_address(serve, fetch, authority, address, host):
    try:
        server = serve(always(), address=address, tls=authority.context(address))
    except OSError:
        pytest.skip("no IPv6 on loopback")
    reply = fetch(server.query(host=host), ca_file=authority.file)
    assert (reply.address, f"Host: {host}:".encode() in reply.request_head) == (address, True)


def test_the_environment_can_name_the_trusted_authorities(serve, fetch, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", authority.file)
    assert fetch(serve(always(), tls=authority.context("site.test")).query()).body == b"hello"


def test_a_wildcard_covers_one_label_with_an_underscore(serve, fetch, authority):
    good = serve(always(), tls=authority.context("*.site.test"))
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("*.site.test").configure_cert(stranger)
    queries = [good.query(host=host) for host in ("a_b.site.test", "a_b.c.site.test", "a_b.other.test")]
    queries.append(serve(always(), tls=stranger).query(host="a_b.site.test"))
    reply, *refused = fetch(*queries, ca_file=authority.file)
    assert (reply.body, len(good.requests)) == (b"hello", 1)
    assert [failure.reason for failure in refused] == [Reason.CERTIFICATE] * 3


@pytest.mark.parametrize(
    ("names", "common_name", "host", "is_covered"),
    [
        (["SITE.test", "other.test"], None, "site.test", True),
        (["*.site.test"], None, "site.test", False),
        (["*.site.test"], None, ".site.test", False),
        (["*.test"], None, "site.test", False),
        (["site.test"], None, "127.0.0.1", False),
        (["127.0.0.2"], "127.0.0.1", "127.0.0.1", False),
        (["other.test"], "site.test", "site.test", False),
        ([], "site.test", "site.test", True),
        ([], "site.test", "other.test", False),
    ],
)
def test_a_certificate_must_name_the_host(serve, fetch, authority, names, common_name, host, is_covered):
    server = serve(always(), tls=authority.context(*(names or ["me@site.test"]), common_name=common_name))
    outcome = fetch(server.query(host=host), ca_file=authority.file)
    assert len(server.requests) == is_covered
    assert is_covered or outcome.detail == f"the certificate of {host} is for another name"


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_a_body_of_many_records_ends_at_close_notify(serve, fetch, authority, version):
    context, body = authority.context("site.test"), random.Random(0).randbytes(1_000_000)
    context.maximum_version = version

    def script(peer):
        peer.sock.recv(65536)
        peer.send(OK + b"\r\n" + body)
        peer.sock.unwrap()  # it waits for the client, so the socket is not closed first

    assert fetch(serve(script, tls=context).query(), ca_file=authority.file).body == body


def self_signed(folder):
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    (folder / "self.pem").write_bytes(ca.private_key_pem.bytes() + ca.cert_pem.bytes())
    context.load_cert_chain(folder / "self.pem")
    return context


def test_a_bad_certificate_fails_with_its_cause_unless_checks_are_off(serve, fetch, authority, tmp_path):
    stranger = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    trustme.CA().issue_cert("site.test").configure_cert(stranger)
    contexts = {
        "has expired": authority.context("site.test", not_after=datetime(2001, 1, 1, tzinfo=UTC)),
        "is for another name": authority.context("other.test"),
        "has an unknown issuer": stranger,
        "is self-signed": self_signed(tmp_path),
    }
    queries = [serve(always(), tls=context).query() for context in contexts.values()]
    assert [(failure.reason, failure.detail) for failure in fetch(*queries, ca_file=authority.file)] == [
        (Reason.CERTIFICATE, f"the certificate of site.test {cause}") for cause in contexts
    ]
    assert {reply.body for reply in fetch(*queries, verify=False)} == {b"hello"}


def test_a_port_that_speaks_no_tls_says_so(serve, fetch):
    def plain(peer):
        peer.sock.recv(65536)
        peer.send(b"HTTP/1.1 400 Bad Request\r\n\r\n")
        peer.wait_for_close()

    queries = [serve(script).query(scheme="https") for script in (plain, lambda peer: None)]
    answered, closed = fetch(*queries, verify=False)
    assert answered.reason is closed.reason is Reason.TLS
    assert "plain HTTP" in answered.detail


def test_a_handshake_that_hangs_is_a_failure_to_connect(serve, fetch):
    query = serve(lambda peer: peer.wait_for_close()).query(scheme="https", timeout=0.1)
    assert fetch(query, verify=False).reason is Reason.CONNECT


def test_closing_with_no_close_notify_ends_a_body_but_hides_no_loss(serve, fetch, authority):
    context = authority.context("site.test")
    queries = [serve(once(wire), tls=context).query() for wire in (OK + b"\r\nhello", HELLO[:-1])]
    whole, cut = fetch(*queries, ca_file=authority.file)
    assert (whole.body, cut.reason) == (b"hello", Reason.CONNECTION_LOST)


def test_an_unusable_ca_file_is_refused_at_once(tmp_path):
    (tmp_path / "text.pem").write_text("not a certificate")
    for name in ("text.pem", "missing.pem"):
        with pytest.raises(BadInput, match=name):
            Client(ca_file=str(tmp_path / name))


def test_a_request_waits_while_the_server_renegotiates(authority):
    leaf, context = authority.ca.issue_cert("site.test"), SSL.Context(SSL.TLS_SERVER_METHOD)
    context.set_max_proto_version(SSL.TLS1_2_VERSION)
    context.use_certificate(x509.load_pem_x509_certificate(leaf.cert_chain_pems[0].bytes()))
    context.use_privatekey(load_pem_private_key(leaf.private_key_pem.bytes(), None))
    server, received = SSL.Connection(context), []
    server.set_accept_state()
    session = TlsSession(
        TrustStore(verify=True, ca_file=authority.file).context, "site.test", server.bio_write
    )

    def converse():
        for _ in range(4):
            with suppress(SSL.WantReadError):
                received.append(server.recv(100))
            with suppress(SSL.WantReadError):
                session.receive(server.bio_read(65536))

    session.receive(b"")
    converse()
    server.renegotiate()
    server.do_handshake()
    session.receive(server.bio_read(65536))
    session.send(b"request")
    converse()
    assert (received, session.end, server.renegotiate_pending()) == ([b"request"], None, False)


def test_a_failed_fetch_frees_its_tls_state_with_no_collection(serve, with_client, authority, monkeypatch):
    made, connect = [], SSL.Connection.set_connect_state
    monkeypatch.setattr(
        SSL.Connection, "set_connect_state", lambda self: (made.append(weakref.ref(self)), connect(self))
    )
    query = serve(once(HELLO[:-1]), tls=authority.context("site.test")).query()
    failure = with_client(lambda client: outcome(client, query), ca_file=authority.file)
    assert (failure.reason, [each() for each in made]) == (Reason.CONNECTION_LOST, [None])


def test_a_server_that_wants_a_client_certificate_says_so(serve, fetch, authority):
    context = authority.context("site.test")
    context.verify_mode = ssl.CERT_REQUIRED
    failures = fetch(*[serve(always(), tls=context).query()] * 10, ca_file=authority.file)
    assert all(failure.detail.endswith("certificate required") for failure in failures)
