"""Fetchers for a spider of another project, which has only the add-on."""

import json
from contextlib import contextmanager

from tests.cluster.servers import Redis
from tests.commands import ROOT, TIME_LIMIT
from tests.processes import Python
from tests.server import Answer, Web, page, site

PROJECT = """
import scrapy
from scrapy.exceptions import CloseSpider
from egor_scrapy.spiders import fetcher

SPIDER_MODULES = ["shop"]
ADDONS = {"egor_scrapy.Addon": 100}
DOWNLOAD_DELAY = 0
HTTPPROXY_ENABLED = False

class Fetcher(fetcher.FetcherSpider):
    pass

class Shop(scrapy.Spider):
    name = "shop"

    async def start(self):
        yield scrapy.Request(self.home, self.shelf, cb_kwargs={"number": 0})

    def shelf(self, response, number):
        yield {"number": number, "label": self.label}
        yield response.follow(f"/{number + 1}", self.shelf, cb_kwargs={"number": number + 1})
        if number == 3:
            raise CloseSpider("enough")
"""


@contextmanager
def crawling(folder, *words):
    environment = {"PYTHONPATH": f"{ROOT}:{folder}", "SCRAPY_SETTINGS_MODULE": "shop"}
    command = ["-m", "scrapy", "crawl", *words, "-s", f"LOG_FILE={words[0]}.log"]
    with Python(command, cwd=folder, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_fetcher_runs_the_planners_spider_with_its_arguments_and_can_close_the_crawl(tmp_path):
    (tmp_path / "shop.py").write_text(PROJECT)
    with Redis(tmp_path) as redis, Web(1, site({f"/{n}": page() for n in range(99)})) as web:
        meet = ["-s", "REDIS_HOST=127.0.0.1", "-s", f"REDIS_PORT={redis.port}"]
        plan = ["shop", "-a", f"home={web.url(0, '/0')}", "-a", "label=red", "-o", "items.jl", *meet]
        with (
            crawling(tmp_path, "fetcher", *meet, "-s", "JOBDIR=unused") as fetcher,
            crawling(tmp_path, *plan) as planner,
        ):
            assert (planner.wait(TIME_LIMIT), fetcher.wait(TIME_LIMIT)) == (0, 0)
    items = list(map(json.loads, (tmp_path / "items.jl").read_text().splitlines()))
    assert [item for item in items if "label" in item][:4] == [
        {"number": n, "label": "red"} for n in range(4)
    ]
    assert "Stopped (enough)" in (tmp_path / "shop.log").read_text()
    assert "Traceback" not in (tmp_path / "fetcher.log").read_text()
    assert not (tmp_path / "unused").exists()


MEMBERS = """
class Members(scrapy.Spider):
    name = "members"

    async def start(self):
        yield scrapy.Request(self.home + "login", meta={"cookiejar": 1})

    def parse(self, response):
        yield response.follow("/member", lambda reply: [{"status": reply.status}], meta={"cookiejar": 1})
"""


def test_a_new_fetcher_gets_the_kept_login_and_a_request_that_was_in_memory(tmp_path):
    (tmp_path / "shop.py").write_text(PROJECT + MEMBERS)
    login = [Answer(page(), headers={"Set-Cookie": "who=me"}), Answer(page())]
    with Redis(tmp_path) as redis, Web(1, site({"/login": login, "/member": page()})) as web:
        meet = ["-s", "REDIS_HOST=127.0.0.1", "-s", f"REDIS_PORT={redis.port}"]
        plan = ["members", "-a", f"home={web.url(0)}", "-o", "items.jl", "-s", "EGOR_KEEP_COOKIES=1", *meet]
        for most in (1, 0):
            with (
                crawling(tmp_path, "fetcher", *meet, "-s", f"EGOR_CRAWL_NAME=run{most}") as fetcher,
                crawling(tmp_path, *plan, f"-sEGOR_CRAWL_NAME=run{most}", f"-sEGOR_MAX_PAGES={most}") as run,
            ):
                assert run.wait(TIME_LIMIT) == 0
                fetcher.kill()
    assert (tmp_path / "items.jl").read_text() == '{"status": 200}\n'
    assert [hit.headers["cookie"] for hit in web.hits if hit.path == "/member"] == ["who=me"]
