"""Which servers are trusted, and why a handshake failed."""

import ssl
from functools import cached_property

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


class TrustStore:
    def __init__(self, *, verify: bool, ca_file: str | None) -> None:
        self._verify = verify
        self._ca_file = ca_file
        if ca_file:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(ca_file)
            except OSError as error:
                cause = "it holds none in PEM form" if isinstance(error, ssl.SSLError) else error.strerror
                raise BadInput(f"cannot read certificates from {ca_file}: {cause}") from None

    @cached_property
    def context(self) -> ssl.SSLContext:
        """Made on first use, as reading the stores takes tens of milliseconds."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.set_alpn_protocols(["http/1.1"])
        context.options |= _OP_LEGACY_SERVER_CONNECT  # browsers still talk to servers without RFC 5746
        if not self._verify:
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
        return DownloadFailed(Reason.CERTIFICATE, f"the certificate of {host} {cause}")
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
