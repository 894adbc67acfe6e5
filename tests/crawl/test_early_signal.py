import asyncio
import os
import signal

from scrapy import signals

from tests.commands import scrapy_crawl
from tests.server import Web, page, site


class SignalWhileOpening:
    @classmethod
    def from_crawler(cls, crawler):
        extension = cls()
        extension.crawler = crawler
        crawler.signals.connect(extension.opened, signals.spider_opened)
        return extension

    async def opened(self):
        os.kill(os.getpid(), signal.SIGTERM)
        while self.crawler.crawling:
            await asyncio.sleep(0.01)


def test_a_signal_that_comes_before_the_engine_runs_ends_the_process(tmp_path):
    extensions = '{"tests.crawl.test_early_signal.SignalWhileOpening": 1}'
    with Web(1, site({"/": page()})) as web:
        done = scrapy_crawl(tmp_path / "job", web.url(0), EXTENSIONS=extensions, DOWNLOAD_DELAY=200)
    assert "Stopped after" in done.stderr and "Traceback" not in done.stderr
