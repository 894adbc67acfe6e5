"""The spider that follows every link."""

from collections.abc import Iterable
from typing import Any

from scrapy.http import Response
from scrapy.link import Link
from scrapy.settings import BaseSettings

from egor_scrapy.run.saved_requests import PAGE
from egor_scrapy.run.spider import JobSpider


class EgorSpider(JobSpider):
    """Its arguments, which a subclass may also set as attributes, are in docs/settings.md."""

    name = "egor"

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        """Turn the add-on on, in whichever project the spider runs."""
        super().update_settings(settings)
        if not any("egor_scrapy." in str(addon) for addon in settings["ADDONS"]):
            settings["ADDONS"]["egor_scrapy.Addon"] = 100

    def links(self, response: Response) -> Iterable[str | Link]:
        """The URLs to follow from a page, which may be relative. The job's rules still apply to them."""
        links: list[str] = response.meta[PAGE].links
        return links

    def parse(self, response: Response, **kwargs: Any) -> Any:
        """A subclass yields its own items and Requests here. Links are followed whatever it does."""
