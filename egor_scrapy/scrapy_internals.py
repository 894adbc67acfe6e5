"""A Rust extension's panic is not an Exception. Scrapy lets it through, and then waits for ever."""

from collections.abc import Awaitable, Callable
from typing import Any

from scrapy.core.scraper import Scraper


def is_panic(error: BaseException) -> bool:
    return type(error).__name__ == "PanicException"


def as_exception(error: BaseException) -> Exception:
    return error if isinstance(error, Exception) else RuntimeError(f"a library gave up: {error!r}")


def contain_panics(scraper: Scraper) -> None:
    """Scrapy has no hook round a callback or a pipeline, so the methods that call them are wrapped."""
    for owner, name in ((scraper, "call_spider_async"), (scraper.itemproc, "process_item_async")):
        setattr(owner, name, _contained(getattr(owner, name)))


def _contained(call: Callable[..., Awaitable[Any]]) -> Callable[..., Awaitable[Any]]:
    async def contained(*args: Any, **kwargs: Any) -> Any:
        try:
            return await call(*args, **kwargs)
        except BaseException as error:
            if is_panic(error):
                raise as_exception(error) from error
            raise

    return contained
