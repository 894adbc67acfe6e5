"""What a Crawler was asked to do, checked in the caller's thread."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scrapy import Spider

from egor_scrapy.analysis.document import Document
from egor_scrapy.errors import BadInput
from egor_scrapy.run.config.config import check_arguments, default_job
from egor_scrapy.run.config.table import ARGUMENTS, CHECKED
from egor_scrapy.spiders.egor import EgorSpider

StrPath = str | os.PathLike[str]


class _SeedlessSpider(EgorSpider):
    """Unlike the plain one it may start with no seeds, as they can be added."""


@dataclass(frozen=True, slots=True)
class CrawlArguments:
    job: Path
    spider: type[Spider]
    settings: Mapping[str, Any]
    spider_arguments: Mapping[str, Any]
    on_document: Callable[[Document], object] | None

    @property
    def renders(self) -> bool:
        in_force = {**(self.spider.custom_settings or {}), **self.settings}
        return in_force.get("EGOR_RENDER") in ("auto", "always")


def _sources(seeds: StrPath | Iterable[StrPath]) -> list[str]:
    given = list(seeds) if isinstance(seeds, Iterable) and not isinstance(seeds, str) else [seeds]
    if not all(isinstance(seed, str | os.PathLike) for seed in given):
        raise BadInput("seeds cannot be used: give a URL, a file of URLs, or a list of those.")
    sources = [os.fspath(seed) for seed in given]
    # The program may change its folder before it starts the crawl.
    return [os.path.abspath(each) if os.path.isfile(each) else each for each in sources]  # noqa: PTH100, PTH113


def _refuse_settings(names: Iterable[str]) -> None:
    """Those who know the flags will try `delay=` or `max_pages=`."""
    for name in names:
        for setting in (prefix + name.upper() for prefix in ("", "EGOR_", "DOWNLOAD_")):
            if name not in ARGUMENTS and setting in CHECKED:
                raise BadInput(f'{name} is a setting, not an argument. Give settings={{"{setting}": ...}}.')


def read_arguments(
    seeds: StrPath | Iterable[StrPath],
    *,
    job: StrPath | None,
    spider: type[Spider] | None,
    settings: Mapping[str, Any],
    arguments: Mapping[str, Any],
    on_document: Callable[[Document], object] | None,
) -> CrawlArguments:
    if spider is None:
        _refuse_settings(arguments)
        check_arguments(arguments, others_allowed=False)
        spider = _SeedlessSpider
    elif not (isinstance(spider, type) and issubclass(spider, Spider)):
        raise BadInput("spider cannot be used: give a subclass of EgorSpider or of scrapy.Spider.")
    if on_document is not None and (not callable(on_document) or inspect.iscoroutinefunction(on_document)):
        raise BadInput("on_document cannot be used: give a plain function, or use `async for` in its place.")
    in_force = {**(spider.custom_settings or {}), **settings}
    if str(in_force.get("EGOR_WORKERS", 1)) != "1" or in_force.get("REDIS_URL"):
        raise BadInput("A Crawler fetches in its own process. For EGOR_WORKERS or REDIS_URL, use egor crawl.")
    sources = _sources(seeds)
    is_ours = issubclass(spider, EgorSpider)
    job = job or (getattr(spider, "job", None) if is_ours else None) or in_force.get("JOBDIR")
    if not job:
        job = default_job(sources) if sources else Path("crawls", getattr(spider, "name", "egor"))
    if not isinstance(job, str | os.PathLike):
        raise BadInput("job cannot be used: give the path of a folder.")
    folder, arguments = Path(job).expanduser().absolute(), dict(arguments)
    if sources:
        arguments["seeds"] = sources
    if is_ours:  # another's `__init__` may take no such argument
        arguments["job"] = folder
    return CrawlArguments(folder, spider, {**settings, "JOBDIR": str(folder)}, arguments, on_document)
