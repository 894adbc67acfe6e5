"""What Scrapy's downloader middlewares would do for a spider's own Request. The planner does the fetching."""

from collections.abc import Iterable

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpauth import HttpAuthMiddleware
from scrapy.downloadermiddlewares.redirect import MetaRefreshMiddleware, RedirectMiddleware
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.exceptions import DownloadCancelledError, IgnoreRequest
from scrapy.http import HtmlResponse, Response
from scrapy.utils.python import global_object_name
from scrapy.utils.response import get_meta_refresh, response_status_message
from scrapy.utils.url import url_is_from_any_domain

from egor_scrapy.download.callbacks import keeps_redirect, may_refresh, will_retry
from egor_scrapy.download.handler import STOPPED
from egor_scrapy.download.translate import page_of
from egor_scrapy.fetcher.identity import holds_secrets
from egor_scrapy.fetcher.ticket import Ticket
from egor_scrapy.job.store.visit import Kind
from egor_scrapy.rules.outcomes import State
from egor_scrapy.run.config.components import is_left_on
from egor_scrapy.run.contract import warn_of
from egor_scrapy.run.run import Run
from egor_scrapy.run.spider import JobSpider

_REDIRECTS = (301, 302, 303, 307, 308)
_OF_ONE_TRY = (b"If-None-Match", b"If-Modified-Since", b"Referer")


class SpiderRequests:
    def __init__(self, crawler: Crawler, run: Run) -> None:
        settings = crawler.settings
        self._crawler, self._count, self._settings = crawler, crawler.stats.inc_value, settings
        self._options, self._form, self._parser = run.options, run.form, run.parser
        self.is_foreign = not isinstance(crawler.spider, JobSpider)
        self._retries = run.config["RETRY_ENABLED"] and is_left_on(settings, RetryMiddleware)
        self._retry_times, self._timeout = run.config["RETRY_TIMES"], run.config["DOWNLOAD_TIMEOUT"]
        self._retry_codes = set(map(int, settings.getlist("RETRY_HTTP_CODES")))
        self._redirects = settings.getbool("REDIRECT_ENABLED") and is_left_on(settings, RedirectMiddleware)
        self._refreshes = settings.getbool("METAREFRESH_ENABLED") and is_left_on(
            settings, MetaRefreshMiddleware
        )
        self._login = HttpAuthMiddleware()  # for a login in meta; the fetcher adds that of the settings

    def prepare(self, ticket: Ticket, request: Request) -> None:
        """Fill in the meta that a Request would have gathered on its way here."""
        meta, task = request.meta, ticket.task
        if reasons := meta.get("redirect_reasons"):
            meta["redirect_reasons"] = [each if each in _REDIRECTS else "meta refresh" for each in reasons]
            meta["redirect_times"] = len(reasons)
            meta["redirect_ttl"] = self._settings.getint("REDIRECT_MAX_TIMES") - len(reasons)
        if task.tries:
            meta["retry_times"] = meta.get("retry_times", 0) + task.tries
            request.priority += task.tries * self._settings.getint("RETRY_PRIORITY_ADJUST")
        if self.is_foreign:
            meta.setdefault("download_timeout", float(self._timeout))
            if not task.depth:
                meta.setdefault("is_start_request", True)
        self._count("scheduler/dequeued")

    def before_sending(self, request: Request, turn: Ticket) -> None:
        self._login.process_request(request)
        if self.is_foreign:
            request.meta.setdefault("download_slot", turn.host)
        self._count(f"downloader/request_method_count/{request.method}")

    def after_reply(self, request: Request, response: Response, turn: Ticket, owner: Ticket) -> None:
        """Raises DownloadCancelledError for a body that was cut, which must not pass for a whole one."""
        assert turn.reply is not None and turn.query is not None
        reply = turn.reply
        self._count("downloader/request_bytes", len(reply.request_head) + len(request.body))
        if b"content-encoding" in reply.headers:
            self._count("httpcompression/response_count")
            self._count("httpcompression/response_bytes", len(reply.body))
        if not self.is_foreign:
            return
        self._show_headers(request, turn.query.headers)
        if reply.truncated and STOPPED not in response.flags and owner.kind is not Kind.ROBOTS:
            message = (
                f"the body is over {turn.query.max_size:,} bytes (DOWNLOAD_MAXSIZE), so no callback gets it"
            )
            turn.reply = None
            raise DownloadCancelledError(message)

    def _show_headers(self, request: Request, sent: Iterable[tuple[bytes, bytes]]) -> None:
        """Not the secret ones, as a copy of the Request would take them into the job's files."""
        for name, value in sent:
            if holds_secrets([(name, value)]):
                if name != b"Cookie" and name not in request.headers:  # OutputMiddleware shows the cookies
                    warn_of(self._crawler, "hidden_headers", request.url)
            elif name not in _OF_ONE_TRY:
                request.headers.setdefault(name, value)

    def is_redirected(self, ticket: Ticket, request: Request, response: Response) -> bool:
        """Whether the planner will follow it. Raises IgnoreRequest for an errback, after too many."""
        status, spider = response.status, self._crawler.spider
        if not self.is_foreign:
            return 300 <= status < 400 and not keeps_redirect(request, spider, status)
        if status == 304 and (ticket.task.etag or ticket.task.modified):
            return True  # the validators were ours
        if status not in _REDIRECTS or b"Location" not in response.headers:
            is_followed = self._follows_refresh(ticket, request, response)
        else:
            if not self._redirects:
                request.meta["dont_redirect"] = True
            is_followed = not keeps_redirect(request, spider, status)
        if is_followed:
            self._check_target(ticket, request, response)
        return is_followed

    def _follows_refresh(self, ticket: Ticket, request: Request, response: Response) -> bool:
        """By Scrapy's rule, which allows a longer delay than the one for links."""
        page, target = ticket.page or page_of(ticket, response, self._parser), None
        is_wanted = self._refreshes and request.method != "HEAD" and not request.meta.get("dont_redirect")
        if is_wanted and isinstance(response, HtmlResponse) and may_refresh(response):
            delay, url = get_meta_refresh(response, self._settings.getlist("METAREFRESH_IGNORE_TAGS"))
            if url and delay is not None and delay < self._settings.getint("METAREFRESH_MAXDELAY"):
                target = self._form.url(url)
        is_kept = keeps_redirect(request, self._crawler.spider, response.status)
        if target and (
            is_kept or page.nofollow or ticket.visit.state is not State.FETCHED or target == ticket.url
        ):
            warn_of(self._crawler, "refresh", ticket.url)
            target = None
        page.redirect, page.is_refresh = target, target is not None
        return target is not None

    def _check_target(self, ticket: Ticket, request: Request, response: Response) -> None:
        target = (ticket.page or page_of(ticket, response, self._parser)).redirect
        domains, meta = self._options.allowed_domains, request.meta
        goes_offsite = ticket.task.request and (request.dont_filter or meta.get("allow_offsite"))
        if target and domains and goes_offsite and not url_is_from_any_domain(target, domains):
            warn_of(self._crawler, "allow_offsite", target)
        if (times := meta.get("redirect_times", 0)) >= self._options.max_redirects:
            if times < self._settings.getint("REDIRECT_MAX_TIMES"):
                warn_of(self._crawler, "trap-redirects", ticket.url)
            if request.errback is not None:
                raise IgnoreRequest("max redirections reached")

    def will_retry(self, ticket: Ticket, request: Request, outcome: int | Exception) -> bool:
        """`outcome` is the reply's status, or what was raised."""
        visit, meta = ticket.visit, request.meta
        if isinstance(outcome, Exception):
            reason = global_object_name(type(outcome))
            self._count(f"downloader/exception_type_count/{reason}")
        else:
            reason = response_status_message(outcome)
            if self.is_foreign and visit.state is State.FAILED:
                visit.retryable = outcome in self._retry_codes
            elif self.is_foreign and self._retries and outcome in self._retry_codes:
                warn_of(self._crawler, "retry-of-answer", ticket.url)
        if not self._retries:
            visit.retryable = False
        most = meta.get("max_retry_times")
        if visit.retryable and meta.get("retry_times", 0) >= (self._retry_times if most is None else most):
            self._count("retry/max_reached")
            visit.retryable = ticket.task.last  # a middleware or a callback has used up the tries
        if retries := will_retry(ticket, request):
            self._count("retry/count")
            self._count(f"retry/reason_count/{reason}")
        return retries
