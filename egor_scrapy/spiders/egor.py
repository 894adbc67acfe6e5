"""The spider that follows every link."""

from collections.abc import Iterable
from typing import Any, Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.link import Link
from scrapy.settings import BaseSettings

from egor_scrapy.run.config.config import check_arguments
from egor_scrapy.run.saved_requests import PAGE


class EgorSpider(Spider):
    """Its arguments, which a subclass may also set as attributes, are in docs/settings.md."""

    name = "egor"
    _arguments: dict[str, Any]  # for the copies of it in other fetchers

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        check_arguments(
            (name for name in kwargs if not hasattr(cls, name)), others_allowed=cls is not EgorSpider
        )
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider._arguments = kwargs
        return spider

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        """The spider is nothing without the add-on, in whichever project it runs."""
        super().update_settings(settings)
        if not any("egor_scrapy." in str(addon) for addon in settings["ADDONS"]):
            settings["ADDONS"]["egor_scrapy.Addon"] = 100

    def links(self, response: Response) -> Iterable[str | Link]:
        """The URLs to follow from a page, which may be relative. The job's rules still apply to them."""
        links: list[str] = response.meta[PAGE].links
        return links

    def parse(self, response: Response, **kwargs: Any) -> Any:
        """A subclass yields its own items and Requests here. Links are followed whatever it does."""
