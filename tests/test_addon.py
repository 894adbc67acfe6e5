"""The add-on in someone else's project, and Scrapy's own commands in ours."""

import json
import resource
import signal
from collections import Counter

import pytest
from scrapy.commands.startproject import Command as StartProject
from scrapy.settings import Settings

from egor_scrapy import Job
from egor_scrapy.run.config.scrapy_settings import warn_of_ignored
from tests.commands import ROOT, _started, records, wait_for
from tests.server import Answer, Web, page, site

SPIDER = """
from scrapy import FormRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Books(CrawlSpider):
    name = "books"
    allowed_domains = ["127.88.0.1"]
    types = ["novel", "poem"]  # the name of one of Egor's arguments
    rules = [Rule(LinkExtractor(allow="/shelf")), Rule(LinkExtractor(allow="/book"), callback="book")]

    def __init__(self, url="", **more):
        super().__init__(start_urls=[url], **more)

    def book(self, response):
        yield {"url": response.url}
        yield FormRequest(response.urljoin("/price"), formdata={"of": response.url}, callback=self.price,
                          cb_kwargs={"of": response.url, **self.more()})

    def more(self):
        return {"unsaveable": lambda: None} if self.settings.getbool("IN_MEMORY") else {}

    def price(self, response, of, unsaveable=None):
        yield {"url": of + " price"}
"""
PIPELINE = """
class Stamp:
    def process_item(self, item):
        item["stamped"] = True
        return item
"""
SETTINGS = """
ADDONS = {"egor_scrapy.Addon": 100}
ITEM_PIPELINES = {"shop.pipelines.Stamp": 300}
DOWNLOAD_DELAY = 0
DEPTH_PRIORITY = 1
LOG_LEVEL = "INFO"
"""
BOOKS = [f"/book/{n}" for n in range(6)]


@pytest.fixture
def shop(tmp_path):
    command = StartProject()
    command.settings = Settings()
    command.run(["shop", str(tmp_path)], None)
    (tmp_path / "shop/spiders/books.py").write_text(SPIDER)
    (tmp_path / "shop/pipelines.py").write_text(PIPELINE)
    with (tmp_path / "shop/settings.py").open("a") as settings:
        settings.write(SETTINGS)
    return tmp_path


def scrapy(*args, check=True, **popen):
    with _started(["scrapy", *args], **popen) as running:
        return running.finish(check=check)


@pytest.mark.parametrize("in_memory", [False, True], ids=["saved", "in memory"])
def test_a_crawl_spider_keeps_its_rules_and_items_and_survives_a_kill(shop, in_memory):
    def answer(hit):
        links = {"/": ["/shelf", "/about", web.url(1, "/book/offsite")], "/shelf": [*BOOKS, "/book/secret"]}
        if hit.path == "/robots.txt":
            return Answer("User-agent: *\nDisallow: /book/secret", type="text/plain")
        stalls = hit.path == "/price" and not killed and sum(each.path == "/price" for each in web.hits) > 2
        return Answer(page(*links.get(hit.path, ["/shelf", "/shelf/not-followed"])), wait=100 * stalls)

    killed = False
    with Web(2, answer) as web:
        command = [
            "crawl",
            "books",
            "-a",
            f"url={web.url(0)}",
            "-o",
            "items.jsonl",
            "-s",
            f"IN_MEMORY={in_memory}",
        ]
        with _started(["scrapy", *command], cwd=shop) as running:
            wait_for(lambda: sum(hit.path == "/price" for hit in web.hits) == 3, 90)
            wait_for(lambda: len(list(Job(shop / "crawls/books").urls("fetched"))) == 10)
            running.send_signal(signal.SIGKILL)
            running.wait()
        killed, items_at_kill = True, list(map(json.loads, (shop / "items.jsonl").read_text().splitlines()))
        log = scrapy(*command, cwd=shop).stderr
    items = [json.loads(line) for line in (shop / "items.jsonl").read_text().splitlines()]
    wanted = sorted(web.url(0, book) + end for book in BOOKS for end in ("", " price"))
    assert sorted(items, key=lambda item: item["url"]) == [{"url": url, "stamped": True} for url in wanted]
    priced = {item["url"] for item in items_at_kill}
    again = [book for book in BOOKS if in_memory and web.url(0, book) + " price" not in priced]
    assert len(again) == 4 * in_memory and ("cannot be saved" in log) == in_memory
    paths = ["/", "/shelf", *BOOKS, *again, *["/price"] * 6]
    assert Counter(web.pages()) == Counter(web.url(0, path) for path in [*paths, "/price"])
    stored = [
        record.url for record in records(shop / "crawls/books") if record.type in ("response", "revisit")
    ]
    assert Counter(url for url in stored if "robots" not in url) == Counter(
        web.url(0, path) for path in paths
    )
    assert sorted(row.reason for row in Job(shop / "crawls/books").urls("refused")) == [
        "allowed-domains",
        "robots",
    ]
    assert log.count("Egor ignores") == log.count("DEPTH_PRIORITY:") == 1 and "ERROR" not in log


def test_there_a_fault_or_a_bad_setting_is_a_plain_message_and_an_exit_code(shop):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    noise = page(text=" ".join(str(n**5) for n in range(10_000)))
    with Web(1, site({"/": noise})) as web:
        command = ["crawl", "books", "-a", f"url={web.url(0)}", "-L", "ERROR"]
        bad = scrapy(*command, "-s", "DOWNLOAD_DELAY=soon", cwd=shop, check=False)
        env = {"PYTHONDONTWRITEBYTECODE": "1"}
        full = scrapy(*command, cwd=shop, check=False, preexec_fn=small_disk, env=env)
        fetched = scrapy("fetch", web.url(0), "--spider", "books", cwd=shop)
    assert (bad.returncode, full.returncode) == (2, 1)
    assert "DOWNLOAD_DELAY=soon cannot be used" in bad.stderr and "Make room" in full.stderr
    assert len(bad.stderr.splitlines()) == len(full.stderr.splitlines()) == 1
    assert fetched.stdout.strip() == noise


def test_a_fault_is_an_exit_code_also_with_the_add_on_in_custom_settings(tmp_path):
    (tmp_path / "one.py").write_text(
        "import scrapy\n"
        "class One(scrapy.Spider):\n"
        "    name, custom_settings = 'one', {'ADDONS': {'egor_scrapy.Addon': 100}}\n"
        "    async def start(self): yield scrapy.Request(self.url)\n"
        "    def egor_log_in(self): raise ValueError('wrong password')\n"
    )
    with Web(1, site({})) as web:
        ended = scrapy("runspider", "one.py", "-a", f"url={web.url(0)}", cwd=tmp_path, check=False)
    assert ended.returncode == 1 and "so no page was fetched" in ended.stderr and not web.hits


def test_scrapys_other_commands_work_in_our_project(tmp_path):
    (spider := tmp_path / "one.py").write_text(
        "from egor_scrapy import EgorSpider\n"
        "class One(EgorSpider):\n"
        "    name = 'one'\n"
        "    def parse(self, response): yield {'url': response.url}\n"
    )
    with Web(1, site({"/": page(text="<h1>Hello</h1>")})) as web:
        url = web.url(0)
        assert scrapy("list", cwd=ROOT).stdout == "egor\nfetcher\n"
        assert "Hello" in scrapy("fetch", url, cwd=ROOT).stdout
        assert scrapy("shell", url, "-c", "response.css('h1::text').get()", cwd=ROOT).stdout == "Hello\n"
        options = ["-a", f"seeds={url}", "-a", f"job={tmp_path / 'job'}", "-s", "DOWNLOAD_DELAY=0"]
        output = scrapy("runspider", spider, *options, "-o", "-:jsonl", cwd=ROOT).stdout
    assert json.loads(output) == {"url": url} and Job(tmp_path / "job").document(url)


def test_only_an_ignored_setting_that_would_have_mattered_is_warned_of(caplog):
    ignored = {"DEPTH_PRIORITY": 1, "RETRY_HTTP_CODES": [403], "SCHEDULER": "mine.Scheduler"}
    harmless = {"RANDOMIZE_DOWNLOAD_DELAY": "False", "REDIRECT_ENABLED": True, "DOWNLOAD_DELAY": 2}
    warn_of_ignored(Settings(ignored | harmless))
    assert [record.args[0] for record in caplog.records] == sorted(ignored)
