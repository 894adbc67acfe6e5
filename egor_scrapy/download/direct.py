"""`engine.download_async`, as media pipelines use it. No planner redirects or retries these: Scrapy does."""

from collections.abc import Awaitable, Callable

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.redirect import MetaRefreshMiddleware, RedirectMiddleware
from scrapy.downloadermiddlewares.retry import RetryMiddleware
from scrapy.http import Response

from egor_scrapy.download.callbacks import may_refresh
from egor_scrapy.download.failures import failure_of
from egor_scrapy.run.stock_middlewares import offsite_middleware, stock_middleware
from egor_scrapy.web.http.messages import IDEMPOTENT


class DirectDownloads:
    def __init__(
        self, crawler: Crawler, download: Callable[[Request], Awaitable[Response | Request]]
    ) -> None:
        self._download = download
        self._retry = stock_middleware(crawler, RetryMiddleware)
        redirects = (
            stock_middleware(crawler, RedirectMiddleware),
            stock_middleware(crawler, MetaRefreshMiddleware),
        )
        self._after = [each for each in (*redirects, self._retry) if each is not None]
        self._offsite = offsite_middleware(crawler)

    async def download(self, request: Request) -> Response | Request:
        """The engine downloads a Request that is returned, so each step waits its own turn."""
        if self._offsite is not None:
            self._offsite.process_request(request)
        try:
            result = await self._download(request)
        except Exception as error:
            may_repeat = request.method in IDEMPOTENT or not getattr(failure_of(error), "was_sent", True)
            if self._retry and may_repeat and (again := self._retry.process_exception(request, error)):
                return again
            raise
        for middleware in self._after:
            if isinstance(result, Response) and (
                may_refresh(result) or not isinstance(middleware, MetaRefreshMiddleware)
            ):
                result = middleware.process_response(request, result)
        return result
