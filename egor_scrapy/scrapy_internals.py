"""Every use of something that Scrapy does not document: private names, patches, the engine's own state.

Each has a test in tests/test_scrapy_internals.py, so that a new release of Scrapy is checked in one place.
"""

import argparse
import asyncio
import inspect
import logging
import sys
import traceback
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping
from functools import partial
from itertools import count
from typing import IO, Any, TypeVar, cast

from pydispatch import dispatcher
from scrapy import Request, Spider, signals
from scrapy.commands import BaseRunSpiderCommand, ScrapyCommand
from scrapy.core.downloader import Downloader
from scrapy.crawler import Crawler
from scrapy.extensions.corestats import CoreStats
from scrapy.extensions.feedexport import FeedExporter
from scrapy.http import Headers, Response
from scrapy.statscollectors import MemoryStatsCollector, StatsCollector
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.defer import deferred_from_coro, ensure_awaitable
from scrapy.utils.log import logformatter_adapter
from scrapy.utils.misc import build_from_crawler, load_object
from scrapy.utils.spider import iterate_spider_output
from twisted.internet.defer import Deferred
from twisted.python.failure import Failure

logger = logging.getLogger(__name__)
_ENGINE_LOG = logging.getLogger("scrapy.core.engine")

INTERIM = "interim"  # in Response.flags: a redirect or a retry follows, so no spider middleware sees it
SETTLED = "settled"  # likewise, for a reply such as robots.txt, which counts as received

_Middleware = TypeVar("_Middleware")
Send = Callable[[Request], Coroutine[Any, Any, Response]]
RunCommand = Callable[[ScrapyCommand, list[str], argparse.Namespace], None]


def is_panic(error: BaseException) -> bool:
    """A Rust extension's panic is not an Exception. Scrapy lets it through, and then waits for ever."""
    return type(error).__name__ == "PanicException"


def is_stray_cancellation(error: BaseException) -> bool:
    """Whether a component awaited something that was cancelled, while nobody cancelled this task."""
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and not (task and task.cancelling())


def as_exception(error: BaseException) -> Exception:
    return error if isinstance(error, Exception) else RuntimeError(f"a library gave up: {error!r}")


def contain_panics(crawler: Crawler) -> None:
    """Scrapy has no hook round a callback or a pipeline, so the methods that call them are wrapped."""
    scraper = crawler.engine.scraper
    for owner, name in ((scraper, "call_spider_async"), (scraper.itemproc, "process_item_async")):
        setattr(owner, name, _contained(getattr(owner, name)))


def _contained(call: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    async def contained(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call(*args, **kwargs)
        except BaseException as error:
            if is_panic(error) or is_stray_cancellation(error):
                raise as_exception(error) from error
            raise

    return contained


def engine_is_running(crawler: Crawler) -> bool:
    """False while the spider opens. An engine cannot be stopped before this is true."""
    return crawler.engine.running


def is_crawling(crawler: Crawler) -> bool:
    """False from when the crawl is told to stop, of which Scrapy sends no signal."""
    return crawler.crawling


def let_engine_stop(crawler: Crawler) -> None:
    """After a signal that came before the engine ran, Scrapy would take it for stopped, and hang."""
    if engine_is_running(crawler):
        crawler.crawling = True


def wake_engine(crawler: Crawler) -> None:
    """Make it ask the scheduler. The documented way takes a Request, which signals' receivers would see."""
    if (slot := crawler.engine._slot) is not None:
        _call_soon_once(slot.nextcall)


def has_receiver(crawler: Crawler, signal: object) -> bool:
    return any(dispatcher.liveReceivers(dispatcher.getAllReceivers(crawler.signals.sender, signal)))


def replace_stat_reader(stats: object, get_value: Callable[..., Any]) -> None:
    vars(stats).update(get_value=get_value, _cached_get_value=get_value)


def given_arguments(crawler: Crawler) -> dict[str, Any]:
    """What the spider was made with. Only the call that starts the crawl knows, so ask while that runs."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if frame.f_code.co_name in ("crawl", "crawl_async") and frame.f_locals.get("self") is crawler:
            return dict(frame.f_locals.get("kwargs", ()))
    return {}


def is_being_scraped(crawler: Crawler, request: object) -> bool:
    """Whether a request's response is with the spider, or an item from it with the pipelines."""
    slot = crawler.engine.scraper.slot
    return slot is not None and request in slot.active


def default_callback_is_parse(spider: Spider) -> bool:
    """In a CrawlSpider, no callback means its rules, and `parse` is a callback like any other."""
    return type(spider)._parse is Spider._parse


def without_signals(middleware: _Middleware, crawler: Crawler) -> _Middleware:
    """One of Scrapy's own, to be called by hand. Its `from_crawler` would also make it act on signals."""
    vars(middleware)["crawler"] = crawler
    return middleware


def add_late_middlewares(crawler: Crawler, is_wanted: Callable[[type], bool]) -> None:
    """Build downloader middlewares that were not configured at the start, and put each in its place."""
    downloader = crawler.engine.downloader
    running, chain = {type(each): each for each in downloader.middleware.middlewares}, []
    for kind in map(load_object, downloader.middleware._get_mwlist_from_settings(crawler.settings)):
        if kind in running:
            chain.append(running.pop(kind))
        elif is_wanted(kind):
            chain.append(build_from_crawler(kind, crawler))
    # What is left was built as another class than the settings name. Requests under way keep the old chain.
    downloader.middleware = type(downloader.middleware)(*chain, *running.values(), crawler=crawler)


class SlotlessDownloader(Downloader):
    """Scrapy's downloader with its slots left out. A subclass says how a request gets to the handler."""

    @property
    def waiting(self) -> int:
        """How many of the requests in hand are not to count against CONCURRENT_REQUESTS."""
        return 0

    async def download(self, request: Request) -> Response | Request:
        return await self.through_middlewares(self.through_handler, request)

    def through_middlewares(self, send: Send, request: Request) -> Awaitable[Response | Request]:
        return self.middleware.download_async(send, request)

    def through_handler(self, request: Request) -> Coroutine[Any, Any, Response]:
        """Scrapy would parse the whole URL for its scheme."""
        scheme = request.url.partition(":")[0]
        if (
            handler := self.handlers._handlers.get(scheme)
        ) and scheme not in self.handlers._old_style_handlers:
            return handler.download_request(request)
        return self.handlers.download_request_async(request)

    def needs_backout(self) -> bool:
        return 0 < self.total_concurrency <= len(self.active) - self.waiting

    def fetch(self, request: Request, spider: Spider | None = None) -> Deferred[Response | Request]:
        self.active.add(request)
        return deferred_from_coro(self._fetch(request))

    async def _fetch(self, request: Request) -> Response | Request:
        try:
            return await self.download(request)
        finally:
            self.active.remove(request)


def _call_soon_once(call: Any) -> None:
    call._call = call._call or asyncio.get_running_loop().call_soon(call)


class _Recovered(list[AsyncIterator[Any]]):
    """The output that middlewares give in place of an exception."""

    extend: Any = list.append


async def _then(outputs: AsyncIterator[Any], recovered: _Recovered) -> AsyncIterator[Any]:
    async for output in outputs:
        yield output
    for each in recovered:
        async for output in each:
            yield output


class RequestTasks:
    """Takes each request through the downloader and the scraper in one task.

    Scrapy spends four tasks, a queue, and a dozen each of Deferreds and generators on that. The components,
    their order, the signals and the engine's counts stay as they are.
    """

    def __init__(self, crawler: Crawler, take_interim: Callable[[Response], None]) -> None:
        self._take_interim = take_interim
        self._engine: Any = crawler.engine
        self._scraper: Any = crawler.engine.scraper
        self._downloader: Any = crawler.engine.downloader
        self._crawler = crawler
        self._checks_generators = crawler.settings.getbool("WARN_ON_GENERATOR_RETURN_VALUE")
        self._tasks: set[asyncio.Task[None]] = set()  # the loop holds them only weakly

    def install(self) -> None:
        """The downloader must be a SlotlessDownloader. Call `contain_panics` after this."""
        self._engine._start_scheduled_request = self._start_next
        self._scrapy_call_spider = self._scraper.call_spider_async
        self._scraper.call_spider_async = self._call_spider
        self._scraper.spidermw._process_callback_output = self._through_middlewares
        if self._scraper.concurrent_items == 1:
            self._scraper.handle_spider_output_async = self._take_output

    def _start_next(self) -> bool:
        slot = self._engine._slot
        if (request := slot.scheduler.next_request()) is None:
            self._crawler.signals.send_catch_log(signals.scheduler_empty)
            return False
        slot.add_request(request)
        self._downloader.active.add(request)
        self._tasks.add(asyncio.get_running_loop().create_task(self._carry(request, slot)))
        return True

    async def _carry(self, request: Request, slot: Any) -> None:
        try:
            result = await self._download(request)
            _call_soon_once(slot.nextcall)
            if isinstance(result, Request):
                self._engine.crawl(result)
            elif isinstance(result, Response) and INTERIM in result.flags:
                self._take_interim(result)
            elif not (isinstance(result, Response) and SETTLED in result.flags):
                await self._scrape(result, request)
        except Exception:
            logger.exception("Scraper bug processing %s", request)
        finally:
            self._tasks.discard(asyncio.current_task())
            slot.remove_request(request)
            _call_soon_once(slot.nextcall)

    async def _download(self, request: Request) -> Response | Request | Failure:
        spider = self._engine.spider
        try:
            result: Response | Request = await self._downloader._fetch(request)
            if isinstance(result, Response):
                result.request = request = result.request or request
                if (line := self._engine.logformatter.crawled(request, result, spider)) is not None:
                    _ENGINE_LOG.log(*logformatter_adapter(line), extra={"spider": spider})
                if INTERIM not in result.flags:
                    self._crawler.signals.send_catch_log(
                        signals.response_received, response=result, request=request, spider=spider
                    )
        except Exception:  # noqa: BLE001 - the errback gets it
            return Failure()  # type: ignore[no-untyped-call]
        return result

    async def _scrape(self, result: Response | Failure, request: Request) -> None:
        slot = self._scraper.slot
        slot.active.add(request)
        slot.active_size += max(
            len(result.body) if isinstance(result, Response) else 0, slot.MIN_RESPONSE_SIZE
        )
        try:
            await self._scraper._scrape(result, request)
        finally:
            slot.finish_response(result, request)
            self._scraper._check_if_closing()

    async def _call_spider(self, result: Response | Failure, request: Request) -> Any:
        """With no pause for other I/O first: the download has just made one."""
        spider = self._engine.spider
        if not isinstance(result, Response) or self._checks_generators:
            return await self._scrapy_call_spider(result, request)
        request = result.request = result.request or request
        output = (request.callback or spider._parse)(result, **request.cb_kwargs)
        return () if output is None else await ensure_awaitable(iterate_spider_output(output))

    async def _through_middlewares(self, response: Response, result: Any) -> AsyncIterator[Any]:
        manager, recovered = self._scraper.spidermw, _Recovered()
        result = manager._evaluate_iterable(response, result, 0, recovered)
        for number, method in enumerate(manager.methods["process_spider_output"], 1):
            if method is not None:
                more = (
                    {"spider": self._engine.spider} if method in manager._mw_methods_requiring_spider else {}
                )
                result = method(response=response, result=result, **more)
                result = manager._evaluate_iterable(response, result, number, recovered)
        return _then(result, recovered)

    async def _take_output(self, result: Any, request: Request, response: Response | Failure) -> None:
        outputs = result if hasattr(result, "__anext__") else as_async_generator(result)
        for number in count():
            if number > 1:
                await asyncio.sleep(0)  # a callback may yield without end
            try:
                output = await anext(outputs)
            except StopAsyncIteration:
                return
            except Exception:  # noqa: BLE001 - Scrapy logs and counts it
                self._scraper.handle_spider_error(Failure(), request, response)  # type: ignore[no-untyped-call]
            else:
                await self._scraper._process_spidermw_output_async(output, response)


def _counter_of(stats: StatsCollector) -> Callable[[str], None]:
    """Scrapy's collector catches an exception each time that it reads an attribute of its own."""
    if type(stats) is not MemoryStatsCollector or "inc_value" in vars(stats):
        return stats.inc_value
    attributes = vars(stats)

    def add_one(name: str) -> None:
        values = attributes["_stats"]
        values[name] = values.get(name, 0) + 1

    return add_one


class QuickSignals:
    """A page sends six signals. Mostly none has a receiver but two counters, which are then kept here."""

    def __init__(self, crawler: Crawler) -> None:
        self._manager, self._core_stats = crawler.signals, crawler.get_extension(CoreStats)
        self._senders = id(self._manager.sender), id(dispatcher.Any)
        self._send, self._send_async = self._manager.send_catch_log, self._manager.send_catch_log_async
        self._count, self._counters = _counter_of(crawler.stats), dict[object, str]()

    def install(self) -> None:
        if type(self._core_stats) is CoreStats:
            for name in ("response_received", "item_scraped"):
                self._manager.disconnect(getattr(self._core_stats, name), signal := getattr(signals, name))
                self._counters[signal] = f"{name}_count"
        vars(self._manager).update(send_catch_log=self._quick, send_catch_log_async=self._quick_async)

    def _quick(self, signal: object, **named: Any) -> list[tuple[Any, Any]]:
        return self._send(signal, **named) if self._note(signal) or "sender" in named else []

    async def _quick_async(self, signal: object, **named: Any) -> list[tuple[Any, Any]]:
        return await self._send_async(signal, **named) if self._note(signal) or "sender" in named else []

    def _note(self, signal: object) -> bool:
        """Count it, and return whether it has a receiver."""
        if signal in self._counters:
            self._count(self._counters[signal])
        for sender in self._senders:
            if (heard := dispatcher.connections.get(sender)) and (signal in heard or dispatcher.Any in heard):
                return True
        return False


def response_headers(headers: Mapping[bytes, list[bytes]]) -> Headers:
    """Scrapy would check and convert each name and value, which are bytes already."""
    made = Headers()
    dict.update(made, {name.title(): values.copy() for name, values in headers.items()})
    return made


def wrap_command_runner(
    wrapper: Callable[[RunCommand, ScrapyCommand, list[str], argparse.Namespace], None],
) -> None:
    """Make the `scrapy` program run its command through `wrapper`. Does nothing in any other program."""
    cmdline: Any = sys.modules.get("scrapy.cmdline")
    if cmdline is not None and not isinstance(cmdline._run_command, partial):
        cmdline._run_command = partial(wrapper, cmdline._run_command)


def running_command() -> ScrapyCommand | None:
    """That of the `scrapy` program, whose event loop this is called from."""
    for frame, _ in traceback.walk_stack(None):
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) == ("scrapy.cmdline", "_run_command"):
            return cast(ScrapyCommand, frame.f_locals["cmd"])
    return None


def wrap_crawl(command: ScrapyCommand, wrapper: Callable[..., None]) -> None:
    """Make a command start its crawl by `wrapper(crawl, crawler, **arguments)`."""
    process: Any = command.crawler_process
    process.crawl = partial(wrapper, process.crawl)


def crawler_for_command(command: BaseRunSpiderCommand, spider_name: str) -> Crawler:
    """Unlike the public `create_crawler`, this warns if -o is given while feed exports are off."""
    return command._create_crawler(spider_name)


class LogPreservingCrawler(Crawler):
    """Scrapy's own replaces the root log handler that the host program's use of Scrapy has installed."""

    def _update_root_log_handler(self) -> None:
        pass


def open_feed_files(exporter: FeedExporter) -> list[IO[bytes]]:
    return [slot.file for slot in exporter.slots if slot.file is not None]


def abandon_feeds(exporter: FeedExporter) -> None:
    """After this the exporter writes nothing more, even when the spider closes."""
    exporter.slots = []
