import ssl
from datetime import UTC, datetime

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from egor_scrapy.web.http.certificates import alt_names, common_names
from tests.web.http.servers import always

KEY = ec.generate_private_key(ec.SECP256R1())
AUTHORITY = x509.BasicConstraints(ca=True, path_length=None)


def certificate(name, issuer, *extensions):
    subject, issuer = (x509.Name.from_rfc4514_string(f"CN={each}") for each in (name, issuer))
    dates = datetime(2020, 1, 1, tzinfo=UTC), datetime(2999, 1, 1, tzinfo=UTC)
    builder = x509.CertificateBuilder(issuer, subject, KEY.public_key(), 1, *dates)
    for extension in extensions:
        builder = builder.add_extension(extension, critical=False)
    return builder.sign(KEY, hashes.SHA256())


def naming(*hosts):
    return x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts])


@pytest.fixture
def fetch_from(serve, fetch, authority, tmp_path):
    """The outcome with a server that sends all of `chain` but the last, which is trusted."""

    def run(*chain):
        *sent, root = (each.public_bytes(Encoding.PEM) for each in chain)
        key = KEY.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        (tmp_path / "server.pem").write_bytes(b"".join([key, *sent]))
        (tmp_path / "root.pem").write_bytes(root)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(tmp_path / "server.pem")
        return fetch(serve(always(), tls=context).query(), ca_file=str(tmp_path / "root.pem"))

    return run


@pytest.mark.parametrize("limited", ["root", "middle"])
def test_a_common_name_does_not_escape_name_constraints(fetch_from, limited):
    limits = {limited: [x509.NameConstraints([x509.DNSName("other.test")], None)]}
    issuers = [certificate(name, "root", AUTHORITY, *limits.get(name, [])) for name in ("middle", "root")]
    for extensions in ([], [naming("site.test")]):
        failure = fetch_from(certificate("site.test", "middle", *extensions), *issuers)
        assert "authority" in failure.detail


def test_a_flaw_in_another_extension_does_not_matter(fetch_from):
    flawed = x509.UnrecognizedExtension(x509.OID_ISSUER_ALTERNATIVE_NAME, b"\x16\x01a")
    leaf = certificate("leaf", "root", flawed, naming("site.test"))
    assert fetch_from(leaf, certificate("root", "root", AUTHORITY)).body == b"hello"


def test_names_are_read_whole_or_not_at_all():
    hosts = [f"host{number}.test" for number in range(30)]
    der = certificate("Leaf", "root", naming(*hosts)).public_bytes(Encoding.DER)
    assert (alt_names(der).hosts, common_names(der)) == ({host.encode() for host in hosts}, {b"leaf"})
    for size in range(len(der)):
        with pytest.raises(ValueError):
            alt_names(der[:size])
