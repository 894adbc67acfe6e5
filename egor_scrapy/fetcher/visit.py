"""Filling in a Visit from a reply, or from the lack of one."""

from scrapy import exceptions
from scrapy.http import Response

from egor_scrapy.errors import printable
from egor_scrapy.fetcher.fetcher import NotAsked
from egor_scrapy.job.store.visit import Visit
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.http.messages import DownloadFailed, Reply

_LASTING = (Reason.CERTIFICATE, Reason.INTERNAL_ERROR)
_FROM_OTHER_HANDLERS: dict[type, Reason] = {
    exceptions.CannotResolveHostError: Reason.DNS,
    exceptions.DownloadConnectionRefusedError: Reason.CONNECT,
    exceptions.DownloadTimeoutError: Reason.TIMEOUT,
    exceptions.DownloadFailedError: Reason.CONNECTION_LOST,
    exceptions.ResponseDataLossError: Reason.CONNECTION_LOST,
}


def note_reply(visit: Visit, reply: Reply) -> None:
    visit.note_status(reply.status)
    visit.size, visit.address = len(reply.head) + len(reply.payload), reply.address
    if reply.skipped:
        visit.state, visit.reason, visit.detail = State.REFUSED, Reason.CONTENT_TYPE, visit.type
    elif reply.truncated and visit.state is State.FETCHED:
        visit.reason = Reason.TRUNCATED


def note_error(visit: Visit, error: BaseException) -> None:
    visit.retryable = False
    if isinstance(error, DownloadFailed):
        visit.state, visit.reason, detail = State.FAILED, error.reason, error.detail
        visit.retryable = error.reason not in _LASTING
    elif isinstance(error, NotAsked):
        visit.state, visit.reason, detail = error.verdict.state, error.verdict.reason, error.verdict.detail
    elif isinstance(error, exceptions.IgnoreRequest):
        visit.state, visit.reason, detail = State.REFUSED, Reason.IGNORED, str(error)
    elif type(error) in _FROM_OTHER_HANDLERS:
        visit.state, visit.reason, detail = State.FAILED, _FROM_OTHER_HANDLERS[type(error)], str(error)
        visit.retryable = True
    else:
        visit.state, visit.reason, detail = State.FAILED, Reason.INTERNAL_ERROR, repr(error)
    visit.detail = printable(detail[:300])


def stand_in_reply(response: Response) -> Reply:
    """For a response that came from a cache, a middleware or another download handler."""
    unpacked = (b"content-encoding", b"transfer-encoding", b"content-length")
    headers = {
        name.lower(): values for name, values in response.headers.items() if name.lower() not in unpacked
    }
    headers[b"content-length"] = [b"%d" % len(response.body)]
    lines = [
        name.title() + b": " + b" ".join(v.splitlines()) for name, values in headers.items() for v in values
    ]
    head = b"\r\n".join([b"HTTP/1.1 %d " % response.status, *lines, b"", b""])
    address = str(response.ip_address or "")
    return Reply(b"", head, response.status, headers, response.body, response.body, False, address, 0.0)
