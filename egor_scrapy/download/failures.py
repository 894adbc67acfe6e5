"""The fetcher's failures as the exceptions that Scrapy documents, and the other way round."""

from scrapy import exceptions

from egor_scrapy.fetcher.ticket import NotRequested, Verdict
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.web.http.messages import DownloadFailed, DownloadStopped

_REASONS: dict[type[Exception], Reason] = {
    exceptions.CannotResolveHostError: Reason.DNS,
    exceptions.DownloadCancelledError: Reason.TRUNCATED,
    exceptions.DownloadConnectionRefusedError: Reason.CONNECT,
    exceptions.DownloadTimeoutError: Reason.TIMEOUT,
    exceptions.ResponseDataLossError: Reason.CONNECTION_LOST,
    exceptions.DownloadFailedError: Reason.CONNECTION_LOST,
}
_EXCEPTIONS = {reason: kind for kind, reason in _REASONS.items()} | dict.fromkeys(
    (Reason.TLS, Reason.CERTIFICATE, Reason.BAD_REPLY), exceptions.DownloadFailedError
)


class RequestRefused(NotRequested, exceptions.IgnoreRequest):
    """Scrapy's components know a refusal as IgnoreRequest."""


def scrapy_error(failure: DownloadFailed) -> Exception:
    """What middlewares and errbacks get. `failure_of` gives the failure back."""
    kind: type[Exception] | None = _EXCEPTIONS.get(failure.reason)
    if failure.reason is Reason.PROXY:
        kind = exceptions.DownloadConnectionRefusedError
        if failure.detail.endswith(("tunnel", "(407)")):
            from scrapy.core.downloader.handlers.http11 import TunnelError  # slow to import

            kind = TunnelError
    elif failure.reason is Reason.CONNECTION_LOST and failure.had_head:
        kind = exceptions.ResponseDataLossError
    if kind is None or isinstance(failure, DownloadStopped):
        return failure
    error = kind(failure.detail)
    error.__cause__ = failure
    return error


def refusal_error(verdict: Verdict) -> Exception:
    """For a request that was not sent. If its host is dead, that is the failure that it would have met."""
    kind = _EXCEPTIONS.get(verdict.cause or verdict.reason)
    if kind is not None:
        error = kind(verdict.detail)
    elif verdict.reason is Reason.ROBOTS:
        error = exceptions.IgnoreRequest("Forbidden by robots.txt")
    else:
        return RequestRefused(verdict)
    error.__cause__ = NotRequested(verdict)
    return error


def failure_of(error: BaseException) -> BaseException:
    """What Scrapy's exceptions mean to the fetcher."""
    if isinstance(error.__cause__, DownloadFailed | NotRequested):
        return error.__cause__
    if isinstance(error, exceptions.StopDownload):
        return NotRequested(Verdict(State.REFUSED, Reason.IGNORED, "a signal's handler stopped the download"))
    if isinstance(error, exceptions.IgnoreRequest) and not isinstance(error, NotRequested):
        return NotRequested(Verdict(State.REFUSED, Reason.IGNORED, str(error)))
    if (reason := _REASONS.get(type(error))) is None:  # type: ignore[arg-type]
        return error
    failure = DownloadFailed(reason, str(error))
    failure.was_sent = reason not in (Reason.DNS, Reason.CONNECT)
    return failure
