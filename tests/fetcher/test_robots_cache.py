import sqlite3

import pytest

from egor_scrapy.fetcher.robots_cache import OriginRules, RobotsCache
from egor_scrapy.fetcher.ticket import Verdict
from egor_scrapy.rules.outcomes import Reason, State
from egor_scrapy.rules.robots import Robots


def rules(name, until=1.0):
    lines = "".join(f"Disallow: /{name}/*.{number}$\n" for number in range(60))
    return OriginRules(Robots.parse(f"User-agent: *\nCrawl-delay: 3\n{lines}".encode(), "mine"), until)


@pytest.mark.parametrize("bound", [{"most_origins": 2}, {"most_bytes": 1}])
def test_rules_that_have_left_memory_come_back_whole(bound):
    cache, first = RobotsCache(**bound), rules("a")
    assert first.refusal("http://a.test/a/x.7")
    cache.put("a", first)
    cache.put("closed", OriginRules(closed := Verdict(State.FAILED, Reason.DNS, "no such host"), 5.0))
    for name in "bcd":
        cache.put(name, rules(name))
    assert cache.get("a") is not first
    for name in "abcd":
        known = cache.get(name)
        assert known.refusal(f"http://a.test/{name}/x.7").detail == f"Disallow: /{name}/*.7$"
        assert (known.refusal("http://a.test/z/x.7"), known.rules.crawl_delay) == (None, 3)
    assert cache.get("closed") == OriginRules(closed, 5.0)
    assert cache.get("never") is None


def test_later_rules_replace_those_in_the_file():
    cache = RobotsCache(most_origins=1)
    for until in (1.0, 2.0):
        cache.put("a", rules("a", until))
        cache.put("b", rules("b"))
    assert cache.get("a").until == 2.0


def test_with_no_room_on_disk_it_says_so_once_and_evicts_the_least_recently_used(monkeypatch, caplog):
    def full(*_, **__):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(sqlite3, "connect", full)
    cache = RobotsCache(most_origins=2)
    for name in "abcd":
        cache.put(name, rules(name))
        cache.get("a")
    assert [name for name in "abcd" if cache.get(name)] == ["a", "d"]
    assert caplog.text.count("TMPDIR") == 1
