"""Which servers are trusted, and why a handshake failed."""

import os
import ssl
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import certifi

from egor_scrapy.errors import BadInput
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed

_OP_LEGACY_SERVER_CONNECT = 0x4  # the ssl module names it from Python 3.12

# By OpenSSL's X509_V_ERR_* numbers.
_CERTIFICATE_CAUSES = {
    9: "is not valid yet",
    10: "has expired",
    18: "is self-signed",
    **dict.fromkeys((2, 19, 20, 21), "has an unknown issuer"),
    **dict.fromkeys((62, 64), "is for another name"),
}
_NOT_TLS = {"WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE", "PACKET_LENGTH_TOO_LONG", "UNKNOWN_PROTOCOL"}
_NO_ISSUER = (20, 21)
_MOST_ISSUERS, _MOST_INCOMPLETE_HOSTS = 2000, 10_000


class UnknownIssuer(DownloadFailed):
    """The server may only have left out an intermediate certificate."""


class TrustStore:
    def __init__(self, *, verify: bool, ca_file: str | None) -> None:
        self._verify = verify
        self._ca_file = ca_file
        self._issuers: set[bytes] = set()  # fetched, in DER
        self._incomplete: dict[str, None] = {}  # the hosts that need them, oldest first
        self._others: dict[tuple[bool, bool], ssl.SSLContext] = {}
        if ca_file:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca_file)
            except OSError as error:
                cause = "it holds none in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
                raise BadInput(f"cannot read certificates from {ca_file}: {cause}") from None

    @cached_property
    def context(self) -> ssl.SSLContext:
        """Made on first use, as reading the stores takes tens of milliseconds."""
        return self._new_context(verify=self._verify)

    @cached_property
    def unchecked_context(self) -> ssl.SSLContext:
        """For reading a certificate that was refused. No request is sent over it."""
        return self._new_context(verify=False)

    def roots(self) -> list[bytes]:
        """The trusted certificates, in DER or PEM. A context does not list those in its folders."""
        roots, paths = self.context.get_ca_certs(binary_form=True), ssl.get_default_verify_paths()
        for folder in filter(None, os.environ.get(paths.openssl_capath_env, paths.openssl_capath).split(":")):
            for path in Path(folder).glob("[0-9a-f]" * 8 + ".[0-9]*"):  # OpenSSL reads no other names
                with suppress(OSError):
                    roots.append(path.read_bytes())
        return roots

    def context_for(self, host: str) -> ssl.SSLContext:
        """After the handshake, `check_name` must be called."""
        kind = is_incomplete, is_checked_here = host in self._incomplete, self._checks_name_of(host)
        if not any(kind):
            return self.context
        if kind not in self._others:
            context = self._others[kind] = self._new_context(verify=True)
            context.check_hostname = not is_checked_here
            if is_incomplete:
                # Or each fetched certificate would be an authority, free of its root's limits.
                context.verify_flags &= ~ssl.VERIFY_X509_PARTIAL_CHAIN
                context.load_verify_locations(cadata=b"".join(self._issuers))
        return self._others[kind]

    def add_issuers(self, host: str, issuers: Sequence[bytes]) -> None:
        """Each must lead to a trusted certificate: OpenSSL would trust one that is its own issuer."""
        if len(self._issuers) > _MOST_ISSUERS:
            self._issuers, self._incomplete, self._others = set(), {}, {}
        if new := set(issuers) - self._issuers:
            self._issuers |= new
            for (is_incomplete, _), context in self._others.items():
                if is_incomplete:
                    context.load_verify_locations(cadata=b"".join(new))
        self._incomplete[host] = None
        if len(self._incomplete) > _MOST_INCOMPLETE_HOSTS:
            del self._incomplete[next(iter(self._incomplete))]

    def _checks_name_of(self, host: str) -> bool:
        """OpenSSL lets no wildcard stand for a label with an underscore. Browsers do."""
        return self._verify and "_" in host

    def check_name(self, host: str, session: ssl.SSLObject) -> None:
        """RFC 9525 6.3: a wildcard is the whole first label, and stands for one. Raises DownloadFailed."""
        if not self._checks_name_of(host):
            return
        name = host.rstrip(".").lower()
        parent = name.partition(".")[2]
        covering = {name, f"*.{parent}"} if "." in parent else {name}
        given = (session.getpeercert() or {}).get("subjectAltName", ())
        if not any(each[0] == "DNS" and str(each[1]).lower() in covering for each in given):
            raise DownloadFailed(Reason.CERTIFICATE, f"the certificate of {host} is for another name")

    def _new_context(self, *, verify: bool) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["http/1.1"])
        context.options |= _OP_LEGACY_SERVER_CONNECT  # browsers still talk to servers without RFC 5746
        if not verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
            # With no check of who answers, there is nothing to gain by refusing old servers.
            context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
            context.set_ciphers("DEFAULT:@SECLEVEL=0")
            return context
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # `ca_file` may hold an intermediate
        context.load_default_certs()  # honours SSL_CERT_FILE and SSL_CERT_DIR
        context.load_verify_locations(certifi.where())
        if self._ca_file:
            context.load_verify_locations(self._ca_file)
        return context


def handshake_failure(error: Exception, host: str) -> DownloadFailed:
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = _CERTIFICATE_CAUSES.get(error.verify_code, f"is not valid: {error.verify_message}")
        kind = UnknownIssuer if error.verify_code in _NO_ISSUER else DownloadFailed
        return kind(Reason.CERTIFICATE, f"the certificate of {host} {cause}")
    if isinstance(error, ssl.SSLError) and error.reason in _NOT_TLS:
        return not_tls()
    if isinstance(error, ssl.SSLError) and error.reason:
        cause = error.reason.lower().replace("_", " ")
    elif isinstance(error, OSError):
        cause = "the server closed the connection"
    else:
        cause = str(error)
    return DownloadFailed(Reason.TLS, f"the TLS handshake failed: {cause}")


def not_tls() -> DownloadFailed:
    return DownloadFailed(Reason.TLS, "the port does not speak TLS; it may be plain HTTP")
