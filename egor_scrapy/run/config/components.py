"""Which of Scrapy's own middlewares the user had turned off, before the add-on turned them all off."""

from scrapy.crawler import Crawler
from scrapy.dupefilters import BaseDupeFilter
from scrapy.settings import BaseSettings
from scrapy.utils.python import global_object_name
from scrapy.utils.request import RequestFingerprinter

TURNED_OFF = "MIDDLEWARES_TURNED_OFF"  # a setting, so that workers get it with the others


def note_turned_off(settings: BaseSettings) -> None:
    if TURNED_OFF not in settings:
        given = settings.getdict("DOWNLOADER_MIDDLEWARES") | settings.getdict("SPIDER_MIDDLEWARES")
        off = [each for each, order in given.items() if order is None]
        paths = [each if isinstance(each, str) else global_object_name(each) for each in off]
        settings.set(TURNED_OFF, paths, "addon")


def is_left_on(settings: BaseSettings, middleware: type) -> bool:
    return global_object_name(middleware) not in settings.getlist(TURNED_OFF)


def filters_nothing(settings: BaseSettings) -> bool:
    """Whether DUPEFILTER_CLASS is the one with which Scrapy's manual turns the filter off."""
    return settings["DUPEFILTER_CLASS"] in (BaseDupeFilter, "scrapy.dupefilters.BaseDupeFilter")


def has_own_fingerprinter(crawler: Crawler) -> bool:
    return type(crawler.request_fingerprinter) is not RequestFingerprinter
