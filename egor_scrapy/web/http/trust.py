"""Which servers are trusted: the authorities, and the names that a certificate covers."""

import os
import re
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import certifi
from OpenSSL import SSL, crypto

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.addresses import parse_address
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.certificates import alt_names, common_names, has_name_constraints
from egor_scrapy.web.http.messages import DownloadFailed
from egor_scrapy.web.http.tls import TlsSession, note_refusal

_MOST_ISSUERS, _MOST_INCOMPLETE_HOSTS = 2000, 10_000
_PEM = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


class TrustStore:
    def __init__(self, *, verify: bool, ca_file: str | None) -> None:
        self._verify = verify
        self._ca_file = ca_file
        self._issuers: set[bytes] = set()  # fetched, in DER
        self._incomplete: dict[str, None] = {}  # the hosts that need them, oldest first
        self._with_issuers: SSL.Context | None = None
        if ca_file:
            try:
                Path(ca_file).open("rb").close()
                SSL.Context(SSL.TLS_CLIENT_METHOD).load_verify_locations(ca_file)
            except (OSError, SSL.Error) as error:
                cause = error.strerror if isinstance(error, OSError) else "it holds none in PEM form"
                raise BadInput(f"cannot read certificates from {ca_file}: {cause}") from None

    @cached_property
    def context(self) -> SSL.Context:
        """Made on first use. Raises OSError if no descriptor is free to read the stores with."""
        if not self._verify:
            return self.unchecked_context
        context = self._checking_context()
        # `ca_file` may hold an intermediate.
        _store_of(context).set_flags(crypto.X509StoreFlags.PARTIAL_CHAIN)
        return context

    @cached_property
    def unchecked_context(self) -> SSL.Context:
        """Also for reading a certificate that was refused."""
        context = _new_context()
        # With no check of who answers, there is nothing to gain by refusing old servers.
        context.set_min_proto_version(0)
        context.set_cipher_list(b"DEFAULT:@SECLEVEL=0")
        return context

    def roots(self) -> list[bytes]:
        """The trusted certificates, in PEM."""
        paths, roots = [Path(file) for file in self._files()], []
        for folder in filter(None, _system_folders().split(":")):
            paths += Path(folder).glob("[0-9a-f]" * 8 + ".[0-9]*")  # OpenSSL reads no other names
        for path in paths:
            with suppress(OSError):
                roots += _PEM.findall(path.read_bytes())
        return list(dict.fromkeys(roots))

    def context_for(self, host: str) -> SSL.Context:
        """It checks the chain alone: after the handshake, `check_name` must be called."""
        return self._with_issuers if self._with_issuers and host in self._incomplete else self.context

    def add_issuers(self, host: str, issuers: Sequence[bytes]) -> None:
        """Each must lead to a trusted certificate: OpenSSL would trust one that is its own issuer."""
        if self._with_issuers is None or len(self._issuers) > _MOST_ISSUERS:
            # No partial chains, or each fetched one would be an authority, free of its root's limits.
            self._issuers, self._incomplete, self._with_issuers = set(), {}, self._checking_context()
        for issuer in set(issuers) - self._issuers:
            _store_of(self._with_issuers).add_cert(crypto.load_certificate(crypto.FILETYPE_ASN1, issuer))
            self._issuers.add(issuer)
        self._incomplete[host] = None
        if len(self._incomplete) > _MOST_INCOMPLETE_HOSTS:
            del self._incomplete[next(iter(self._incomplete))]

    def check_name(self, host: str, session: TlsSession) -> None:
        """Raises DownloadFailed unless the server's certificate is for `host`."""
        if not self._verify:
            return
        try:
            fault = _name_fault(host, session)
        except ValueError:
            fault = "is malformed"
        if fault:
            raise DownloadFailed(Reason.CERTIFICATE, f"the certificate of {host} {fault}")

    def _files(self) -> list[str]:
        system = ssl.get_default_verify_paths().cafile  # honours SSL_CERT_FILE
        return [file for file in (system, certifi.where(), self._ca_file) if file]

    def _checking_context(self) -> SSL.Context:
        context = _new_context()
        context.set_min_proto_version(SSL.TLS1_2_VERSION)
        context.set_verify(SSL.VERIFY_PEER, note_refusal)
        Path(certifi.where()).open("rb").close()  # OpenSSL's error would not tell a lack of descriptors
        for file in self._files():
            with suppress(SSL.Error):  # the system's may be empty; `ca_file` has been tried
                context.load_verify_locations(file)
        if folders := _system_folders():
            context.load_verify_locations(None, folders)
        return context


def _name_fault(host: str, session: TlsSession) -> str | None:
    certificate = session.certificate()
    names = alt_names(certificate)
    if address := parse_address(host):
        return None if address.packed in names.addresses else "is for another name"
    # Private authorities still give only a common name, and curl accepts it.
    if _names_covering(host).isdisjoint(names.hosts or common_names(certificate)):
        return "is for another name"
    # OpenSSL 4 holds only the alternative names to an authority's constraints.
    if not names.hosts and any(map(has_name_constraints, session.issuers())):
        return "has only a common name, which is not enough from an authority with name constraints"
    return None


def _names_covering(host: str) -> set[bytes]:
    """RFC 9525 6.3: a wildcard is the whole first label, and stands for one, even with an underscore."""
    name = host.rstrip(".").encode().lower()
    label, _, parent = name.partition(b".")
    return {name, b"*." + parent} if label and b"." in parent else {name}


def _new_context() -> SSL.Context:
    context = SSL.Context(SSL.TLS_CLIENT_METHOD)
    context.set_alpn_protos([b"http/1.1"])
    # Browsers talk to servers without RFC 5746.
    context.set_options(SSL.OP_ALL | SSL.OP_LEGACY_SERVER_CONNECT)
    context.set_mode(SSL.MODE_RELEASE_BUFFERS)
    return context


def _store_of(context: SSL.Context) -> crypto.X509Store:
    store = context.get_cert_store()
    assert store is not None
    return store


def _system_folders() -> str:
    paths = ssl.get_default_verify_paths()
    return os.environ.get(paths.openssl_capath_env, paths.openssl_capath)
