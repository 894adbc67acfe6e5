"""The browser of a run that renders. Nothing else imports it."""

from collections.abc import Callable

from egor_scrapy.errors import EgorError
from egor_scrapy.fetcher.render import Renderer
from egor_scrapy.fetcher.script_files import FileClient
from egor_scrapy.job.protocol.carrier import Carrier
from egor_scrapy.rules.options import Options
from egor_scrapy.run.config.config import Config
from egor_scrapy.web.browser.browser import Browser
from egor_scrapy.web.browser.messages import RenderLimits
from egor_scrapy.web.browser.program import find_browser


def make_renderer(
    config: Config, options: Options, carrier: Carrier, on_fault: Callable[[EgorError], None]
) -> Renderer:
    limits = RenderLimits(
        pages=config["EGOR_RENDER_PAGES"],
        requests=config["EGOR_RENDER_REQUESTS"],
        seconds=config["EGOR_RENDER_SECONDS"],
        megabytes=config["EGOR_RENDER_MEMORY"] >> 20,
        scrolls=config["EGOR_RENDER_SCROLLS"],
    )
    browser = Browser(find_browser(config["EGOR_BROWSER"]), limits)
    return Renderer(browser, FileClient(carrier), options, on_fault, cookies=config["COOKIES_ENABLED"])
