"""The browser of a run that renders. No other run imports this."""

from collections.abc import Callable

from scrapy.settings import BaseSettings

from egor_scrapy.errors import EgorError
from egor_scrapy.fetcher.page_requests import RequestRules
from egor_scrapy.fetcher.query import QueryBuilder
from egor_scrapy.fetcher.render import Renderer
from egor_scrapy.fetcher.script_files import FileClient
from egor_scrapy.job.protocol.carrier import Carrier
from egor_scrapy.rules.options import Options
from egor_scrapy.run.config.config import Config
from egor_scrapy.web.browser.browser import Browser
from egor_scrapy.web.browser.messages import RenderLimits
from egor_scrapy.web.browser.program import find_browser


def make_renderer(
    config: Config,
    settings: BaseSettings,
    options: Options,
    carrier: Carrier,
    queries: QueryBuilder,
    on_fault: Callable[[EgorError], None],
) -> Renderer:
    limits = RenderLimits(
        pages=config["EGOR_RENDER_PAGES"],
        requests=config["EGOR_RENDER_REQUESTS"],
        seconds=config["EGOR_RENDER_SECONDS"],
        megabytes=config["EGOR_RENDER_MEMORY"] >> 20,
        scrolls=config["EGOR_RENDER_SCROLLS"],
    )
    rules = RequestRules(
        whole=options.types == "all" and options.link_source != "requests",  # which gets no embeds
        cookies=config["COOKIES_ENABLED"],
        referer=settings.getbool("REFERER_ENABLED"),
        queries=queries,
    )
    browser = Browser(find_browser(config["EGOR_BROWSER"]), limits)
    return Renderer(browser, FileClient(carrier), options, rules, on_fault)
