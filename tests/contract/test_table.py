"""run/contract.py has a row for all that the installed Scrapy offers, and the manual for each difference."""

import inspect
import re
from fnmatch import fnmatchcase
from pathlib import Path

import scrapy
from scrapy import exceptions, signals
from scrapy.http import TextResponse
from scrapy.settings import default_settings

from egor_scrapy.run import contract
from egor_scrapy.run.config.scrapy_settings import IGNORED, LEFT_TO_SCRAPY
from egor_scrapy.run.config.table import TABLE
from tests.commands import ROOT

SCRAPY = Path(scrapy.__file__).parent
DOC = (ROOT / "docs/scrapy-differences.md").read_text()


def found(pattern, *places):
    paths = [path for place in places or ["**/*.py"] for path in SCRAPY.glob(place)]
    return {name for path in paths for name in re.findall(pattern, path.read_text())}


def test_meta_keys():
    keys = found(r'meta(?:\.\w+\(|\[)\s*"([a-z]\w+)"') | found(r'"([a-z]\w+)" (?:not )?in [\w.]*meta\b')
    assert keys == contract.META_KEYS


def test_signals():
    assert {name for name, value in vars(signals).items() if type(value) is object} == contract.SIGNALS


def test_stats_of_the_components_that_egor_stands_in_for():
    places = "*middlewares/*.py", "core/scheduler.py", "dupefilters.py", "extensions/logstats.py"
    keys = found(r'(?:inc|set|max)_value\(\s*f?"([^"]+)"', *places)
    keys = {re.sub(r"/(\{.*|0)$", "", key.replace("{stats_base_key}", "retry")) for key in keys}
    assert {key for key in keys if not key.startswith("httpcache/")} == contract.STATS


def test_spider_attributes():
    names = found(r'(?:(?:get|has)attr\(\s*[\w.]*spider,|_spider_attr\()\s*"(\w+)"')
    assert names | found(r"spider\.(http_\w+)") == contract.SPIDER_ATTRIBUTES


def test_response_attributes_exceptions_and_middlewares():
    assert set(TextResponse.attributes) == contract.RESPONSE_ATTRIBUTES
    kinds = {name for name, kind in inspect.getmembers(exceptions, inspect.isclass) if name[0] != "_"}
    assert {name for name in kinds if issubclass(getattr(exceptions, name), Exception)} == contract.EXCEPTIONS
    paths = default_settings.DOWNLOADER_MIDDLEWARES_BASE | default_settings.SPIDER_MIDDLEWARES_BASE
    assert {path.rpartition(".")[2] for path in paths} == contract.MIDDLEWARES


def test_each_setting_is_egors_or_left_to_scrapy_or_warned_of():
    patterns = [*TABLE, *IGNORED, *LEFT_TO_SCRAPY]
    names = [name for name in vars(default_settings) if name.isupper()]
    assert [name for name in names if not any(fnmatchcase(name, each) for each in patterns)] == []


def test_the_manual_lists_each_difference():
    assert [name for name in contract.DIFFERENCES if f"`{name}`" not in DOC] == []
