from typing import Self

from scrapy.crawler import Crawler

from egor_scrapy.run.items import InPipelines
from egor_scrapy.run.run import run_of


class PagePipeline:
    """A pipeline that acts on page items, and passes all others on."""

    def __init__(self, in_pipelines: InPipelines) -> None:
        self._in_pipelines = in_pipelines

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(run_of(crawler).in_pipelines)
