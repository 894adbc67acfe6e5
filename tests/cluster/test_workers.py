import json
import os
import re
import signal
from collections import Counter
from itertools import pairwise
from pathlib import Path

import scrapy

from egor_scrapy.job.protocol import wire
from egor_scrapy.run import relay
from tests.commands import egor, records, rows, scrapy_crawl, start_scrapy, start_scrapy_crawl, wait_for
from tests.server import Answer, Web, page

SITES, PAGES, DELAY = 6, 25, 0.03


def tree(hit):
    if hit.path == "/robots.txt":
        return Answer(status=404)
    number = int(hit.path[1:] or 0)
    children = [f"/{child}" for child in range(4 * number + 1, min(4 * number + 5, PAGES))]
    return Answer(page(*children, text=f"page {'x' * number} of {'y' * hit.site}"))


def homes(web):
    return [web.url(site) for site in range(SITES)]


def stored(job):
    return Counter(record.url for record in records(job) if record.status == 200)


def children(process):
    """Start it with `fresh`, or these are stand-ins."""
    return [int(pid) for pid in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_stats_and_feeds_come_out_as_for_one_process(tmp_path):
    outcomes = []
    with Web(SITES, tree) as web:
        for workers in (1, 2):
            feed, job = tmp_path / f"{workers}.jsonl", tmp_path / str(workers)
            log = scrapy_crawl(job, homes(web), "-O", feed, EGOR_WORKERS=workers).stderr
            items = [json.loads(line) | {"fetched_at": ""} for line in feed.read_text().splitlines()]
            stats = re.findall(r"'((?:downloader|egor|robotstxt|item_|response_)[^']*)': (\d+)", log)
            outcomes.append((sorted(items, key=lambda item: item["url"]), stats, stored(job)))
    assert outcomes[0] == outcomes[1]
    assert len(outcomes[0][0]) == SITES * PAGES
    assert ("egor/fetched", str(SITES * PAGES)) in outcomes[0][1]


def test_a_dead_fetcher_is_replaced_and_none_outlives_the_planner(tmp_path):
    options = {"EGOR_WORKERS": 2, "DOWNLOAD_DELAY": DELAY}
    gate = {"open": False}

    def answer(hit):
        """The crawl cannot end before the test has killed what it means to."""
        return tree(hit) if gate["open"] or hit.path != f"/{PAGES - 1}" else Answer(wait=60)

    with Web(SITES, answer) as web:
        with start_scrapy_crawl(tmp_path, homes(web), fresh=True, **options) as crawl:
            wait_for(lambda: len(web.pages()) > 20, 90)
            victim = children(crawl)[0]
            os.kill(victim, signal.SIGKILL)
            wait_for(lambda: len(set(web.pages())) == SITES * PAGES, 90)
            fetchers = wait_for(lambda: len(alive := set(children(crawl)) - {victim}) == 2 and alive)
            crawl.kill()
            wait_for(lambda: not any(map(is_alive, fetchers)))
            assert "has died" in crawl.messages()
        gate["open"] = True
        scrapy_crawl(tmp_path, None, **options)
    assert list(stored(tmp_path).values()) == [1] * SITES * PAGES
    for site in range(SITES):
        hits = [hit for hit in web.hits if hit.site == site]
        assert all(b.arrived - (a.answered or a.arrived) >= DELAY - 0.005 for a, b in pairwise(hits))


def test_the_budget_is_exact_and_ctrl_c_repeats_nothing(tmp_path):
    with Web(SITES, tree) as web:
        scrapy_crawl(tmp_path, homes(web), EGOR_WORKERS=2, EGOR_MAX_PAGES=17)
        assert len(web.pages()) == 17
        with start_scrapy_crawl(tmp_path, None, EGOR_WORKERS=2, DOWNLOAD_DELAY=0.2) as crawl:
            wait_for(lambda: len(web.pages()) > 30, 90)
            os.killpg(crawl.pid, signal.SIGINT)
            assert "Traceback" not in crawl.finish().stderr
    fetched = [url for url, row in rows(tmp_path).items() if row["state"] == "fetched"]
    assert sorted(web.pages()) == fetched


def test_a_page_that_kills_its_fetcher_fails_and_the_crawl_goes_on(tmp_path):
    (tmp_path / "deadly.py").write_text(
        "import os\n"
        "class Middleware:\n"
        "    def process_request(self, request):\n"
        "        if request.url.endswith('/deadly'):\n"
        "            os._exit(1)\n"
    )
    with Web(1, lambda hit: Answer(page("/deadly", "/fine"))) as web:
        run = egor(
            *("crawl", web.url(0), "--job", tmp_path / "job", "--delay", 0, "--workers", 2),
            *("-s", 'DOWNLOADER_MIDDLEWARES={"deadly.Middleware": 500}'),
            cwd=tmp_path,
        )
    states = {
        url.rpartition("/")[2]: (row["state"], row["reason"]) for url, row in rows(tmp_path / "job").items()
    }
    assert states["deadly"] == ("failed", "internal-error")
    assert states["fine"] == ("fetched", None)
    assert "has died" in run.stderr


SHOP = """
import pathlib, re, scrapy

class Thing(scrapy.Item):
    price = scrapy.Field(serializer=lambda value: f"${value}")
    rare = scrapy.Field()

class Shop(scrapy.Spider):
    name = "shop"
    custom_settings = {"ADDONS": {"egor_scrapy.Addon": 100}}

    def parse(self, response):
        if response.url.endswith("/stuck"):
            pathlib.Path("stuck").touch()
            re.match("(a+)+b", "a" * 60)
        self.crawler.stats.inc_value("shop/weight", 0.25)
        yield Thing(price=2)
        yield Thing(price=3, rare=2**70)
        yield {"price": 4}
"""


def start_shop(folder, urls, **settings):
    (folder / "shop.py").write_text(f"{SHOP}\n    start_urls = {urls}\n")
    return start_scrapy("runspider", "shop.py", cwd=folder, JOBDIR="job", **{"EGOR_WORKERS": 2} | settings)


def test_feeds_know_the_classes_of_items_and_stats_keep_fractions(tmp_path):
    feeds = json.dumps({"things.csv": {"format": "csv", "item_classes": ["shop.Thing"]}})
    with Web(2, tree) as web, start_shop(tmp_path, [web.url(0), web.url(1)], FEEDS=feeds) as crawl:
        assert "'shop/weight': 0.5" in crawl.finish().stderr
    lines = Counter((tmp_path / "things.csv").read_text().splitlines())
    assert lines == {"price,rare": 1, "$2,": 2, f"$3,{2**70}": 2}


def test_a_limit_on_items_counts_those_of_all_fetchers(tmp_path):
    def answer(hit):
        return Answer(wait=60 if hit.path == "/never" else 0)

    with Web(3, answer) as web:
        urls = [web.url(0), web.url(1), web.url(2, "/never")]
        with start_shop(tmp_path, urls, EGOR_WORKERS=3, CLOSESPIDER_ITEMCOUNT=6) as crawl:
            assert "'finish_reason': 'closespider_itemcount'" in crawl.finish().stderr


def test_a_fetcher_that_runs_away_does_not_outlive_the_planner(tmp_path):
    with (
        Web(1, lambda hit: Answer()) as web,
        start_shop(tmp_path, [web.url(0, "/stuck")], fresh=True) as crawl,
    ):
        wait_for((tmp_path / "stuck").exists, 90)
        fetchers = children(crawl)
        crawl.kill()
        try:
            wait_for(lambda: not any(map(is_alive, fetchers)))
        finally:
            for pid in filter(is_alive, fetchers):
                os.kill(pid, signal.SIGKILL)


def test_any_item_can_be_sent_as_plain_data():
    class Thing(scrapy.Item):  # it cannot be pickled
        price = scrapy.Field(serializer=lambda value: f"${value}")
        more = scrapy.Field()

    sent = relay.pickled(Thing(price=2, more={1: [2**70, "\ud800", (0.5, None)]}))
    came = wire.decode_results(wire.encode(wire.Results(items=[sent]))).items
    assert came == [{"price": "$2", "more": {"1": [str(2**70), "?", [0.5, None]]}}]
