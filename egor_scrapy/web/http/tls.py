"""The client's end of TLS over any stream of bytes, and why a handshake failed.

It uses pyOpenSSL, as Scrapy does, and not the ssl module. That brings a current OpenSSL, where Python's
is often 3.0, whose handshakes can take twice the CPU.
"""

from collections.abc import Callable
from contextlib import suppress

from OpenSSL import SSL, crypto

from egor_scrapy.rules.addresses import parse_address
from egor_scrapy.rules.outcomes import Reason
from egor_scrapy.web.http.messages import DownloadFailed

_RECORD_SIZE = 16384  # RFC 8446 5.1
_CODE_NAMES = {
    code: name for name, code in vars(SSL.X509VerificationCodes).items() if name.startswith("ERR_")
}
# By OpenSSL's X509_V_ERR_* numbers.
_CERTIFICATE_CAUSES = {
    9: "is not valid yet",
    10: "has expired",
    18: "is self-signed",
    **dict.fromkeys((2, 19, 20, 21), "has an unknown issuer"),
    26: "is not for a server",
    **dict.fromkeys((47, 48), "has a name that its authority may not vouch for"),
    66: "has a key that is too weak",
    67: "has an authority whose key is too weak",
    68: "has a signature that is too weak",
}
_NO_ISSUER = (20, 21)
_NOT_TLS = {"wrong version number", "record layer failure", "packet length too long", "unknown protocol"}


class UnknownIssuer(DownloadFailed):
    """The server may only have left out an intermediate certificate."""


def note_refusal(
    connection: SSL.Connection, _certificate: crypto.X509, code: int, _depth: int, ok: int
) -> bool:
    """A verify callback that changes no verdict. OpenSSL's error does not say why a chain was refused."""
    if not ok:
        connection.set_app_data(code)
    return bool(ok)


class TlsSession:
    """It does no I/O: it is given what arrives, and passes what must leave to `write`."""

    def __init__(self, context: SSL.Context, host: str, write: Callable[[bytes], None]) -> None:
        self.is_established = False
        self.end: SSL.Error | None = None  # ZeroReturnError if the server closed it in order
        self._host, self._write = host, write
        self._unsent = b""
        self._ssl = SSL.Connection(context)
        self._ssl.set_connect_state()
        if not parse_address(host):  # RFC 6066 3
            self._ssl.set_tlsext_host_name(host.rstrip(".").encode())

    def receive(self, data: bytes) -> bytes:
        """The plain bytes that `data` completes, up to any `end`. The first call starts the handshake."""
        records, was_established = [], self.is_established
        try:
            if data:
                self._ssl.bio_write(data)
            if not self.is_established:
                self._ssl.do_handshake()
                self.is_established = True
            while True:
                records.append(self._ssl.recv(_RECORD_SIZE))
        except SSL.WantReadError:
            pass
        except SSL.Error as error:
            self.end = error.with_traceback(None)
        if self._unsent and self.end is None:
            self.send(b"")
        # The handshake's last message leaves with the request. That saves a write, and a server that
        # refuses the message cannot reset the connection, and so hide its alert, between the two.
        if was_established or not self.is_established:
            self._flush()
        return b"".join(records)

    def send(self, data: bytes) -> None:
        """While the server renegotiates, `data` waits. Raises SSL.Error."""
        self._unsent += data
        with suppress(SSL.WantReadError):  # it comes before the first byte is taken, or not at all
            self._ssl.sendall(self._unsent)
            self._unsent = b""
        self._flush()

    def certificate(self) -> bytes:
        """The server's, in DER."""
        leaf = self._ssl.get_peer_certificate()
        return crypto.dump_certificate(crypto.FILETYPE_ASN1, leaf) if leaf else b""

    def issuers(self) -> list[bytes]:
        """The chain that was checked, from the server's issuer to the trusted certificate, in DER."""
        chain = self._ssl.get_verified_chain() or []
        return [crypto.dump_certificate(crypto.FILETYPE_ASN1, each) for each in chain[1:]]

    def handshake_failure(self) -> DownloadFailed:
        if (code := self._ssl.get_app_data()) is None:
            return handshake_failure(self.end)
        name = _CODE_NAMES.get(code, f"error {code}").removeprefix("ERR_").lower().replace("_", " ")
        cause = _CERTIFICATE_CAUSES.get(code, f"is not valid: {name}")
        kind = UnknownIssuer if code in _NO_ISSUER else DownloadFailed
        return kind(Reason.CERTIFICATE, f"the certificate of {self._host} {cause}")

    def close(self) -> None:
        """Frees OpenSSL's memory now. A failure's traceback can hold this object until a collection."""
        del self._ssl

    def _flush(self) -> None:
        with suppress(SSL.WantReadError):
            while len(data := self._ssl.bio_read(_RECORD_SIZE)) == _RECORD_SIZE:
                self._write(data)
            self._write(data)


def reason_of(error: SSL.Error) -> str:
    """OpenSSL's words for the first of the errors that it had queued."""
    match error.args:
        case [[(_, _, str(reason)), *_]] if reason:
            return reason
    return "TLS error"


def handshake_failure(error: SSL.Error | None) -> DownloadFailed:
    if error is None or isinstance(error, SSL.ZeroReturnError):
        cause = "the server closed the connection"
    elif (cause := reason_of(error)) in _NOT_TLS:
        return not_tls()
    return DownloadFailed(Reason.TLS, f"the TLS handshake failed: {cause}")


def not_tls() -> DownloadFailed:
    return DownloadFailed(Reason.TLS, "the port does not speak TLS; it may be plain HTTP")
