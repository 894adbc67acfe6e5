from datetime import date
from types import SimpleNamespace

import pytest
from scrapy import Request, Spider
from scrapy.settings import Settings
from scrapy.statscollectors import StatsCollector
from scrapy.utils.request import RequestFingerprinter

from egor_scrapy.job.protocol.messages import Task
from egor_scrapy.rules.options import Options
from egor_scrapy.rules.urls import UrlForm
from egor_scrapy.run import request_saver


def new_saver():
    crawler = SimpleNamespace(settings=Settings(), spider=Spider("mine"))
    crawler.stats, crawler.request_fingerprinter = StatsCollector(crawler), RequestFingerprinter()
    return request_saver.RequestSaver(crawler, UrlForm(()), Options(scrapy_repeats=True))


def saved(saver, path, **parts):
    key, text = saver.save(Request(f"http://example.org/{path}", **parts))
    return Task(key, 1, request=text)


@pytest.mark.parametrize("part", ["meta", "cb_kwargs"])
@pytest.mark.parametrize("cause", ["resumed", "no room"])
def test_a_shared_value_is_the_same_object_or_a_copy_with_a_warning(caplog, monkeypatch, cause, part):
    monkeypatch.setattr(request_saver, "_MOST_ORIGINALS", 1 if cause == "no room" else 2)
    saver, shared = new_saver(), ("inside", [])
    first, second = (saved(saver, path, **{part: {"shared": shared}}) for path in "ab")
    assert getattr(saver.load(second, {}), part)["shared"] is shared and not caplog.messages
    copy = getattr((new_saver() if cause == "resumed" else saver).load(first, {}), part)["shared"]
    assert copy == shared and copy[1] is not shared[1]
    assert "is a copy" in caplog.text and "example.org/a" in caplog.text


def test_a_copy_of_what_cannot_change_needs_no_warning(caplog):
    meta = {"day": date(2024, 1, 2), "pair": (1, "a"), "redirect_urls": ["http://example.org/"]}
    assert new_saver().load(saved(new_saver(), "a", meta=meta), {}).meta == meta and not caplog.messages
