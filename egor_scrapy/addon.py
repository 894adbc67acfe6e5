"""The add-on that turns a Scrapy crawl into an Egor crawl."""

import logging
from collections.abc import Callable
from typing import Self

from scrapy import Spider
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, Settings
from scrapy.spidermiddlewares.httperror import HttpErrorMiddleware
from scrapy.utils.misc import load_object
from scrapy.utils.spider import DefaultSpider

from egor_scrapy.errors import BadInput
from egor_scrapy.run.config.components import is_left_on, note_turned_off
from egor_scrapy.run.config.config import Config, is_given
from egor_scrapy.run.config.file import read_config_file
from egor_scrapy.run.config.scrapy_settings import (
    check_components,
    check_feeds,
    check_values,
    set_as_flags,
    warn_of_ignored,
)
from egor_scrapy.run.config.table import SETTINGS, TABLE
from egor_scrapy.run.relay import remote_carrier
from egor_scrapy.run.scrapy_commands import wrap_commands
from egor_scrapy.run.spider import JobSpider, has_callbacks
from egor_scrapy.run.spider_attributes import apply_attributes, arguments_of
from egor_scrapy.scrapy_internals import given_arguments
from egor_scrapy.version import VERSION

_HANDLER = "egor_scrapy.download.handler.HttpHandler"
_ROBOTS = "egor_scrapy.middlewares.robots.RobotsMiddleware"
_META_ROBOTS = "egor_scrapy.middlewares.metarobots.MetaRobotsMiddleware"
_RENDER = "egor_scrapy.middlewares.render.RenderMiddleware"
_OUTPUT = "egor_scrapy.middlewares.output.OutputMiddleware"
_STREAM = "egor_scrapy.pipelines.stream.StreamPipeline"
_HTTP_ERROR = "egor_scrapy.middlewares.httperror.QuietHttpErrorMiddleware"
_SWITCHES = {
    _ROBOTS: ["ROBOTSTXT_OBEY"],
    _META_ROBOTS: ["EGOR_OBEY_META_ROBOTS", "EGOR_OBEY_NOINDEX", "EGOR_OBEY_NOFOLLOW"],
}
_OURS: dict[str, dict[str, int | str]] = {
    "DOWNLOAD_HANDLERS": {"http": _HANDLER, "https": _HANDLER},
    "DOWNLOADER_MIDDLEWARES": {
        _ROBOTS: 100,
        _META_ROBOTS: 110,
        _RENDER: 120,
    },
    "SPIDER_MIDDLEWARES": {
        _OUTPUT: 10,
        _HTTP_ERROR: 50,
    },
    "ITEM_PIPELINES": {
        _STREAM: 900,
        "egor_scrapy.pipelines.visit.VisitPipeline": 950,
    },
    "EXTENSIONS": {
        "egor_scrapy.extensions.metrics.Metrics": -2,
        "egor_scrapy.extensions.run.RunExtension": -1,
        "egor_scrapy.extensions.feeds.StrictFeedExporter": 0,
        "egor_scrapy.extensions.throttle.Throttle": 0,
    },
}
# Only for a spider that may yield Requests.
_FOR_SPIDERS: dict[str, dict[str, int | str]] = {
    "DOWNLOAD_HANDLERS": {
        "data": "scrapy.core.downloader.handlers.datauri.DataURIDownloadHandler",
        "file": "scrapy.core.downloader.handlers.file.FileDownloadHandler",
    },
    "SPIDER_MIDDLEWARES": {
        "egor_scrapy.middlewares.scheduling.SchedulingMiddleware": 11,
        "egor_scrapy.middlewares.scheduling.DepthMarker": 900,
    },
    "EXTENSIONS": {
        "egor_scrapy.extensions.contract.ContractWatch": 0,
        "egor_scrapy.extensions.local.LocalRequests": 0,
        "egor_scrapy.extensions.state.SavedState": 0,
    },
}
# Scrapy's components whose work the planner, the scheduler or the download handler does.
_REPLACED: dict[str, Callable[[str], bool]] = {
    "DOWNLOAD_HANDLERS": lambda name: name not in ("http", "https"),
    "DOWNLOADER_MIDDLEWARES": lambda name: "httpcache" not in name,
    "SPIDER_MIDDLEWARES": lambda name: True,
    "EXTENSIONS": lambda name: name.endswith((".SpiderState", ".AutoThrottle", ".LogStats", ".FeedExporter")),
}
_DEFAULTS = {
    "CONCURRENT_ITEMS": 1,  # each costs a task for every reply
    "LOG_FORMATTER": "egor_scrapy.extensions.logformatter.PageLogFormatter",
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
# Scrapy reads these itself, and knows no units.
_READ_BY_SCRAPY = ("DOWNLOAD_DELAY", "CLOSESPIDER_TIMEOUT")


class _HideSecrets(logging.Filter):
    """Scrapy logs the settings that were changed, passwords among them."""

    def filter(self, record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Overridden settings") and any(
            repr(name) in record.getMessage() for name, row in TABLE.items() if row.secret
        ):
            record.msg, record.args = "Overridden settings: not shown, as they hold credentials", ()
        return True


_HIDE_SECRETS = _HideSecrets()


def user_agent(contact: str) -> str:
    return f"Egor/{VERSION} (+{contact})" if contact else f"Egor/{VERSION}"


def _read_config_file(settings: BaseSettings, arguments: Spider, scrapyd_id: str | None) -> None:
    """It wins over the project and the spider's class, and -s and -a win over it."""
    if name := settings["EGOR_CONFIG"]:
        flags = [
            str(each) for each in settings if settings.getpriority(each) == SETTINGS_PRIORITIES["cmdline"]
        ]
        flags += [each for each, value in vars(arguments).items() if value is not None]
        if scrapyd_id and str(settings["JOBDIR"]).endswith(scrapyd_id):  # scrapyd's, and new each time
            flags = [each for each in flags if each != "JOBDIR"]
        changes, more = read_config_file(str(name), overridden=flags)
        set_as_flags(settings, changes)
        vars(arguments).update(more)


def _is_on(settings: BaseSettings, name: str, path: str) -> bool:
    """Whether one of our components, or a subclass in its place, is left on by the user's settings."""
    if not (given := settings.getdict(name)):
        return True
    ours = load_object(path)
    orders = {ours: 0} | {load_object(each): order for each, order in given.items() if order is not None}
    if any(order is None and each in (path, ours) for each, order in given.items()):
        del orders[ours]
    return any(isinstance(each, type) and issubclass(each, ours) for each in orders)


def _follow_components(settings: BaseSettings) -> None:
    """A middleware that is off takes its rule with it. A crawl cannot do without two other parts."""
    for path, switches in _SWITCHES.items():
        if not _is_on(settings, "DOWNLOADER_MIDDLEWARES", path):
            settings.setdict(dict.fromkeys(switches, False), settings.maxpriority())
    if not _is_on(settings, "DOWNLOADER_MIDDLEWARES", _RENDER):
        if str(settings["EGOR_RENDER"]).lower() in ("auto", "always"):
            raise BadInput(
                f"DOWNLOADER_MIDDLEWARES turns off {_RENDER}, so no page could be rendered. "
                "Leave it on, or leave out --render (EGOR_RENDER)."
            )
        settings.set("EGOR_RENDER", "off", settings.maxpriority())
    for name, path, loss in (
        ("ITEM_PIPELINES", _STREAM, "pages would count as fetched with no record of them"),
        ("SPIDER_MIDDLEWARES", _OUTPUT, "no page would be stored and no link followed"),
    ):
        if not _is_on(settings, name, path):
            raise BadInput(
                f"{name} turns off {path}, so {loss}. Leave it on, or put a subclass in its place."
            )


class Addon:
    """`ADDONS = {"egor_scrapy.Addon": 100}` gives any spider Egor's scheduler, robots rules and streams."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def update_pre_crawler_settings(cls, settings: BaseSettings) -> None:
        wrap_commands()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if crawler.spider is None or isinstance(crawler.spider, DefaultSpider):
            raise NotConfigured  # `scrapy shell` and `scrapy fetch` have no job
        if crawler.get_addon(cls):
            raise NotConfigured  # it is listed under two of its names
        return cls(crawler)

    def update_settings(self, settings: Settings) -> None:
        spider = self._crawler.spider
        assert spider is not None
        settings.setdict({name: setting.default for name, setting in SETTINGS.items()} | _DEFAULTS, "addon")
        apply_attributes(spider, settings)
        note_turned_off(settings)
        plans = remote_carrier(self._crawler) is None
        arguments = arguments_of(spider, given_arguments(self._crawler) if plans else ())
        if plans:  # a worker gets what the planner has read
            _read_config_file(settings, arguments, getattr(spider, "_job", None))
        check_components(settings)
        _follow_components(settings)
        self.config = Config(settings, arguments, plans=plans)
        check_values(settings)
        check_feeds(settings, self.config.job)
        if plans:  # or each fetcher would repeat the planner's warnings
            warn_of_ignored(settings, is_foreign=not isinstance(spider, JobSpider))
        for name in _READ_BY_SCRAPY:
            settings.set(name, self.config[name], settings.getpriority(name) or 0)
        if not is_given(settings, "USER_AGENT"):
            settings.set("USER_AGENT", user_agent(self.config["EGOR_CONTACT"]), "addon")
        elif (contact := self.config["EGOR_CONTACT"]) not in (agent := settings["USER_AGENT"] or ""):
            settings.set("USER_AGENT", f"{agent} (+{contact})", settings.maxpriority())
        settings.set("SCHEDULER", "egor_scrapy.scheduler.Scheduler", settings.maxpriority())
        settings.set("DOWNLOADER", "egor_scrapy.download.downloader.Downloader", settings.maxpriority())
        for name, ours in _OURS.items():
            off = dict.fromkeys(filter(_REPLACED.get(name, bool), map(str, settings[f"{name}_BASE"])))
            more = _FOR_SPIDERS.get(name, {}) if has_callbacks(type(spider)) else {}
            settings.set(name, off | ours | more | settings.getdict(name), settings.maxpriority())
        if not is_left_on(settings, HttpErrorMiddleware):
            settings["SPIDER_MIDDLEWARES"].set(_HTTP_ERROR, None, settings.maxpriority())
        if not settings.getbool("REMOTE_CONTROL_ENABLED"):  # even so, Scrapy would import a web server for it
            settings["EXTENSIONS_BASE"].pop("scrapy.extensions.remote_control.RemoteControl", None)
        logging.getLogger("scrapy.crawler").addFilter(_HIDE_SECRETS)
