"""Each signal of an owner's wishes, by its own rules."""

import pytest

from egor_scrapy import Document
from egor_scrapy.rules.wishes import RobotsWishes, SiteWishes, TdmFile, content_usage, opt_outs

MINING = ["ai-train", "ai-input"]


@pytest.mark.parametrize(
    ("value", "reserved"),
    [
        ("train-ai=n;note=1, ai-use=n, search=y", MINING),
        ("train-ai=n, train-ai=y", []),
        ("bots=n, search=y", MINING),
        ('train-ai="n", search=no, ai-use', []),
        ("Train-AI=n, search=n", []),
        ("é=n", []),
    ],
)
def test_content_usage_is_a_structured_dictionary(value, reserved):
    assert content_usage(value) == set(reserved)


def test_robots_rules_go_by_group_and_longest_path():
    body = b"""User-agent: *
Content-Usage: train-ai=n
Content-Usage: /open/ train-ai=y
Content-Signal: search=yes, ai-input = NO # comment
Content-Signal: /*.pdf$ search=no

User-agent: other
Content-Signal: search=no
"""
    rules = RobotsWishes(body, "egor")
    assert rules.reserved("/") == ("ai-input", "ai-train")
    assert rules.reserved("/open/a") == ("ai-input",)
    assert rules.reserved("/open/a.pdf") == ("ai-input", "search")
    assert RobotsWishes(body, "other").reserved("/") == ("search",)


def test_the_first_tdm_rule_decides_and_the_page_overrules_it():
    file = TdmFile(b'[{"location": "/a/", "tdm-reservation": 0}, 7, {"location": "/", "tdm-reservation": 1}]')
    assert [file.reserves(path) for path in ("/a/b", "/b")] == [False, True]
    assert not TdmFile(b"<html>").reserves("/")
    site, yes, no = SiteWishes(mining_reserved=True), {"tdm-reservation": ["1"]}, {"tdm-reservation": ["0"]}
    assert opt_outs(site, {"tdm-reservation": ["maybe"]}, {}) == opt_outs(site, no, yes) == MINING
    assert opt_outs(site, no, {}) == opt_outs(site, yes, no) == []


@pytest.mark.parametrize(
    ("html", "tags", "reserved"),
    [
        ("<META NAME=Robots CONTENT='index, NoAI'>", [], ["ai-train"]),
        ("<meta name=otherbot content=noai><!-- <meta name=robots content=noai> -->noai", [], []),
        ("<meta name=robots content=noimageai>", ["otherbot: noai"], []),
        ("", ["otherbot: noindex", "noai"], ["ai-train"]),
    ],
)
def test_noai_counts_where_it_addresses_this_agent(html, tags, reserved):
    headers = {"X-Robots-Tag": tags}
    document = Document("https://a.example/", html.encode(), content_type="text/html", headers=headers)
    assert document.opt_outs == reserved
