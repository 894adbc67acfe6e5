import json
import sys
from collections import Counter, OrderedDict, namedtuple
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from pathlib import Path
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pytest
from scrapy import Field, Item, Request, Spider

from egor_scrapy.run.saved_requests import fields_of, key_of, load_request
from egor_scrapy.run.saved_values import from_data, to_data

URL = "http://example.org/"
OLD = (
    "http://example.org/#698c95209fe1d84288342e6d65578634",
    '{"url": "http://example.org/", "headers": {}, "body": "", "cookies": {"c": "1"}, "meta": {"a": [1,'
    ' 2]}, "encoding": "utf-8", "flags": [], "cb_kwargs": {}, "callback": "page", "dont_filter": true, '
    '"errback": null, "method": "GET", "priority": 0, "version": 1, "source": ""}',
)
Point = namedtuple("Point", "x y")


class Product(Item):
    name = Field()


class Colour(StrEnum):
    RED = "red"


@dataclass(frozen=True)
class Price:
    cents: int
    tags: list = field(default_factory=list)

    def __post_init__(self):
        self.tags.append("made")


@attrs.define
class Shop:
    _owner: str


class Mine(Spider):
    name = "mine"

    def page(self, response): ...


VALUES = [
    *(None, True, 1.5, 2**70, "é", b"\xff", (1, [2]), {1}, frozenset("ab"), {(1, 2): 3}, {"$type": "x"}),
    *(OrderedDict(a=1), Counter("aab"), date(2024, 1, 2), time(3, 4), timedelta(1, 2, 3), Decimal("1.10")),
    *(datetime(2024, 1, 2, tzinfo=UTC), datetime(2024, 1, 2, tzinfo=ZoneInfo("Europe/Paris")), UUID(int=1)),
    *(Path("a/b"), Point(1, 2), Colour.RED, Shop("me"), Product(name=[Price(1), Product()])),
]


def test_values_come_back_as_they_were():
    back = from_data(json.loads(json.dumps(to_data(VALUES, "meta"))))
    assert back == VALUES and list(map(repr, back[9:])) == list(map(repr, VALUES[9:]))
    assert list(map(type, back)) == list(map(type, VALUES))


@pytest.mark.parametrize("path", ["this:Thing", "subprocess:Popen", f"{__name__}:Product"])
def test_a_job_imports_nothing_and_makes_only_what_it_says(path):
    with pytest.raises(ValueError, match="is imported"):
        from_data({"$type": "dataclass", "class": path, "value": {}})
    assert "this" not in sys.modules


def test_a_saved_referrer_policy_imports_nothing():
    known = "scrapy.spidermiddlewares.referer.OriginPolicy"
    for given, kept in [("this.Policy", None), ("os.abort", None), (known, known), ("origin", "origin")]:
        fields = fields_of(Request(URL, meta={"referrer_policy": given}), URL, Mine(), keeps_class=True)
        assert load_request(json.dumps(fields), Mine(), {}).meta.get("referrer_policy") == kept


def test_what_cannot_come_back_is_marked_unsaved():
    @dataclass
    class Local: ...

    (loop := []).append(loop)
    for value, words in [(Local(), "meta['a'] is of type Local"), (loop, "holds itself")]:
        assert words in fields_of(Request(URL, meta={"a": value}), URL, Mine(), keeps_class=True)["unsaved"]


def test_a_request_of_version_1_loads_and_keeps_its_key():
    spider = Mine()
    request = Request(URL, spider.page, cookies={"c": 1}, meta={"a": (1, 2)}, dont_filter=True)
    key, saved = OLD
    assert key_of(fields_of(request, URL, spider, keeps_class=False), scrapy_repeats=False) == key
    old = load_request(saved, spider, {})
    assert (old.callback, old.meta, old.cookies) == (spider.page, {"a": [1, 2]}, {"c": "1"})
